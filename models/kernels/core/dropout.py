"""Dropout whose mask is a hash of a seed and the element's index.

The mask is recomputed rather than stored, and is the same however the work is divided.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from .autograd import Operator
from .compiler import Array, Batch, Part, Value, blocks, kernel, loop, where
from .dispatch import fused_on_cpu
from .memory import buffer

_LEVELS = 2**24


class Mask(NamedTuple):
    seed: Any  # its low and its high half
    level: Any  # of the hash, below which an element is dropped

    @classmethod
    def draw(cls, rate: float, *shape: int) -> "Mask":
        """From torch's global generator, which is left alone if there is no dropout.

        With a `shape`, it holds that many seeds.
        """
        seeds = torch.empty(*shape, 1, dtype=torch.int64)  # at level 0, any seed keeps everything
        if rate:
            seeds.random_(2**63 - 1)
        return cls(seeds.view(torch.int32), int(rate * _LEVELS))

    @property
    def scale(self) -> Any:
        return float(_LEVELS) / (_LEVELS - self.level)

    def at(self, index: Value) -> Any:
        """Inside a kernel, what the elements are multiplied by: 0 or 1 / (1 - rate)."""
        bits = index * 0x9E3779B9 + self.seed[0]
        bits = (bits ^ (bits >> 16)) * 0x7FEB352D
        bits = ((bits ^ (bits >> 15) ^ self.seed[1]) * 0x846CA68B) >> 8
        return where(bits >= self.level, self.scale, 0.0)

    def tensor(self, *shape: int) -> Tensor:
        """The same for a whole tensor, outside kernels."""
        return _masked(torch.ones(shape), self)


class Dropout(nn.Dropout):
    """`nn.Dropout`, with a faster source of randomness on the CPU."""

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or self.p == 0:
            return input
        if fused_on_cpu(input) and not self.inplace:
            dropped: Tensor = _dropout(input, mask=Mask.draw(self.p))
            return dropped
        return super().forward(input)


_dropout = Operator(
    reference=lambda x, mask: x * mask.tensor(*x.shape),
    forward=lambda taped, x, mask: (_masked(x, mask), ()),
    backward=lambda needed, tape, d_out, x, mask: [_masked(d_out, mask)],
)


def _masked(x: Tensor, mask: Mask) -> Tensor:
    out, rows = buffer(*x.shape), x.reshape(-1, x.shape[-1])
    _multiply(len(rows), rows, out.view_as(rows), mask)
    return out


@kernel
def _multiply(part: Part, x: Batch[Array], out: Batch[Array], mask: Mask) -> None:
    for i in loop(part.start, part.stop):
        for j in blocks(x):
            out[i, j] = x[i, j] * mask.at(i * x.shape[1] + j.indices)
