"""TimesNet's block on a GPU: one launch convolves every grid, each folded by its own period.

A grid's cells stay in the order of time, so folding is only a matter of which cells are neighbours.
"""
# mypy: allow-untyped-decorators

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import Tensor

from ..core.autograd import Gradients, Operator
from ..core.gpu import launch
from . import reference
from .reference import Convolution

# Triton would compile anew whenever one of these is 1 or a multiple of 16.
_COUNTS = ["steps", "copies", "x_start", "x_cells", "y_start", "y_cells"]
_CELLS, _TAPS, _WARPS, _STAGES = 128, 16, 4, 2
_WCELLS, _WTAPS, _WWARPS = 16, 128, 2


def times_block(x: Tensor, first: Convolution, second: Convolution, top: int, start: int) -> Tensor:
    periods, shares = reference.choose_periods(x, top)
    branches: Tensor = _branches(x, periods, *first, *second, start=start)
    return x[:, start:] + (shares[..., None, None] * branches).sum(1)


@triton.jit
def _neighbours(
    x: tl.tensor,
    cell: tl.tensor,
    tap: tl.tensor,
    period: tl.tensor,
    start: tl.tensor,
    end: tl.tensor,
    inputs: tl.constexpr,
    size: tl.constexpr,
) -> tl.tensor:
    """What each cell reads at each tap, of the cells from `start` to `end` that `x` holds.

    Taps count through the kernel's rows, its columns and the inputs.
    """
    down, right = tap // (size * inputs) - size // 2, tap // inputs % size - size // 2
    column, source = cell % period + right, cell + down * period + right
    inside = (column >= 0) & (column < period) & (source >= start) & (source < end)
    inside &= tap < size * size * inputs
    return tl.load(x + (source - start) * inputs + tap % inputs, inside, other=0.0)


