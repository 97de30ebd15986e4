"""Additive attention over one window's memory, forward and backward, for use inside kernels.

Each decoder step needs tanh(key + query) for every sample and unit. That is `1 - 2 * share` with
`share = 1 / (1 + exp(2 * key) * exp(2 * query))`, so with the keys' exponentials taken once a
window, each costs one division. The shares are not stored: the backward pass recomputes them.

Keys are (history, units) and the memory is (history, width). Both are read straight through, since
the second level of the cache sets the pace.
"""

from collections.abc import Callable, Iterator
from functools import partial
from operator import truediv
from typing import Any

from ..core.compiler import (
    Array,
    Block,
    Value,
    Variable,
    aligned,
    blocks,
    cells,
    loop,
    maximum,
    minimum,
    when,
)
from ..core.functions import bounded_exp, exp, largest, row_maximum, row_sum, row_totals

# `exp` clamps a key at 40, where tanh has saturated for any query up to this size.
_LARGEST_QUERY = 30.0
_Denominator = Callable[[Value, Block], Value]


def grow(raw: Array, grown: Array) -> None:
    for cell in cells(raw):
        grown[cell] = exp(2.0 * raw[cell])


def _denominators(raw: Array, grown: Array, query: Array) -> Iterator[_Denominator]:
    """Branch on the query's size, giving `1 / share` as a function of the time and the units."""
    factors, small = aligned(*query.shape), largest(query) <= _LARGEST_QUERY
    with when(small):
        grow(query, factors)
        yield lambda t, units: 1.0 + grown[t, units] * factors[units]
    with when(small ^ 1):
        yield lambda t, units: 1.0 + exp(2.0 * (raw[t, units] + query[units]))


def _scored_shares(score: Array, denominator: _Denominator, t: Value, units: Block) -> Any:
    """`(score * share).fold()`, with one division for two vectors."""
    # The bound keeps a common denominator finite.
    below = units.only(minimum(denominator(t, units), 1e15), 1.0)
    fractions = [*zip(score[units].split(), below.split(), strict=True)]
    total = truediv(*fractions.pop()) if len(fractions) % 2 else 0
    pairs = zip(fractions[::2], fractions[1::2], strict=True)
    return sum(((a * d + c * b) / (b * d) for (a, b), (c, d) in pairs), total)


def attend(raw: Array, grown: Array, query: Array, score: Array, weights: Array) -> None:
    """`weights = softmax(score @ tanh(raw + query))`."""
    for denominator in _denominators(raw, grown, query):
        for t, energy in row_totals(raw, partial(_scored_shares, score, denominator)):
            weights[t] = -2.0 * energy  # softmax ignores the constant part of tanh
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
    memory: Array,
    weights: Array,
    d_context: Array,
    d_query: Array,
    slopes: Array,
    d_score: Array,
) -> None:
    """From the gradient of the context, `weights @ memory`.

    Fills `d_query`, and adds to `d_score` and to `slopes`: the keys' gradient over `4 * score`.
    """
    d_weights = aligned(*weights.shape)
    for t, total in row_totals(memory, lambda t, j: memory[t, j] * d_context[j]):
        d_weights[t] = total
    mean = row_sum(weights, lambda t: weights[t] * d_weights[t]).total()
    for t in blocks(weights):
        d_weights[t] = weights[t] * (d_weights[t] - mean)
    for denominator in _denominators(raw, grown, query):
        for units in blocks(query):
            of_shares, of_slopes = Variable(units.zeros), Variable(units.zeros)
            for t in loop(*weights.shape):
                here = 1.0 / denominator(t, units)
                weighted = d_weights[t] * here
                slope = weighted - weighted * here
                of_shares.value += weighted
                of_slopes.value += slope
                slopes[t, units] += slope
            d_query[units] = 4.0 * score[units] * of_slopes.value
            d_score[units] -= 2.0 * of_shares.value
