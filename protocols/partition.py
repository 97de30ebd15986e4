"""Windows as indices into one array per partition: none is ever copied until its batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .episodes import Episode
from .scaling import Scalers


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
    """Standardised episodes laid end to end, (samples, channels)."""

    kinematics: NDArray[np.float32]
    loads: NDArray[np.float32]
    pieces: tuple[Piece, ...]

    @classmethod
    def of(cls, episodes: Sequence[Episode], scalers: Scalers) -> Self:
        pieces, offset = [], 0
        for episode in episodes:
            for start, stop in episode.pieces:
                pieces.append(Piece(episode.id, start, offset + start, stop - start))
            offset += len(episode.loads)
        return cls(
            np.concatenate([scalers.kinematics.scale(each.kinematics) for each in episodes]),
            np.concatenate([scalers.loads.scale(each.loads) for each in episodes]),
            tuple(pieces),
        )

    def starts(self, length: int) -> NDArray[np.int64]:
        """The first sample of every window of `length` samples that lies within one piece."""
        return np.concatenate(
            [each.offset + np.arange(each.windows(length)) for each in self.pieces]
        )

    def counts(self, length: int) -> dict[str, int]:
        """The number of windows in each episode, in the order of `starts`."""
        counts: dict[str, int] = {}
        for piece in self.pieces:
            counts[piece.episode] = counts.get(piece.episode, 0) + piece.windows(length)
        return counts


def count_windows(episode: Episode, length: int) -> int:
    return sum(max(0, stop - start - length + 1) for start, stop in episode.pieces)
