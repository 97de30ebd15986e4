"""Linear, dropout and LayerNorm inside kernels, on contiguous (rows, features) tiles.

A backward function adds to the gradients of its parameters.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from ..core.dropout import mask
from ..core.jit import Array, helper
from ..core.matmul import add_matmul

_EPSILON = 1e-5  # nn.LayerNorm's


class Affine(NamedTuple):
    """The parameters of a linear map or a LayerNorm, or their gradients."""

    weight: Array
    bias: Array


@helper
def matrix(rows: int, columns: int) -> Array:
    return np.empty((rows, columns), f32)


@helper
def transposed(x: Array, columns: int) -> Array:
    """`x[:, :columns].T`, contiguous."""
    out = matrix(columns, len(x))
    for i in range(columns):
        for j in range(len(x)):
            out[i, j] = x[j, i]
    return out


@helper
def drop(x: Array, rate: float, seed: int) -> None:
    """Dropout in place."""
    if rate:
        flat = x.reshape(x.size)
        for i in range(len(flat)):
            flat[i] *= mask(seed, i, rate)


@helper
def drop_backward(grad: Array, rate: float, seed: int) -> Array:
    rows, width = grad.shape
    out = matrix(rows, width)
    for i in range(rows):
        for j in range(width):
            out[i, j] = grad[i, j] * mask(seed, i * width + j, rate)
    return out


@helper
def linear(x: Array, layer: Affine, out: Array) -> None:
    """`out = x @ weight + bias`, so the weight is the transpose of `nn.Linear`'s."""
    weight, bias = layer
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = bias[j]
    add_matmul(x, weight, out)


@helper
def linear_backward(grad: Array, x: Array, layer: Affine, d_layer: Affine, d_x: Array) -> None:
    """Adds to `d_x` too. The weight and its gradient are laid out as `nn.Linear`'s."""
    d_weight, d_bias = d_layer
    add_matmul(grad, layer.weight, d_x)
    add_matmul(grad.T, x, d_weight)
    for i in range(grad.shape[0]):
        for j in range(grad.shape[1]):
            d_bias[j] += grad[i, j]


@helper
def add_and_norm(x: Array, branch: Array, norm: Affine, scales: Array, out: Array) -> None:
    """`out = LayerNorm(x + branch)`. Leaves the standardised sum in `branch`."""
    weight, bias = norm
    rows, width = x.shape
    means = np.empty(rows, f32)
    # A sweep for each step, so that no row waits on its own sums.
    for i in range(rows):
        total = f32(0.0)
        for j in range(width):
            branch[i, j] += x[i, j]
            total += branch[i, j]
        means[i] = total / f32(width)
    for i in range(rows):
        total = f32(0.0)
        for j in range(width):
            total += (branch[i, j] - means[i]) * (branch[i, j] - means[i])
        scales[i] = total / f32(width)
    for i in range(rows):
        scales[i] = f32(1.0) / np.sqrt(scales[i] + f32(_EPSILON))
    for i in range(rows):
        mean, scale = means[i], scales[i]
        for j in range(width):
            standard = (branch[i, j] - mean) * scale
            branch[i, j] = standard
            out[i, j] = standard * weight[j] + bias[j]


@helper
def add_and_norm_backward(
    grad: Array, standard: Array, scales: Array, norm: Affine, d_norm: Affine, d_sum: Array
) -> None:
    weight, (d_weight, d_bias) = norm.weight, d_norm
    rows, width = grad.shape
    shifts, stretches = np.empty(rows, f32), np.empty(rows, f32)
    for i in range(rows):
        shift = stretch = f32(0.0)
        for j in range(width):
            shift += grad[i, j] * weight[j]
            stretch += grad[i, j] * weight[j] * standard[i, j]
        shifts[i], stretches[i] = shift / f32(width), stretch / f32(width)
    for i in range(rows):
        shift, stretch, scale = shifts[i], stretches[i], scales[i]
        for j in range(width):
            d, z = grad[i, j], standard[i, j]
            d_sum[i, j] = (d * weight[j] - shift - z * stretch) * scale
            d_weight[j] += d * z
            d_bias[j] += d
