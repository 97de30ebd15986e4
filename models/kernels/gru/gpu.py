"""One GRU layer on a GPU: each program runs one window, with the recurrent weights in registers.

What needs no earlier step is left to torch. A step's four gates are as in `step.py`: reset,
update, the state's share of the candidate, and the candidate. Triples hold the first three.
"""
# mypy: allow-untyped-decorators

from typing import Any

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import Tensor

from ..core.autograd import Gradients, Operator
from ..core.gpu import launch, load_matrix, load_vector, outer_sum, store_vector, tanh
from . import reference


def gru_layer(x: Tensor, state: Tensor, weights: Tensor, outputs: bool) -> tuple[Tensor, Tensor]:
    states = _layer(x, state, weights)
    return states if outputs else states[:, :0], states[:, -1]


@triton.jit
def load_triple(pointer: tl.tensor, width: tl.constexpr, stride: tl.constexpr) -> tl.tuple:
    first, second = load_vector(pointer, width), load_vector(pointer + stride, width)
    return first, second, load_vector(pointer + 2 * stride, width)


@triton.jit
def load_matrices(
    pointer: tl.tensor, rows: tl.constexpr, columns: tl.constexpr, stride: tl.constexpr
) -> tl.tuple:
    return (
        load_matrix(pointer, rows, columns),
        load_matrix(pointer + stride, rows, columns),
        load_matrix(pointer + 2 * stride, rows, columns),
    )


@triton.jit
def _add_triples(
    a: tl.tensor, b: tl.tensor, c: tl.tensor, x: tl.tensor, y: tl.tensor, z: tl.tensor
) -> tl.tuple:
    return a + x, b + y, c + z


@triton.jit
def add_products(start: tl.tuple, vector: tl.tensor, matrices: tl.tuple) -> tl.tuple:
    """All three in one reduction, since each makes the warps wait for one another."""
    column = vector[:, None]
    terms = column * matrices[0], column * matrices[1], column * matrices[2]
    sums = tl.reduce(terms, 0, _add_triples)
    return start[0] + sums[0], start[1] + sums[1], start[2] + sums[2]


@triton.jit
def sum_products(
    first: tl.tensor, second: tl.tensor, third: tl.tensor, matrices: tl.tuple
) -> tl.tensor:
    terms = first[:, None] * matrices[0] + second[:, None] * matrices[1]
    return tl.sum(terms + third[:, None] * matrices[2], 0)


@triton.jit
def load_gates(pointer: tl.tensor, width: tl.constexpr) -> tl.tuple:
    reset, update, share = load_triple(pointer, width, width)
    return reset, update, share, load_vector(pointer + 3 * width, width)


@triton.jit
def store_gates(pointer: tl.tensor, width: tl.constexpr, gates: tl.tuple) -> None:
    for gate in tl.static_range(4):
        store_vector(pointer + gate * width, width, gates[gate])


@triton.jit
def forward_step(given: tl.tuple, own: tl.tuple, state: tl.tensor) -> tl.tuple:
    """The next state and the gates, from the input's and the state's share of each gate."""
    reset, update = tl.sigmoid(given[0] + own[0]), tl.sigmoid(given[1] + own[1])
    candidate = tanh(given[2] + reset * own[2])
    return candidate + update * (state - candidate), (reset, update, own[2], candidate)


@triton.jit
def backward_step(
    gates: tl.tuple, state: tl.tensor, transposed: tl.tuple, d_next: tl.tensor
) -> tl.tuple:
    """The gradients of the state before the step, and of the gates before their activations."""
    reset, update, share, candidate = gates
    through = d_next * (1 - update)
    d_candidate = through * (1 - candidate * candidate)
    d_share = d_candidate * reset
    d_reset, d_update = d_share * share * (1 - reset), through * update * (state - candidate)
    d_state = d_next * update + sum_products(d_reset, d_update, d_share, transposed)
    return d_state, (d_reset, d_update, d_share, d_candidate)


def weight_gradient(rows: Tensor, d_gates: Tensor) -> Tensor:
    """For `stack_weights`, from rows `[state, 1, 1, input]` and (batch, steps, 4, width)."""
    width = d_gates.shape[3]
    d_weights = outer_sum(d_gates.flatten(2), rows).view(4, width, -1)
    d_weights[2, :, width + 1 :] = d_weights[3, :, width + 1 :]
    return d_weights[:3].mT


