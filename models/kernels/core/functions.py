"""Float32 functions for kernels, without library calls or branches. They keep a NaN."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import Any

from .compiler import (
    LANES,
    ZERO,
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
    where,
)

# Adding 2**23 rounds to a whole number and leaves it in the low bits; 127 is the exponent's bias.
_ROUND = 2.0**23 + 127


def exp(x: Value) -> Value:
    """Within two roundings of the true value; never overflows and never gives a denormal."""
    return bounded_exp(minimum(maximum(x, -80.0), 80.0))


def bounded_exp(x: Value) -> Value:
    """For an `x` that is known to lie within 80 of zero."""
    power, rest = _reduced(x)
    series = _polynomial(rest, (1.0, 1.0, 0.5, 0.16666415, 0.041666353, 0.0083751263, 0.0013941108))
    return series * power


def sigmoid(x: Value) -> Value:
    above, below = _exp_fraction(x)
    return above / (above + below)


def tanh(x: Value) -> Value:
    above, below = _exp_fraction(x + x)
    return (above - below) / (above + below)


def _exp_fraction(x: Value) -> tuple[Value, Value]:
    """`exp` as a numerator and a denominator, for half the multiplications (Padé)."""
    power, rest = _reduced(minimum(maximum(x, -80.0), 80.0))
    even = _polynomial(rest * rest, (2.0, 0.16666625, -0.0027667155))
    return power * (even + rest), even - rest


def _reduced(x: Value) -> tuple[Value, Value]:
    """A power of two and a small rest, such that `exp(x) = power * exp(rest)`."""
    rounded = x * 1.4426950408889634 + _ROUND
    power = (rounded.to("i32", "bitcast") << 23).to("float", "bitcast")
    return power, x - (rounded - _ROUND) * 0.6931471805599453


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


def row_totals(rows: Array, term: Callable[[Any, Block], Any]) -> Iterator[tuple[Block, Value]]:
    """Loop over a matrix's rows in blocks, giving each row's whole sum of `term` in one lane."""
    sums = aligned(LANES, LANES).vectors
    for block in blocks(rows.T, 1):
        for lane in loop(block.size):
            sums[lane] = row_sum(rows, partial(term, block.start + lane))
        left = [sums[lane] if lane < block.size else ZERO for lane in range(LANES)]
        while len(left) > 1:  # each turn adds lanes in pairs, which packs two vectors into one
            bit = LANES // len(left)
            low = [(i ^ bit) + LANES if i & bit else i for i in range(LANES)]
            orders = low, [i ^ bit for i in low]
            pairs = zip(left[::2], left[1::2], strict=True)
            left = [a.shuffle(b, orders[0]) + a.shuffle(b, orders[1]) for a, b in pairs]
        yield block, left[0]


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
