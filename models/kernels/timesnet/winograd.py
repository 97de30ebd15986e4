"""Square convolutions of a small grid, by minimal filtering (Lavin and Gray 2016) along its lines.

Each line of the grid is cut into tiles, which are transformed, multiplied and transformed back: a
kernel five wide then takes 8 products for 4 outputs instead of 20. Across lines the convolution is
direct, and leaves out the taps that would only meet padding.

Tiled arrays are (point, tile, channel), the tiles running line by line.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..core.compiler import Array, Index, Span, Value, blocks, loop, maximum, minimum, when
from ..core.matmul import add_matmul, add_outer

# With infinity, the eight points that lose least to rounding.
_POINTS = (0.0, 1.0, -1.0, 2.0, -2.0, 0.5, -0.5)


class Transforms(NamedTuple):
    inputs: np.ndarray  # (points, cells that a tile reads)
    kernel: np.ndarray  # (points, kernel size)
    outputs: np.ndarray  # (cells that a tile writes, points)


@cache
def transforms(size: int) -> Transforms:
    """Toom-Cook's matrices, or for a size that gains nothing those of the direct convolution."""
    if not 1 < size <= len(_POINTS):
        return Transforms(np.eye(size), np.eye(size), np.ones((1, size)))

    def powers(count: int) -> np.ndarray:
        return np.vstack([np.vander(_POINTS, count, increasing=True), np.eye(count)[-1]])

    points = len(_POINTS) + 1
    matrices = np.linalg.inv(powers(points)).T, powers(size), powers(points - size + 1).T
    return Transforms(*(each.round(12) for each in matrices))


def filters(weight: Tensor) -> Tensor:
    """From a Conv2d weight to (lines are rows or columns, point, tap across lines, in, out)."""
    outputs, inputs, size, _ = weight.shape
    flat = weight.permute(2, 3, 1, 0).reshape(size * size, inputs * outputs)
    return (_filter_matrix(size) @ flat).view(2, -1, size, inputs, outputs)


def filters_backward(d_filters: Tensor) -> Tensor:
    _, _, size, inputs, outputs = d_filters.shape
    flat = _filter_matrix(size).T @ d_filters.view(-1, inputs * outputs)
    return flat.view(size, size, inputs, outputs).permute(3, 2, 0, 1)


@cache
def _filter_matrix(size: int) -> Tensor:
    by_row = np.einsum("pc,tr->ptrc", transforms(size).kernel, np.eye(size)).astype(np.float32)
    return torch.from_numpy(np.stack([by_row, by_row.swapaxes(2, 3)]).reshape(-1, size * size))


def gather(matrix: np.ndarray, rows: Array, table: Array, tiled: Array) -> Any:
    """Transform each tile of cells into `tiled`. `table` has each cell's row, or 0 for zeros."""
    for tile in loop(table.shape[0]):
        for j in blocks(rows, 1):
            cells = [rows[table[tile, place], j] for place in range(table.shape[1])]
            for point, value in enumerate(_transform(matrix, cells)):
                tiled[point, tile, j] = value
    return tiled[:, : table.shape[0]]


def scatter(matrix: np.ndarray, tiled: Array, table: Array, rows: Array) -> None:
    """The reverse of `gather`, which adds to `rows`. What lands in row 0 is not wanted."""
    for tile in loop(table.shape[0]):
        for j in blocks(rows, 1):
            points = [tiled[point, tile, j] for point in range(tiled.shape[0])]
            for place, value in enumerate(_transform(matrix, points)):
                rows[table[tile, place], j] += value


def _transform(matrix: np.ndarray, values: Sequence[Value]) -> list[Any]:
    """The matrix becomes constants in the code, and its zeros cost nothing."""
    return [sum(c * x for c, x in zip(row, values, strict=True) if c) for row in matrix.tolist()]


def multiply(x: Array, taps: Array, line: Index, out: Array) -> Array:
    """The last tiles of the convolution, between the transforms. A line has `line` tiles."""
    for point in loop(taps.shape[0]):
        out[point] = 0.0
        for tap, read, written in _overlaps(taps, line, x, out):
            add_matmul(x[point, read], taps[point, tap], out[point, written])
    return out


def multiply_backward(
    x: Array, reverse: Array, line: Index, d_out: Array, d_x: Array, d_taps: Array, learning: Value
) -> None:
    """Fills `d_x` and adds to `d_taps`. `reverse` holds each tap transposed."""
    for point in loop(reverse.shape[0]):
        d_x[point, : x.shape[1]] = 0.0
        for tap, read, written in _overlaps(reverse, line, x, d_out):
            add_matmul(d_out[point, written], reverse[point, tap], d_x[point, read])
            with when(learning > 0):
                add_outer(x[point, read], d_out[point, written], d_taps[point, tap])


def _overlaps(taps: Array, line: Index, x: Array, out: Array) -> Iterator[tuple[Any, Span, Span]]:
    """Loop over the taps that meet more than padding, with the tiles that they read and write."""
    size, tiles, wanted = taps.shape[1], x.shape[1], out.shape[1]
    for tap in loop(size):
        shift = tiles - wanted + (tap - size // 2) * line
        read, written = maximum(shift, 0), maximum(-shift, 0)
        count = minimum(tiles - read, wanted - written)
        with when(count > 0):
            yield tap, Span(read, count), Span(written, count)