# Told that the weights are aligned, Triton would give each thread four units, and so repeat the
# work on the gates four times.
@triton.jit(do_not_specialize_on_alignment=["matrices"])
def _forward_kernel(
    given: tl.tensor,  # (batch, steps, 3, width), the input's share of each gate
    first: tl.tensor,  # (batch, width)
    matrices: tl.tensor,  # (3, row, width)
    states: tl.tensor,  # (batch, steps, width)
    rows: tl.tensor,  # (batch, steps, row), of which this fills in the state; None without a tape
    gates: tl.tensor,  # (batch, steps, 4, width)
    steps: tl.tensor,
    row: tl.constexpr,
    width: tl.constexpr,
) -> None:
    window = tl.program_id(0).to(tl.int64)
    weights = load_matrices(matrices, width, width, row * width)
    bias = load_triple(matrices + width * width, width, row * width)
    state = load_vector(first + window * width, width)
    given += window * steps * 3 * width
    current = load_triple(given, width, width)
    for step in range(steps):
        # Loading a step ahead hides the wait for memory.
        ahead = load_triple(given + tl.minimum(step + 1, steps - 1) * 3 * width, width, width)
        now, before = window * steps + step, state
        state, opened = forward_step(current, add_products(bias, state, weights), state)
        store_vector(states + now * width, width, state)
        if rows is not None:
            store_vector(rows + now * row, width, before)
            store_gates(gates + now * 4 * width, width, opened)
        current = ahead


@triton.jit(do_not_specialize_on_alignment=["transposed"])
def _backward_kernel(
    transposed: tl.tensor,
    rows: tl.tensor,
    gates: tl.tensor,
    d_states: tl.tensor,
    d_gates: tl.tensor,
    d_first: tl.tensor,
    steps: tl.tensor,
    row: tl.constexpr,
    width: tl.constexpr,
) -> None:
    window = tl.program_id(0).to(tl.int64)
    weights = load_matrices(transposed, width, width, width * width)
    last = (window + 1) * steps - 1
    opened, state = (
        load_gates(gates + last * 4 * width, width),
        load_vector(rows + last * row, width),
    )
    d_output = load_vector(d_states + last * width, width)
    d_state = tl.zeros_like(d_output)
    for back in range(steps):
        ahead = last - tl.minimum(back + 1, steps - 1)
        next_opened = load_gates(gates + ahead * 4 * width, width)
        next_state = load_vector(rows + ahead * row, width)
        next_d_output = load_vector(d_states + ahead * width, width)
        d_state, d_opened = backward_step(opened, state, weights, d_state + d_output)
        store_gates(d_gates + (last - back) * 4 * width, width, d_opened)
        opened, state, d_output = next_opened, next_state, next_d_output
    store_vector(d_first + window * width, width, d_state)


_PER_WARP = 1024  # weights of each gate


def _warps(width: int) -> int:
    return int(max(1, triton.next_power_of_2(width) ** 2 // _PER_WARP))


def _forward(taped: bool, x: Tensor, first: Tensor, weights: Tensor) -> Any:
    (batch, steps, _), (_, row, width) = x.shape, weights.shape
    flat = weights.mT.flatten(0, 1)  # (3 * width, row)
    given = F.linear(x, flat[:, width + 2 :], flat[:, width + 1])
    states, rows, gates = x.new_empty(batch, steps, width), None, None
    if taped:
        rows = F.pad(x, (width + 2, 0), value=1).contiguous()
        gates = x.new_empty(batch, steps, 4, width)
    tensors = given, first, weights, states, rows, gates
    launch(_forward_kernel, (batch,), *tensors, steps, row, width, num_warps=_warps(width))
    return states, [rows, gates]


def _backward(
    needed: Any, tape: Any, d_states: Tensor, x: Tensor, first: Tensor, weights: Tensor
) -> Gradients:
    (rows, gates), (batch, steps, _), (_, row, width) = tape, x.shape, weights.shape
    d_gates, d_first = torch.empty_like(gates), x.new_empty(batch, width)
    tensors = weights[:, :width].mT, rows, gates, d_states, d_gates, d_first
    launch(_backward_kernel, (batch,), *tensors, steps, row, width, num_warps=_warps(width))
    d_x = None
    if needed[0]:
        reset, update, candidate = weights[:, width + 2 :].mT
        d_x = d_gates.flatten(2) @ torch.cat([reset, update, torch.zeros_like(reset), candidate])
    return d_x, d_first, weight_gradient(rows, d_gates)


def _reference(x: Tensor, first: Tensor, weights: Tensor) -> Tensor:
    return reference.gru_layer(x, first, weights, outputs=True)[0]


_layer = Operator(_reference, _forward, _backward)