@triton.jit(do_not_specialize=_COUNTS)
def _convolve_kernel(
    x: tl.tensor,  # (grids / copies, x_cells, inputs), from cell `x_start` on
    y: tl.tensor,  # (grids, y_cells, outputs), from cell `y_start` on
    periods: tl.tensor,
    weight: tl.tensor,  # (size, size, inputs, outputs)
    bias: tl.tensor,
    steps: tl.tensor,
    copies: tl.tensor,
    x_start: tl.tensor,
    x_cells: tl.tensor,
    y_start: tl.tensor,
    y_cells: tl.tensor,
    inputs: tl.constexpr,
    outputs: tl.constexpr,
    size: tl.constexpr,
    tile: tl.constexpr,
    depth: tl.constexpr,
) -> None:
    grid, first = tl.program_id(0).to(tl.int64), y_start + tl.program_id(1) * tile
    x += grid // copies * x_cells * inputs
    period = tl.load(periods + grid).to(tl.int32)
    length = tl.cdiv(steps, period) * period
    x_end = tl.minimum(x_start + x_cells, length)
    cell = first + tl.arange(0, tile)[:, None]
    output = tl.program_id(2) * 16 + tl.arange(0, 16)[None, :]
    total = tl.zeros((tile, 16), tl.float32) + tl.load(bias + output, output < outputs, other=0.0)
    # Long periods give few rows, so most rows of the kernel lie outside the grid.
    top = tl.maximum(size // 2 + x_start // period - (first + tile - 1) // period, 0)
    bottom = tl.minimum(size // 2 + tl.cdiv(x_end, period) - first // period, size)
    for part in range(top * size * inputs // depth, tl.cdiv(bottom * size * inputs, depth)):
        tap = part * depth + tl.arange(0, depth)
        read = _neighbours(x, cell, tap[None, :], period, x_start, x_end, inputs, size)
        inside = (tap[:, None] < size * size * inputs) & (output < outputs)
        taps = tl.load(weight + tap[:, None] * outputs + output, inside, other=0.0)
        total = tl.dot(read, taps, total, input_precision="ieee")
    inside = (cell < y_start + y_cells) & (output < outputs)
    at = (grid * y_cells + cell - y_start) * outputs + output
    tl.store(y + at, tl.where(cell < length, total, 0), inside)


@triton.jit(do_not_specialize=_COUNTS)
def _weight_gradient_kernel(
    x: tl.tensor,  # from cell 0 on
    d_y: tl.tensor,
    periods: tl.tensor,
    d_weight: tl.tensor,  # (grids, outputs, size, size, inputs)
    steps: tl.tensor,
    copies: tl.tensor,
    x_cells: tl.tensor,
    y_start: tl.tensor,
    y_cells: tl.tensor,
    inputs: tl.constexpr,
    outputs: tl.constexpr,
    size: tl.constexpr,
    tile: tl.constexpr,
    depth: tl.constexpr,
) -> None:
    grid, taps = tl.program_id(0).to(tl.int64), size * size * inputs
    x += grid // copies * x_cells * inputs
    period = tl.load(periods + grid).to(tl.int32)
    length = tl.cdiv(steps, period) * period
    x_end, y_end = tl.minimum(x_cells, length), tl.minimum(y_start + y_cells, length)
    tap = tl.program_id(1) * depth + tl.arange(0, depth)[None, :]
    output = tl.program_id(2) * 16 + tl.arange(0, 16)[:, None]
    total = tl.zeros((16, depth), tl.float32)
    for first in range(y_start, y_end, tile):
        cell = first + tl.arange(0, tile)
        read = _neighbours(x, cell[:, None], tap, period, 0, x_end, inputs, size)
        at = (grid * y_cells + cell[None, :] - y_start) * outputs + output
        d_out = tl.load(d_y + at, (cell[None, :] < y_end) & (output < outputs), other=0.0)
        total = tl.dot(d_out, read, total, input_precision="ieee")
    inside = (tap < taps) & (output < outputs)
    tl.store(d_weight + (grid * outputs + output) * taps + tap, total, inside)


class _Grids(NamedTuple):
    """Tensors of cells are (batch, top, cells, channels). A `top` of one serves every period."""

    periods: Tensor  # (batch, top)
    steps: int

    def convolve(self, x: Tensor, x_start: int, layer: Convolution, cells: range) -> Tensor:
        (batch, top), (outputs, inputs, size, _) = self.periods.shape, layer.weight.shape
        y = x.new_empty(batch, top, len(cells), outputs)
        launch(
            _convolve_kernel,
            (batch * top, triton.cdiv(len(cells), _CELLS), triton.cdiv(outputs, 16)),
            *(x, y, self.periods, layer.weight.permute(2, 3, 1, 0), layer.bias),
            *(self.steps, top // x.shape[1], x_start, x.shape[2], cells.start, len(cells)),
            *(inputs, outputs, size, _CELLS, _TAPS),
            num_warps=_WARPS,
            num_stages=_STAGES,
        )
        return y

    def gradients(self, x: Tensor, weight: Tensor, d_y: Tensor, y_start: int) -> list[Tensor]:
        """Of `x`, for each period apart, and of the weight and the bias."""
        (batch, top), (outputs, inputs, size, _) = self.periods.shape, weight.shape
        d_weight = x.new_empty(batch * top, outputs, size, size, inputs)
        launch(
            _weight_gradient_kernel,
            (
                batch * top,
                triton.cdiv(size * size * inputs, _WTAPS),
                triton.cdiv(outputs, 16),
            ),
            *(x, d_y, self.periods, d_weight),
            *(self.steps, top // x.shape[1], x.shape[2], y_start, d_y.shape[2]),
            *(inputs, outputs, size, _WCELLS, _WTAPS),
            num_warps=_WWARPS,
            num_stages=_STAGES,
        )
        reverse = Convolution(weight.flip(2, 3).transpose(0, 1), x.new_zeros(inputs))
        d_x = self.convolve(d_y, y_start, reverse, range(x.shape[2]))
        return [d_x, d_weight.sum(0).permute(0, 3, 1, 2), d_y.sum((0, 1, 2))]


def _forward(
    taped: bool, x: Tensor, periods: Tensor, *parameters: Tensor, start: int
) -> tuple[Tensor, list[Tensor]]:
    steps = x.shape[1]
    grids, first, second = (
        _Grids(periods, steps),
        Convolution(*parameters[:2]),
        Convolution(*parameters[2:]),
    )
    # The cells that complete a grid's last row start as zeros, but are like any others inside.
    spare = max(-steps % (steps // frequency) for frequency in range(1, steps // 2 + 1))
    inner = grids.convolve(x[:, None], 0, first, range(steps + spare))
    hidden = F.gelu(inner)
    return grids.convolve(hidden, 0, second, range(start, steps)), [inner, hidden]


def _backward(
    needed: Sequence[bool],
    tape: Sequence[Tensor],
    d_y: Tensor,
    x: Tensor,
    periods: Tensor,
    *parameters: Tensor,
    start: int,
) -> Gradients:
    grids, (inner, hidden) = _Grids(periods, x.shape[1]), tape
    d_hidden, *d_second = grids.gradients(hidden, parameters[2], d_y, start)
    d_inner = torch.ops.aten.gelu_backward(d_hidden, inner)
    d_x, *d_first = grids.gradients(x[:, None], parameters[0], d_inner, 0)
    return d_x.sum(1), None, *d_first, *d_second


def _reference(x: Tensor, periods: Tensor, *parameters: Tensor, start: int) -> Tensor:
    layers = Convolution(*parameters[:2]), Convolution(*parameters[2:])
    return torch.stack([reference.branch(x, each, *layers) for each in periods.split(1, 1)], 1)[
        :, :, start:
    ]


_branches = Operator(_reference, _forward, _backward)
