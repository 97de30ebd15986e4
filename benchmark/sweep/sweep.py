"""Data sets, a protocol and a result folder, through which every command runs its jobs."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property, partial
from itertools import product
from pathlib import Path
from typing import Any, Self

from ...models.plugins.loading import load_plugins
from ...protocols.dataset import Dataset
from ...protocols.errors import InputError
from ...protocols.record import Plan, Results, Run, Study, Task
from ...protocols.settings import load_protocol
from ...protocols.sources import load_data
from ...reports import Selection, main_tables, to_text, write_tables
from .. import defaults
from ..executors import Compute, Executor, open_executor
from ..store import Store, read_results
from .grid import grid_jobs
from .jobs import Job
from .progress import Progress, console, duration
from .reuse import Reuse
from .schedule import Scheduler, estimate_seconds
from .variants import Variant


class Sweep:
    """Use it in a `with` block: workers start when first needed and stop at its end."""

    def __init__(
        self,
        *,
        data: Sequence[Any],
        protocol: str | Path,
        overrides: Mapping[str, Any],
        plugins: Iterable[str | Path],
        compute: Compute,
        out: Path,
        command: str,
    ) -> None:
        load_plugins(plugins)
        self.protocol = load_protocol(protocol, overrides)
        self.compute, self.store, self.command = compute, Store(out), command
        self.datasets: dict[str, Dataset] = {}
        for source in data:
            self._add(Dataset.of(load_data(source), self.protocol))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if "executor" in vars(self):
            self.executor.close()

    @cached_property
    def executor(self) -> Executor:
        return open_executor(self.compute, self.datasets)

    @property
    def dataset(self) -> Dataset:
        """For commands that take a single one."""
        first, *others = self.datasets.values()
        if others:
            raise InputError("this command takes one --data")
        return first

    def jobs(
        self,
        variants: Sequence[Variant],
        tasks: Iterable[str] | None,
        horizons: Iterable[int] | None,
        seeds: Iterable[int] | None,
        study: Study = "benchmark",
    ) -> list[Job]:
        """One for each combination, data set and fold. None stands for the data's own defaults."""
        jobs: list[Job] = []
        for dataset in self.datasets.values():
            usual: dict[str, Any] = {"tasks": defaults.TASKS, "horizons": defaults.HORIZONS}
            suggested = usual | dict(dataset.episodes.suggested)
            cells = product(
                map(Task.named, suggested["tasks"] if tasks is None else tasks),
                suggested["horizons"] if horizons is None else horizons,
                # The folds already draw different weights and batches, so one seed is enough.
                defaults.SEEDS[: 1 if dataset.splits[1:] else None] if seeds is None else seeds,
            )
            jobs += grid_jobs(dataset, self.protocol, variants, [*dict.fromkeys(cells)], study)
        if not jobs:
            raise InputError("nothing to run: give at least one model, task, horizon and seed")
        return jobs

    def execute(self, jobs: Sequence[Job]) -> Results:
        """Train the jobs that the store lacks, bring its tables up to date, and return it all."""
        reuse = Reuse.of(self.store, jobs)
        executor = self.executor if reuse.pending else None  # refuses a bad device before writing
        for plan in self.plans(jobs):
            self.store.add_plan(plan)
        reused = len(reuse.stored)
        reuse.store_anew()
        if not executor:
            console.print(f"Nothing to train: all runs are already stored ({reused}).")
            return self._publish(reuse, {})
        workers = min(len(executor.slots), len(reuse.pending))
        console.print(
            f"Runs to train: {len(reuse.pending)} (already stored: {reused}). Workers: {workers}."
        )
        costs = estimate_seconds(executor, reuse.pending)
        if any(job.shows_provisional_scores for job in costs):
            console.print(self._outlook(costs))
        with Progress(costs, workers) as progress:
            scheduler = Scheduler(executor, reuse, progress, partial(self._show, reuse, jobs))
            try:
                scheduler.execute(sorted(reuse.pending, key=costs.__getitem__, reverse=True))
            except KeyboardInterrupt:
                self._publish(reuse, scheduler.provisional)
                raise
        return self._publish(reuse, {})

    def plans(self, jobs: Sequence[Job]) -> list[Plan]:
        """One for each data set that the jobs use."""
        return [
            Plan(
                created=datetime.now(UTC),
                command=self.command,
                data=self.datasets[name].info,
                protocol=self.protocol.name,
                runs=tuple(job.planned for job in jobs if job.spec.data.name == name),
            )
            for name in dict.fromkeys(job.spec.data.name for job in jobs)
        ]

    def tables(self, jobs: Sequence[Job], results: Results) -> str:
        """The main tables of just these jobs, for the terminal."""
        selections = (Selection(plan=plan) for plan in self.plans(jobs))
        return "\n\n".join(to_text(t) for each in selections for t in main_tables(results, each))

    def preview(self, jobs: Sequence[Job]) -> str:
        """The runs and the time that they would take here. Nothing is written."""
        pending = Reuse.of(self.store, jobs).pending
        costs = estimate_seconds(self.executor, pending) if pending else {}
        by_name = {job.spec.name: f"about {duration(cost)}" for job, cost in costs.items()}
        labels = {job.spec.name: job.label for job in jobs}
        lines = [
            f"{name}  {label}: {by_name.get(name, 'stored')}" for name, label in labels.items()
        ]
        summary = f"{len(labels)} runs, {len(pending)} to train"
        if costs:
            workers = len(self.executor.slots)
            summary += f": about {self._duration(costs)} for the full budget (workers: {workers})"
        return "\n".join([*lines, f"{summary}."])

    def _add(self, dataset: Dataset) -> None:
        info = dataset.info
        for other in (each.info for each in self.datasets.values()):
            if info.name.casefold() == other.name.casefold():
                raise InputError(f"two data sets are called '{info.name}': give one another `name`")
            if info.fingerprint == other.fingerprint:
                raise InputError(f"'{other.name}' and '{info.name}' are the same data")
        for split in dataset.splits:
            dataset.scalers(split)  # refuses a channel that is constant in any fold
        self.datasets[info.name] = dataset
        for note in dataset.notes:
            console.print(f"Note: {note}")

    def _publish(self, reuse: Reuse, provisional: Mapping[str, Run]) -> Results:
        results = read_results(self.store.folder, checked=reuse.stored.values())
        results = replace(results, runs={**provisional, **results.runs})
        write_tables(results, self.store.folder)
        return results

    def _show(self, reuse: Reuse, jobs: Sequence[Job], provisional: Mapping[str, Run]) -> None:
        console.print(self.tables(jobs, self._publish(reuse, provisional)))

    def _outlook(self, costs: Mapping[Job, float]) -> str:
        words = shlex.split(self.command)
        kept = [
            word
            for before, word in zip(["", *words], words, strict=False)
            if before != "--protocol" and not word.startswith("--protocol")
        ]
        preview = [*kept, "--protocol", "quick"]
        if self.protocol.name != "auto":  # a protocol file's other settings must stay
            preview = [*words, "--set", "train.schedule=fixed", "train.max_steps=600"]
        return (
            f"This takes up to about {self._duration(costs)}, with provisional tables on the way. "
            f"Stopping loses nothing. For a preview: {shlex.join(preview)}"
        )

    def _duration(self, costs: Mapping[Job, float]) -> str:
        return duration(max(sum(costs.values()) / len(self.executor.slots), *costs.values()))
