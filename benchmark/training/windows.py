"""Batches of windows, gathered by index from samples that stay on the device."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ...protocols.partition import Partition
from ...protocols.record import RunSpec

EVALUATION_BATCH = 256


@dataclass(frozen=True, eq=False)
class Windows:
    """Window `s` reads `inputs[s : s + history]` and predicts the `horizon` targets after it.

    With `future`, it reads on over the horizon, where its last `feedback` channels are held.
    """

    inputs: Tensor
    targets: Tensor
    starts: Tensor
    history: int
    horizon: int
    future: bool = False
    feedback: int = 0
    evaluation_batch: int = EVALUATION_BATCH

    @classmethod
    def of(cls, partition: Partition, spec: RunSpec, device: str, stride: int = 1) -> Self:
        columns = spec.task.columns(spec.data)
        arrays = (
            partition.samples.take(columns.window, axis=1),
            partition.samples.take(columns.targets, axis=1),
            partition.starts(spec.history + spec.horizon, stride),
        )
        inputs, targets, starts = (torch.from_numpy(each).to(device) for each in arrays)
        sizes = spec.history, spec.horizon
        return cls(inputs, targets, starts, *sizes, spec.task.future, len(columns.feedback))

    def __len__(self) -> int:
        return len(self.starts)

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Every window once, in order, the last short batch included."""
        return map(self.batch, self.starts.split(self.evaluation_batch))

    def batch(self, starts: Tensor) -> tuple[Tensor, Tensor]:
        history = gather(self.inputs, starts, self.history + self.future * self.horizon)
        if self.future and self.feedback:
            past = history[..., -self.feedback :]
            past[:, self.history :] = past[:, self.history - 1, None].clone()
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
