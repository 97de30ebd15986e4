"""The same number of trials for every model, judged on validation data alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, product
from typing import Any

import numpy as np

from ...models import ModelError
from ...models.hyperparameters import as_json, parameters_of
from ...models.registry import Adapter, SearchSpace, canonical
from ...protocols.errors import InputError, unknown
from ...protocols.record import Results
from ...protocols.scaling import Scalers
from ...protocols.settings import Protocol
from ...reports.captions import listed
from ..sweep.jobs import Job
from ..sweep.progress import console
from ..sweep.sweep import Sweep
from ..sweep.variants import Variant, settings_by_label, vary
from ..training.setup import shape_of
from .search import Search, Settings

RATES = (3e-4, 5e-2)
MAX_PARAMETERS = 200_000
# Trials of each model that are proposed together. Fixed, so that the workers decide nothing.
ROUND = 4

Grid = tuple[Sequence[str], Sequence[int], Sequence[int]]  # tasks, horizons, seeds


@dataclass(frozen=True)
class Trial:
    settings: Settings
    loss: float  # infinite if it failed


@dataclass(eq=False)
class Tuning:
    """One model's search within one fold, since one fold's validation data is another's test."""

    variant: Variant  # with its current settings, which are the first trial
    fold: int
    given: Settings  # by the user or by an earlier tuning; these stay fixed
    space: SearchSpace
    trials: list[Trial] = field(default_factory=list)

    @property
    def current(self) -> Settings:
        return {**self.variant.hyperparameters, "learning_rate": self.variant.learning_rate}

    @property
    def best(self) -> Trial:
        return min(self.trials, key=lambda trial: trial.loss)

    @property
    def chosen(self) -> Settings:
        """The best value of each setting that was searched."""
        settings = {**self.current, **self.best.settings}
        return {name: settings[name] for name in self.space}

    def jobs(self, sweep: Sweep, grid: Grid, changes: Settings | None = None) -> list[Job]:
        variant = vary(self.variant.label, {**self.given, **(changes or {})}, sweep.protocol)
        split = sweep.dataset.splits[self.fold]
        return [job for job in sweep.jobs([variant], *grid, "tuning") if job.spec.split == split]


def fold_settings(protocol: Protocol, fold: int) -> dict[str, dict[str, Any]]:
    """By label, what an earlier tuning chose for this fold alone."""
    folds = protocol.tuned.models if protocol.tuned else ()
    return {label: dict(each) for label, each in folds[fold % len(folds)].items()} if folds else {}


def plan_tuning(sweep: Sweep, variants: Sequence[Variant], only: Sequence[str]) -> list[Tuning]:
    """A search for each fold of each model that has a setting left free."""
    protocol, folds = sweep.protocol, range(len(sweep.dataset.splits))
    spaces = {variant: _declared(variant.adapter) for variant in variants}
    names = dict.fromkeys(["learning_rate", *chain(*spaces.values())])
    if wrong := [name for name in only if name not in names]:
        raise InputError(f"--only: {unknown('setting', wrong[0], names)}")
    tunings, idle = [], []
    for (variant, space), fold in product(spaces.items(), folds):
        label = canonical(variant.label)
        given = {
            **fold_settings(protocol, fold).get(label, {}),
            **settings_by_label(protocol).get(label, {}),
            "model": variant.adapter.name,
        }
        own, fixed = vary(variant.label, given, protocol), given.keys() - {"learning_rate"}
        if own.find_rate or given.get("learning_rate") or protocol.train.learning_rate:
            fixed.add("learning_rate")
        if free := {k: axis for k, axis in space.items() if k in set(only or space) - fixed}:
            tunings.append(Tuning(own, fold, given, free))
        else:
            idle.append(variant.label)
    note = f"nothing to tune for {listed(dict.fromkeys(idle))}: no setting of its `search` is free"
    if protocol.train.schedule == "auto":
        note += ", and under this protocol training finds the learning rate"
    if not tunings:
        raise InputError(note)
    if idle:
        console.print(f"Note: {note}.")
    return tunings


def run_trials(sweep: Sweep, tunings: Sequence[Tuning], grid: Grid, trials: int) -> None:
    """Fill each tuning's `trials`. Those that the store holds cost nothing."""
    searches = {tuning: Search(tuning.space, tuning.current) for tuning in tunings}
    for done in range(0, trials, ROUND):
        size = min(ROUND, trials - done)
        console.print(f"Trials {done + 1} to {done + size} of {trials}.")
        asked = [(tuning, *searches[tuning].ask()) for tuning in tunings for _ in range(size)]
        jobs = [_jobs(sweep, tuning, settings, grid) for tuning, _, settings in asked]
        results = sweep.execute([*chain(*jobs)]) if any(jobs) else Results({})
        for (tuning, index, settings), own in zip(asked, jobs, strict=True):
            tuning.trials.append(Trial(settings, _loss(own, results)))
            searches[tuning].tell(index, tuning.trials[-1].loss)


def _declared(adapter: Adapter) -> SearchSpace:
    rate: SearchSpace = {} if adapter.closed_form else {"learning_rate": RATES}
    space, valid = {**rate, **adapter.search}, [*rate, *parameters_of(adapter.cls)]
    for name, axis in space.items():
        where = f"the search space of {adapter.title}"
        if name not in valid:
            raise InputError(f"{where}: {unknown('setting', name, valid)}")
        match axis:
            case list([_, *_]):
                space[name] = as_json(axis)
            case tuple([int() | float() as low, int() | float() as high]) if low < high:
                pass
            case _:
                raise InputError(f"{where}: {name} needs a list of choices or a (low, high) pair")
    return space


def _jobs(sweep: Sweep, tuning: Tuning, changes: Settings, grid: Grid) -> list[Job]:
    """Empty for a trial that cannot run."""
    before = tuning.variant.hyperparameters
    try:
        jobs = tuning.jobs(sweep, grid, changes)
        for job in jobs if changes.keys() - {"learning_rate"} else ():
            size = partial(_size, job, sweep.dataset.scalers(job.spec.split))
            if size(job.spec.hyperparameters) > MAX_PARAMETERS >= size(before):
                raise ModelError(f"over the limit of {MAX_PARAMETERS:,} parameters")
    except (InputError, ModelError) as error:
        console.print(f"A trial of {tuning.variant.label} counts as failed: {error}")
        return []
    return jobs


def _size(job: Job, scalers: Scalers, hyperparameters: Settings) -> int:
    model = job.adapter.build(shape_of(job.spec, scalers), hyperparameters)
    return sum(each.numel() for each in model.parameters())


def _loss(jobs: Sequence[Job], results: Results) -> float:
    runs = [results.runs.get(job.spec.name) for job in jobs]
    losses = [run.record.validation_loss for run in runs if run]
    return float(np.prod(np.power(losses, 1 / len(runs)))) if runs and all(runs) else math.inf
