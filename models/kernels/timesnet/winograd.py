"""Square convolutions of a small grid, by minimal filtering (Lavin and Gray 2016) along its lines.

Each line of the grid is cut into tiles, which are transformed, multiplied and transformed back: a
kernel five wide then takes 8 products for 4 outputs instead of 20. Across lines the convolution is
direct, and leaves out the taps that would only meet padding.

Tiled arrays are (place in the tile, tile, channel), the tiles running line by line.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy import float32 as f32
from torch import Tensor

from ..core.jit import Array, helper
from ..core.matmul import add_matmul, matmul

# With infinity, the eight points that lose least to rounding.
_POINTS = (0.0, 1.0, -1.0, 2.0, -2.0, 0.5, -0.5)


class Transforms(NamedTuple):
    inputs: Array  # (points, cells that a tile reads)
    kernel: Array  # (points, kernel size)
    outputs: Array  # (cells that a tile writes, points)


@cache
def transforms(size: int) -> Transforms:
    """Toom-Cook's matrices, or for a size that gains nothing those of the direct convolution."""
    if not 1 < size <= len(_POINTS):
        return Transforms(np.eye(size, dtype=f32), np.eye(size, dtype=f32), np.ones((1, size), f32))

    def powers(count: int) -> np.ndarray:
        return np.vstack([np.vander(_POINTS, count, increasing=True), np.eye(count)[-1]])

    points = len(_POINTS) + 1
    matrices = np.linalg.inv(powers(points)).T, powers(size), powers(points - size + 1).T
    return Transforms(*(np.ascontiguousarray(each, f32) for each in matrices))


def filters(weight: Tensor) -> Tensor:
    """From a Conv2d weight to (lines are rows or columns, point, tap across lines, in, out)."""
    outputs, inputs, size, _ = weight.shape
    flat = weight.permute(2, 3, 1, 0).reshape(size * size, inputs * outputs)
    return (weight.new_tensor(_filter_matrix(size)) @ flat).view(2, -1, size, inputs, outputs)


@cache
def _filter_matrix(size: int) -> Array:
    along, across = transforms(size).kernel, np.eye(size, dtype=f32)
    by_row = np.einsum("pc,tr->ptrc", along, across)
    return np.stack([by_row, by_row.swapaxes(2, 3)]).reshape(-1, size * size)


@helper
def transform(matrix: Array, tiled: Array) -> Array:
    places, tiles, channels = tiled.shape
    out = np.empty((len(matrix), tiles, channels), f32)
    matmul(matrix, tiled.reshape(places, -1), out.reshape(len(matrix), -1))
    return out


@helper
def multiply(x: Array, taps: Array, line: int, wanted: int) -> Array:
    """The last `wanted` tiles of the convolution, between the transforms; `line` tiles a line."""
    points, size, _, channels = taps.shape
    out = np.empty((points, wanted, channels), f32)
    for point in range(points):
        matmul(x[point, -wanted:], taps[point, size // 2], out[point])
        for tap in range(size):
            read, written, count = _overlap(tap - size // 2, line, x.shape[1], wanted)
            if count > 0 and tap != size // 2:
                source, target = x[point, read : read + count], out[point, written:][:count]
                add_matmul(source, taps[point, tap], target)
    return out


@helper
def multiply_backward(x: Array, reverse: Array, line: int, grad: Array, d_taps: Array) -> Array:
    """Adds to `d_taps` and returns the gradient of `x`; `reverse` holds each tap transposed."""
    points, size = reverse.shape[:2]
    d_x = np.zeros_like(x)
    for point in range(points):
        for tap in range(size):
            read, written, count = _overlap(tap - size // 2, line, x.shape[1], grad.shape[1])
            if count > 0:
                part = grad[point, written : written + count]
                add_matmul(x[point, read : read + count].T, part, d_taps[point, tap])
                add_matmul(part, reverse[point, tap], d_x[point, read : read + count])
    return d_x


@helper
def _overlap(offset: int, line: int, tiles: int, wanted: int) -> tuple[int, int, int]:
    """Where a tap `offset` lines away starts to read and to write, and for how many tiles."""
    shift = tiles - wanted + offset * line
    read, written = max(shift, 0), max(-shift, 0)
    return read, written, min(tiles - read, wanted - written)
