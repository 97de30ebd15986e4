"""Which runs a report shows, and which of them share a mean."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from ..protocols.record import InputError, Plan, Results, Run, Scores, Study, Task, unknown
from .entries import Entry, entries_of
from .stats.crossed import Array

Metric = Literal["mse", "mae", "p95"]
METRICS: tuple[Metric, ...] = get_args(Metric)
TASKS = tuple(Task)
SHORT_ID = 8


@dataclass(frozen=True)
class Selection:
    """Left empty, a field means the latest data, protocol and variants, and all of the rest."""

    data: str | None = None  # its name
    protocol: str | None = None  # its name
    setup: str | None = None  # the start of its id
    variants: Sequence[str] = ()  # the starts of their ids
    labels: Sequence[str] = ()
    tasks: Sequence[str] = ()
    horizons: Sequence[int] = ()
    seeds: Sequence[int] = ()
    plan: Plan | None = None  # only the runs that it asked for
    study: Study = "benchmark"
    metrics: Sequence[Metric] = METRICS  # the first is the one that is tested and drawn
    baseline: str | None = None
    digits: int | None = None


DEFAULT = Selection()


@dataclass(frozen=True, eq=False)
class Group:
    """Runs that differ in the seed alone: one row of a table."""

    label: str
    task: Task
    horizon: int
    entries: tuple[Entry, ...]  # by seed, finished or not

    @cached_property
    def runs(self) -> dict[int, Run]:
        """The finished ones, by seed."""
        return {each.seed: each.run for each in self.entries if each.run}

    @cached_property
    def scores(self) -> dict[int, Scores]:
        return {seed: run.record.metrics for seed, run in self.runs.items() if run.record.metrics}

    @cached_property
    def by_episode(self) -> dict[Metric, dict[int, Array]]:
        """By metric and seed, the errors of the test episodes in the order of `windows`."""
        runs = {s: {e.episode: e for e in run.details.episodes} for s, run in self.runs.items()}
        return {
            metric: {
                seed: np.array([getattr(episodes[name], metric) for name in self.windows])
                for seed, episodes in runs.items()
            }
            for metric in METRICS
        }

    @cached_property
    def windows(self) -> dict[str, int]:
        """By test episode, in the order of their ids."""
        episodes = next(iter(self.runs.values())).details.episodes
        return dict(sorted((each.episode, each.windows) for each in episodes))

    def values(self, metric: Metric) -> list[float]:
        return [getattr(each.overall, metric) for each in self.scores.values()]


def select(results: Results, selection: Selection = DEFAULT) -> list[Group]:
    """The groups of one setup, by task and horizon, then in the order models were asked for."""
    return group(candidates(results, selection), selection)


def candidates(results: Results, selection: Selection) -> list[Entry]:
    """The study's entries that fit the chosen data, protocol and setup, oldest first."""
    if selection.plan:
        named = {each.run for each in selection.plan.runs}
        runs = {name: run for name, run in results.runs.items() if name in named}
        results = replace(results, runs=runs, plans=(selection.plan,))
    entries = [each for each in entries_of(results) if each.study == selection.study]
    if selection.data:
        entries = _named(entries, "data", selection.data, lambda each: each.data.name)
    if selection.protocol:
        entries = _named(entries, "protocol", selection.protocol, lambda each: each.protocol)
    if selection.setup:
        entries = _with_id(entries, "setup", selection.setup)
    return entries


def group(entries: Sequence[Entry], selection: Selection) -> list[Group]:
    """Keep the latest entry's setup and one variant of each label, then gather the seeds."""
    entries = [each for each in entries if each.setup == entries[-1].setup]
    entries = _chosen_variants(entries, selection.variants)
    labels = list(dict.fromkeys(each.label for each in entries))
    if selection.labels:
        labels = list(dict.fromkeys(find_label(entries, name) for name in selection.labels))
    entries = [each for each in entries if each.label in labels]
    wanted = {"task": selection.tasks, "horizon": selection.horizons, "seed": selection.seeds}
    for field, values in wanted.items():
        if values:
            entries = _among(entries, field, values)
    cells: dict[tuple[Task, int, str], dict[int, Entry]] = {}
    for each in entries:
        cells.setdefault((each.task, each.horizon, each.label), {})[each.seed] = each
    groups = [
        Group(label, task, horizon, tuple(seeds[seed] for seed in sorted(seeds)))
        for (task, horizon, label), seeds in cells.items()
    ]
    return sorted(groups, key=lambda g: (TASKS.index(g.task), g.horizon, labels.index(g.label)))


