"""The matrix product inside every CPU kernel, and the transpose that sometimes feeds it.

BLAS repacks its operands on each call, which at these sizes costs as much as a third of the work.
This product reads them in place and holds a block of the result in vector registers. Each sum runs
in the same order whatever the block, so a row's result does not depend on its neighbours.
"""

import math
from collections.abc import Iterator
from typing import Any

from .compiler import (
    LANES,
    REGISTERS,
    ZERO,
    Array,
    Block,
    Index,
    Span,
    Value,
    Variable,
    aligned,
    blocks,
    fetch_a_line,
    indices,
    leftovers,
    loop,
    require_equal,
)


def product(a: Array, b: Array) -> Iterator[tuple[Any, Block, Value]]:
    """Loop over `a @ b`, giving a row, a block of columns and the result there.

    `a` is (rows, *depth) with any strides, and `b` is (*depth, columns). If the elements of either
    are vectors, each lane has a product of its own.
    """
    (rows, *depth), columns = a.shape, b.shape[-1]
    require_equal(depth, b.shape[:-1])
    vectors = math.ceil(columns / b.lanes)
    wide = _even_split(vectors, REGISTERS // 6)
    # A block's sums, one row of `b` and one number of `a` must all fit in the registers.
    high = _even_split(rows, min((REGISTERS - 1) // max(min(wide, vectors), 1) - 1, 12))
    for j in blocks(b, wide):
        for start in loop(0, rows - rows % high, high):
            yield from _block(a, b, Span(start, high), j)
    for rest in leftovers(rows, high):
        # A lone row needs many sums, or each would wait for its own last term.
        for j in blocks(b, _even_split(vectors, 12) if rest.size == 1 else wide):
            yield from _block(a, b, rest, j)


def _block(a: Array, b: Array, span: Span, j: Block) -> Iterator[tuple[Any, Block, Value]]:
    sums = [Variable(j.zeros) for _ in range(span.size)]
    left = a[span].permute(*range(1, len(a.shape)), 0)
    for k in indices(a.shape[1:]):
        fetch_a_line()
        right = b[*k, j]
        for i, total in enumerate(sums):
            total.value += left[*k, i] * right
    for i, total in enumerate(sums):
        yield span.start + i, j, total.value


def _even_split(count: Index, most: int) -> int:
    """A size that leaves no remainder, if a large one does. Unknown counts are often even."""
    count = count if isinstance(count, int) else 64
    sizes = [each for each in range(most, 0, -1) if count % each == 0 and 3 * each >= 2 * most]
    return sizes[0] if sizes else most


def matmul(a: Array, b: Array, out: Array) -> None:
    require_equal(out.shape, (a.shape[0], b.shape[-1]))
    for i, j, total in product(a, b):
        out[i, j] = total


def add_matmul(a: Array, b: Array, out: Array) -> None:
    require_equal(out.shape, (a.shape[0], b.shape[-1]))
    for i, j, total in product(a, b):
        out[i, j] += total


def add_outer(a: Array, b: Array, out: Array) -> None:
    """`out += a.T @ b`, summed over all axes but the last: the gradient of a weight."""
    add_matmul(a.permute(-1, *range(len(a.shape) - 1)), b, out)


def add_rows(rows: Array, out: Array) -> None:
    """`out += rows`, summed likewise: the gradient of a bias."""
    for j in blocks(out):
        total = Variable(out[j])
        for row in indices(rows.shape[:-1]):
            total.value += rows[*row, j]
        out[j] = total.value


def transposed(a: Array, out: Array | None = None) -> Array:
    """`a.T` in `out` or in scratch memory, a square of vectors at a time."""
    out = out or aligned(*a.T.shape)
    require_equal(out.shape, a.T.shape)
    half = LANES // 2
    orders = [[first + i // 2 + i % 2 * LANES for i in range(LANES)] for first in (0, half)]
    for i in blocks(out, 1):
        for j in blocks(a, 1):
            rows = [a[i.start + row, j] if row < i.size else ZERO for row in range(LANES)]
            for _ in range(half.bit_length()):  # each turn interleaves the two halves
                pairs = zip(rows[:half], rows[half:], strict=True)
                rows = [x.shuffle(y, order) for x, y in pairs for order in orders]
            for row in range(j.size):
                out[j.start + row, i] = rows[row]
    return out
