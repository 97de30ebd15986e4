"""Additive attention over one window's memory, forward and backward, for use inside kernels.

Each decoder step needs tanh(key + query) for every sample and unit. That is `1 - 2 * share` with
`share = 1 / (1 + exp(2 * key) * exp(2 * query))`, so with the keys' exponentials taken once a
window, each costs one division. The shares are not stored: the backward pass recomputes them.

Time is the contiguous axis going forward, and units going backward, so that no sum crosses lanes.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

from ..core.compiler import (
    Array,
    Variable,
    aligned,
    blocks,
    cells,
    loop,
    maximum,
    minimum,
    spans,
    when,
)
from ..core.functions import bounded_exp, exp, largest, row_maximum, row_sum

# `exp` clamps a key at 40, where tanh has saturated for any query up to this size.
_LARGEST_QUERY = 30.0


def grow(raw: Array, grown: Array) -> None:
    for cell in cells(raw):
        grown[cell] = exp(2.0 * raw[cell])


def _denominators(raw: Array, grown: Array, query: Array) -> Iterator[Callable[[Any, Any], Any]]:
    """Branch on the query's size, giving `1 / share` as a function of the key's index and unit."""
    factors, small = aligned(*query.shape), largest(query) <= _LARGEST_QUERY
    with when(small):
        grow(query, factors)
        yield lambda key, unit: 1.0 + grown[key] * factors[unit]
    with when(small ^ 1):
        yield lambda key, unit: 1.0 + exp(2.0 * (raw[key] + query[unit]))


def attend(raw: Array, grown: Array, query: Array, score: Array, weights: Array) -> None:
    """`weights = softmax(score @ tanh(raw + query))`, for keys of (units, history)."""
    for denominator in _denominators(raw, grown, query):
        for t in blocks(weights):
            energy = Variable(t.zeros)
            for pair in spans(query.shape[0], 2):
                # Two fractions share a division. The bound keeps their common denominator finite.
                units = [pair.start + each for each in range(pair.size)]
                a, *b = (minimum(denominator((unit, t), unit), 1e15) for unit in units)
                above = score[units[0]] * b[0] + score[units[1]] * a if b else score[units[0]]
                energy.value += above / math.prod(b, start=a)
            weights[t] = -2.0 * energy.value  # softmax ignores the constant part of tanh
    highest = row_maximum(weights).total(maximum)
    for t in blocks(weights):
        # Weights far below rounding are raised to where their gradients are no denormals.
        weights[t] = bounded_exp(maximum(weights[t] - highest, -40.0))
    scale = 1.0 / row_sum(weights, lambda t: weights[t]).total()
    for t in blocks(weights):
        weights[t] *= scale


def attend_backward(
    raw: Array,
    grown: Array,
    query: Array,
    score: Array,
    weights: Array,
    d_weights: Array,
    d_query: Array,
    slopes: Array,
    d_score: Array,
) -> None:
    """For keys of (history, units). `d_weights` is used up.

    Fills `d_query`, and adds to `d_score` and to `slopes`: the keys' gradient over `4 * score`.
    """
    mean = row_sum(weights, lambda t: weights[t] * d_weights[t]).total()
    for t in blocks(weights):
        d_weights[t] = weights[t] * (d_weights[t] - mean)
    for denominator in _denominators(raw, grown, query):
        for units in blocks(query):
            of_shares, of_slopes = Variable(units.zeros), Variable(units.zeros)
            for t in loop(*weights.shape):
                here = 1.0 / denominator((t, units), units)
                weighted = d_weights[t] * here
                slope = weighted - weighted * here
                of_shares.value += weighted
                of_slopes.value += slope
                slopes[t, units] += slope
            d_query[units] = 4.0 * score[units] * of_slopes.value
            d_score[units] -= 2.0 * of_shares.value
