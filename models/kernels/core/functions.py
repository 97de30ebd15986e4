"""Float32 functions for kernels, without library calls or branches. They keep a NaN."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from .compiler import ZERO, Array, Block, Value, Variable, blocks, cells, maximum, minimum, where

# Adding 2**23 rounds to a whole number and leaves it in the low bits; 127 is the exponent's bias.
_ROUND = 2.0**23 + 127


def exp(x: Value) -> Value:
    """Within two roundings of the true value; never overflows and never gives a denormal."""
    return bounded_exp(minimum(maximum(x, -80.0), 80.0))


def bounded_exp(x: Value) -> Value:
    """For an `x` that is known to lie within 80 of zero."""
    rounded = x * 1.4426950408889634 + _ROUND
    rest = x - (rounded - _ROUND) * 0.6931471805599453
    series = _polynomial(rest, (1.0, 1.0, 0.5, 0.16666415, 0.041666353, 0.0083751263, 0.0013941108))
    return series * (rounded.to("i32", "bitcast") << 23).to("float", "bitcast")


def sigmoid(x: Value) -> Value:
    return 1.0 / (1.0 + exp(0.0 - x))


def tanh(x: Value) -> Value:
    return 1.0 - 2.0 / (1.0 + exp(x + x))


def gelu(x: Value) -> tuple[Value, Value]:
    """The exact GELU and its derivative (Abramowitz and Stegun 26.2.17, to 7.5e-8)."""
    distance = minimum(abs(x), 9.0)  # a thinner tail would only breed denormals
    density = 0.3989422804 * bounded_exp(-0.5 * distance * distance)
    t = 1.0 / (1.0 + 0.2316419 * distance)
    series = _polynomial(t, (0.31938153, -0.356563782, 1.781477937, -1.821255978, 1.330274429))
    tail = density * t * series
    distribution = where(x < 0.0, tail, 1.0 - tail)
    return x * distribution, distribution + x * density


def row_sum(row: Array, term: Callable[[Block], Any]) -> Value:
    """The sum of `term` over the blocks of an array's last axis, lane by lane."""
    total = Variable(ZERO)
    for block in blocks(row):
        total.value += block.only(term(block), 0.0).fold()
    return total.value


def row_maximum(row: Array) -> Value:
    """The largest element of a row, lane by lane."""
    top = Variable(ZERO - math.inf)
    for block in blocks(row):
        top.value = maximum(top.value, block.only(row[block], -math.inf).fold(maximum))
    return top.value


def largest(values: Array) -> Value:
    """The largest magnitude in an array."""
    top = Variable(ZERO)
    for cell in cells(values):
        top.value = maximum(top.value, abs(values[cell]).fold(maximum))
    return top.value.total(maximum)


def _polynomial(x: Value, coefficients: Sequence[Any]) -> Value:
    """Lowest power first."""
    total: Value = reduce(lambda higher, each: higher * x + each, reversed(coefficients))
    return total
