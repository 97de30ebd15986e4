"""Kernels for float32 tensors of any strides: a formula for each element, and a product."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import add, mul
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..core.compiler import (
    Array,
    Constant,
    Part,
    blocks,
    indices,
    kernel,
    loop,
    maximum,
    minimum,
    spans,
    when,
)
from ..core.functions import row_sum
from ..core.matmul import product, transposed

Formula = Callable[..., Any]
_FEW_COLUMNS = 4  # below this, a product's vectors run along its sums and not along its rows


class _Layout(NamedTuple):
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def of(self, start: Array) -> Array:
        return replace(start, shape=self.shape, strides=self.strides)


def identity(x: Any) -> Any:
    return x


def assign(
    out: Tensor, formula: Formula, *inputs: Tensor | float, combine: Formula | None = None
) -> None:
    """`out = formula(*inputs)`, broadcast. With `combine`, that joins each term to `out`."""
    tensors = (torch.as_tensor(each, dtype=torch.float32) for each in inputs)
    views = torch.broadcast_tensors(out, *tensors)
    if views[0].numel():  # padding may keep nothing
        _assign(1, formula, combine, _merged([*map(_layout, views)]), (*map(_start, views),))


def total(out: Tensor, formula: Formula, *inputs: Tensor | float) -> None:
    """The sum of `formula(*inputs)` over the axes along which `out` is broadcast."""
    assign(out, identity, 0)
    assign(out, formula, *inputs, combine=add)


def flip(out: Tensor, x: Tensor, axes: Sequence[int]) -> None:
    """Torch has no negative strides, so no view says this."""
    strides = [*x.stride()]
    for axis in axes:
        x, strides[axis] = x.narrow(axis, -1, 1), -strides[axis]
    layouts = _merged([_layout(out), _Layout((*out.shape,), (*strides,))])
    _assign(1, identity, None, layouts, (_start(out), _start(x)))


def select_rows(out: Tensor, x: Tensor, rows: Tensor) -> None:
    """`out = x[rows]`, where each row is contiguous. One that doesn't exist is NaN."""
    source = _Layout((len(x), x[0].numel()), (x.stride(0), 1))
    _select_rows(1, source, _start(x), rows, out.view(len(rows), -1))


def multiply(out: Tensor, a: Tensor, b: Tensor) -> None:
    """`out = a @ b`, for matrices or batches of them."""
    if b.shape[-1] < _FEW_COLUMNS and a.stride(-1) == 1:
        total(out[..., None], mul, a.unsqueeze(-2), _dense_rows(b.mT).unsqueeze(-3))
    else:
        tensors = out, a, _dense_rows(b)
        _multiply(1, (*map(_layout, tensors),), (*map(_start, tensors),))


def _dense_rows(x: Tensor) -> Tensor:
    """`x`, or a copy in which the numbers of each row lie side by side."""
    if x.stride(-1) == 1 or x.shape[-1] == 1:
        return x
    assign(dense := x.new_empty(x.shape), identity, x)
    return dense


def _start(x: Tensor) -> Tensor:
    """The first element. Kernels take contiguous tensors, and learn the layout separately."""
    return x.as_strided((1,), (1,))


def _layout(x: Tensor) -> _Layout:
    strides = (1 if size == 1 else stride for size, stride in zip(x.shape, x.stride(), strict=True))
    return _Layout((*x.shape,), (*strides,))


def _merged(layouts: Sequence[_Layout]) -> tuple[_Layout, ...]:
    """The same elements in the fewest loops, with the smallest strides in the innermost."""
    axes = zip(layouts[0].shape, zip(*(each.strides for each in layouts), strict=True), strict=True)
    sizes: list[int] = []
    steps: list[tuple[int, ...]] = []
    for size, step in sorted(axes, key=lambda axis: -sum(map(abs, axis[1]))):
        if size > 1 and steps and steps[-1] == tuple(size * each for each in step):
            sizes[-1], steps[-1] = sizes[-1] * size, step
        elif size > 1:
            sizes.append(size)
            steps.append(step)
    by_tensor = zip(*steps, strict=True) if steps else [(0,)] * len(layouts)
    return tuple(_Layout((*sizes,) or (1,), strides) for strides in by_tensor)


@kernel
def _assign(
    part: Part,
    formula: Constant[Formula],
    combine: Constant[Formula | None],
    layouts: Constant[tuple[_Layout, ...]],
    starts: tuple[Array, ...],
) -> None:
    arrays = [*map(_Layout.of, layouts, starts)]
    if formula is identity and not combine and _transposes(*arrays):
        return _transpose(*arrays)
    innermost = {each.strides[-1] for each in arrays}
    by_vector = 1 in innermost and innermost <= {0, 1}
    for row in indices(arrays[0].shape[:-1]):
        out, *inputs = (each[*row, :] for each in arrays)

        def term(j: Any) -> Any:
            return formula(*(each[j if each.strides[0] else 0] for each in inputs))

        if by_vector and not out.strides[0] and combine is add:
            out[0] += row_sum(out, term).total()
        else:
            for j in blocks(out) if by_vector and out.strides[0] else _unrolled(out.shape[0]):
                out[j] = combine(out[j], term(j)) if combine else term(j)
    return None


def _unrolled(count: int) -> Any:
    return (span.start + i for span in spans(count, 4) for i in range(span.size))


def _transposes(out: Array, source: Array) -> bool:
    """Whether each is dense along another of the last two axes, and both axes are long."""
    dense = {x.strides[-2:].index(1) for x in (out, source) if 1 in x.strides[-2:]}
    return dense == {0, 1} and min(out.shape[-2:]) >= _FEW_COLUMNS


def _transpose(out: Array, x: Array) -> None:
    for batch in indices(out.shape[:-2]):
        target, source = out[*batch, :], x[*batch, :]
        transposed(*((source.T, target) if target.strides[1] == 1 else (source, target.T)))


@kernel
def _select_rows(
    part: Part, source: Constant[_Layout], start: Array, rows: Array, out: Array
) -> None:
    for i in loop(*rows.shape):
        row = maximum(minimum(rows[i], source.shape[0] - 1), 0)
        out[i] = source.of(start)[row]
        with when(row.differs(rows[i])):
            out[i] = math.nan


@kernel
def _multiply(
    part: Part, layouts: Constant[tuple[_Layout, ...]], starts: tuple[Array, ...]
) -> None:
    out, a, b = map(_Layout.of, layouts, starts)
    for batch in indices(out.shape[:-2]):
        for i, j, value in product(a[*batch, :], b[*batch, :]):
            out[*batch, i, j] = value
