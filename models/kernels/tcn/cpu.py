"""The TCN's block on the CPU: a tile of windows goes through all of it while it is in the cache."""

import math
from collections.abc import Sequence

from torch import Tensor

from ..core.autograd import Gradients, Operator
from ..core.compiler import (
    Array,
    Part,
    Series,
    Span,
    Sum,
    Value,
    cells,
    kernel,
    maximum,
    prefetch,
    when,
    where,
)
from ..core.dropout import Mask
from ..core.memory import buffer, slots, tiles, zeros
from . import reference
from .convolution import CausalConvolution

_TILE_ROWS = 256


def _reference(x: Tensor, *parameters: Tensor, mask: Mask) -> Tensor:
    (batch, steps, _), width = x.shape, len(parameters[1])
    masks = iter(mask.tensor(batch, steps + (steps + 1) // 2, width).tensor_split([steps], 1))
    return reference.causal_block(x, lambda y: y * next(masks), *parameters)


def _run(
    taped: bool, x: Tensor, *parameters: Tensor, mask: Mask
) -> tuple[Tensor, Sequence[Tensor]]:
    (batch, steps, _), width = x.shape, len(parameters[1])
    tile, halved = math.ceil(_TILE_ROWS / steps), (steps + 1) // 2
    count = math.ceil(batch / tile)
    out = buffer(batch, halved, width)
    tape = tuple(buffer(slots(count, taped), tile * each, width) for each in (steps, halved))
    _forward(count, x, parameters, mask, tape, out)
    return out, (*tape, out)


def _gradients(
    needed: Sequence[bool],
    tape: tuple[Tensor, ...],
    d_out: Tensor,
    x: Tensor,
    *parameters: Tensor,
    mask: Mask,
) -> Gradients:
    count, *size = tape[0].shape
    d_x, work = buffer(*x.shape), tuple(buffer(slots(count, False), *size) for _ in range(3))
    sums = zeros(*parameters)
    _backward(count, x, parameters, mask, tape, d_out, work, d_x, sums, needed[0], any(needed[1:]))
    return d_x, *sums


causal_block = Operator(_reference, _run, _gradients)


def _by_layer(arrays: tuple[Array, ...]) -> list[tuple[Array, ...]]:
    return [each for each in (arrays[:2], arrays[2:4], arrays[4:]) if each]


@kernel
def _forward(
    part: Part,
    x: Series[Array],
    parameters: tuple[Array, ...],
    mask: Mask,
    tape: Series[tuple[Array, Array]],
    out: Series[Array],
) -> None:
    (batch, steps, _), (_, halved, width) = x.shape, out.shape
    first, second, *shortcut = map(CausalConvolution, _by_layer(parameters), (1, 2, 2))
    for windows, slot in tiles(part, tape[0].shape[1] // steps, batch, tape[0]):
        given, result = x[windows], out[windows]
        hidden = tape[0][slot].unflatten(windows.size, steps)
        branch = tape[1][slot].unflatten(windows.size, halved)
        # A window's part of the mask covers its hidden rows, and then its branch.
        for layer, source, target, before in (
            (first, given, hidden, 0),
            (second, hidden, branch, steps),
        ):
            layer.forward(source, target)
            for i, t, j in cells(target):
                row = (windows.start + i) * (steps + halved) + before + t
                target[i, t, j] = maximum(target[i, t, j], 0.0) * mask.at(row * width + j.indices)
        if shortcut:
            shortcut[0].forward(given, result)
        for i, t, j in cells(result):
            skipped = result[i, t, j] if shortcut else given[i, 2 * t, j]
            result[i, t, j] = maximum(branch[i, t, j] + skipped, 0.0)


@kernel
def _backward(
    part: Part,
    x: Series[Array],
    parameters: tuple[Array, ...],
    mask: Mask,
    tape: Series[tuple[Array, Array, Array]],
    d_out: Series[Array],
    work: Series[tuple[Array, ...]],
    d_x: Series[Array],
    sums: Sum[tuple[Array, ...]],
    to_input: Value,
    learning: Value,
) -> None:
    """What ReLU and dropout let pass is just what is positive after them."""
    (batch, steps, _), halved, gradients = x.shape, d_out.shape[1], _by_layer(sums)
    first, second, *shortcut = layers = [*map(CausalConvolution, _by_layer(parameters), (1, 2, 2))]
    for layer in layers:
        layer.start_backward()
    for windows, slot in tiles(part, tape[0].shape[1] // steps, batch, tape[0]):
        given, result, d_given = x[windows], tape[2][windows], d_x[windows]
        hidden = tape[0][slot].unflatten(windows.size, steps)
        branch = tape[1][slot].unflatten(windows.size, halved)
        d_hidden = work[0][part.thread].unflatten(windows.size, steps)
        d_branch, d_sum = (each[part.thread].unflatten(windows.size, halved) for each in work[1:])
        following = Span(windows.start + windows.size, windows.size)
        for cell in cells(result):
            d_sum[cell] = passed = where(result[cell] > 0.0, d_out[windows][cell], 0.0)
            d_branch[cell] = where(branch[cell] > 0.0, passed * mask.scale, 0.0)
        d_hidden[:] = 0.0
        prefetch(hidden)
        second.add_input_gradient(d_branch, d_hidden)
        for cell in cells(hidden):
            d_hidden[cell] = where(hidden[cell] > 0.0, d_hidden[cell] * mask.scale, 0.0)
        with when(learning > 0):
            prefetch(tape[2][following])
            first.add_weight_gradient(given, d_hidden, *gradients[0])
            prefetch(tape[1][slot + 1])
            second.add_weight_gradient(hidden, d_branch, *gradients[1])
            if shortcut:
                prefetch(d_out[following])
                shortcut[0].add_weight_gradient(given, d_sum, *gradients[2])
        with when(to_input > 0):
            d_given[:] = 0.0
            prefetch(x[following])
            first.add_input_gradient(d_hidden, d_given)
            if shortcut:
                shortcut[0].add_input_gradient(d_sum, d_given)
            else:
                for i, t, j in cells(d_sum):
                    d_given[i, 2 * t, j] += d_sum[i, t, j]
