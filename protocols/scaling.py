"""Standardising each channel with the training episodes' mean and spread."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .episodes import Samples
from .schema import Frozen


class Scaler(Frozen):
    """Works in float64, so that a small signal on a large offset survives."""

    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()

    @classmethod
    def fit(cls, episodes: Sequence[Samples]) -> Self:
        count = sum(len(each) for each in episodes)
        mean = sum(each.sum(axis=0, dtype=np.float64) for each in episodes) / np.float64(count)
        squares = sum(np.square(each - mean).sum(axis=0) for each in episodes)
        return cls(mean=tuple(np.ravel(mean)), std=tuple(np.sqrt(np.ravel(squares) / count)))

    def of_columns(self, columns: Sequence[int]) -> Self:
        mean, std = (tuple(each[column] for column in columns) for each in (self.mean, self.std))
        return type(self)(mean=mean, std=std)

    def scale(self, physical: Samples) -> NDArray[np.float32]:
        return np.asarray((physical - np.array(self.mean)) / np.array(self.std), dtype=np.float32)

    def unscale(self, scaled: Samples) -> NDArray[np.float64]:
        return np.asarray(scaled * np.array(self.std) + np.array(self.mean), dtype=np.float64)


class Scalers(Frozen):
    kinematics: Scaler
    loads: Scaler
    context: Scaler = Scaler()

    @property
    def joined(self) -> Scaler:
        """For every channel, in the order of `DataInfo.channels`."""
        parts = self.kinematics, self.loads, self.context
        return Scaler(
            mean=tuple(value for each in parts for value in each.mean),
            std=tuple(value for each in parts for value in each.std),
        )
