"""Putting rows in time order: restarts, swapped neighbours, and rows written twice."""

from collections.abc import Callable
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from ...episodes import Samples
from ..recording import SAME_RATE, Times

MAX_DISPLACEMENT = 32  # rows


def runs_in_order(times: Times, refuse: Callable[[int, str], NoReturn]) -> list[NDArray[np.intp]]:
    """The indices of each run of the clock, oldest first."""
    indices = np.arange(len(times))
    steps = np.diff(times)
    if not (steps < 0).any():
        return [indices]
    if (steps < 0).sum() > 3 * (steps > 0).sum():  # newest first
        indices = indices[::-1]
    own, starts = times[indices], [0]
    for last in np.flatnonzero(np.diff(own) < 0).tolist():
        following = own[last + 1 : last + 5]
        falls_far = own[last + 1] < own[starts[-1]] + (own[last] - own[starts[-1]]) / 2
        if (
            falls_far
            and last - starts[-1] >= 3
            and (following <= own[last]).sum() == 4
            and own[last] > own[starts[-1]]
        ):
            starts.append(last + 1)
    runs = []
    for run in np.split(indices, starts[1:]):
        order = np.argsort(times[run], kind="stable")
        moved = np.abs(order - np.arange(len(run)))
        if moved.max() > min(MAX_DISPLACEMENT, max(len(run) // 4, 1)) or _set_back(times[run]):
            back = np.diff(times[run])
            refuse(
                int(run[np.argmin(back) + 1]),
                "is earlier than the time before it. If a new recording starts here, set `episode`",
            )
        runs.append(run[order])
    return runs


def _set_back(times: Times) -> bool:
    """Whether a stretch of time is filled twice. Rows that only came late fill a gap."""
    stamps = np.unique(times)
    if len(stamps) < 16:
        return False
    back = np.flatnonzero(np.diff(times) < 0)
    steps = (times[back] - times[back + 1]) / np.median(stamps[8:] - stamps[:-8]) * 8
    inside = stamps.searchsorted(times[back]) - stamps.searchsorted(times[back + 1])
    # Where rows often come late, some stretches are that dense by chance.
    return len(back) < len(times) / 50 and bool(((steps > 4) & (inside > 1.7 * steps)).any())


def first_copies(times: Times, samples: Samples, expected_hz: float | None) -> NDArray[np.bool_]:
    """False for each row that only repeats the one before it, stamp and all."""
    keep = np.ones(len(times), bool)
    if not (repeated := np.diff(times) == 0).any():
        return keep
    copied = repeated & ~(np.abs(np.diff(samples, axis=0)) > 0).any(axis=1)
    rows_hz = np.sum(times < times[-1]) / (times[-1] - times[0])
    if expected_hz and copied.mean() > 0.2 and 1 / SAME_RATE < rows_hz / expected_hz < SAME_RATE:
        return keep
    # Under a coarse clock most repeats differ, or else a resting rig makes nearly all rows equal.
    if 2 * copied.sum() > repeated.sum() and copied.mean() <= 0.6:
        keep[1:] = ~copied
    return keep
