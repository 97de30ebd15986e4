"""Memory for the outputs and tapes of kernels."""

import math
import weakref
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .compiler import Array, Index, Part, Span, loop, minimum, recording, where

_LARGE = 2**18  # numbers


class Pool:
    """Lends memory, which returns with the last tensor that uses it."""

    def __init__(self) -> None:
        self.spares: defaultdict[int, list[Any]] = defaultdict(list)  # by size, the latest last

    def lend(self, size: int) -> Tensor:
        """That many bytes."""
        try:
            block = self.spares[size].pop()
        except IndexError:
            block = self.allocate(size)
        # The tensor and its views keep the loan alive, so the block returns after the last of them.
        loan = np.frombuffer(block.data, np.uint8)
        weakref.finalize(loan, self.spares[size].append, block)
        return torch.from_numpy(loan)

    def allocate(self, size: int) -> Any:
        return torch.empty(size, dtype=torch.uint8, device="cpu").numpy()


class _Tapes(Pool):
    def allocate(self, size: int) -> Any:
        for blocks in [*self.spares.values()]:
            blocks.clear()  # so that spares never raise the peak of memory
        return super().allocate(size)


_tapes = _Tapes()


def buffer(*shape: int) -> Tensor:
    """An uninitialised tensor. Large ones are recycled, as a recording does with all of them.

    Every batch asks for the same sizes, and fresh pages cost it up to a fifth.
    """
    size = math.prod(shape)
    if size < _LARGE or recording.get():
        return torch.empty(shape, dtype=torch.float32, device="cpu")
    return _tapes.lend(4 * size).view(torch.float32).view(shape)


def zeros(*like: Tensor) -> tuple[Tensor, ...]:
    """Where a kernel can sum the gradients of these tensors, whatever their own layout."""
    return tuple(each.new_zeros(each.shape) for each in like)


def slots(count: int, taped: bool) -> int:
    """A tape's length: a slot for each of `count` tiles, or else one for each thread to reuse."""
    return count if taped else min(count, torch.get_num_threads())


def tiles(part: Part, size: Index, count: Index, tape: Array) -> Iterator[tuple[Span, Any]]:
    """Loop over a thread's tiles of `size` out of `count` items, giving each with its slot."""
    for tile in loop(part.start, part.stop):
        items = Span(tile * size, minimum(count - tile * size, size))
        yield items, where(tape.shape[0] * size < count, part.thread, tile)
