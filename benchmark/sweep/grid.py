"""Models × tasks × horizons × seeds × folds as jobs, checked as far as can be without training."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import median_high, median_low

from ...models.hyperparameters import defaults_of
from ...protocols.dataset import Dataset
from ...protocols.errors import InputError
from ...protocols.record import Fold, Results, RunSpec, Study, Task
from ...protocols.schema import digest
from ...protocols.settings import Protocol
from ..training.setup import build
from .jobs import Job
from .variants import Variant, resolve

# Raise it when a change to training or scoring changes results.
TRAINER_REVISION = 1

Cell = tuple[Task, int, int]  # the task, the horizon and the seed


def grid_jobs(
    dataset: Dataset,
    protocol: Protocol,
    variants: Sequence[Variant],
    cells: Sequence[Cell],
    study: Study,
) -> list[Job]:
    for horizon in dict.fromkeys(horizon for _, horizon, _ in cells):
        dataset.require_windows(horizon)
    if wrong := [seed for *_, seed in cells if not 0 <= seed < 2**32]:
        raise InputError(f"a seed is from 0 to {2**32 - 1} (got {wrong[0]})")
    with_feedback = [cell for cell in cells if cell[0].feedback]
    # No feedback table is complete without the model that holds the last target.
    names = {each.adapter.name for each in variants}
    if variants and with_feedback and study == "benchmark" and "persistence" not in names:
        variants = [*variants, *resolve(["persistence"], protocol)]
    jobs = []
    for variant in dict.fromkeys(variants):
        feedback_only = with_feedback and variant.adapter.name == "persistence"
        folds = list(_folds(dataset, protocol, variant))
        for task, horizon, seed in with_feedback if feedback_only else cells:
            for split, (fold, own) in zip(dataset.splits, folds, strict=True):
                spec = RunSpec(
                    data=dataset.info,
                    split=split,
                    fold=fold,
                    history=dataset.history,
                    train=protocol.train.model_copy(update={"learning_rate": own.learning_rate}),
                    find_rate=own.find_rate,
                    trainer_revision=TRAINER_REVISION,
                    model=own.adapter.name,
                    model_revision=own.adapter.version,
                    hyperparameters=dict(own.hyperparameters),
                    task=task,
                    horizon=horizon,
                    seed=seed,
                    tested=study != "tuning",
                )
                jobs.append(Job(spec, own.adapter, variant.label, study, protocol.name))
    _check_settings(jobs, dataset)
    return jobs


def refit_jobs(dataset: Dataset, jobs: Sequence[Job], results: Results) -> list[Job]:
    """For each model, task and horizon whose runs all finished, one more on every episode.

    Nothing is left to validate on, so it takes its steps and settings from what those runs found.
    """
    rows: dict[tuple[object, ...], list[Job]] = {}
    for job in jobs:
        if job.spec.data.name == dataset.info.name:
            rows.setdefault((job.label, job.spec.task, job.spec.horizon), []).append(job)
    refits = []
    for row in rows.values():
        runs = [results.runs.get(job.spec.name) for job in row]
        records = [run.record for run in runs if run]
        if len(records) < len(runs):
            continue
        # A median is a value that some run chose, so it also suits whole numbers and zero.
        found = {
            name: median_low(each.found[name] for each in records if name in each.found)
            for name in records[0].found
        }
        first = row[0].spec
        budget = {
            "schedule": "fixed",
            "max_steps": max(1, median_high(each.selected_step for each in records)),
            "learning_rate": found.pop("learning_rate", first.train.learning_rate),
            "max_epochs": None,
            "validations": 1,
        }
        spec = first.changed(
            split=dataset.everything,
            fold=None,
            train=first.train.model_copy(update=budget),
            find_rate=False,
            hyperparameters=first.hyperparameters | found,
            parents=tuple(each.name for each in records),
            tested=False,
        )
        refits.append(replace(row[0], spec=spec, study="refit"))
    return refits


def _folds(
    dataset: Dataset, protocol: Protocol, variant: Variant
) -> Iterator[tuple[Fold | None, Variant]]:
    """Each split's fold, and the model with the settings that it has there."""
    count, tuned = len(dataset.splits), variant.by_fold
    splits = digest([each.model_dump() for each in dataset.splits])[:16]
    settings = digest([[each.hyperparameters, each.learning_rate] for each in tuned])[:16]
    for index in range(count):
        fold = Fold(
            index=index,
            count=count,
            splits=splits,
            hold_out=protocol.split.hold_out,
            settings=settings if tuned else None,
        )
        yield fold if count > 1 else None, tuned[index % len(tuned)] if tuned else variant


def _check_settings(jobs: Sequence[Job], dataset: Dataset) -> None:
    """Settings that a constructor refuses are bad input; a plugin's own faults fail its runs."""
    scalers = dataset.scalers(dataset.splits[0])
    shapes = {(j.label, str(j.spec.hyperparameters), j.spec.task, j.spec.horizon): j for j in jobs}
    for job in shapes.values():
        if job.adapter.code and job.spec.hyperparameters == defaults_of(job.adapter.cls):
            continue
        try:
            build(job.adapter, job.spec, scalers)
        except Exception as error:
            raise InputError(f"{job.label} cannot be built with these settings: {error}") from error
