"""What the training episodes span, so that later input can be compared with them."""

from typing import Self

import numpy as np

from ..episodes import Samples
from ..partition import Partition
from ..schema import Frozen

WINDOWS = 10_000  # at most, that are searched for the fastest


class Ranges(Frozen):
    """Standardised, for every channel in the order of `DataInfo.channels`."""

    low: tuple[float, ...]
    high: tuple[float, ...]
    pace: tuple[float, ...]  # that of the fastest window

    @classmethod
    def of(cls, train: Partition, history: int) -> Self:
        starts, channels = train.starts(history), np.ascontiguousarray(train.samples.T)
        rows = starts[:: max(history // 2, len(starts) // WINDOWS + 1), None] + np.arange(history)
        return cls(
            low=channels.min(axis=1).tolist(),
            high=channels.max(axis=1).tolist(),
            pace=pace(train.samples[rows]).max(axis=0).tolist(),
        )


def pace(windows: Samples) -> Samples:
    """The median change from one sample to the next: (n, steps, channels) -> (n, channels)."""
    changes = np.abs(np.diff(windows, axis=1, prepend=windows[:, :1]))
    return np.sort(changes, axis=1)[:, changes.shape[1] // 2]
