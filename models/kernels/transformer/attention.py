"""Multi-head self-attention inside kernels, on the tiles of `layers`.

`qkv` holds queries, keys and values side by side. `weights` is (heads, queries, keys). They are
kept as they are before dropout, but negative where it drops them.
"""

from collections.abc import Iterator
from typing import Any

from ..core.compiler import Array, Span, Value, blocks, loop, maximum, prefetch, where
from ..core.dropout import Mask
from ..core.functions import bounded_exp, row_maximum, row_sum
from ..core.matmul import matmul
from .layers import tile


def attend(qkv: Array, mask: Mask, first: Value, rows: Value, weights: Array, out: Array) -> None:
    """In its mask, each sequence's queries start at `first` and each key takes `rows` places."""
    tokens = qkv.shape[0]
    kept = tile(tokens, tokens)
    for head, scale, q, k, v in _heads(qkv, weights):
        prefetch(weights[head])
        matmul(qkv[:, q], qkv[:, k].T, kept)
        for query in loop(tokens):
            row = kept[query]
            highest = row_maximum(row)
            for key in blocks(row):
                # Weights far below rounding are raised to where their gradients are no denormals.
                row[key] = bounded_exp(maximum((row[key] - highest) * scale, -40.0))
            share = 1.0 / row_sum(row, lambda key: row[key])
            for key in blocks(row):
                factor = mask.at((head * tokens + key.indices) * rows + (first + query))
                weight = row[key] * share
                weights[head, query, key] = where(factor > 0.0, weight, -weight)
                row[key] = weight * factor
        matmul(kept, qkv[:, v], out[:, q])


def attend_backward(d_out: Array, qkv: Array, mask: Mask, weights: Array, d_qkv: Array) -> None:
    tokens = qkv.shape[0]
    kept, d = tile(tokens, tokens), tile(tokens, tokens)
    for head, scale, q, k, v in _heads(qkv, weights):
        matmul(d_out[:, q], qkv[:, v].T, d)
        for i in loop(tokens):
            for j in blocks(kept):
                kept[i, j] = maximum(weights[head, i, j], 0.0) * mask.scale
            total = row_sum(d, lambda j: kept[i, j] * d[i, j])
            for j in blocks(d):
                d[i, j] = (kept[i, j] * d[i, j] - abs(weights[head, i, j]) * total) * scale
        prefetch(weights[head + 1])  # after the last head, what follows it on the tape
        matmul(d, qkv[:, k], d_qkv[:, q])
        matmul(d.T, qkv[:, q], d_qkv[:, k])
        matmul(kept.T, d_out[:, q], d_qkv[:, v])


def _heads(qkv: Array, weights: Array) -> Iterator[tuple[Any, float, Span, Span, Span]]:
    """Loop over the heads, with their scale and where `qkv` has their queries, keys and values."""
    heads, width = weights.shape[0], qkv.shape[1] // 3
    size = width // heads
    for head in loop(heads):
        q, k, v = (Span(head * size + each * width, size) for each in range(3))
        yield head, size**-0.5, q, k, v
