"""The four dropout masks of an encoder layer.

Sequences are taken in groups of about `_GROUP_TOKENS` tokens, and each group has a seed for each
mask. This decides what a run's seed drops, so changing it would change results.
"""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..core.compiler import LANES, Index, Value, empty, loop, minimum
from ..core.dropout import Mask

_GROUP_TOKENS = 96


class Masks(NamedTuple):
    seeds: Any  # (groups, 4, the low and the high half)
    sequences: Any
    level: Any

    @classmethod
    def draw(cls, x: Tensor, rate: float) -> "Masks":
        seeds, level = Mask.draw(rate, math.ceil(len(x) / _group(x.shape[1])), 4)
        return cls(seeds, len(x), level)

    def tensors(self, tokens: int, heads: int, width: int, hidden: int) -> list[Tensor]:
        """The masks in the order and the shapes in which the reference drops."""
        group, parts = _group(tokens), []
        for first, seeds in zip(range(0, self.sequences, group), self.seeds, strict=True):
            count = min(group, self.sequences - first)
            shapes = [
                (heads, tokens, count, tokens),
                *((count, tokens, n) for n in (width, hidden, width)),
            ]
            masks = (Mask(seed, self.level) for seed in seeds)
            parts.append([mask.tensor(*shape) for mask, shape in zip(masks, shapes, strict=True)])
        return [*map(torch.cat, zip(*parts, strict=True), (2, 0, 0, 0))]

    def of_tile(self, start: Index, tokens: int) -> tuple[list[Mask], Value, Value]:
        """Inside a kernel: each lane's masks, its first row in its group, and that group's rows."""
        group, table = _group(tokens), empty(10, LANES, kind="i32")
        for lane in loop(LANES):
            sequence = minimum(start + lane, self.sequences - 1)
            for half in range(8):
                table[half, lane] = self.seeds[sequence // group, half // 2, half % 2]
            table[8, lane] = sequence % group * tokens
            table[9, lane] = minimum(self.sequences - sequence // group * group, group) * tokens
        rows = table.vectors
        return [Mask(rows[2 * site :], self.level) for site in range(4)], rows[8], rows[9]


def _group(tokens: int) -> int:
    return math.ceil(_GROUP_TOKENS / tokens)
