"""One GRU layer on the CPU: a tile of windows runs the whole sequence while it sits in cache."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..core.autograd import Gradients, Operator
from ..core.compiler import (
    LANES,
    ZERO,
    Array,
    Batch,
    Part,
    Series,
    Span,
    Sum,
    Value,
    Variable,
    aligned,
    cells,
    kernel,
    loop,
    maximum,
    minimum,
    prefetch,
    when,
    where,
)
from ..core.functions import largest
from ..core.memory import buffer, slots, tiles
from . import reference
from .step import (
    add_input_gradient,
    add_weight_gradient,
    backward_step,
    fill_rows,
    forward_step,
    forward_weights,
    reverse_weights,
)

_TILE = 32
# A gradient that has faded to this share of its start is far below float32 rounding (2**-24).
# It becomes zero, which keeps denormals away and ends the backward pass once nothing is left.
_FADED = 2.0**-40
_TINY = 1e-30


def gru_layer(x: Tensor, state: Tensor, weights: Tensor, outputs: bool) -> tuple[Tensor, Tensor]:
    result: tuple[Tensor, Tensor] = _layer(x, state, weights, outputs=outputs)
    return result


def _run(taped: bool, x: Tensor, state: Tensor, weights: Tensor, outputs: bool) -> Any:
    (batch, steps, _), (_, row, width) = x.shape, weights.shape
    tile = _TILE if torch.get_num_threads() <= 2 else _TILE // 4
    count = math.ceil(batch / tile)
    # For each step and window: the gates, and then the row.
    tape = buffer(slots(count, taped), steps if taped else 1, tile, 4 * width + row + -row % LANES)
    states, last = buffer(batch, steps if outputs else 0, width), buffer(batch, width)
    _forward(count, x, state, weights, states, last, tape)
    return (states, last), [tape]


def _gradients(
    needed: Sequence[bool],
    tape: tuple[Tensor, ...],
    d_states: Tensor,
    d_last: Tensor,
    x: Tensor,
    state: Tensor,
    weights: Tensor,
    outputs: bool,
) -> Gradients:
    d_x = x.new_zeros(x.shape if needed[0] else (0, 0, x.shape[2]))
    d_state = d_last.clone(memory_format=torch.contiguous_format)
    d_weights = x.new_zeros(weights.shape)
    _backward(len(tape[0]), tape[0], weights, d_states, d_state, d_x, d_weights, needed[2])
    return d_x if needed[0] else None, d_state, d_weights


_layer = Operator(reference.gru_layer, _run, _gradients)


def _split(tape: Array, weights: Array) -> tuple[Array, Array]:
    _, row, width = weights.shape
    return tape[:, :, :, : 4 * width], tape[:, :, :, Span(4 * width, row)]


@kernel
def _forward(
    part: Part,
    x: Series[Array],
    first: Batch[Array],
    weights: Array,
    states: Series[Array],
    last: Batch[Array],
    tape: Series[Array],
) -> None:
    (own, given), (gates, rows) = forward_weights(weights), _split(tape, weights)
    for windows, slot in tiles(part, tape.shape[2], x.shape[0], tape):
        last[windows] = first[windows]
        for step in loop(x.shape[1]):
            now = slot, minimum(step, tape.shape[1] - 1), slice(windows.size)
            prefetch(tape[slot, minimum(step + 1, tape.shape[1] - 1), : windows.size])
            fill_rows(rows[now], last[windows], x[windows, step])
            forward_step(step, rows[now], own, given, gates[now], last[windows])
            with when(states.shape[1] > 0):
                states[windows, step] = last[windows]


@kernel
def _backward(
    part: Part,
    tape: Series[Array],
    weights: Array,
    d_states: Series[Array],
    d_last: Batch[Array],
    d_x: Series[Array],
    d_weights: Sum[Array],
    learning: Value,
) -> None:
    """Turns `d_last` into the gradient of the first state."""
    (_, steps, tile, _), width = tape.shape, weights.shape[2]
    gates, rows = _split(tape, weights)
    (own, given), work = reverse_weights(weights), aligned(4, 1, tile + 1, width)
    for windows, slot in tiles(part, tile, d_last.shape[0], tape):
        d_state, d_gates = d_last[windows], work[:, :, : windows.size]
        floor, stop = maximum(_FADED * largest(d_state), _TINY), Variable(steps)
        for back in loop(stop):
            step = steps - 1 - back
            row = rows[slot, Span(step, 1), : windows.size]
            with when(d_states.shape[1] > 0):
                d_state.add(d_states[windows, step])
            prefetch(tape[slot, maximum(step - 1, 0), : windows.size])
            backward_step(row[0], gates[slot, step], own, d_gates[:, 0], d_state)
            with when(learning > 0):
                add_weight_gradient(row, d_gates, d_weights)
            with when(d_x.shape[0] > 0):
                add_input_gradient(d_gates[:, 0], given, d_x[windows, step])
            left = Variable(ZERO)
            for i, j in cells(d_state):
                d_state[i, j] = kept = where(abs(d_state[i, j]) < floor, 0.0, d_state[i, j])
                left.value += abs(kept).fold()
            with when((left.value.total() <= 0.0) & (d_states.shape[1] <= 0)):
                stop.value = back
