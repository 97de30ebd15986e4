"""The training, validation or test episodes as one array, in which a window is just an index."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .episodes import Episode
from .scaling import Scaler


class Piece(NamedTuple):
    """An unbroken stretch of an episode."""

    episode: str
    start: int  # within the episode
    offset: int  # within the partition
    samples: int

    def windows(self, length: int) -> int:
        return max(0, self.samples - length + 1)


@dataclass(frozen=True, eq=False)
class Partition:
    """Standardised episodes laid end to end."""

    samples: NDArray[np.float32]  # (samples, channels), in the order of `DataInfo.channels`
    pieces: tuple[Piece, ...]

    @classmethod
    def of(cls, episodes: Sequence[Episode], scaler: Scaler) -> Self:
        pieces, offset = [], 0
        for episode in episodes:
            for start, stop in episode.pieces:
                pieces.append(Piece(episode.id, start, offset + start, stop - start))
            offset += len(episode.loads)
        empty = np.empty((0, len(scaler.mean)), np.float32)
        scaled = (scaler.scale(each.samples) for each in episodes)
        return cls(np.concatenate([empty, *scaled]), tuple(pieces))

    def starts(self, length: int, stride: int = 1) -> NDArray[np.int64]:
        """The first sample of every window of `length` samples that lies within one piece."""
        return np.concatenate(
            [each.offset + np.arange(0, each.windows(length), stride) for each in self.pieces]
        )

    def counts(self, length: int, stride: int = 1) -> dict[str, int]:
        """The number of windows in each episode, in the order of `starts`."""
        counts: dict[str, int] = {}
        for piece in self.pieces:
            windows = len(range(0, piece.windows(length), stride))
            counts[piece.episode] = counts.get(piece.episode, 0) + windows
        return counts

    def moments(self, history: int, horizon: int) -> Iterator[NDArray[np.float64]]:
        """For each episode with windows, the mean and variance of their targets: (2, channels)."""
        found: dict[str, list[tuple[NDArray[np.float32], NDArray[np.float64]]]] = {}
        for piece in self.pieces:
            if windows := piece.windows(history + horizon):
                targets = self.samples[piece.offset + history : piece.offset + piece.samples]
                # A sample counts once for each window that predicts it.
                weights = np.convolve(np.ones(windows), np.ones(horizon))
                found.setdefault(piece.episode, []).append((targets, weights))
        for parts in found.values():
            values, weights = map(np.concatenate, zip(*parts, strict=True))
            mean = weights @ values / weights.sum()
            yield np.stack([mean, weights @ np.square(values - mean) / weights.sum()])


def count_windows(episode: Episode, length: int) -> int:
    return sum(max(0, stop - start - length + 1) for start, stop in episode.pieces)
