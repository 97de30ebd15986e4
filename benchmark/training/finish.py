"""Scoring a trained model on the test episodes, and writing down the run."""

from datetime import UTC, datetime

import numpy as np
import safetensors.torch
from numpy.typing import NDArray

from ...protocols.metrics import score, score_episodes
from ...protocols.prepared import Prepared
from ...protocols.record import Details, Example, Machine, Record, RunSpec
from ..store import WEIGHTS, Finished
from ..sweep.jobs import Job
from .loop import DivergedError, Training
from .objective import errors
from .setup import windows_of

EXAMPLE_SAMPLES = 256


def finish(job: Job, training: Training, data: Prepared, device: str, machine: Machine) -> Finished:
    spec, history, code = job.spec, training.history, job.adapter.code
    metrics = None
    details = Details(curve=tuple(history.curve), episodes=(), example=None)
    if spec.tested:
        found = errors(training.model, windows_of(data.test, spec, device))
        if not np.abs(found).max() < np.sqrt(np.finfo(np.float32).max):
            raise DivergedError("some errors on the test episodes are not finite")
        metrics = score(found, getattr(data.scalers, spec.task.groups[1]).std)
        details = Details(
            curve=details.curve,
            episodes=score_episodes(found, data.test.counts(spec.history + spec.horizon)),
            example=_example(found, spec, data),
        )
    record = Record(
        **{name: getattr(spec, name) for name in RunSpec.model_fields},
        label=job.label,
        study=job.study,
        protocol=job.protocol,
        plugin=code.origin if code else None,
        scalers=data.scalers,
        parameters=sum(each.numel() for each in training.model.parameters()),
        steps=history.step,
        selected_step=history.best.step,
        still_improving=training.still_improving,
        train_windows=training.windows,
        train_seconds=history.seconds,
        validation_loss=history.best.validation_loss,
        metrics=metrics,
        machine=machine,
        finished=datetime.now(UTC),
        files={},  # the store adds the checksums
    )
    sources = {f"plugin/{name}": text for name, text in code.files.items()} if code else {}
    weights = safetensors.torch.save(training.best_weights)
    return Finished(record, details, {WEIGHTS: weights, **sources})


def _example(found: NDArray[np.float32], spec: RunSpec, data: Prepared) -> Example:
    """Forecasts end to end from the middle of the longest test piece."""
    length, group = spec.history + spec.horizon, spec.task.groups[1]
    piece = max(data.test.pieces, key=lambda each: each.samples)
    skipped = max(0, piece.windows(length) - EXAMPLE_SAMPLES) // 2
    first = np.searchsorted(data.test.starts(length), piece.offset) + skipped
    count = min(EXAMPLE_SAMPLES, piece.windows(length))
    missed = np.concatenate(found[first : first + count : spec.horizon])
    measured = getattr(data.test, group)[piece.offset + skipped + spec.history :][: len(missed)]
    scaler = getattr(data.scalers, group)
    return Example(
        episode=piece.episode,
        start=piece.start + skipped + spec.history,
        measured=scaler.unscale(measured).tolist(),
        predicted=scaler.unscale(measured + missed).tolist(),
    )
