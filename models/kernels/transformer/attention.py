"""Multi-head self-attention inside kernels, on a tile of whole sequences.

A tile has a row per token. `qkv` holds queries, keys and values side by side. Attention weights are
(heads, keys, rows): with the tile's queries along the contiguous axis, the softmax runs in long
vector loops however few tokens a sequence has.
"""

import numpy as np
from numpy import float32 as f32

from ..core.dropout import mask
from ..core.jit import Array, helper
from ..core.matmul import matmul
from ..core.scalar import exp
from .layers import matrix, transposed


@helper
def attend(qkv: Array, rate: float, seed: int, weights: Array, context: Array) -> None:
    """Fills `weights`, as they are before dropout, and `context`."""
    heads, tokens, rows = weights.shape
    width = context.shape[1]
    size = width // heads
    queries, dropped = transposed(qkv, width), matrix(tokens, rows)
    for head in range(heads):
        q, k, v = _columns(head, size, width)
        scores = weights[head]
        for first in range(0, rows, tokens):
            own = slice(first, first + tokens)
            matmul(qkv[own, k], queries[q, own], scores[:, own])
        _softmax(scores, f32(size**-0.5), rate, seed, head * scores.size, dropped)
        for first in range(0, rows, tokens):
            own = slice(first, first + tokens)
            matmul(dropped[:, own].T, qkv[own, v], context[own, q])


@helper
def attend_backward(d_context: Array, qkv: Array, rate: float, seed: int, weights: Array) -> Array:
    """The gradient of `qkv`."""
    heads, tokens, rows = weights.shape
    width = d_context.shape[1]
    size = width // heads
    d_columns, d_qkv = transposed(d_context, width), matrix(rows, 3 * width)
    d_scores, dropped = matrix(tokens, rows), matrix(tokens, rows)
    for head in range(heads):
        q, k, v = _columns(head, size, width)
        for first in range(0, rows, tokens):
            own = slice(first, first + tokens)
            matmul(qkv[own, v], d_columns[q, own], d_scores[:, own])
        offset = head * dropped.size
        _softmax_backward(d_scores, weights[head], f32(size**-0.5), rate, seed, offset, dropped)
        for first in range(0, rows, tokens):
            own = slice(first, first + tokens)
            matmul(d_scores[:, own].T, qkv[own, k], d_qkv[own, q])
            matmul(d_scores[:, own], qkv[own, q], d_qkv[own, k])
            matmul(dropped[:, own], d_context[own, q], d_qkv[own, v])
    return d_qkv


@helper
def _columns(head: int, size: int, width: int) -> tuple[slice, slice, slice]:
    """Where `qkv` has one head's queries, keys and values."""
    q, k, v = head * size, head * size + width, head * size + 2 * width
    return slice(q, q + size), slice(k, k + size), slice(v, v + size)


@helper
def _softmax(x: Array, scale: f32, rate: float, seed: int, offset: int, dropped: Array) -> None:
    """Softmax of `scale * x` down each column, in place; `dropped` gets it after dropout."""
    keys, rows = x.shape
    highest, total = np.empty(rows, f32), np.empty(rows, f32)
    for i in range(rows):
        highest[i], total[i] = x[0, i], 0.0
    for key in range(keys):
        for i in range(rows):
            # `max` would compile to a masked store, six times slower on AMD.
            highest[i] = np.fmax(highest[i], x[key, i])
    for key in range(keys):
        for i in range(rows):
            power = exp((x[key, i] - highest[i]) * scale)
            x[key, i] = power
            total[i] += power
    for i in range(rows):
        total[i] = f32(1.0) / total[i]
    for key in range(keys):
        for i in range(rows):
            weight = x[key, i] * total[i]
            x[key, i] = weight
            dropped[key, i] = weight * mask(seed, offset + key * rows + i, rate) if rate else weight


@helper
def _softmax_backward(
    grad: Array, weights: Array, scale: f32, rate: float, seed: int, offset: int, dropped: Array
) -> None:
    """Turns the gradient of `dropped`, which it rebuilds, into that of the scores."""
    keys, rows = grad.shape
    total = np.empty(rows, f32)
    for i in range(rows):
        total[i] = 0.0
    for key in range(keys):
        for i in range(rows):
            weight = weights[key, i] * mask(seed, offset + key * rows + i, rate)
            dropped[key, i] = weight
            total[i] += weight * grad[key, i]
    for key in range(keys):
        for i in range(rows):
            grad[key, i] = (dropped[key, i] * grad[key, i] - weights[key, i] * total[i]) * scale
