"""One recording as unbroken stretches of finite samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from ..episodes import Episode, Samples
from ..errors import InputError
from .description import Unsettled

Item = TypeVar("Item")
Times = NDArray[np.float64]  # seconds
MAX_VALUES = 100_000_000  # samples × channels of a data set, after resampling
MAX_EPISODES = 100_000
INFINITE = np.float64(1e100)  # a logger's mark for overflow; its variance would overflow too
SAME_RATE = 1.05  # rates within this factor differ only by a clock's error


@dataclass(frozen=True, eq=False)
class Recording:
    """`cuts` are the first samples after each dropout; `times` are seconds, if the file has any."""

    samples: Samples
    cuts: tuple[int, ...] = ()
    times: Times | None = None
    recorded_hz: float | None = None  # of its slowest clock, before resampling

    def episode(self, id: str, kinematics: int, loads: int) -> Episode:
        """The channels are so many kinematics, so many loads, and then any context."""
        groups = np.hsplit(self.samples, [kinematics, kinematics + loads])
        motion, load, context = map(np.ascontiguousarray, groups)
        return Episode(id, motion, load, self.cuts, context if context.size else None)


def cut_at_missing(
    samples: Samples, names: Sequence[str], origin: str, numbers: NDArray[np.intp] | None = None
) -> tuple[NDArray[np.intp], tuple[int, ...]]:
    """The rows that have every value, and the cuts that the others leave among them.

    Messages call the rows by their `numbers` in a table, or else count samples from 0.
    """
    finite = np.abs(samples) < INFINITE
    if finite.all() and len(samples):
        return np.arange(len(samples)), ()
    for row, column in np.argwhere(~finite & ~np.isnan(samples))[:1]:
        place = f"sample {row}" if numbers is None else f"row {numbers[row]}"
        raise InputError(f"{origin}, {place}, channel '{names[column]}': the value is infinite")
    for column in np.flatnonzero(~finite.any(axis=0))[:1]:
        raise InputError(f"{origin}: channel '{names[column]}' has no values (all empty or NaN)")
    rows = np.flatnonzero(finite.all(axis=1))
    if not len(rows):
        raise InputError(f"{origin}: no sample has a value for each of {', '.join(names)}")
    return rows, tuple((np.flatnonzero(np.diff(rows) > 1) + 1).tolist())


def only(episodes: Sequence[Item], path: Path) -> Item:
    if len(episodes) > 1:
        raise InputError(f"{path}: holds {len(episodes)} episodes; give one recording")
    return episodes[0]


def check_episodes(count: int, origin: str) -> None:
    if count > MAX_EPISODES:
        raise InputError(f"{origin}: over the limit of {MAX_EPISODES:,} episodes")


def check_rate(own: float | None, others: float | None, origin: str) -> None:
    """Samples that are used as they are must come at the rate of the others."""
    if own and others and not 1 / SAME_RATE < own / others < SAME_RATE:
        raise Unsettled(
            f"{origin}: recorded at {own:.4g} Hz, and the data set at {others:.4g} Hz. "
            "Only a description with rate_hz brings recordings to one rate",
            rate_hz=float(f"{others:.3g}"),
        )


def check_values(count: float, origin: str) -> None:
    if count > MAX_VALUES:
        raise InputError(
            f"{origin}: {count:,.0f} values (samples × channels), over the limit of {MAX_VALUES:,}"
        )
