"""Which jobs the store already holds, and which are left to train."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from ...protocols.record import DataInfo, Run
from ...protocols.record.migrations import NewerFormatError
from ..store import Finished, Store, model_files
from .jobs import Job
from .progress import console


@dataclass(eq=False)
class Reuse:
    """A run's identity leaves out how its data is named and read, but its forecasts depend on it.

    So after a description is corrected, a run is stored anew with the same weights. A plugin is
    trained again if the names or the rate changed, since it may have read them.
    """

    store: Store
    stored: dict[str, Run] = field(default_factory=dict)
    pending: list[Job] = field(default_factory=list)  # once each, even if two labels ask
    outdated: list[Job] = field(default_factory=list)

    @classmethod
    def of(cls, store: Store, jobs: Sequence[Job]) -> Self:
        reuse, seen = cls(store), set()
        for job in jobs:
            if job.spec.name in seen:
                continue
            seen.add(job.spec.name)
            try:
                run = reuse.usable(job)
            except NewerFormatError as error:
                console.print(f"Skipped {job}: {error}.")
                continue
            if not run:
                reuse.pending.append(job)
                continue
            reuse.stored[job.spec.name] = run
            if _read_otherwise(run, job):
                reuse.outdated.append(job)
        return reuse

    def usable(self, job: Job) -> Run | None:
        """The stored run, if its weights are what the job would train."""
        run = self.store.find(job.spec.name)
        changed = run and job.adapter.code and _seen(run.record.data) != _seen(job.spec.data)
        return None if changed else run

    def add(self, job: Job, finished: Finished) -> None:
        """The caller holds the run's claim."""
        old = self.store.find(job.spec.name)
        self.store.add(finished, replaces=old if old and _read_otherwise(old, job) else None)

    def store_anew(self) -> None:
        for job in self.outdated:
            del self.stored[job.spec.name]
            if lock := self.store.claim(job.spec.name):
                try:
                    if run := self.usable(job):
                        record = run.record.model_copy(update={"data": job.spec.data})
                        self.add(job, Finished(record, run.details, model_files(run)))
                finally:
                    lock.release()
        if self.outdated:
            console.print(
                f"The data's description changed, so {len(self.outdated)} runs were stored anew "
                f"with the same weights. The earlier ones are in {self.store.folder / 'replaced'}."
            )


def _read_otherwise(run: Run, job: Job) -> bool:
    return _reading(run.record.data) != _reading(job.spec.data)


def _reading(data: DataInfo) -> dict[str, Any]:
    description = {key: value for key, value in (data.description or {}).items() if key != "name"}
    # Its name is only a label, and the other three follow from the files and the description.
    ignored = {"name", "groups", "recorded_hz", "joined_hz"}
    return data.model_dump(exclude=ignored) | {"description": description}


def _seen(data: DataInfo) -> tuple[object, ...]:
    """What a model's `Shape` tells it."""
    return data.rate_hz, *(each.name for each in data.channels)
