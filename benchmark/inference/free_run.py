"""A `+future` model fed a whole stretch of inputs, and as feedback only its own forecasts."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...models import Shape
from ..training.windows import EVALUATION_BATCH
from .forecast import Forecast, Scaled

BLOWN_UP = 1000  # standard deviations


def hold_feedback(windows: NDArray[Any], shape: Shape) -> NDArray[Any]:
    """Over the horizon of (..., steps, inputs), put the last target of the history, in place."""
    if shape.future and shape.feedback:
        past = windows[..., shape.feedback[0] :]
        past[..., -shape.future :, :] = past[..., -shape.future - 1, None, :]
    return windows


def free_runs(
    forecast: Forecast, shape: Shape, stretches: Sequence[tuple[Scaled, Scaled]]
) -> list[Scaled]:
    """Each stretch's targets: its first ones as given, then forecasts joined end to end.

    A stretch is its (samples, inputs and context) and its first targets. Its first sample is
    repeated to fill the history, and its last to fill the horizon. After a blow-up, all is NaN.
    """
    history, horizon = shape.history - shape.future, shape.horizon
    parts = [_padded(*each, history, horizon) for each in stretches]
    offsets = np.cumsum([0, *map(len, parts[:-1])])
    samples = np.concatenate(parts)
    targets = samples[:, -shape.outputs :]
    # A window that starts at a padded row forecasts from the same row of the unpadded stretch.
    firsts = offsets + [len(initial) for _, initial in stretches]
    ends = offsets + [len(inputs) for inputs, _ in stretches]
    steps = np.arange(shape.history)
    for starts in _rounds(firsts, ends, horizon, bool(shape.feedback), samples[history - 1 :]):
        for first in range(0, len(starts), EVALUATION_BATCH):
            rows = starts[first : first + EVALUATION_BATCH, None] + steps
            windows = np.ascontiguousarray(samples.take(rows, axis=0)[..., : shape.inputs])
            found = forecast(hold_feedback(windows, shape))
            if not np.abs(found).max() < BLOWN_UP:
                sound = np.logical_and.accumulate((np.abs(found) < BLOWN_UP).all(axis=2), axis=1)
                found = np.where(sound[..., None], found, np.nan)
            targets[rows[:, history:]] = found
    runs = [targets[history:][start:end] for start, end in zip(offsets, ends, strict=True)]
    for each in runs:
        each[np.logical_or.accumulate(np.isnan(each[:, 0]))] = np.nan
    return runs


def _padded(inputs: Scaled, initial: Scaled, history: int, horizon: int) -> Scaled:
    """The inputs and the targets side by side. Targets not given start as the training mean."""
    targets = np.zeros((len(inputs), initial.shape[1]), np.float32)
    targets[: len(initial)] = initial
    return np.pad(np.hstack([inputs, targets]), [(history, horizon), (0, 0)], "edge")


def _rounds(
    firsts: NDArray[np.intp], ends: NDArray[np.intp], horizon: int, feedback: bool, latest: Scaled
) -> Iterator[NDArray[np.intp]]:
    """The starts of the windows that can be forecast at once. `latest` is each one's last past."""
    if not feedback:
        yield np.concatenate([np.arange(*each, horizon) for each in zip(firsts, ends, strict=True)])
        return
    while (going := (firsts < ends) & ~np.isnan(latest[firsts, -1])).any():
        yield firsts[going]
        firsts, ends = firsts[going] + horizon, ends[going]
