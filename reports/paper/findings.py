"""All that one command's studies found, and its runs as groups that can be paired."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast, get_args

from ...protocols.record import Diagnosis, ForceErrors, Judge, Latency, Plan, Results
from ..rows import Row
from ..selection import Selection, select

GRU, BCS = "GRU", "BCS-GRU"
PRETRAINED, ORACLE = "Pretrained", "Oracle"


def condition_label(force_weight: float, smoothness_weight: float) -> str:
    smooth = f", λS = {smoothness_weight:.15g}" if smoothness_weight else ""
    return f"λF = {force_weight:.15g}{smooth}"


@dataclass(frozen=True, eq=False)
class Forces:
    errors: Mapping[Judge, Mapping[str, ForceErrors]]  # by run; a surrogate stands for the oracle
    principal: str  # labels
    control: str


@dataclass(frozen=True, eq=False)
class Findings:
    results: Results
    plans: Mapping[str, Plan]  # by study
    forces: Forces | None = None
    diagnosis: Diagnosis | None = None
    latencies: Sequence[Latency] = ()

    @property
    def plan(self) -> Plan:
        """Any one: they share their command, data and protocol."""
        return next(iter(self.plans.values()))

    def selection(self, study: str) -> Selection:
        plan = self.plans[study]
        return Selection(plan=plan, study=plan.runs[0].study)

    def planned(self, study: str) -> list[Row]:
        """Under the labels of their jobs. Fine-tuning has a setup of its own, and comes last."""
        setups = (
            dict.fromkeys(e.setup for e in self.plans[study].runs) if study in self.plans else ()
        )
        selections = (replace(self.selection(study), setup=setup) for setup in setups)
        return [row for each in selections for row in select(self.results, each)]

    def groups(self, source: str) -> list[Row]:
        """A study's; "kinematics" for the fine-tuning conditions; or a judge's force errors."""
        if source in get_args(Judge):
            return self._judged(cast(Judge, source))
        if source != "kinematics":
            return self.planned(source)
        inverse = [each for each in self.planned("consistency") if each.task == "inverse"]
        return [replace(each, label=PRETRAINED) if each.label == BCS else each for each in inverse]

    def _judged(self, judge: Judge) -> list[Row]:
        if not (errors := self.forces and self.forces.errors.get(judge)):
            return []
        oracles = [replace(g, label=ORACLE) for g in self.planned("consistency") if g.label == GRU]
        return [replace(each, errors=errors) for each in self.groups("kinematics") + oracles]


def find(groups: Sequence[Row], label: str) -> Row:
    return next(each for each in groups if each.label == label)
