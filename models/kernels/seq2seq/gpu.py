"""The attentive GRU decoder on a GPU: each program runs all the steps of one window.

Each step has a row `[state, 1, 1, sample, context]`. From these the weights' gradients are summed
afterwards, by torch.
"""
# mypy: allow-untyped-decorators

from collections.abc import Sequence
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..core.autograd import Gradients, Operator
from ..core.gpu import launch, load_matrix, load_vector, outer_sum, product, store_vector, tanh
from ..gru import gpu as gru
from . import reference
from .reference import Encoded, Weights


def decode(encoded: Encoded, weights: Weights, horizon: int) -> Tensor:
    forecast: Tensor = _decoder(*encoded, *weights, horizon=horizon)
    return forecast


@triton.jit
def _attend(
    keys: tl.tensor,
    memory: tl.tensor,
    query: tl.tensor,
    score: tl.tensor,
    energies: tl.tensor,
    history: tl.tensor,
    width: tl.constexpr,
    tile: tl.constexpr,
) -> tl.tensor:
    """The context. Each row of the tile keeps a running softmax, and they are merged at the end."""
    unit = tl.arange(0, query.shape[0])[None, :]
    peak, total = tl.full((tile, 1), -1e30, tl.float32), tl.zeros((tile, 1), tl.float32)
    weighted = tl.zeros((tile, query.shape[0]), tl.float32)
    for first in range(0, history, tile):
        time = first + tl.arange(0, tile)[:, None]
        at, inside = time * width + unit, (time < history) & (unit < width)
        key, value = tl.load(keys + at, inside, other=0.0), tl.load(memory + at, inside, other=0.0)
        energy = tl.sum(score[None, :] * tanh(key + query[None, :]), 1, keep_dims=True)
        tl.store(energies + time, energy, time < history)
        energy = tl.where(time < history, energy, -float("inf"))
        higher = tl.maximum(peak, energy)
        kept, added = tl.exp(peak - higher), tl.exp(energy - higher)
        peak, total, weighted = higher, total * kept + added, weighted * kept + value * added
    scale = tl.exp(peak - tl.max(peak))
    return tl.sum(weighted * scale, 0) / tl.sum(total * scale)


@triton.jit(do_not_specialize_on_alignment=["to_query", "cell", "out"])
def _forward_kernel(
    keys: tl.tensor,  # (batch, history, width)
    memory: tl.tensor,  # (batch, history, width)
    to_query: tl.tensor,
    scores: tl.tensor,
    cell: tl.tensor,
    out: tl.tensor,
    rows: tl.tensor,  # (batch, horizon + 1, row), with the first state and sample filled in
    gates: tl.tensor,  # (batch, horizon, 4, width)
    queries: tl.tensor,  # (batch, horizon, width)
    energies: tl.tensor,  # (batch, horizon, history)
    history: tl.tensor,
    horizon: tl.tensor,
    width: tl.constexpr,
    outputs: tl.constexpr,
    tile: tl.constexpr,
) -> None:
    sample_at: tl.constexpr = width + 2
    context_at: tl.constexpr = sample_at + outputs
    row: tl.constexpr = context_at + width
    window = tl.program_id(0).to(tl.int64)
    keys += window * history * width
    memory += window * history * width
    rows += window * (horizon + 1) * row
    of_state = gru.load_matrices(cell, width, width, row * width)
    own_bias = gru.load_triple(cell + width * width, width, row * width)
    given_bias = gru.load_triple(cell + (width + 1) * width, width, row * width)
    of_sample = gru.load_matrices(cell + sample_at * width, outputs, width, row * width)
    of_context = gru.load_matrices(cell + context_at * width, width, width, row * width)
    query_weight = load_matrix(to_query, width, width)
    query_bias, score = load_vector(to_query + width * width, width), load_vector(scores, width)
    state_out, out_bias = (
        load_matrix(out, width, outputs),
        load_vector(out + width * outputs, outputs),
    )
    sample_out = load_matrix(out + (sample_at - 1) * outputs, outputs, outputs)
    context_out = load_matrix(out + (context_at - 1) * outputs, width, outputs)
    state, sample = load_vector(rows, width), load_vector(rows + sample_at, outputs)
    for step in range(horizon):
        now, here = window * horizon + step, rows + step * row
        query = query_bias + product(state, query_weight)
        own = gru.add_products(own_bias, state, of_state)
        context = _attend(
            keys, memory, query, score, energies + now * history, history, width, tile
        )
        given = gru.add_products(
            gru.add_products(given_bias, sample, of_sample), context, of_context
        )
        state, opened = gru.forward_step(given, own, state)
        sample = out_bias + product(sample, sample_out)
        sample += tl.sum(state[:, None] * state_out + context[:, None] * context_out, 0)
        store_vector(queries + now * width, width, query)
        gru.store_gates(gates + now * 4 * width, width, opened)
        store_vector(here + context_at, width, context)
        store_vector(here + row, width, state)
        store_vector(here + row + sample_at, outputs, sample)