def by_task(groups: Sequence[Group]) -> dict[Task, list[Group]]:
    tasks = dict.fromkeys(each.task for each in groups)
    return {task: [each for each in groups if each.task == task] for task in tasks}


def by_horizon(groups: Sequence[Group]) -> dict[int, list[Group]]:
    horizons = dict.fromkeys(each.horizon for each in groups)
    return {horizon: [each for each in groups if each.horizon == horizon] for horizon in horizons}


def find_label(entries: Sequence[Entry], name: str) -> str:
    """The label that `name` means: itself in any case or punctuation, or its model's name."""
    for matches in (
        lambda each: each.label.casefold() == name.casefold(),
        lambda each: _letters(each.label) == _letters(name),
        lambda each: _letters(each.model) == _letters(name),
    ):
        labels = {each.label.casefold(): each.label for each in entries if matches(each)}
        if len(labels) == 1:
            return labels.popitem()[1]
    raise InputError(unknown("model", name, dict.fromkeys(each.label for each in entries)))


def find_metrics(names: Sequence[str]) -> list[Metric]:
    metrics = {str(each): each for each in METRICS}
    if wrong := [name for name in names if name.casefold() not in metrics]:
        raise InputError(unknown("metric", wrong[0], metrics))
    return list(dict.fromkeys(metrics[name.casefold()] for name in names))


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _chosen_variants(entries: Sequence[Entry], ids: Sequence[str]) -> list[Entry]:
    """Each label's latest variant, unless `ids` names others. Two of one label are told apart."""
    latest = {each.label.casefold(): each for each in entries}
    asked: dict[str, set[str]] = {}
    for each in (entry for start in ids for entry in _with_id(entries, "variant", start)):
        asked.setdefault(each.label.casefold(), set()).add(each.variant)
    chosen, others = [], []
    order = list(latest)  # a model keeps its place, and so its colour, when its settings change
    for each in sorted(entries, key=lambda each: order.index(each.label.casefold())):
        last = latest[each.label.casefold()]
        variants = asked.get(each.label.casefold(), {last.variant})
        if each.variant in variants:
            suffix = f"@{each.variant[:SHORT_ID]}" if len(variants) > 1 else ""
            chosen.append(replace(each, label=last.label + suffix))
        elif len(variants) == 1:
            cause = f"only variant {each.variant[:SHORT_ID]} was asked for here"
            others.append(
                replace(each, label=last.label, status="superseded", cause=cause, run=None)
            )
    # Where only another variant ran, the model keeps an empty row and doesn't just vanish.
    covered = {(each.label, each.task, each.horizon) for each in chosen}
    gaps = [each for each in others if (each.label, each.task, each.horizon) not in covered]
    return chosen + gaps


def _named(
    entries: Sequence[Entry], kind: str, name: str, name_of: Callable[[Entry], str]
) -> list[Entry]:
    """The setups that ever went by this name, with all their runs, the latest so named last."""
    named = [each for each in entries if name_of(each).casefold() == name.casefold()]
    if not named:
        raise InputError(unknown(kind, name, dict.fromkeys(map(name_of, entries))))
    order = {each.setup: place for place, each in enumerate(named)}
    kept = [each for each in entries if each.setup in order]
    return sorted(kept, key=lambda each: order[each.setup])


def _with_id(entries: Sequence[Entry], field: str, start: str) -> list[Entry]:
    found = [each for each in entries if getattr(each, field).startswith(start.lower())]
    if len({getattr(each, field) for each in found}) != 1:
        ids = dict.fromkeys(getattr(each, field)[:SHORT_ID] for each in entries)
        raise InputError(unknown(field, start, ids))
    return found


def _among(entries: Sequence[Entry], field: str, values: Sequence[object]) -> list[Entry]:
    present = dict.fromkeys(str(getattr(each, field)) for each in entries)
    wanted = [str(value).casefold() for value in values]
    for value in wanted:
        if value not in present:
            raise InputError(f"no selected run has {field} {value}; found: {', '.join(present)}.")
    return [each for each in entries if str(getattr(each, field)) in wanted]
