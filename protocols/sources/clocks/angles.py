"""Angles that wrap and quaternions that flip sign: jumps in the numbers that the rig never made."""

import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from ...episodes import Samples

PERIODS = (2 * np.pi, 360.0)
# Those of whole numbers: an encoder's bits, and tenths or hundredths of a degree.
COUNTS = sorted([*PERIODS, *(2.0**bits for bits in range(8, 25)), 3600.0, 36_000.0])
_QUATERNION = r"(?i)quat|orient|rotation|(^|[\W_])q[\W_]?[wxyz0-4]\W*$"


def unwrapped(
    samples: Samples, names: Sequence[str], periods: Mapping[str, float], asked: bool = False
) -> tuple[Samples, Callable[[Samples], Samples]]:
    """The samples without such jumps, and a function that wraps the angles again.

    `periods` overrides what the values show. If the user `asked`, the range alone decides.
    """
    wraps = {}
    for index, (name, values) in enumerate(zip(names, samples.T, strict=True)):
        if period := periods[name] if name in periods else _period(values, asked):
            wraps[index] = period, -period / 2 if values.min() < -0.001 * period else 0
    flips = [
        (group, rows)
        for group in _quaternions(samples, names)
        if (rows := _flips(samples[:, group])).any()
    ]
    if wraps or flips:
        samples = samples.copy()
    for index, (period, _) in wraps.items():
        samples[:, index] = np.unwrap(samples[:, index], period=period)
    for group, rows in flips:
        samples[1:, group] *= np.where(rows.cumsum() % 2, -1, 1)[:, None]

    def wrapped(smooth: Samples) -> Samples:
        for index, (period, low) in wraps.items():
            smooth[:, index] -= period * np.floor((smooth[:, index] - low) / period)
        return smooth

    return samples, wrapped


def _period(values: Samples, asked: bool) -> float:
    low, high = values.min(), values.max()
    # A switch that is read as 0 or 1023 jumps as an encoder does, but is never half way.
    counted = not (high % 1 or (values % 1).any()) and (
        asked or np.mean(np.abs(2 * values - low - high) < (high - low) / 2) > 0.1
    )
    for period in COUNTS if counted else PERIODS:
        inside = max(-low, high) < 0.501 * period or (
            low > -0.001 * period and high < 1.001 * period
        )
        if not inside or high - low < period / 2:
            continue
        # Counts that are merely near a power of two would gain a step at each turn.
        if (asked and period in PERIODS) or wraps_at(values, period):
            return period
    return 0


def wraps_at(values: Samples, period: float) -> bool:
    """Noise has steps of every size, and a square wave doesn't move on after its jump."""
    steps = np.abs(np.diff(values)) / period
    jumps = np.flatnonzero(steps > 0.65)
    if not len(jumps) or len(jumps) < (np.abs(steps - 0.5) < 0.15).sum():
        return False
    around = np.clip(jumps[:, None] + np.r_[-3:0, 1:4], 0, len(steps) - 1)
    usual = np.minimum(steps, 1 - steps)[around].max(axis=1, where=steps[around] < 0.5, initial=0)
    return bool(np.mean((1 - steps[jumps] <= 3 * usual) & (usual > 0)) >= 0.5)


def _quaternions(samples: Samples, names: Sequence[str]) -> list[list[int]]:
    """Four neighbours of unit length, and whatever else is named like part of a quaternion."""
    some = samples[:: len(samples) // 64 + 1]
    free = [index for index in range(len(names)) if np.abs(some[:, index]).max() <= 1.01]
    groups = []
    for first in list(free):
        group = list(range(first, first + 4))
        if {*group} <= {*free} and np.median(np.abs((some[:, group] ** 2).sum(axis=1) - 1)) < 0.01:
            groups.append(group)
            free = [index for index in free if index not in group]
    named = [index for index in free if re.search(_QUATERNION, names[index])]
    return [*groups, named] if 0 < len(named) <= 4 else groups


def _flips(parts: Samples) -> NDArray[np.bool_]:
    """Where a row is nearly the negative of the one before, far beyond a usual step."""
    apart, mirrored = (np.linalg.norm(parts[1:] + sign * parts[:-1], axis=1) for sign in (-1, 1))
    if parts.shape[1] == 4 or not len(apart):
        return np.asarray((mirrored < apart) & (apart > 1))
    return np.asarray(
        (mirrored < apart / 4) & (apart > 5 * np.quantile(np.minimum(apart, mirrored), 0.99))
    )