@triton.jit(do_not_specialize_on_alignment=["transposed", "cell", "out"])
def _backward_kernel(
    keys: tl.tensor,
    memory: tl.tensor,
    transposed: tl.tensor,  # (7, width, width): state to gates, context to gates, state to query
    scores: tl.tensor,
    cell: tl.tensor,
    out: tl.tensor,
    rows: tl.tensor,
    gates: tl.tensor,
    queries: tl.tensor,
    attention: tl.tensor,
    d_forecast: tl.tensor,
    d_rows: tl.tensor,  # as `rows`: of the first state, and of every sample and context
    d_gates: tl.tensor,
    d_queries: tl.tensor,
    d_keys: tl.tensor,  # starts at 0
    d_scores: tl.tensor,  # (batch, width)
    history: tl.tensor,
    horizon: tl.tensor,
    width: tl.constexpr,
    outputs: tl.constexpr,
    tile: tl.constexpr,
) -> None:
    sample_at: tl.constexpr = width + 2
    context_at: tl.constexpr = sample_at + outputs
    row: tl.constexpr = context_at + width
    window = tl.program_id(0).to(tl.int64)
    keys += window * history * width
    memory += window * history * width
    d_keys += window * history * width
    rows += window * (horizon + 1) * row
    d_rows += window * (horizon + 1) * row
    of_state = gru.load_matrices(transposed, width, width, width * width)
    of_context = gru.load_matrices(transposed + 3 * width * width, width, width, width * width)
    query_weight = load_matrix(transposed + 6 * width * width, width, width)
    of_sample = gru.load_matrices(cell + sample_at * width, width, outputs, row * width, True)
    state_out = load_matrix(out, outputs, width, True)
    sample_out = load_matrix(out + (sample_at - 1) * outputs, outputs, outputs, True)
    context_out = load_matrix(out + (context_at - 1) * outputs, outputs, width, True)
    score = load_vector(scores, width)
    unit, d_state = tl.arange(0, score.shape[0])[None, :], tl.zeros_like(score)
    d_score = tl.zeros((tile, score.shape[0]), tl.float32)
    d_sample = tl.zeros((sample_out.shape[0],), tl.float32)
    for step in range(horizon - 1, -1, -1):
        now, here = window * horizon + step, step * row
        opened, state = (
            gru.load_gates(gates + now * 4 * width, width),
            load_vector(rows + here, width),
        )
        context = load_vector(rows + here + context_at, width)
        query = load_vector(queries + now * width, width)
        d_out = d_sample + load_vector(d_forecast + now * outputs, outputs)
        d_state += product(d_out, state_out)
        d_state, d_opened = gru.backward_step(opened, state, of_state, d_state)
        d_reset, d_update, _, d_candidate = d_opened
        d_sample = product(d_out, sample_out) + gru.sum_products(
            d_reset, d_update, d_candidate, of_sample
        )
        d_context = product(d_out, context_out)
        d_context += gru.sum_products(d_reset, d_update, d_candidate, of_context)
        expected, d_by_time = tl.sum(context * d_context), tl.zeros_like(d_score)
        for first in range(0, history, tile):
            time = first + tl.arange(0, tile)[:, None]
            at, inside = time * width + unit, (time < history) & (unit < width)
            share = tl.load(attention + now * history + time, time < history, other=0.0)
            key, value = (
                tl.load(keys + at, inside, other=0.0),
                tl.load(memory + at, inside, other=0.0),
            )
            d_key = tl.load(d_keys + at, inside, other=0.0)
            d_energy = share * (tl.sum(value * d_context[None, :], 1, keep_dims=True) - expected)
            hidden = tanh(key + query[None, :])
            d_hidden = d_energy * score[None, :] * (1 - hidden * hidden)
            tl.store(d_keys + at, d_key + d_hidden, inside)
            d_score, d_by_time = d_score + d_energy * hidden, d_by_time + d_hidden
        tl.debug_barrier()  # the next step reads `d_keys` again
        d_query = tl.sum(d_by_time, 0)
        d_state += product(d_query, query_weight)
        store_vector(d_queries + now * width, width, d_query)
        gru.store_gates(d_gates + now * 4 * width, width, d_opened)
        store_vector(d_rows + here + context_at, width, d_context)
        store_vector(d_rows + here + row + sample_at, outputs, d_out)
    store_vector(d_rows, width, d_state)
    store_vector(d_rows + sample_at, outputs, d_sample)
    store_vector(d_scores + window * width, width, tl.sum(d_score, 0))


