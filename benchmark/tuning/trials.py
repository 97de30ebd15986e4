"""The same number of trials for every model, judged on validation data alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from ...models import ModelError
from ...models.hyperparameters import as_json, parameters_of
from ...models.registry import Adapter, SearchSpace, canonical
from ...protocols.errors import InputError, unknown
from ...protocols.record import Results
from ...protocols.settings import Protocol
from ...reports import Cell, Table
from ...reports.captions import budget, count, data_name, listed
from ...reports.table import number
from ..sweep.jobs import Job
from ..sweep.progress import console
from ..sweep.sweep import Sweep
from ..sweep.variants import Variant, settings_by_label, vary
from ..training.setup import build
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
    """One model's search. `jobs` are those of its current settings, which are the first trial."""

    variant: Variant
    space: SearchSpace
    jobs: list[Job]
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


def plan_tuning(
    sweep: Sweep, variants: Sequence[Variant], grid: Grid, only: Sequence[str]
) -> list[Tuning]:
    """A search for each model that has a setting left free."""
    spaces = {variant: _declared(variant.adapter) for variant in variants}
    names = dict.fromkeys(name for space in spaces.values() for name in space)
    if wrong := [name for name in only if name not in names]:
        raise InputError(f"--only: {unknown('setting', wrong[0], names)}")
    tunings = []
    for variant, space in spaces.items():
        free = set(only or space) - _fixed(variant.label, sweep.protocol)
        if hasattr(variant.adapter.cls, "fit"):
            console.print(f"Note: {variant.label} is solved in closed form, so it is not tuned.")
        elif searched := {name: axis for name, axis in space.items() if name in free}:
            tunings.append(Tuning(variant, searched, sweep.jobs([variant], *grid, "tuning")))
        else:
            console.print(f"Note: {variant.label} has no setting left to tune.")
    if not tunings:
        raise InputError("nothing to tune: each model is closed-form or has its settings fixed")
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


def tuned_protocol(protocol: Protocol, tunings: Sequence[Tuning]) -> dict[str, Any]:
    """All of `protocol` but its name, with each model's best settings."""
    models = settings_by_label(protocol)
    for tuning in tunings:
        variant = tuning.variant
        label = canonical(variant.label)
        named = {} if label == variant.adapter.name else {"model": variant.adapter.name}
        models[label] = {**models.get(label, {}), **named, **tuning.chosen}
    return protocol.model_dump(exclude={"name"}) | {"models": models}


def tuning_table(tunings: Sequence[Tuning]) -> Table:
    def row(tuning: Tuning) -> tuple[Cell, ...]:
        losses = tuning.trials[0].loss, tuning.best.loss
        return (
            Cell(tuning.variant.label),
            number(sum(math.isinf(trial.loss) for trial in tuning.trials)),
            *(number(loss if math.isfinite(loss) else None, "#.3g") for loss in losses),
            Cell(listed(f"{name}={value}" for name, value in tuning.chosen.items())),
        )

    jobs = tunings[0].jobs
    tasks, horizons, seeds = (
        listed(dict.fromkeys(getattr(job.spec, axis) for job in jobs))
        for axis in ("task", "horizon", "seed")
    )
    mean = f"The geometric mean of {len(jobs)} runs. " if len(jobs) > 1 else ""
    return Table(
        "tuning",
        f"Validation MSE before and after tuning: {data_name(jobs[0].spec.data)}",
        f"{mean}{count(len(tunings[0].trials), 'trial')} for each model. Task {tasks}; horizon "
        f"{horizons}; seed {seeds}. Protocol {jobs[0].protocol}: {budget(jobs[0].spec.train)}. "
        "The best of many trials is optimistic: compare models with bench run.",
        ("Model", "Failed trials", "Before", "After", "Best settings"),
        tuple(map(row, tunings)),
    )


def _declared(adapter: Adapter) -> SearchSpace:
    space = {"learning_rate": RATES, **adapter.search}
    valid = ["learning_rate", *parameters_of(adapter.cls)]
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


def _fixed(label: str, protocol: Protocol) -> set[str]:
    settings = settings_by_label(protocol).get(canonical(label), {})
    rate = settings.pop("learning_rate", None) or protocol.train.learning_rate
    return {*settings, "learning_rate"} if rate else {*settings}


def _jobs(sweep: Sweep, tuning: Tuning, changes: Settings, grid: Grid) -> list[Job]:
    """None for a trial that cannot run."""
    variant = tuning.variant
    settings = {"model": variant.adapter.name, **tuning.current, **changes}
    try:
        jobs = sweep.jobs([vary(variant.label, settings, sweep.protocol)], *grid, "tuning")
        for job, first in zip(jobs, tuning.jobs, strict=True):
            changed = job.spec.hyperparameters != first.spec.hyperparameters
            if changed and _size(sweep, job) > MAX_PARAMETERS >= _size(sweep, first):
                raise ModelError(f"over the limit of {MAX_PARAMETERS:,} parameters")
    except (InputError, ModelError) as error:
        console.print(f"A trial of {variant.label} counts as failed: {error}")
        return []
    return jobs


def _size(sweep: Sweep, job: Job) -> int:
    model = build(job.adapter, job.spec, sweep.dataset.scalers(job.spec.split)).model
    return sum(each.numel() for each in model.parameters())


def _loss(jobs: Sequence[Job], results: Results) -> float:
    runs = [results.runs.get(job.spec.name) for job in jobs]
    losses = [run.record.validation_loss for run in runs if run]
    return float(np.prod(np.power(losses, 1 / len(runs)))) if runs and all(runs) else math.inf
