"""One GRU layer on the CPU: a tile of windows runs the whole sequence while it sits in cache."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy import float32 as f32
from torch import Tensor
from torch.autograd.function import once_differentiable

from ..core.dispatch import Fused
from ..core.jit import Array, array, buffer, kernel
from ..core.threads import across_threads
from .step import add_input_gradient, add_weight_gradient, backward_step, copy_rows, forward_step

_TILE = 24  # at a power of two, the gates would compete for the same cache sets
# A gradient that has faded to this share of its start is far below float32 rounding (2**-24).
# It becomes zero, which keeps denormals away and ends the backward pass once nothing is left.
_FADED = 2.0**-40
_TINY = 1e-30


def gru_layer(x: Tensor, state: Tensor, weights: Tensor, outputs: bool) -> tuple[Tensor, Tensor]:
    if not (torch.is_grad_enabled() and any(each.requires_grad for each in (x, state, weights))):
        return _run(x, state, weights, outputs, slots=1)[:2]
    result: tuple[Tensor, Tensor] = _Layer.apply(x, state, weights, outputs)
    return result


@kernel
def _forward(
    x: Array, weights: Array, state: Array, states: Array, rows: Array, gates: Array
) -> None:
    windows, steps, inputs = x.shape
    width = state.shape[1]
    for step in range(steps):
        slot = step % len(rows)
        copy_rows(state, rows[slot], width)
        for i in range(windows):
            rows[slot, i, width] = rows[slot, i, width + 1] = 1
        copy_rows(x[:, step], rows[slot, :, width + 2 :], inputs)
        forward_step(rows[slot], weights, gates[slot], state)
        if states.size:
            for i in range(windows):
                for j in range(width):
                    states[i, step, j] = state[i, j]


@kernel
def _backward(
    rows: Array,
    gates: Array,
    transposed: Array,
    d_states: Array,
    d_state: Array,
    d_gates: Array,
    d_x: Array,
    d_weights: Array,
    floor: f32,
) -> None:
    windows, width = d_state.shape
    dh = d_state.reshape(d_state.size)
    for step in range(len(rows) - 1, -1, -1):
        if d_states.size:
            for i in range(windows):
                for j in range(width):
                    d_state[i, j] += d_states[i, step, j]
        backward_step(rows[step], gates[step], transposed, d_gates, d_state)
        add_weight_gradient(rows[step], d_gates, d_weights)
        if d_x.size:
            add_input_gradient(d_gates, transposed, d_x[:, step])
        alive = False
        for i in range(len(dh)):
            dh[i] = f32(0) if abs(dh[i]) < floor else dh[i]
            alive |= dh[i] != 0
        if not alive and not d_states.size:
            break


def _tiles(share: slice, rows: Array, gates: Array) -> Iterator[tuple[slice, Array, Array]]:
    """Each tile with its part of the tape, laid out anew so that a step is contiguous."""
    (_, slots, row), width = rows.shape, gates.shape[-1]
    for start in range(share.start, share.stop, _TILE):
        tile = slice(start, min(start + _TILE, share.stop))
        yield tile, rows[tile].reshape(slots, -1, row), gates[tile].reshape(slots, 4, -1, width)


def _run(
    x: Tensor, state: Tensor, weights: Tensor, outputs: bool, slots: int
) -> tuple[Tensor, Tensor, tuple[Array, Array], list[slice]]:
    """Also gives the tape, which holds `slots` steps, and how the batch was shared out."""
    (batch, steps, _), (_, row, width) = x.shape, weights.shape
    samples, stacked, last = array(x), array(weights), array(state).copy()
    states = buffer(batch, steps if outputs else 0, width)
    tape = buffer(batch, slots, row), buffer(batch, slots, 4, width)

    def run(share: slice) -> slice:
        for tile, rows, gates in _tiles(share, *tape):
            _forward(samples[tile], stacked, last[tile], states[tile], rows, gates)
        return share

    shares = across_threads(run, batch)
    return torch.from_numpy(states), torch.from_numpy(last), tape, shares


class _Layer(Fused):
    @staticmethod
    def forward(ctx: Any, x: Tensor, state: Tensor, weights: Tensor, outputs: bool) -> Any:
        states, last, tape, ctx.shares = _run(x, state, weights, outputs, slots=x.shape[1])
        ctx.save_for_backward(weights, *map(torch.from_numpy, tape))
        ctx.set_materialize_grads(False)
        return states, last

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_states: Tensor | None, d_last: Tensor | None) -> Any:
        weights, *tape = ctx.saved_tensors
        (batch, steps, row), width = tape[0].shape, weights.shape[2]
        tiles = [tile for share in ctx.shares for tile in _tiles(share, *map(array, tape))]
        transposed = array(weights.mT)
        d_each = buffer(batch, 0, width) if d_states is None else array(d_states)
        d_state = np.zeros((batch, width), f32) if d_last is None else array(d_last.clone())
        d_x = np.zeros((batch, steps if ctx.needs_input_grad[0] else 0, row - width - 2), f32)

        def run(share: slice) -> Tensor:
            d_weights: Tensor = weights.new_zeros(weights.shape)
            for tile, rows, gates in tiles[share]:
                floor = f32(max(_FADED * np.abs(d_state[tile]).max(), _TINY))
                gradients = d_each[tile], d_state[tile], buffer(*gates.shape[1:]), d_x[tile]
                _backward(rows, gates, transposed, *gradients, array(d_weights), floor)
            return d_weights

        d_weights = sum(across_threads(run, len(tiles)))
        d_input = torch.from_numpy(d_x) if ctx.needs_input_grad[0] else None
        return d_input, torch.from_numpy(d_state), d_weights, None
