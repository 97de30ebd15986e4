"""Copying and adding short rows.

A compiled loop of unknown length spends longer choosing how to vectorise than sixteen floats take.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .jit import Array, helper

_LANES = 8


def _lanes(accumulate: bool) -> Any:
    """Code that moves one vector between flat positions of two contiguous arrays."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def vector_at(which: int) -> Any:
            data = context.make_array(signature.args[which])(context, builder, args[which]).data
            vector = ir.VectorType(ir.FloatType(), _LANES)
            return builder.bitcast(builder.gep(data, [args[which + 1]]), vector.as_pointer())

        value, target = builder.load(vector_at(0), align=4), vector_at(2)
        if accumulate:
            value = builder.fadd(value, builder.load(target, align=4))
        builder.store(value, target, align=4)
        return context.get_dummy_value()

    def typed(_: Any, source: Any, read: Any, target: Any, written: Any) -> Any:
        if source.layout == target.layout == "C":
            return types.void(source, types.int64, target, types.int64), generate
        return None

    return intrinsic(typed)


_copy_lanes, _add_lanes = _lanes(False), _lanes(True)


@helper
def copy_row(source: Array, read: int, target: Array, written: int) -> None:
    """`target[written] = source[read]`, for contiguous matrices."""
    width = source.shape[1]
    for column in range(0, width - _LANES + 1, _LANES):
        _copy_lanes(source, read * width + column, target, written * width + column)
    for column in range(width - width % _LANES, width):
        target[written, column] = source[read, column]


@helper
def add_row(source: Array, read: int, target: Array, written: int) -> None:
    """`target[written] += source[read]`, for contiguous matrices."""
    width = source.shape[1]
    for column in range(0, width - _LANES + 1, _LANES):
        _add_lanes(source, read * width + column, target, written * width + column)
    for column in range(width - width % _LANES, width):
        target[written, column] += source[read, column]


@helper
def repeated(row: Array, count: int) -> Array:
    """`count` copies end to end, so that adding a bias to every row is one flat loop."""
    source, rows = row.reshape(1, -1), np.empty((count, len(row)), np.float32)
    for each in range(count):
        copy_row(source, 0, rows, each)
    return rows.ravel()


@helper
def sum_rows(rows: Array) -> Array:
    total = np.zeros((1, rows.shape[1]), np.float32)
    for each in range(len(rows)):
        add_row(rows, each, total, 0)
    return total.ravel()
