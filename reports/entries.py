"""Every run that was asked for or found, with what became of it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from ..protocols.record import DataInfo, Plan, Planned, Results, Run, Study, Task

# A selection calls a run "superseded" when it shows another variant of that model.
Status = Literal["ok", "failed", "damaged", "missing", "superseded"]


@dataclass(frozen=True, eq=False)
class Entry:
    """One request for a run. A run that several plans asked for has an entry for each."""

    name: str
    label: str
    study: Study
    model: str
    task: Task
    horizon: int
    seed: int
    fold: int | None
    pairing: str
    setup: str
    variant: str
    data: DataInfo
    protocol: str
    asked: datetime
    plan: Plan | None  # None for a run that was copied in
    status: Status
    cause: str
    run: Run | None


def entries_of(results: Results) -> list[Entry]:
    """Oldest first."""

    def entry(
        planned: Planned, data: DataInfo, protocol: str, asked: datetime, plan: Plan | None
    ) -> Entry:
        fields = planned.model_dump()
        name = fields.pop("run")
        status, cause = _outcome(results, name)
        context: dict[str, Any] = {"data": data, "protocol": protocol, "asked": asked, "plan": plan}
        run = results.runs.get(name)
        return Entry(name=name, status=status, cause=cause, run=run, **fields | context)

    entries = [
        entry(planned, plan.data, plan.protocol, plan.created, plan)
        for plan in results.plans
        for planned in plan.runs
    ]
    for name in sorted(results.runs.keys() - {each.name for each in entries}):
        record = results.runs[name].record
        planned = Planned.of(record, record.label, record.study)
        entries.append(entry(planned, record.data, record.protocol, record.finished, None))
    return sorted(entries, key=lambda each: each.asked)


def _outcome(results: Results, name: str) -> tuple[Status, str]:
    if name in results.runs:
        return "ok", ""
    if name in results.damaged:
        return "damaged", results.damaged[name]
    if name in results.failures:
        return "failed", results.failures[name].cause
    return "missing", "planned, but not finished"
