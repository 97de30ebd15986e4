"""Dropout whose mask is a hash of a seed and the element's index.

The mask is recomputed rather than stored, and is the same however the work is divided.
"""

from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy import float32 as f32
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from .dispatch import Fused, fused_on_cpu
from .jit import Array, array, helper, kernel
from .threads import across_threads


def draw_seed() -> int:
    """A seed for `mask` from torch's global generator."""
    return int(torch.randint(2**63 - 1, ()))


@intrinsic  # type: ignore[untyped-decorator]
def _hash(_: Any, seed: Any, index: Any) -> Any:
    """24 random bits. In IR, since numba would widen each step and fit four to a vector."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = ir.IntType(32)
        low, counter = (builder.trunc(value, word) for value in args)
        high = builder.trunc(builder.lshr(args[0], ir.IntType(64)(32)), word)
        bits = builder.add(builder.mul(counter, word(0x9E3779B9)), low)
        bits = builder.mul(builder.xor(bits, builder.lshr(bits, word(16))), word(0x7FEB352D))
        bits = builder.xor(builder.xor(bits, builder.lshr(bits, word(15))), high)
        return builder.lshr(builder.mul(bits, word(0x846CA68B)), word(8))

    return types.int32(types.int64, types.int64), generate


@helper
def mask(seed: int, index: int, rate: float) -> f32:
    """What element `index` is multiplied by: 0 with probability `rate`, else 1 / (1 - rate)."""
    kept = _hash(seed, index) >= np.int32(rate * 2**24)
    return f32(1.0 / (1.0 - rate)) if kept else f32(0.0)


@kernel
def _multiply(x: Array, out: Array, seed: int, first: int, rate: float) -> None:
    for i in range(len(x)):
        out[i] = x[i] * mask(seed, first + i, rate)


def _masked(x: Tensor, seed: int, rate: float) -> Tensor:
    out = x.new_empty(x.shape)
    source, target = array(x).reshape(-1), array(out).reshape(-1)
    across_threads(lambda s: _multiply(source[s], target[s], seed, s.start, rate), len(source))
    return out


class _Dropout(Fused):
    @staticmethod
    def forward(ctx: Any, x: Tensor, rate: float) -> Tensor:
        ctx.seed, ctx.rate = draw_seed(), rate
        return _masked(x, ctx.seed, rate)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return _masked(grad, ctx.seed, ctx.rate), None


class Dropout(nn.Dropout):
    """`nn.Dropout`, with a faster source of randomness on the CPU."""

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or self.p == 0:
            return input
        if fused_on_cpu(input) and not self.inplace:
            dropped: Tensor = _Dropout.apply(input, float(self.p))
            return dropped
        return super().forward(input)