_WARPS, _TILE = 8, 4096


def _launch(kernel: Any, x: Encoded, horizon: int, *tensors: Tensor) -> None:
    (batch, history, width), outputs = x.states.shape, x.sample.shape[1]
    tile = min(128, _TILE // triton.next_power_of_2(width))
    launch(
        kernel,
        (batch,),
        *tensors,
        history,
        horizon,
        width,
        outputs,
        tile,
        num_warps=_WARPS,
    )


def _forward(taped: bool, *tensors: Tensor, horizon: int) -> tuple[Tensor, list[Tensor]]:
    x, w = Encoded(*tensors[:4]), Weights(*tensors[4:])
    batch, history, width = x.states.shape
    memory = x.states + x.history @ w.skip
    keys = memory @ w.to_key.T
    rows = keys.new_ones(batch, horizon + 1, w.cell.shape[1])
    rows[:, 0, :width], rows[:, 0, width + 2 : -width] = x.state, x.sample
    tape = [
        rows,
        *(keys.new_empty(batch, horizon, *each) for each in ([4, width], [width], [history])),
    ]
    _launch(_forward_kernel, x, horizon, keys, memory, *w[2:], *tape)
    return rows[:, 1:, width + 2 : -width].clone(), [keys, memory, *tape]


def _backward(
    needed: Sequence[bool],
    tape: Sequence[Tensor],
    d_forecast: Tensor,
    *tensors: Tensor,
    horizon: int,
) -> Gradients:
    x, w = Encoded(*tensors[:4]), Weights(*tensors[4:])
    keys, memory, rows, gates, queries, energies = tape
    (batch, _, width), attention = keys.shape, energies.softmax(2)
    transposed = torch.cat(
        [w.cell[:, :width].mT, w.cell[:, -width:].mT, w.to_query[None, :width].mT]
    )
    d_rows, d_gates, d_queries = map(torch.empty_like, (rows, gates, queries))
    d_keys, d_scores = torch.zeros_like(keys), keys.new_empty(batch, width)
    inputs = keys, memory, transposed, *w[3:], rows, gates, queries, attention, d_forecast
    _launch(_backward_kernel, x, horizon, *inputs, d_rows, d_gates, d_queries, d_keys, d_scores)
    d_samples, before = d_rows[:, :, width + 2 : -width], rows[:, :-1].contiguous()
    read_out = torch.cat([rows[:, 1:, :width], before[..., width + 1 :]], 2)
    d_memory = (d_keys @ w.to_key).baddbmm_(attention.mT, d_rows[:, :-1, -width:])
    d_w = Weights(
        skip=outer_sum(x.history, d_memory),
        to_key=outer_sum(d_keys, memory),
        to_query=outer_sum(before[..., : width + 1], d_queries),
        score=d_scores.sum(0, keepdim=True),
        cell=gru.weight_gradient(before, d_gates),
        out=outer_sum(read_out, d_samples[:, 1:]),
    )
    d_history = d_memory @ w.skip.T if needed[0] else None
    return d_history, d_memory, d_rows[:, 0, :width], d_samples[:, 0], *d_w


def _reference(*tensors: Tensor, horizon: int) -> Tensor:
    return reference.decode(Encoded(*tensors[:4]), Weights(*tensors[4:]), horizon)


_decoder = Operator(_reference, _forward, _backward)
