"""The small matrix product inside every CPU kernel.

BLAS repacks its operands on each call, which at these sizes costs as much as a third of the work.
This product reads them in place and holds a block of the result in vector registers. Each sum runs
in the same order whatever the block, so a row's result does not depend on its neighbours.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .jit import CPU, Array, helper

_FLOAT, _INT, _LANE = ir.FloatType(), ir.IntType(64), ir.IntType(32)
_AVX512 = "+avx512f" in CPU[2]


def _splat(builder: Any, value: Any, lanes: int) -> Any:
    vector = ir.VectorType(value.type, lanes)(ir.Undefined)
    first = builder.insert_element(vector, value, _LANE(0))
    return builder.shuffle_vector(first, vector, ir.VectorType(_LANE, lanes)(None))


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


@contextmanager
def _rolled_loop(builder: Any, count: Any) -> Iterator[Any]:
    """LLVM would unroll a block's loop until it ran out of registers for the addresses."""
    with cgutils.for_range(builder, count) as loop:
        yield loop.index
        last = builder.block
    module = builder.module
    hints = ir.MDValue(module, [], name=str(len(module.metadata)))
    hints.operands = hints, module.add_metadata(["llvm.loop.unroll.disable"])
    last.terminator.set_metadata("llvm.loop", hints)


def _panel(columns: int, heights: tuple[int, ...], ragged: bool = False) -> Any:
    """Code for `columns` of the result, in blocks as tall as fit. A ragged one stops at the end."""
    lanes = min(columns, 16 if _AVX512 else 8)
    vector_type, vectors = ir.VectorType(_FLOAT, lanes), range(columns // lanes)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        a, b, out = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:3], args, strict=False)
        )
        left, accumulate = args[3:]
        depth, width = cgutils.unpack_tuple(builder, b.shape)
        remaining = _splat(builder, builder.trunc(builder.sub(width, left), _LANE), lanes)
        mask = builder.icmp_signed("<", remaining.type(list(range(lanes))), remaining)

        def address(matrix: Any, row: Any, column: Any, step: Any = None) -> Any:
            down, across = cgutils.unpack_tuple(builder, matrix.strides)
            offset = builder.add(builder.mul(row, down), builder.mul(column, step or across))
            return builder.gep(matrix.data, [offset], source_etype=ir.IntType(8))

        def vector_at(matrix: Any, row: Any, vector: int) -> Any:
            column = builder.add(left, _INT(vector * lanes))
            return builder.bitcast(address(matrix, row, column, _INT(4)), vector_type.as_pointer())

        def load(pointer: Any) -> Any:
            if ragged:
                name = f"llvm.masked.load.v{lanes}f32.p0"
                return _call(builder, name, vector_type, pointer, _LANE(4), mask, vector_type(None))
            return builder.load(pointer, align=4)

        def store(value: Any, pointer: Any) -> None:
            if ragged:
                name = f"llvm.masked.store.v{lanes}f32.p0"
                _call(builder, name, ir.VoidType(), value, pointer, _LANE(4), mask)
            else:
                builder.store(value, pointer, align=4)

        def block(rows: list[Any]) -> None:
            cells = [(row, vector) for row in rows for vector in vectors]
            sums = {cell: cgutils.alloca_once_value(builder, vector_type(None)) for cell in cells}
            with builder.if_then(accumulate):
                for cell, total in sums.items():
                    builder.store(load(vector_at(out, *cell)), total)
            with _rolled_loop(builder, depth) as inner:
                right = [load(vector_at(b, inner, vector)) for vector in vectors]
                for row in rows:
                    scalar = builder.load(address(a, row, inner), typ=_FLOAT)
                    factor = _splat(builder, scalar, lanes)
                    for vector in vectors:
                        terms = factor, right[vector], builder.load(sums[row, vector])
                        total = _call(builder, f"llvm.fmuladd.v{lanes}f32", vector_type, *terms)
                        builder.store(total, sums[row, vector])
            for cell, total in sums.items():
                store(builder.load(total), vector_at(out, *cell))

        start, count = _INT(0), builder.extract_value(out.shape, 0)
        for height in heights:
            stop = builder.sub(count, builder.urem(builder.sub(count, start), _INT(height)))
            with cgutils.for_range_slice(builder, start, stop, _INT(height)) as (top, _):
                block([builder.add(top, _INT(row)) for row in range(height)])
            start = stop
        return context.get_dummy_value()

    def typed(_: Any, a: Any, b: Any, out: Any, left: Any, accumulate: Any) -> Any:
        return types.void(a, b, out, types.int64, types.boolean), generate

    return intrinsic(typed)


# A block needs eight sums to keep the multipliers busy, and must fit in the 32 or 16 registers.
_panel_64 = _panel(64, (4, 1) if _AVX512 else (1,))
_panel_48 = _panel(48, (4, 1) if _AVX512 else (1,))
_panel_32 = _panel(32, (8, 2, 1) if _AVX512 else (1,))
_panel_16 = _panel(16, (8, 4, 1) if _AVX512 else (6, 2, 1))
_panel_8, _last_panel = _panel(8, (8, 1)), _panel(8, (8, 1), ragged=True)


@partial(helper, inline=False)  # large, and the order of its sums is fixed
def _product(a: Array, b: Array, out: Array, accumulate: bool) -> None:
    (rows, columns), left = out.shape, 0
    if _AVX512 or rows == 1:
        while columns - left >= 64:
            _panel_64(a, b, out, left, accumulate)
            left += 64
        if columns - left >= 48:
            _panel_48(a, b, out, left, accumulate)
            left += 48
        elif columns - left >= 32:
            _panel_32(a, b, out, left, accumulate)
            left += 32
    while columns - left >= 16:
        _panel_16(a, b, out, left, accumulate)
        left += 16
    if columns - left >= 8:
        _panel_8(a, b, out, left, accumulate)
        left += 8
    if left < columns:
        _last_panel(a, b, out, left, accumulate)


# One compiled copy serves contiguous, sliced and transposed operands alike.
_MATRIX = types.Array(types.float32, 2, "A")


@intrinsic  # type: ignore[untyped-decorator]
def _strided(_: Any, matrix: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # The caller keeps the array alive; counting references would cost more than a short row.
        view = context.make_array(matrix)(context, builder, args[0])
        view.meminfo = view.meminfo.type(None)
        return view._getvalue()

    return (_MATRIX(matrix), generate) if matrix.ndim == 2 else None


@helper
def matmul(a: Array, b: Array, out: Array) -> None:
    """`out = a @ b`. `a` may have any strides; each row of `b` and `out` must be contiguous."""
    _product(_strided(a), _strided(b), _strided(out), bool(0))


@helper
def add_matmul(a: Array, b: Array, out: Array) -> None:
    """`out += a @ b`, with the layouts of `matmul`."""
    _product(_strided(a), _strided(b), _strided(out), bool(1))
