"""One GRU layer on a GPU: each program runs one window, with the recurrent weights in registers.

Checked with Triton's interpreter only; it has never run on a card. The products are plain float32
multiplications and sums, so TF32 never enters. What needs no earlier step is left to torch.
"""
# mypy: allow-untyped-decorators

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable

from ..core.dispatch import Fused


def gru_layer(x: Tensor, state: Tensor, weights: Tensor, outputs: bool) -> tuple[Tensor, Tensor]:
    """The twin of `cpu.gru_layer`."""
    width = state.shape[1]
    given = torch.einsum("bti,giw->btgw", x, weights[:, width + 2 :]) + weights[:, width + 1]
    tensors = (each.contiguous() for each in (given, state, weights[:, :width], weights[:, width]))
    states = _Recurrence.apply(*tensors, torch.is_grad_enabled())
    return states[:, 1:] if outputs else states[:, :0], states[:, -1]


@triton.jit
def _matrix(matrices: tl.tensor, gate: tl.constexpr, units: tl.tensor, width: tl.constexpr) -> Any:
    """One gate's weights, padded with zeros."""
    rows, columns = units[:, None], units[None, :]
    inside = (rows < width) & (columns < width)
    return tl.load(matrices + (gate * width + rows) * width + columns, inside, other=0.0)


@triton.jit
def _forward(
    given: tl.tensor,  # (batch, steps, 3, width), the input's share of each gate
    first: tl.tensor,  # (batch, width)
    matrices: tl.tensor,  # (3, width, width)
    biases: tl.tensor,  # (3, width)
    states: tl.tensor,  # (batch, steps + 1, width)
    gates: tl.tensor,  # (batch, steps, 4, width), as in `gru.step`
    steps: tl.tensor,
    width: tl.constexpr,
    padded: tl.constexpr,
    taped: tl.constexpr,
) -> None:
    window, units = tl.program_id(0).to(tl.int64), tl.arange(0, padded)
    inside = units < width
    w_reset = _matrix(matrices, 0, units, width)
    w_update = _matrix(matrices, 1, units, width)
    w_share = _matrix(matrices, 2, units, width)
    b_reset = tl.load(biases + units, inside, other=0.0)
    b_update = tl.load(biases + width + units, inside, other=0.0)
    b_share = tl.load(biases + 2 * width + units, inside, other=0.0)
    state = tl.load(first + window * width + units, inside, other=0.0)
    states += window * (steps + 1) * width + units
    tl.store(states, state, inside)
    for step in range(steps):
        now = given + (window * steps + step) * 3 * width + units
        reset = tl.load(now, inside, other=0.0) + b_reset
        update = tl.load(now + width, inside, other=0.0) + b_update
        candidate = tl.load(now + 2 * width, inside, other=0.0)
        reset = tl.sigmoid(reset + tl.sum(state[:, None] * w_reset, 0))
        update = tl.sigmoid(update + tl.sum(state[:, None] * w_update, 0))
        share = b_share + tl.sum(state[:, None] * w_share, 0)
        candidate = 2 * tl.sigmoid(2 * (candidate + reset * share)) - 1
        state = candidate + update * (state - candidate)
        tl.store(states + (step + 1) * width, state, inside)
        if taped:
            tape = gates + (window * steps + step) * 4 * width + units
            tl.store(tape, reset, inside)
            tl.store(tape + width, update, inside)
            tl.store(tape + 2 * width, share, inside)
            tl.store(tape + 3 * width, candidate, inside)


@triton.jit
def _backward(
    transposed: tl.tensor,
    states: tl.tensor,
    gates: tl.tensor,
    d_states: tl.tensor,
    d_given: tl.tensor,
    d_own: tl.tensor,  # as `d_given`, for the state's share of each gate
    d_first: tl.tensor,
    steps: tl.tensor,
    width: tl.constexpr,
    padded: tl.constexpr,
) -> None:
    window, units = tl.program_id(0).to(tl.int64), tl.arange(0, padded)
    inside = units < width
    w_reset = _matrix(transposed, 0, units, width)
    w_update = _matrix(transposed, 1, units, width)
    w_share = _matrix(transposed, 2, units, width)
    d_state = tl.load(d_states + (window * (steps + 1) + steps) * width + units, inside, other=0.0)
    for back in range(steps):
        step = window * steps + steps - 1 - back  # counted over all windows
        tape, before = gates + step * 4 * width + units, (step + window) * width + units
        reset = tl.load(tape, inside, other=0.0)
        update = tl.load(tape + width, inside, other=0.0)
        share = tl.load(tape + 2 * width, inside, other=0.0)
        candidate = tl.load(tape + 3 * width, inside, other=0.0)
        through = d_state * (1 - update)
        d_candidate = through * (1 - candidate * candidate)
        d_share = d_candidate * reset
        d_reset = d_share * share * (1 - reset)
        d_update = through * update * (tl.load(states + before, inside, other=0.0) - candidate)
        now = step * 3 * width + units
        tl.store(d_given + now, d_reset, inside)
        tl.store(d_given + now + width, d_update, inside)
        tl.store(d_given + now + 2 * width, d_candidate, inside)
        tl.store(d_own + now, d_reset, inside)
        tl.store(d_own + now + width, d_update, inside)
        tl.store(d_own + now + 2 * width, d_share, inside)
        terms = d_reset[:, None] * w_reset + d_update[:, None] * w_update
        d_state = d_state * update + tl.sum(terms + d_share[:, None] * w_share, 0)
        d_state += tl.load(d_states + before, inside, other=0.0)
    tl.store(d_first + window * width + units, d_state, inside)


def _launch(kernel: Any, given: torch.Size, *tensors: Tensor, **constants: bool) -> None:
    batch, steps, _, width = given
    padded = triton.next_power_of_2(width)
    warps = max(1, padded * padded // 1024)  # at most 96 weights a thread
    with torch.cuda.device_of(tensors[0]):
        kernel[(batch,)](*tensors, steps, width, padded, **constants, num_warps=warps)


class _Recurrence(Fused):
    @staticmethod
    def forward(
        ctx: Any, given: Tensor, first: Tensor, matrices: Tensor, biases: Tensor, taped: bool
    ) -> Tensor:
        batch, steps, _, width = given.shape
        states = first.new_empty(batch, steps + 1, width)
        gates = first.new_empty(batch, steps if taped else 1, 4, width)
        _launch(_forward, given.shape, given, first, matrices, biases, states, gates, taped=taped)
        ctx.save_for_backward(matrices, states, gates)
        return states

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_states: Tensor) -> Any:
        matrices, states, gates = ctx.saved_tensors
        batch, steps, _, width = gates.shape
        d_given, d_own = (states.new_empty(batch, steps, 3, width) for _ in range(2))
        d_first = states.new_empty(batch, width)
        gradients = d_states.contiguous(), d_given, d_own, d_first
        _launch(_backward, d_given.shape, matrices.mT.contiguous(), states, gates, *gradients)
        d_matrices = torch.einsum("bti,btgw->giw", states[:, :-1], d_own)
        return d_given, d_first, d_matrices, d_own.sum((0, 1)), None
