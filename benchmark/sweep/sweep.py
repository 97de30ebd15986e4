"""One data set, protocol and result folder, through which every study runs its jobs."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, Self

from ...models.hyperparameters import defaults_of
from ...models.plugins.loading import load_plugins
from ...protocols.errors import InputError
from ...protocols.prepared import prepare
from ...protocols.record import Plan, Results, Run, RunSpec, Study, Task
from ...protocols.settings import load_protocol
from ...protocols.sources import load_data
from ..executors import Compute, Executor, open_executor
from ..store import Store, read_results
from .jobs import Job, shape_of
from .progress import Progress, console, duration
from .schedule import Scheduler, estimate_seconds
from .variants import Variant

# Raise it when a change to training or scoring changes results.
TRAINER_REVISION = 1


class Sweep:
    """Use it in a `with` block: workers start when first needed and stop at its end."""

    def __init__(
        self,
        *,
        data: Any,
        protocol: str | Path,
        overrides: Mapping[str, Any],
        plugins: Iterable[str | Path],
        compute: Compute,
        out: Path,
        command: str,
    ) -> None:
        load_plugins(plugins)
        self.protocol = load_protocol(protocol, overrides)
        self.episodes = load_data(data)
        self.data = prepare(self.episodes, self.protocol)
        self.compute, self.store, self.command = compute, Store(out), command
        for note in self.data.notes:
            console.print(f"Note: {note}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if "executor" in vars(self):
            self.executor.close()

    @cached_property
    def executor(self) -> Executor:
        return open_executor(self.compute, self.data)

    def jobs(
        self,
        variants: Iterable[Variant],
        tasks: Iterable[str],
        horizons: Iterable[int],
        seeds: Iterable[int],
        study: Study = "benchmark",
    ) -> list[Job]:
        """One job for each combination, checked as far as can be without training."""
        grid = product(
            variants, map(Task.named, tasks), map(self._horizon, horizons), map(_seed, seeds)
        )
        jobs = [self._job(*cell, study) for cell in dict.fromkeys(grid)]
        if not jobs:
            raise InputError("nothing to run: give at least one model, task, horizon and seed")
        shapes = {(job.spec.variant, job.spec.task, job.spec.horizon): job for job in jobs}
        for job in shapes.values():
            _check_settings(job)
        return jobs

    def execute(self, jobs: Sequence[Job]) -> Results:
        """Train the jobs that the store lacks, and return all that it then holds."""
        stored, pending = self._take_stock(jobs)
        executor = self.executor if pending else None  # a bad device is refused before any writing
        self.store.add_plan(self.plan(jobs))
        reused = len(stored)
        if executor:
            workers = min(len(executor.seats), len(pending))
            console.print(
                f"Runs to train: {len(pending)} (already stored: {reused}). Workers: {workers}."
            )
            costs = estimate_seconds(executor, pending)
            with Progress(costs, workers) as progress:
                longest_first = sorted(pending, key=costs.__getitem__, reverse=True)
                Scheduler(executor, self.store, progress).execute(longest_first)
        else:
            console.print(f"Nothing to train: all runs are already stored ({reused}).")
        return read_results(self.store.folder, checked=stored.values())

    def plan(self, jobs: Sequence[Job]) -> Plan:
        return Plan(
            created=datetime.now(UTC),
            command=self.command,
            data=self.data.info,
            protocol=self.protocol.name,
            runs=tuple(job.planned for job in jobs),
        )

    def preview(self, jobs: Sequence[Job]) -> str:
        """The runs and the time that they would take here. Nothing is written."""
        _, pending = self._take_stock(jobs)
        costs = estimate_seconds(self.executor, pending) if pending else {}
        by_name = {job.spec.name: f"about {duration(cost)}" for job, cost in costs.items()}
        labels = {job.spec.name: job.label for job in jobs}
        lines = [
            f"{name}  {label}: {by_name.get(name, 'stored')}" for name, label in labels.items()
        ]
        summary = f"{len(labels)} runs, {len(pending)} to train"
        if costs:
            workers = len(self.executor.seats)
            seconds = max(sum(costs.values()) / workers, *costs.values())
            summary += f": about {duration(seconds)} for the full budget (workers: {workers})"
        return "\n".join([*lines, f"{summary}."])

    def _take_stock(self, jobs: Sequence[Job]) -> tuple[dict[str, Run], list[Job]]:
        """The stored runs, and a job for each missing one, even if two labels ask for it."""
        distinct = {job.spec.name: job for job in reversed(jobs)}
        stored = self.store.find(distinct)
        return stored, [job for name, job in reversed(distinct.items()) if name not in stored]

    def _job(self, variant: Variant, task: Task, horizon: int, seed: int, study: Study) -> Job:
        spec = RunSpec(
            data=self.data.info,
            split=self.data.split,
            history=self.protocol.history,
            train=self.protocol.train.model_copy(update={"learning_rate": variant.learning_rate}),
            trainer_revision=TRAINER_REVISION,
            model=variant.adapter.name,
            model_revision=variant.adapter.version,
            hyperparameters=dict(variant.hyperparameters),
            task=task,
            horizon=horizon,
            seed=seed,
            tested=study != "tuning",
        )
        return Job(spec, variant.adapter, variant.label, study, self.protocol.name)

    def _horizon(self, horizon: int) -> int:
        self.data.require_windows(horizon)
        return horizon


def _seed(seed: int) -> int:
    if not 0 <= seed < 2**32:
        raise InputError(f"a seed is from 0 to {2**32 - 1} (got {seed})")
    return seed


def _check_settings(job: Job) -> None:
    """Settings that a constructor refuses are bad input; a plugin's own faults fail its runs."""
    adapter, settings = job.adapter, job.spec.hyperparameters
    if adapter.code and settings == defaults_of(adapter.cls):
        return
    try:
        adapter.build(shape_of(job.spec), settings)
    except Exception as error:
        raise InputError(f"{job.label} cannot be built with these settings: {error}") from error
