"""Scoring a trained model on the test episodes, and writing down the run."""

from collections.abc import Mapping
from datetime import UTC, datetime
from math import ceil

import numpy as np
from numpy.typing import NDArray

from ...protocols.dataset import Dataset, Prepared
from ...protocols.metrics import Scores, quantiles, score, score_episodes
from ...protocols.record import Details, Example, Machine, Record, RunSpec, Task
from ...protocols.record.motion import MotionPrior
from ...protocols.record.ranges import Ranges
from ..store import Finished
from ..sweep.jobs import Job
from .forecaster import Fit, Forecaster
from .free_run_errors import score_free_run
from .loop import DivergedError
from .objective import errors
from .windows import Windows

EXAMPLE_POINTS = 2000
PROVISIONAL_WINDOWS = 2048


def finish(
    job: Job,
    forecaster: Forecaster,
    files: Mapping[str, bytes],
    fit: Fit,
    dataset: Dataset,
    data: Prepared,
    machine: Machine,
    device: str,
    provisional: bool = False,
) -> Finished:
    """`forecaster` is the one that was loaded back from `files`."""
    spec, code = job.spec, job.adapter.code
    metrics, details = None, Details(curve=fit.curve)
    if spec.tested:
        metrics, details = _test(forecaster, fit, dataset, data, device, provisional)
    best = min(fit.curve, key=lambda point: point.validation_loss)
    rate = fit.found.get("learning_rate", spec.train.learning_rate)
    train = spec.train.model_copy(update={"learning_rate": rate})
    ranges = None if provisional else Ranges.of(data.train, spec.history)
    motion = None
    if ranges and spec.task == Task.FORWARD_FUTURE:
        motion = MotionPrior.of(data.train, spec.task.columns(spec.data).inputs, ranges)
    record = Record(
        **dict(spec.model_copy(update={"train": train})),
        label=job.label,
        study=job.study,
        protocol=job.protocol,
        plugin=code.origin if code else None,
        scalers=data.scalers,
        ranges=ranges,
        motion=motion,
        parameters=sum(each.numel() for each in forecaster.model.parameters()),
        steps=fit.steps,
        selected_step=best.step,
        found=dict(fit.found),
        still_improving=fit.still_improving,
        train_windows=fit.windows,
        train_seconds=fit.seconds,
        validation_loss=best.validation_loss,
        metrics=metrics,
        provisional=provisional,
        machine=machine,
        finished=datetime.now(UTC),
        files={},  # the store adds the checksums
    )
    sources = {f"plugin/{name}": text for name, text in code.files.items()} if code else {}
    return Finished(record, details, {**files, **sources})


def _test(
    forecaster: Forecaster, fit: Fit, dataset: Dataset, data: Prepared, device: str, sampled: bool
) -> tuple[Scores, Details]:
    spec = forecaster.spec
    length, targets = spec.history + spec.horizon, spec.task.columns(spec.data).targets
    stride = ceil(len(data.test.starts(length)) / PROVISIONAL_WINDOWS) if sampled else 1
    found = errors(forecaster.model, Windows.of(data.test, spec, device, stride))
    if not np.abs(found).max() < np.sqrt(np.finfo(np.float32).max):
        raise DivergedError("some errors on the test episodes are not finite")
    example = None if sampled else _example(found, spec, data)
    free = spec.task.future and not sampled
    own, common = (each.of_columns(targets) for each in (data.scalers.joined, dataset.score_scaler))
    found *= np.divide(own.std, common.std, dtype=np.float32)
    moments = (
        np.stack([own.unscale(mean), variance * np.square(own.std)])
        for each in data.test.moments(spec.history, spec.horizon)
        for mean, variance in [each.take(targets, axis=1)]
    )
    return score(found, common.std), Details(
        curve=fit.curve,
        episodes=score_episodes(found, data.test.counts(length, stride), common.std, moments),
        example=example,
        quantiles=quantiles(found) if spec.fold else None,
        free_run=score_free_run(forecaster, data, device, EXAMPLE_POINTS) if free else None,
    )


def _example(found: NDArray[np.float32], spec: RunSpec, data: Prepared) -> Example:
    """Forecasts end to end along the whole of the longest test piece."""
    length, targets = spec.history + spec.horizon, spec.task.columns(spec.data).targets
    piece = max(data.test.pieces, key=lambda each: each.samples)
    first = np.searchsorted(data.test.starts(length), piece.offset)
    missed = found[first : first + piece.windows(length) : spec.horizon].reshape(-1, len(targets))
    measured = data.test.samples[piece.offset + spec.history :][: len(missed), targets]
    unscale, stride = (
        data.scalers.joined.of_columns(targets).unscale,
        ceil(len(missed) / EXAMPLE_POINTS),
    )
    return Example(
        episode=piece.episode,
        start=piece.start + spec.history,
        stride=stride,
        measured=unscale(measured[::stride]).tolist(),
        predicted=unscale((measured + missed)[::stride]).tolist(),
    )
