"""The TCN's residual block on a GPU: a convolution, its ReLU and its dropout are one launch.

A program takes a tile of rows, which count through the steps of one window after another.
"""
# mypy: allow-untyped-decorators

from collections.abc import Sequence

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import Tensor

from ..core.autograd import Gradients, Operator
from ..core.gpu import dot, dot_range, launch, load_row, load_rows, store_rows, store_vector
from . import reference

_TILE, _WARPS = 32, 8


def causal_block(x: Tensor, rate: float, *parameters: Tensor) -> Tensor:
    branch, shortcut = x, parameters[6:]
    for stride, (direction, bias, norm) in enumerate([parameters[:3], parameters[3:6]], 1):
        weight = torch._weight_norm(direction, norm)
        shape = len(x), triton.cdiv(x.shape[1], stride), len(bias)
        kept = x.new_empty(shape).bernoulli_(1 - rate) if rate else None
        branch = _layer(branch, weight, bias, stride=stride, kept=kept, gain=1 / (1 - rate))
    skip = F.linear(x[:, ::2], shortcut[0].flatten(1), shortcut[1]) if shortcut else x[:, ::2]
    return (branch + skip).relu()


@triton.jit
def _tap(
    tap: tl.tensor, inputs: tl.constexpr, outputs: tl.constexpr, size: tl.constexpr
) -> tl.tuple:
    """Where a tap's (outputs, inputs) are in a Conv1d's weight, whose last is the newest step's."""
    output, column = dot_range(outputs)[:, None], dot_range(inputs)[None, :]
    return (output * inputs + column) * size + size - 1 - tap, (output < outputs) & (
        column < inputs
    )


@triton.jit(do_not_specialize=["batch", "steps"])
def _forward_kernel(
    x: tl.tensor,  # (batch, steps, inputs)
    weight: tl.tensor,
    y: tl.tensor,  # (batch, steps / stride, outputs)
    bias: tl.tensor,
    kept: tl.tensor,
    gain: tl.tensor,
    batch: tl.tensor,
    steps: tl.tensor,
    stride: tl.constexpr,
    outputs: tl.constexpr,
    inputs: tl.constexpr,
    size: tl.constexpr,
    tile: tl.constexpr,
) -> None:
    row, y_steps = tl.program_id(0).to(tl.int64) * tile + tl.arange(0, tile), tl.cdiv(steps, stride)
    window, step = row // y_steps, row % y_steps * stride
    total = tl.zeros((tile, 1), tl.float32) + load_row(bias, outputs)
    for tap in range(size):
        at, inside = _tap(tap, inputs, outputs, size)
        read = load_rows(
            x, window * steps + step + tap, (window < batch) & (step + tap < steps), inputs
        )
        total += dot(read, tl.load(weight + at.T, inside.T, other=0.0))
    total = tl.maximum(total, 0, tl.PropagateNan.ALL)
    if kept is not None:
        total *= load_rows(kept, row, window < batch, outputs) * gain
    store_rows(y, row, window < batch, outputs, total)


@triton.jit(do_not_specialize=["batch", "steps"])
def _backward_kernel(
    x: tl.tensor,
    weight: tl.tensor,
    y: tl.tensor,
    d_y: tl.tensor,
    d_x: tl.tensor,
    sums: tl.tensor,  # for each program, the gradients of the weight and then the bias
    gain: tl.tensor,
    batch: tl.tensor,
    steps: tl.tensor,
    stride: tl.constexpr,
    outputs: tl.constexpr,
    inputs: tl.constexpr,
    size: tl.constexpr,
    tile: tl.constexpr,
) -> None:
    program = tl.program_id(0).to(tl.int64)
    row, y_steps = program * tile + tl.arange(0, tile), tl.cdiv(steps, stride)
    window, step = row // steps, row % steps
    sums += program * outputs * (inputs * size + 1)
    read = load_rows(x, row, window < batch, inputs)
    total = tl.zeros_like(read)
    for tap in range(size):
        # The output, if any, that read this step at this tap.
        reader = window * y_steps + (step - tap) // stride
        valid = (window < batch) & (step >= tap) & ((step - tap) % stride == 0)
        passed = load_rows(y, reader, valid, outputs) > 0
        d_out = tl.where(passed, load_rows(d_y, reader, valid, outputs) * gain, 0)
        at, inside = _tap(tap, inputs, outputs, size)
        total += dot(d_out, tl.load(weight + at, inside, other=0.0))
        tl.store(sums + at, dot(d_out.T, read), inside)
        if tap == 0:
            store_vector(sums + outputs * inputs * size, outputs, tl.sum(d_out, 0))
    store_rows(d_x, row, window < batch, inputs, total)


def _forward(
    taped: bool,
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    stride: int,
    kept: Tensor | None,
    gain: float,
) -> tuple[Tensor, list[Tensor]]:
    batch, steps, _ = x.shape
    y = x.new_empty(batch, triton.cdiv(steps, stride), len(bias))
    tiles, sizes = (
        triton.cdiv(batch * y.shape[1], _TILE),
        (batch, steps, stride, *weight.shape, _TILE),
    )
    launch(
        _forward_kernel,
        (tiles,),
        x,
        weight,
        y,
        bias,
        kept,
        gain,
        *sizes,
        num_warps=_WARPS,
        num_stages=1,
    )
    return y, [y]


def _backward(
    needed: Sequence[bool],
    tape: Sequence[Tensor],
    d_y: Tensor,
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    stride: int,
    kept: Tensor | None,
    gain: float,
) -> Gradients:
    batch, steps, _ = x.shape
    tiles, sizes = (
        triton.cdiv(batch * steps, _TILE),
        (batch, steps, stride, *weight.shape, _TILE),
    )
    d_x, sums = x.new_empty(x.shape), x.new_empty(tiles, weight.numel() + len(bias))
    launch(
        _backward_kernel,
        (tiles,),
        x,
        weight,
        *tape,
        d_y,
        d_x,
        sums,
        gain,
        *sizes,
        num_warps=_WARPS,
        num_stages=1,
    )
    d_weight, d_bias = sums.sum(0).split([weight.numel(), len(bias)])
    return d_x, d_weight.view_as(weight), d_bias


def _reference(
    x: Tensor, weight: Tensor, bias: Tensor, stride: int, kept: Tensor | None, gain: float
) -> Tensor:
    return reference.convolve(x, stride, weight, bias).relu() * (1 if kept is None else kept * gain)


_layer = Operator(_reference, _forward, _backward)
