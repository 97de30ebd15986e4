"""A row of a report: the runs of one model at one task and horizon, over seeds and folds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from ..protocols.record import (
    Channel,
    DataInfo,
    EpisodeErrors,
    Plan,
    Planned,
    Results,
    Run,
    Scores,
    Task,
)
from .scores import Scored, ScoreTable


class Problem(NamedTuple):
    """Why a planned run has no result. It is "superseded" if only another variant was planned."""

    status: Literal["failed", "damaged", "missing", "superseded"]
    cause: str


class OtherErrors(Protocol):
    @property
    def scores(self) -> Scores: ...
    @property
    def episodes(self) -> Sequence[EpisodeErrors]: ...


@dataclass(frozen=True, eq=False)
class Row:
    label: str
    task: Task
    horizon: int
    planned: tuple[Planned, ...]  # by seed and fold, finished or not
    plan: Plan  # the latest of their setup, which has the present names, tags and groups
    results: Results
    superseded: bool = False
    # By run name, errors that a study measured, to be reported in place of the runs' own.
    errors: Mapping[str, OtherErrors] | None = None

    @property
    def data(self) -> DataInfo:
        return self.plan.data

    @property
    def protocol(self) -> str:
        return self.plan.protocol

    @property
    def setup(self) -> str:
        return self.planned[0].setup

    @property
    def targets(self) -> tuple[Channel, ...]:
        return self.task.targets(self.data)

    @property
    def has_folds(self) -> bool:
        return self.planned[0].fold is not None

    @cached_property
    def problems(self) -> dict[Planned, Problem]:
        return {each: found for each in self.planned if (found := self._problem(each))}

    @cached_property
    def by_seed(self) -> dict[int, list[Run]]:
        """The seeds whose folds all finished, since fewer folds would be another test set."""
        unfinished = {each.seed for each in self.problems}
        found: dict[int, list[Run]] = {}
        for each in self.planned:
            if each.seed not in unfinished:
                found.setdefault(each.seed, []).append(self.results.runs[each.run])
        return {
            seed: runs
            for seed, runs in found.items()
            if len(runs) == (fold.count if (fold := runs[0].record.fold) else 1)
        }

    @property
    def seeds(self) -> list[int]:
        return list(self.by_seed)

    @cached_property
    def runs(self) -> list[Run]:
        return [run for runs in self.by_seed.values() for run in runs]

    @property
    def provisional(self) -> bool:
        return any(run.record.provisional for run in self.runs)

    @cached_property
    def scores(self) -> ScoreTable:
        runs = {seed: list(map(self._scored, runs)) for seed, runs in self.by_seed.items()}
        first = next((own[0].scores for own in runs.values()), None)
        # A study's errors may be of other channels than the task's.
        others = first and self.errors is not None and [Channel(name="")] * len(first.per_channel)
        return ScoreTable(runs, others or self.targets)

    @cached_property
    def group_of(self) -> NDArray[np.int_]:
        """Each test episode's group, numbered from 0."""
        first = {episode: group[0] for group in self.data.groups for episode in group}
        names = [first.get(episode, episode) for episode in self.scores.fold_of]
        return np.unique(names, return_inverse=True)[1]

    def values(self, metric: str, channel: int | None = None) -> list[float]:
        """By seed, with the folds pooled. Empty if these runs lack the metric."""
        values = self.scores.values(metric, self.scores.seeds, channel)
        return [] if np.isnan(values).any() else list(values.tolist())

    def can_test(self, metric: str) -> bool:
        """It needs the metric by episode, for all channels together."""
        return bool(np.isfinite(self.scores.errors(metric, self.scores.parts)).all())

    def by_fold(self, metric: str, channel: int | None = None) -> list[float]:
        """Averaged over the seeds."""
        values = self.scores.values(metric, self.scores.folds, channel)
        return list(values.mean(0).tolist()) if self.runs else []

    def error(self, metric: str) -> float:
        """The mean over seeds, lower being better. NaN without a result."""
        return float(self.scores.errors(metric, self.scores.seeds).mean()) if self.runs else np.nan

    def only(self, seed: int) -> Self:
        return replace(self, planned=tuple(each for each in self.planned if each.seed == seed))

    def _scored(self, run: Run) -> Scored:
        if self.errors is None:
            return scored(run)
        return Scored(self.errors[run.record.name].scores, self.errors[run.record.name].episodes)

    def _problem(self, planned: Planned) -> Problem | None:
        if self.superseded:
            return Problem("superseded", f"only variant {planned.variant[:8]} was asked for here")
        unscored = self.errors is not None and planned.run not in self.errors
        found = problem(self.results, planned.run)
        return found or (Problem("missing", "the study did not score it") if unscored else None)


def scored(run: Run) -> Scored:
    assert run.record.metrics
    return Scored(run.record.metrics, run.details.episodes, run.details.quantiles)


def problem(results: Results, name: str) -> Problem | None:
    if name in results.runs:
        return None
    if name in results.damaged:
        return Problem("damaged", results.damaged[name])
    if name in results.failures:
        return Problem("failed", results.failures[name].cause)
    return Problem("missing", "planned, but not finished")


def by_task(rows: Sequence[Row]) -> dict[Task, list[Row]]:
    tasks = dict.fromkeys(each.task for each in rows)
    return {task: [each for each in rows if each.task == task] for task in tasks}


def by_horizon(rows: Sequence[Row]) -> dict[int, list[Row]]:
    horizons = dict.fromkeys(each.horizon for each in rows)
    return {horizon: [each for each in rows if each.horizon == horizon] for horizon in horizons}
