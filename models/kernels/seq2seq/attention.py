"""Additive attention over one window's memory, forward and backward, for use inside kernels.

Each decoder step needs tanh(key + query) for every sample and unit. That is `1 - 2 * share` with
`share = 1 / (1 + exp(2 * key) * exp(2 * query))`, so with the keys' exponentials taken once a
window, each costs one division. The shares are not stored: the backward pass recomputes them.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from ..core.jit import Array, helper
from ..core.matmul import matmul
from ..core.scalar import clamp, exp

# `exp` clamps a key at 40, where tanh has saturated for any query up to this size.
_LARGEST_QUERY = 30


class Keys(NamedTuple):
    """Work space for one window. Time is the contiguous axis."""

    memory: Array  # (width, history)
    raw: Array  # (units, history)
    grown: Array  # exp(2 * raw), and one spare row
    factors: Array  # exp(2 * query)


@helper
def empty_keys(history: int, width: int, units: int) -> Keys:
    return Keys(
        np.empty((width, history), f32),
        np.empty((units, history), f32),
        np.empty((units + 1, history), f32),
        np.empty(units, f32),
    )


@helper
def fill_keys(keys: Keys, memory: Array, to_key: Array) -> None:
    transposed, raw, grown, _ = keys
    history, width = memory.shape
    whole = history - history % 8
    for start in range(0, whole, 8):
        for j in range(width):
            for t in range(8):
                transposed[j, np.uint64(start + t)] = memory[np.uint64(start + t), j]
    for t in range(whole, history):
        for j in range(width):
            transposed[j, t] = memory[t, j]
    matmul(to_key, transposed, raw)
    for unit in range(len(raw)):
        for t in range(history):
            grown[unit, t] = exp(f32(2) * raw[unit, t])


@helper
def _grow(query: Array, factors: Array) -> None:
    for unit in range(len(query)):
        factors[unit] = exp(f32(2) * query[unit])


@helper
def _spare_row(raw: Array, grown: Array, unit: int, query: f32) -> int:
    """For a query too large to split off, the whole exponential."""
    for t in range(raw.shape[1]):
        grown[len(raw), t] = exp(f32(2) * (raw[unit, t] + query))
    return len(raw)


@helper
def _share(grown: f32, factor: f32) -> f32:
    return f32(1) / (f32(1) + grown * factor)


@helper
def attend(keys: Keys, query: Array, score: Array, weights: Array) -> None:
    """`weights = softmax(score @ tanh(keys + query))` over the history."""
    _, raw, grown, factors = keys
    history = len(weights)
    _grow(query, factors)
    for t in range(history):
        weights[t] = 0
    for unit in range(len(query)):
        row, factor, scale = unit, factors[unit], f32(-2) * score[unit]
        if abs(query[unit]) > _LARGEST_QUERY:
            row, factor = _spare_row(raw, grown, unit, query[unit]), f32(1)
        for t in range(history):  # softmax ignores the constant part of tanh
            weights[t] += scale * _share(grown[row, t], factor)
    top, total = weights[0], f32(0)
    for t in range(history):
        top = max(top, weights[t])
    for t in range(history):
        # Weights far below rounding are raised to where their gradients are no denormals.
        weights[t] = exp(clamp(weights[t] - top, f32(-40), f32(0)))
        total += weights[t]
    for t in range(history):
        weights[t] /= total


@helper
def attend_backward(
    keys: Keys,
    query: Array,
    score: Array,
    weights: Array,
    d_weights: Array,
    d_query: Array,
    d_keys: Array,
    d_score: Array,
) -> None:
    """Fill `d_query` and add to `d_keys` and `d_score`. `d_weights` is used up."""
    _, raw, grown, factors = keys
    history = len(weights)
    _grow(query, factors)
    mean = f32(0)
    for t in range(history):
        mean += weights[t] * d_weights[t]
    for t in range(history):
        d_weights[t] = weights[t] * (d_weights[t] - mean)
    for unit in range(len(query)):
        row, factor, scale = unit, factors[unit], f32(4) * score[unit]
        if abs(query[unit]) > _LARGEST_QUERY:
            row, factor = _spare_row(raw, grown, unit, query[unit]), f32(1)
        shares = slopes = f32(0)
        for t in range(history):
            share = _share(grown[row, t], factor)
            weighted = d_weights[t] * share
            slope = weighted - weighted * share
            shares += weighted
            slopes += slope
            d_keys[unit, t] += scale * slope
        d_query[unit] = scale * slopes
        d_score[unit] -= f32(2) * shares
