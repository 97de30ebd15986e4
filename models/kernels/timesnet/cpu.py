"""TimesNet's block on the CPU: one window at a time, from its spectrum to the sum of its branches.

No sum depends on the batch, so neither does the choice between periods that nearly tie. Arrays of
steps or cells have a row of zeros in front, as the tables of `folding` expect.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from ..core.autograd import Gradients, Operator
from ..core.compiler import (
    ZERO,
    Array,
    Batch,
    Part,
    Sum,
    Value,
    Variable,
    aligned,
    cells,
    empty,
    kernel,
    loop,
    prefetch,
    when,
)
from ..core.functions import gelu
from ..core.matmul import add_rows
from ..core.memory import buffer, slots, tiles, zeros
from . import reference
from .folding import FoldedTiles, Folds, folds
from .periods import Choice, Fourier, choose, choose_backward, fourier
from .reference import Convolution
from .winograd import (
    filters,
    filters_backward,
    gather,
    multiply,
    multiply_backward,
    scatter,
    transforms,
)

# A branch with a smaller share is far below the rounding of the sum, and would breed denormals.
_NEGLIGIBLE = 1e-10


def _reference(x: Tensor, *parameters: Tensor, top: int, start: int) -> Tensor:
    first, second = Convolution(*parameters[:2]), Convolution(*parameters[2:])
    return reference.times_block(x, first, second, top, start)


def _run(taped: bool, x: Tensor, *parameters: Tensor, top: int, start: int) -> Any:
    (batch, steps, width), (channels, _, size, _) = x.shape, parameters[0].shape
    plan, length = folds(steps, size, start), slots(batch, taped)
    taps = filters(parameters[0]), filters(parameters[2])
    frequencies = x.new_empty(length, top, dtype=torch.int64)
    choices = Choice(frequencies, buffer(length, top), buffer(length, top, 2, width))
    hidden = buffer(length, top, 1 + plan.hidden[0].numel(), channels)  # before GELU
    out = buffer(batch, steps - start, width)
    _forward(batch, x, fourier(steps), plan, taps, parameters[1::2], choices, hidden, out)
    return out, (*taps, *choices, hidden)


def _gradients(
    needed: Sequence[bool],
    tape: Sequence[Tensor],
    d_out: Tensor,
    x: Tensor,
    *parameters: Tensor,
    top: int,
    start: int,
) -> Gradients:
    (batch, steps, _), (first, second, *choices, hidden) = x.shape, tape
    plan, d_x = folds(steps, first.shape[2], start), buffer(*x.shape)
    sums = zeros(first, parameters[1], second, parameters[3])
    forward = x, fourier(steps), plan, (first.mT, second.mT), Choice(*choices), hidden
    _backward(batch, *forward, d_out, d_x, sums, any(needed[1:]))
    return d_x, filters_backward(sums[0]), sums[1], filters_backward(sums[2]), sums[3]


times_block = Operator(_reference, _run, _gradients)


def _rows(count: int, channels: int) -> Any:
    rows = empty(1 + count, channels)
    rows[0] = 0.0
    return rows


def _tiled(plan: Folds, channels: int) -> Any:
    _, tiles, points = plan.inputs.shape
    return aligned(points, tiles | 1, channels)  # an odd length spreads over the cache's sets


def _branches(plan: Folds, choice: Choice) -> Iterator[tuple[Any, Value, FoldedTiles]]:
    for rank in loop(*choice.shares.shape):
        share = choice.shares[rank]
        with when((share < _NEGLIGIBLE) ^ 1):  # a NaN must reach the output
            yield rank, share, plan.at(choice.frequencies[rank])


def _cells(fold: FoldedTiles, *arrays: Array) -> list[Array]:
    """The rows that a fold uses, a tile to a row, so that each step has several vectors."""
    tiles, places = fold.hidden.shape
    return [each[1:].reshape(tiles, places * each.shape[1]) for each in arrays]


@kernel
def _forward(
    part: Part,
    x: Batch[Array],
    waves: Fourier,
    plan: Folds,
    taps: tuple[Array, Array],
    biases: tuple[Array, Array],
    choices: Batch[Choice],
    hiddens: Batch[Array],
    out: Batch[Array],
) -> None:
    (batch, steps, width), (cell_count, channels) = x.shape, hiddens.shape[2:]
    into, _, back = transforms(taps[0].shape[2])
    series, total, active = (
        _rows(steps, width),
        _rows(out.shape[1], width),
        _rows(cell_count, channels),
    )
    outer, inner = _tiled(plan, width), _tiled(plan, channels)
    for windows, slot in tiles(part, 1, batch, hiddens):
        given, choice = x[windows.start], Choice(*(each[slot] for each in choices))
        series[1:], total[1:] = given, given[steps - out.shape[1] :]
        choose(given, waves.basis, choice)
        for rank, share, fold in _branches(plan, choice):
            hidden, side = hiddens[slot, rank], fold.by_column
            tiled = gather(into, series, fold.inputs, outer)
            tiled = multiply(tiled, taps[0][side], fold.line, inner[:, : fold.hidden.shape[0]])
            for row in loop(1 + fold.hidden.shape[0] * len(back)):
                hidden[row] = biases[0]
            scatter(back, tiled, fold.hidden, hidden)
            before, after = _cells(fold, hidden, active)
            for cell in cells(before):
                after[cell] = share * gelu(before[cell])[0]
            tiled = gather(into, active, fold.active, inner)
            tiled = multiply(tiled, taps[1][side], fold.line, outer[:, : fold.outputs.shape[0]])
            scatter(back, tiled, fold.outputs, total)
        for step, j in cells(out[0]):  # one bias for all branches, since their shares add up to one
            out[windows.start, step, j] = total[1 + step, j] + biases[1][j]


@kernel
def _backward(
    part: Part,
    x: Batch[Array],
    waves: Fourier,
    plan: Folds,
    reverse: tuple[Array, Array],
    choices: Batch[Choice],
    hiddens: Batch[Array],
    d_out: Batch[Array],
    d_x: Batch[Array],
    sums: Sum[tuple[Array, ...]],
    learning: Value,
) -> None:
    (_, steps, width), (_, top, cell_count, channels) = x.shape, hiddens.shape
    (into, _, back), wanted = transforms(reverse[0].shape[2]), d_out.shape[1]
    series, d_series, d_total = _rows(steps, width), _rows(steps, width), _rows(wanted, width)
    active, slopes, d_active = (_rows(cell_count, channels) for _ in range(3))
    outer, d_outer, inner, d_inner = (_tiled(plan, n) for n in (width, width, channels, channels))
    d_log_shares = empty(top)
    for window in loop(part.start, part.stop):
        choice = Choice(*(each[window] for each in choices))
        d_series[:] = d_log_shares[:] = 0.0
        series[1:] = x[window]
        d_total[1:] = d_series[1 + steps - wanted :] = d_out[window]
        add_rows(d_out[window], sums[3])
        for rank, share, fold in _branches(plan, choice):
            side, d_log_share = fold.by_column, Variable(ZERO)
            before, after, slope, d = _cells(fold, hiddens[window, rank], active, slopes, d_active)
            for cell in cells(before):
                after[cell], slope[cell] = (share * each for each in gelu(before[cell]))
                d[cell] = 0.0

            tiled, d_tiled = (
                gather(into, active, fold.active, inner),
                gather(back.T, d_total, fold.outputs, d_outer),
            )
            multiply_backward(
                tiled, reverse[1][side], fold.line, d_tiled, d_inner, sums[2][side], learning
            )
            prefetch(hiddens[window, rank + 1])  # after the last branch, the next window's first
            scatter(into.T, d_inner, fold.active, d_active)
            for cell in cells(d):
                d_log_share.value += (d[cell] * after[cell]).fold()
                d[cell] *= slope[cell]
            d_log_shares[rank], d_active[0] = d_log_share.value.total(), 0.0
            add_rows(d_active[1 : 1 + fold.hidden.shape[0] * len(back)], sums[1])

            tiled, d_tiled = (
                gather(into, series, fold.inputs, outer),
                gather(back.T, d_active, fold.hidden, d_inner),
            )
            multiply_backward(
                tiled, reverse[0][side], fold.line, d_tiled, d_outer, sums[0][side], learning
            )
            scatter(into.T, d_outer, fold.inputs, d_series)
        choose_backward(waves.circle, choice, d_log_shares, d_series[1:])
        d_x[window] = d_series[1:]
