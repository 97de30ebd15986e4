"""All that one command's studies found, and its runs as rows that can be paired."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast, get_args

from ...protocols.record import Latency, Plan, Results, Run, Task
from ..rows import Row
from ..selection import Selection, select
from .measurements import Diagnosis, ForceErrors, Scorer

GRU, BCS = "GRU", "BCS-GRU"
PRETRAINED, ORACLE = "Pretrained", "Oracle"
# A model counts as better than the mean if its MSE is lower by more than this share.
LEARNED = 0.05


def condition_label(force_weight: float, smoothness_weight: float) -> str:
    smooth = f", λS = {smoothness_weight:.15g}" if smoothness_weight else ""
    return f"λF = {force_weight:.15g}{smooth}"


@dataclass(frozen=True, eq=False)
class Forces:
    errors: Mapping[Scorer, Mapping[str, ForceErrors]]  # by run; a surrogate stands for the oracle
    principal: str  # labels
    control: str


@dataclass(frozen=True, eq=False)
class Findings:
    results: Results
    plans: Mapping[str, Plan]  # by study
    mean_mse: Mapping[tuple[Task, int], float]  # of the training mean, by task and horizon
    forces: Forces | None = None
    diagnosis: Diagnosis | None = None
    latencies: Sequence[Latency] = ()

    @property
    def plan(self) -> Plan:
        """Any one: they share their command, data and protocol."""
        return next(iter(self.plans.values()))

    def learned(self, *runs: Run) -> bool:
        """Whether each is better than the mean at its own task, so that it can bear on a claim."""
        return all(
            each.metrics.overall.mse < (1 - LEARNED) * self.mean_mse[each.task, each.horizon]
            for each in (run.record for run in runs)
            if each.metrics
        )

    @property
    def surrogates_learned(self) -> bool:
        return self.learned(*find(self.planned("consistency"), GRU).runs)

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

    def rows(self, source: str) -> list[Row]:
        """A study's; "kinematics" for the fine-tuning conditions; or a scorer's force errors."""
        if source in get_args(Scorer):
            return self._scored(cast(Scorer, source))
        if source != "kinematics":
            return self.planned(source)
        inverse = [each for each in self.planned("consistency") if each.task == "inverse"]
        return [replace(each, label=PRETRAINED) if each.label == BCS else each for each in inverse]

    def _scored(self, scorer: Scorer) -> list[Row]:
        if not (errors := self.forces and self.forces.errors.get(scorer)):
            return []
        oracles = [replace(g, label=ORACLE) for g in self.planned("consistency") if g.label == GRU]
        return [replace(each, errors=errors) for each in self.rows("kinematics") + oracles]


def find(rows: Sequence[Row], label: str) -> Row:
    return next(each for each in rows if each.label == label)
