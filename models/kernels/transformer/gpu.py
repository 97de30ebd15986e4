"""The encoder layer on a GPU: each program takes a tile of whole sequences through all of it.

The backward pass computes the forward one again, so no activation is ever stored. Tuples of
pointers hold the parameters and the masks, in the reference's order.
"""
# mypy: allow-untyped-decorators

from collections.abc import Sequence
from math import prod
from typing import Any

import torch.nn.functional as F
import triton
import triton.language as tl
from torch import Tensor

from ..core.autograd import Gradients, Operator
from ..core.gpu import dot, dot_range, launch, load_row, load_rows, store_rows, store_vector
from . import reference


def encoder_layer(x: Tensor, heads: int, rate: float, *parameters: Tensor) -> Tensor:
    (sequences, tokens, _), masks = x.shape, None
    if rate:
        hidden = sequences, tokens, len(parameters[4])
        shapes = (heads, tokens, sequences, tokens), x.shape, hidden, x.shape
        sizes = [prod(shape) for shape in shapes]
        drawn = F.dropout(x.new_ones(sum(sizes)), rate).split(sizes)
        masks = tuple(map(Tensor.view, drawn, shapes))
    out: Tensor = _layer(x, *parameters, heads=heads, masks=masks)
    return out


@triton.jit
def _drop(
    x: tl.tensor,
    masks: tl.tuple,
    which: tl.constexpr,
    row: tl.tensor,
    valid: tl.tensor,
    width: tl.constexpr,
) -> tl.tensor:
    if masks is not None:
        x *= load_rows(masks[which], row, valid, width)
    return x


@triton.jit
def _linear(
    x: tl.tensor,
    w: tl.tuple,
    layer: tl.constexpr,
    inputs: tl.constexpr,
    outputs: tl.constexpr,
    part: tl.constexpr = 0,
) -> tl.tensor:
    unit = dot_range(outputs)
    weight = load_rows(w[2 * layer], part * outputs + unit, unit < outputs, inputs)
    return dot(x, weight.T) + load_row(w[2 * layer + 1] + part * outputs, outputs)


@triton.jit
def _linear_backward(
    x: tl.tensor,
    d_y: tl.tensor,
    w: tl.tuple,
    d_w: tl.tuple,
    layer: tl.constexpr,
    inputs: tl.constexpr,
    outputs: tl.constexpr,
    part: tl.constexpr = 0,
) -> tl.tensor:
    row, valid = part * outputs + dot_range(outputs), dot_range(outputs) < outputs
    store_rows(d_w[2 * layer], row, valid, inputs, dot(d_y.T, x))
    store_vector(d_w[2 * layer + 1] + part * outputs, outputs, tl.sum(d_y, 0))
    return dot(d_y, load_rows(w[2 * layer], row, valid, inputs))


@triton.jit
def _norm(x: tl.tensor, w: tl.tuple, layer: tl.constexpr, width: tl.constexpr) -> tl.tuple:
    """The output, and for the backward pass the standardised input and its scale."""
    centred = tl.where(
        tl.arange(0, x.shape[1])[None, :] < width, x - tl.sum(x, 1)[:, None] / width, 0
    )
    scale = tl.rsqrt(tl.sum(centred * centred, 1)[:, None] / width + 1e-5)
    gain, bias = load_row(w[2 * layer], width), load_row(w[2 * layer + 1], width)
    return centred * scale * gain + bias, (centred * scale, scale)


@triton.jit
def _norm_backward(
    tape: tl.tuple,
    d_y: tl.tensor,
    w: tl.tuple,
    d_w: tl.tuple,
    layer: tl.constexpr,
    width: tl.constexpr,
) -> tl.tensor:
    standard, scale = tape
    store_vector(d_w[2 * layer], width, tl.sum(d_y * standard, 0))
    store_vector(d_w[2 * layer + 1], width, tl.sum(d_y, 0))
    d_y *= load_row(w[2 * layer], width)
    common = tl.sum(d_y, 1)[:, None] + standard * tl.sum(d_y * standard, 1)[:, None]
    return scale * (d_y - common / width)


@triton.jit
def _head(
    q: tl.tensor,
    k: tl.tensor,
    head: tl.tensor,
    masks: tl.tuple,
    row: tl.tensor,
    valid: tl.tensor,
    rows: tl.tensor,
    tokens: tl.constexpr,
    size: tl.constexpr,
) -> tl.tuple:
    """Which columns are this head's, its attention (queries, keys), and that attention's mask."""
    own = tl.arange(0, q.shape[1])[None, :] // size == head
    index = tl.arange(0, q.shape[0])
    together = index[:, None] // tokens == index[None, :] // tokens
    energy = tl.where(together, dot(tl.where(own, q, 0), k.T) * size**-0.5, -float("inf"))
    weights = tl.exp(energy - tl.max(energy, 1)[:, None])
    mask = 1.0
    if masks is not None:
        at = (head * tokens + index[None, :] % tokens).to(tl.int64) * rows + row[:, None]
        mask = tl.load(masks[0] + at, valid[:, None] & together, other=0.0)
    return own, weights / tl.sum(weights, 1)[:, None], mask


