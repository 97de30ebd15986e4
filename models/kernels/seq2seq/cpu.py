"""The attentive GRU decoder on the CPU: a window runs all its steps while its keys sit in cache.

The memory, `states + history @ skip`, is only ever formed for one window. Each step has a row
`[state, 1, 1, sample, context]`, as in `gru.step`.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy import float32 as f32
from torch import Tensor
from torch.autograd.function import once_differentiable

from ..core.dispatch import Fused
from ..core.jit import Array, array, buffer, helper, kernel
from ..core.matmul import add_matmul, matmul
from ..core.threads import across_threads, summed
from ..gru.step import (
    add_input_gradient,
    add_weight_gradient,
    backward_step,
    copy_rows,
    forward_step,
)
from .attention import attend, attend_backward, empty_keys, fill_keys
from .reference import Encoded, Weights


class _Tape(NamedTuple):
    """What the backward pass needs, by window and step."""

    rows: Array
    gates: Array
    queries: Array
    attention: Array


def decode(encoded: Encoded, weights: Weights, horizon: int) -> Tensor:
    forecast: Tensor = _Decoder.apply(horizon, torch.is_grad_enabled(), *encoded, *weights)
    return forecast


@helper
def _fill_memory(memory: Array, states: Array, history: Array, skip: Array) -> None:
    copy_rows(states, memory, memory.shape[1])
    add_matmul(history, skip, memory)


@kernel
def _forward(x: Encoded, w: Weights, tape: _Tape, forecast: Array) -> None:
    windows, history, width = x.states.shape
    _, horizon, outputs = forecast.shape
    memory, state = np.empty((history, width), f32), np.empty((1, width), f32)
    keys = empty_keys(history, width, len(w.to_key))
    for i in range(windows):
        slot = i % len(tape.rows)
        rows, queries, attention = tape.rows[slot], tape.queries[slot], tape.attention[slot]
        _fill_memory(memory, x.states[i], x.history[i], w.skip)
        fill_keys(keys, memory, w.to_key)
        copy_rows(x.state[i : i + 1], state, width)
        copy_rows(state, rows, width)
        sample = x.sample[i : i + 1]
        for step in range(horizon):
            now = slice(step, step + 1)
            row = rows[now]
            row[0, width] = row[0, width + 1] = 1
            copy_rows(sample, row[:, width + 2 :], outputs)
            matmul(row[:, : width + 1], w.to_query, queries[now])
            attend(keys, queries[step], w.score[0], attention[step])
            matmul(attention[now], memory, row[:, width + 2 + outputs :])
            forward_step(row, w.cell, tape.gates[slot, step], state)
            copy_rows(state, rows[step + 1 :], width)
            sample = forecast[i, now]
            matmul(state, w.out[:width], sample)
            add_matmul(row[:, width + 1 :], w.out[width:], sample)


@kernel
def _backward(
    x: Encoded,
    w: Weights,
    transposed: Weights,
    tape: _Tape,
    d_forecast: Array,
    d_x: Encoded,
    d_w: Weights,
) -> None:
    """Adds each forecast's effect on later ones to `d_forecast`. The small gradients start at 0."""
    windows, history, width = x.states.shape
    _, horizon, outputs = d_forecast.shape
    units = len(w.to_key)
    memory, keys = np.empty((history, width), f32), empty_keys(history, width, units)
    d_keys, d_attention = np.empty((units, history), f32), np.empty((1, history), f32)
    d_gates, d_queries = np.empty((horizon, 4, 1, width), f32), np.empty((horizon, units), f32)
    d_inputs = np.empty((horizon, outputs + width), f32)
    for i in range(windows):
        rows, queries, attention = tape.rows[i], tape.queries[i], tape.attention[i]
        d_state, d_out, d_memory = d_x.state[i : i + 1], d_forecast[i], d_x.states[i]
        _fill_memory(memory, x.states[i], x.history[i], w.skip)
        fill_keys(keys, memory, w.to_key)
        d_keys.fill(0)
        for step in range(horizon - 1, -1, -1):
            now = slice(step, step + 1)
            add_matmul(d_out[now], transposed.out[:, :width], d_state)
            matmul(d_out[now], transposed.out[:, width + 1 :], d_inputs[now])
            backward_step(rows[now], tape.gates[i, step], transposed.cell, d_gates[step], d_state)
            add_input_gradient(d_gates[step], transposed.cell, d_inputs[now])
            d_sample = d_out[step - 1] if step else d_x.sample[i]
            for j in range(outputs):
                d_sample[j] += d_inputs[step, j]
            matmul(d_inputs[now, outputs:], keys.memory, d_attention)
            gradients = d_attention[0], d_queries[step], d_keys, d_w.score[0]
            attend_backward(keys, queries[step], w.score[0], attention[step], *gradients)
            add_matmul(d_queries[now], transposed.to_query[:, :width], d_state)
        # What no earlier step needs is summed over all steps in one product each.
        add_weight_gradient(rows[:-1], d_gates[:, :, 0].transpose(1, 0, 2), d_w.cell)
        add_matmul(rows[1:, :width].T, d_out, d_w.out[:width])
        add_matmul(rows[:-1, width + 1 :].T, d_out, d_w.out[width:])
        add_matmul(rows[:-1, : width + 1].T, d_queries, d_w.to_query)
        add_matmul(d_keys, memory, d_w.to_key)
        matmul(d_keys.T, w.to_key, d_memory)
        add_matmul(attention.T, d_inputs[:, outputs:], d_memory)
        add_matmul(x.history[i].T, d_memory, d_w.skip)
        matmul(d_memory, transposed.skip, d_x.history[i])


def _part(arrays: Any, share: slice) -> Any:
    return arrays._make(each[share] for each in arrays)


class _Decoder(Fused):
    @staticmethod
    def forward(ctx: Any, horizon: int, taped: bool, *tensors: Tensor) -> Tensor:
        x, w = Encoded(*map(array, tensors[:4])), Weights(*map(array, tensors[4:]))
        batch, history, width = x.states.shape
        forecast = buffer(batch, horizon, x.sample.shape[1])

        def empty_tape(slots: int) -> _Tape:
            return _Tape(
                buffer(slots, horizon + 1, w.cell.shape[1]),
                buffer(slots, horizon, 4, 1, width),
                buffer(slots, horizon, len(w.to_key)),
                buffer(slots, horizon, history),
            )

        def run(share: slice) -> None:
            own_tape = _part(tape, share) if taped else empty_tape(1)
            _forward(_part(x, share), w, own_tape, forecast[share])

        tape = empty_tape(batch if taped else 0)
        across_threads(run, batch)
        ctx.save_for_backward(*tensors, *map(torch.from_numpy, tape))
        return torch.from_numpy(forecast)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_forecast: Tensor) -> Any:
        saved = [array(each) for each in ctx.saved_tensors]
        x, w, tape = Encoded(*saved[:4]), Weights(*saved[4:-4]), _Tape(*saved[-4:])
        transposed = Weights(*(each.mT.copy() for each in w))
        d_out = array(d_forecast.clone())
        d_x = Encoded(*(buffer(*each.shape) for each in x[:2]), *map(np.zeros_like, x[2:]))

        def run(share: slice) -> Weights:
            d_w = Weights(*map(np.zeros_like, w))
            own_x, own_tape, own_d_x = (_part(each, share) for each in (x, tape, d_x))
            _backward(own_x, w, transposed, own_tape, d_out[share], own_d_x, d_w)
            return d_w

        d_w = summed(across_threads(run, len(d_out)))
        return None, None, *map(torch.from_numpy, (*d_x, *d_w))
