"""Batches of windows, gathered by index from samples that stay on the device."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ...protocols.partition import Partition
from ...protocols.task import Task

EVALUATION_BATCH = 256


@dataclass(frozen=True, eq=False)
class Windows:
    """Window `s` reads `inputs[s : s + history]` and predicts the `horizon` targets after it."""

    inputs: Tensor
    targets: Tensor
    starts: Tensor
    history: int
    horizon: int
    evaluation_batch: int = EVALUATION_BATCH

    @classmethod
    def of(cls, partition: Partition, task: Task, history: int, horizon: int, device: str) -> Self:
        arrays = (
            *(getattr(partition, group) for group in Task(task).groups),
            partition.starts(history + horizon),
        )
        inputs, targets, starts = (torch.tensor(array, device=device) for array in arrays)
        return cls(inputs, targets, starts, history, horizon)

    def __len__(self) -> int:
        return len(self.starts)

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Every window once, in order, the last short batch included."""
        return map(self.batch, self.starts.split(self.evaluation_batch))

    def batch(self, starts: Tensor) -> tuple[Tensor, Tensor]:
        history = gather(self.inputs, starts, self.history)
        return history, gather(self.targets, starts, self.horizon, offset=self.history)

    def subsample(self, count: int | None) -> Self:
        """At most `count` windows, evenly spread and the same for every model and seed."""
        if count is None or count >= len(self):
            return self
        return replace(self, starts=self.starts[torch.arange(count) * len(self) // count])

    def shuffled(self, seed: int, epoch: int) -> Tensor:
        """The starts in an order that depends on nothing else, so all models get the same."""
        order = np.random.default_rng([seed, epoch]).permutation(len(self))
        return self.starts[torch.from_numpy(order)]


def gather(samples: Tensor, starts: Tensor, length: int, offset: int = 0) -> Tensor:
    """`samples[s + offset : s + offset + length]` for each start: (starts, length, channels)."""
    count, channels = samples.shape
    shape = count - offset - length + 1, length, channels
    overlapping = samples.as_strided(shape, (channels, channels, 1), offset * channels)
    return overlapping.index_select(0, starts)