@triton.jit(do_not_specialize=["rows"])
def _kernel(
    inputs: tl.tensor,  # (rows, width)
    outputs: tl.tensor,  # the layer's output or, given `d_outputs`, the gradient of `inputs`
    w: tl.tuple,
    masks: tl.tuple,
    d_outputs: tl.tensor,
    d_w: tl.tuple,  # each program has its own sums, `d_stride` apart
    d_stride: tl.tensor,
    rows: tl.tensor,
    tokens: tl.constexpr,
    heads: tl.constexpr,
    width: tl.constexpr,
    hidden: tl.constexpr,
    tile: tl.constexpr,
) -> None:
    program, used = tl.program_id(0).to(tl.int64), tile // tokens * tokens
    row = program * used + tl.arange(0, tile)
    valid = (tl.arange(0, tile) < used) & (row < rows)
    x = load_rows(inputs, row, valid, width)
    q, k, v = [_linear(x, w, 0, width, width, part) for part in (0, 1, 2)]
    context = tl.zeros_like(x)
    for head in range(heads):
        own, weights, mask = _head(q, k, head, masks, row, valid, rows, tokens, width // heads)
        context += dot(weights * mask, tl.where(own, v, 0))
    merged = _drop(_linear(context, w, 1, width, width), masks, 1, row, valid, width)
    y, first_norm = _norm(x + merged, w, 4, width)
    expanded = _linear(y, w, 2, width, hidden)
    below = 0.5 + 0.5 * tl.erf(expanded * 0.5**0.5)  # GELU is this times its input
    active = _drop(expanded * below, masks, 2, row, valid, hidden)
    contracted = _drop(_linear(active, w, 3, hidden, width), masks, 3, row, valid, width)
    result, second_norm = _norm(y + contracted, w, 5, width)

    if d_outputs is not None:
        sums = [each + program * d_stride for each in d_w]
        d_y = _norm_backward(
            second_norm, load_rows(d_outputs, row, valid, width), w, sums, 5, width
        )
        d_contracted = _drop(d_y, masks, 3, row, valid, width)
        d_active = _linear_backward(active, d_contracted, w, sums, 3, hidden, width)
        slope = below + expanded * tl.exp(-0.5 * expanded * expanded) * 0.3989422804014327
        d_expanded = _drop(d_active, masks, 2, row, valid, hidden) * slope
        d_y += _linear_backward(y, d_expanded, w, sums, 2, width, hidden)
        result = _norm_backward(first_norm, d_y, w, sums, 4, width)
        d_merged = _drop(result, masks, 1, row, valid, width)
        d_context = _linear_backward(context, d_merged, w, sums, 1, width, width)
        d_q, d_k, d_v = tl.zeros_like(x), tl.zeros_like(x), tl.zeros_like(x)
        for head in range(heads):
            own, weights, mask = _head(q, k, head, masks, row, valid, rows, tokens, width // heads)
            d_own = tl.where(own, d_context, 0)
            d_v += dot((weights * mask).T, d_own)
            d_weights = dot(d_own, v.T) * mask * weights
            d_energy = (d_weights - weights * tl.sum(d_weights, 1)[:, None]) * (
                width // heads
            ) ** -0.5
            d_q += dot(d_energy, tl.where(own, k, 0))
            d_k += dot(d_energy.T, tl.where(own, q, 0))
        for part in tl.static_range(3):
            result += _linear_backward(x, (d_q, d_k, d_v)[part], w, sums, 0, width, width, part)
    store_rows(outputs, row, valid, width, result)


_WARPS = 8


def _tiles(x: Tensor) -> tuple[int, int]:
    """The rows in a tile, and the number of tiles."""
    sequences, tokens, _ = x.shape
    tile = max(16, triton.next_power_of_2(tokens))
    return tile, triton.cdiv(sequences, tile // tokens)


def _run(x: Tensor, parameters: Sequence[Tensor], heads: int, masks: Any, *backward: Any) -> Tensor:
    (sequences, tokens, width), (tile, count) = x.shape, _tiles(x)
    out, w = x.new_empty(x.shape), tuple(each.contiguous() for each in parameters)
    sizes = sequences * tokens, tokens, heads, width, len(w[4]), tile
    launch(
        _kernel,
        (count,),
        x,
        out,
        w,
        masks,
        *backward,
        *sizes,
        num_warps=_WARPS,
        num_stages=1,
    )
    return out


def _forward(
    taped: bool, x: Tensor, *parameters: Tensor, heads: int, masks: Any
) -> tuple[Tensor, list[Tensor]]:
    return _run(x, parameters, heads, masks, None, None, None), []


def _backward(
    needed: Sequence[bool],
    tape: Sequence[Tensor],
    d_out: Tensor,
    x: Tensor,
    *parameters: Tensor,
    heads: int,
    masks: Any,
) -> Gradients:
    sizes = [each.numel() for each in parameters]
    sums = x.new_empty(_tiles(x)[1], sum(sizes))
    d_x = _run(x, parameters, heads, masks, d_out, sums[0].split(sizes), sum(sizes))
    return d_x, *map(Tensor.view_as, sums.sum(0).split(sizes), parameters)


def _reference(x: Tensor, *parameters: Tensor, heads: int, masks: Any) -> Tensor:
    remaining = iter(masks or [1] * 4)
    return reference.encoder_layer(x, heads, lambda each: each * next(remaining), *parameters)


_layer = Operator(_reference, _forward, _backward)
