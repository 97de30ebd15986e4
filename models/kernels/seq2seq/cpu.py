"""The attentive GRU decoder on the CPU: a few windows run all steps while their keys sit in cache.

The memory, `states + history @ skip`, is only ever formed for those. Each step has a row
`[state, 1, 1, sample, context]`, as in `gru.step`.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..core.autograd import Gradients, Operator
from ..core.compiler import (
    Array,
    Batch,
    Index,
    Part,
    Series,
    Span,
    Sum,
    Value,
    aligned,
    cells,
    chunks,
    kernel,
    loop,
    prefetch,
    when,
)
from ..core.matmul import add_matmul, add_outer, matmul, product, transposed
from ..core.memory import buffer, slots, tiles, zeros
from ..gru.step import (
    add_input_gradient,
    add_weight_gradient,
    backward_step,
    fill_rows,
    forward_step,
    forward_weights,
    reverse_weights,
)
from . import reference
from .attention import attend, attend_backward, grow
from .reference import Encoded, Weights

# How many numbers of the keys fit in the cache, beside the other arrays of their size.
_CACHED_FORWARD, _CACHED_BACKWARD = 2**16, 2**15


class _Tape(NamedTuple):
    """By tile, then step, then window."""

    rows: Any
    gates: Any
    queries: Any
    attention: Any
    states: Any  # after the step


def decode(encoded: Encoded, weights: Weights, horizon: int) -> Tensor:
    forecast: Tensor = _decode(*encoded, *weights, horizon=horizon)
    return forecast


def _split(tensors: Sequence[Tensor]) -> tuple[Encoded, Weights]:
    return Encoded(*tensors[:4]), Weights(*tensors[4:])


def _windows(cached: int, keys: int) -> int:
    """How many to run together, so that they share each pass over the weights."""
    return 1 << min(max(round(math.log2(cached / keys)), 0), 3)


def _run(taped: bool, *tensors: Tensor, horizon: int) -> tuple[Tensor, Sequence[Tensor]]:
    x, w = _split(tensors)
    (batch, history, width), units = x.states.shape, len(w.to_key)
    tile = _windows(_CACHED_FORWARD, history * units)
    count = math.ceil(batch / tile)
    length = slots(count, taped)
    sizes = w.cell.shape[1], 4 * width, units, history, width
    tape = _Tape(*(buffer(length, horizon, tile, each) for each in sizes))
    keys, forecast = buffer(length, tile, history, units), buffer(batch, horizon, w.out.shape[1])
    _forward(count, x, w, tape, keys, forecast)
    return forecast, (*tape, keys)


def _gradients(
    needed: Sequence[bool], saved: Sequence[Tensor], d_out: Tensor, *tensors: Tensor, horizon: int
) -> Gradients:
    (x, w), tape, keys = _split(tensors), _Tape(*saved[:-1]), saved[-1]
    count, _, history, units = keys.shape
    group = _windows(_CACHED_BACKWARD, history * units)
    width, outputs = x.state.shape[1], x.sample.shape[1]
    d_x = Encoded(*(buffer(*each.shape) for each in x))
    d_w = Weights(*zeros(*w))
    sizes = (4, group, width), (group, units), (group, outputs + width)
    work = tuple(buffer(slots(count, False), horizon, *each) for each in sizes)
    d_out = d_out.clone(memory_format=torch.contiguous_format)
    _backward(count, x, w, tape, keys, d_out, work, d_x, d_w, needed[0], any(needed[4:]))
    return *d_x, *d_w


_decode = Operator(
    lambda *tensors, horizon: reference.decode(*_split(tensors), horizon), _run, _gradients
)


def _fill_memory(x: Encoded, w: Weights, window: Index, memory: Array) -> None:
    for t, j, skipped in product(x.history[window], w.skip):
        memory[t, j] = x.states[window, t, j] + skipped


@kernel
def _forward(
    part: Part,
    x: Batch[Encoded],
    w: Weights,
    tape: Series[_Tape],
    keys: Batch[Array],
    forecast: Series[Array],
) -> None:
    (_, tile, history, units), (batch, horizon, outputs) = keys.shape, forecast.shape
    width, to_key = x.state.shape[1], transposed(w.to_key)
    own, given = forward_weights(w.cell)
    memory, grown = aligned(tile, history, width), aligned(tile, history, units)
    for windows, slot in tiles(part, tile, batch, keys):
        for i in loop(windows.size):
            _fill_memory(x, w, windows.start + i, memory[i])
            matmul(memory[i], to_key, keys[slot, i])
            grow(keys[slot, i], grown[i])
        rows, states = tape.rows[slot, :, : windows.size], tape.states[slot, :, : windows.size]
        fill_rows(rows[0], x.state[windows], x.sample[windows])
        for step in loop(horizon):
            row, state, sample = rows[step], states[step], forecast[windows, step]
            queries, attention = tape.queries[slot, step], tape.attention[slot, step]
            matmul(row[:, : width + 1], w.to_query, queries[: windows.size])
            for i in loop(windows.size):
                attend(keys[slot, i], grown[i], queries[i], w.score[0], attention[i])
                matmul(attention[Span(i, 1)], memory[i], row[Span(i, 1), width + 2 + outputs :])
            prefetch(tape.attention[slot, step + 1])
            forward_step(step, row, own, given, tape.gates[slot, step, : windows.size], state)
            matmul(state, w.out[:width], sample)
            add_matmul(row[:, width + 1 :], w.out[width:], sample)
            with when(step + 1 < horizon):
                fill_rows(rows[step + 1], state, sample)


def _groups(tiles: Iterator[tuple[Span, Any]], size: int) -> Iterator[tuple[Span, Any, Span]]:
    """Loop over the tiles in smaller groups, giving each with its slot and its place there."""
    for windows, slot in tiles:
        for place in chunks(0, windows.size, size):
            yield Span(windows.start + place.start, place.size), slot, place


@kernel
def _backward(
    part: Part,
    x: Batch[Encoded],
    w: Weights,
    tape: Series[_Tape],
    keys: Batch[Array],
    d_forecast: Series[Array],
    work: Series[tuple[Array, ...]],
    d_x: Batch[Encoded],
    d_w: Sum[Weights],
    to_history: Value,
    learning: Value,
) -> None:
    """Adds each forecast's effect on later ones to `d_forecast`."""
    (_, tile, history, units), (batch, horizon, outputs) = keys.shape, d_forecast.shape
    width, (own, given) = x.state.shape[1], reverse_weights(w.cell)
    skip, to_query, out = transposed(w.skip), transposed(w.to_query), transposed(w.out)
    group = work[1].shape[2]
    memory, grown, d_keys = (aligned(group, history, size) for size in (width, units, units))
    for windows, slot, used in _groups(tiles(part, tile, batch, keys), group):
        rows, gates, queries, attention, states = (each[slot, :, used] for each in tape)
        raw = keys[slot, used]
        d_state, d_out = d_x.state[windows], d_forecast[windows].permute(1, 0, 2)
        d_gates = work[0][part.thread, :, :, : used.size]
        d_queries, d_inputs = (each[part.thread, :, : used.size] for each in work[1:])
        d_state[:] = d_keys[: used.size] = 0.0
        for i in loop(windows.size):
            _fill_memory(x, w, windows.start + i, memory[i])
            grow(raw[i], grown[i])
        for back in loop(horizon):
            step = horizon - 1 - back
            add_matmul(d_out[step], out[:, :width], d_state)
            prefetch(queries[step - 1])
            matmul(d_out[step], out[:, width + 1 :], d_inputs[step])
            prefetch(attention[step])
            backward_step(rows[step], gates[step], own, d_gates[step], d_state)
            prefetch(gates[step - 1])
            add_input_gradient(d_gates[step], given, d_inputs[step])
            with when(step > 0):
                d_out[step - 1].add(d_inputs[step, :, :outputs])
            for i in loop(windows.size):
                forward = raw[i], grown[i], queries[step, i], w.score[0]
                gradients = d_inputs[step, i, outputs:], d_queries[step, i], d_keys[i], d_w.score[0]
                attend_backward(*forward, memory[i], attention[step, i], *gradients)
            prefetch(rows[step - 1])
            add_matmul(d_queries[step], to_query[:, :width], d_state)
        d_x.sample[windows] = d_inputs[0, :, :outputs]
        # What no earlier step needs is summed over all steps in one product each.
        for i in loop(windows.size):
            window = windows.start + i
            d_memory = d_x.states[window]
            for t, j in cells(d_keys[i]):
                d_keys[i, t, j] *= 4.0 * w.score[0, j]
            matmul(d_keys[i], w.to_key, d_memory)
            add_outer(attention[:, i], d_inputs[:, i, outputs:], d_memory)
            with when(to_history > 0):
                matmul(d_memory, skip, d_x.history[window])
            with when(learning > 0):
                add_outer(d_keys[i], memory[i], d_w.to_key)
                add_outer(x.history[window], d_memory, d_w.skip)
        with when(learning > 0):
            add_weight_gradient(rows, d_gates.permute(1, 0, 2, 3), d_w.cell)
            add_outer(states, d_out, d_w.out[:width])
            add_outer(rows[:, :, width + 1 :], d_out, d_w.out[width:])
            add_outer(rows[:, :, : width + 1], d_queries, d_w.to_query)
