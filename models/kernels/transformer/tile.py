"""A post-norm Transformer encoder layer, forward and backward, one cache-sized tile at a time."""

from typing import NamedTuple

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from ..core.dropout import mask
from ..core.gelu import gelu, gelu_derivative
from ..core.jit import Array, helper, kernel
from .attention import attend, attend_backward
from .layers import (
    Affine,
    add_and_norm,
    add_and_norm_backward,
    drop,
    drop_backward,
    linear,
    linear_backward,
    matrix,
)

Seeds = NDArray[np.int64]
DROPOUTS = 4  # of the attention weights, the attention's output, the hidden units, their output


class Weights(NamedTuple):
    """A layer's parameters, or their gradients."""

    qkv: Affine
    merge: Affine
    expand: Affine
    contract: Affine
    norm1: Affine
    norm2: Affine


class Sizes(NamedTuple):
    tile: int  # rows, a whole number of sequences
    tokens: int
    heads: int
    width: int
    hidden: int


class _Tape(NamedTuple):
    """What one tile's backward pass needs of its forward pass."""

    qkv: Array
    attention: Array
    context: Array
    standard1: Array
    middle: Array
    hidden: Array
    slopes: Array
    standard2: Array
    scales: Array


def tape_length(sizes: Sizes) -> int:
    """The floats that `_carve` needs for one tile."""
    return sizes.tile * (7 * sizes.width + sizes.heads * sizes.tokens + 2 * sizes.hidden + 2)


@helper
def _carve(memory: Array, rows: int, sizes: Sizes) -> _Tape:
    _, tokens, heads, width, hidden = sizes
    qkv, memory = _split_off(memory, rows, 3 * width)
    context, memory = _split_off(memory, rows, width)
    standard1, memory = _split_off(memory, rows, width)
    middle, memory = _split_off(memory, rows, width)
    units, memory = _split_off(memory, rows, hidden)
    slopes, memory = _split_off(memory, rows, hidden)
    standard2, memory = _split_off(memory, rows, width)
    scores, memory = _split_off(memory, heads * tokens, rows)
    scales, memory = _split_off(memory, 2, rows)
    attention = scores.reshape(heads, tokens, rows)
    return _Tape(qkv, attention, context, standard1, middle, units, slopes, standard2, scales)


@helper
def _split_off(memory: Array, rows: int, columns: int) -> tuple[Array, Array]:
    return memory[: rows * columns].reshape(rows, columns), memory[rows * columns :]


@kernel
def forward(
    xs: Array, w: Weights, sizes: Sizes, rate: float, seeds: Seeds, tapes: Array, outs: Array
) -> None:
    """`seeds` has a row per tile, and so has `tapes` unless one row is to serve them all."""
    for tile in range(len(seeds)):
        rows = slice(tile * sizes.tile, (tile + 1) * sizes.tile)
        x, seed = xs[rows], seeds[tile]
        t = _carve(tapes[tile % len(tapes)], len(x), sizes)

        linear(x, w.qkv, t.qkv)
        attend(t.qkv, rate, seed[0], t.attention, t.context)
        linear(t.context, w.merge, t.standard1)
        drop(t.standard1, rate, seed[1])
        add_and_norm(x, t.standard1, w.norm1, t.scales[0], t.middle)

        linear(t.middle, w.expand, t.hidden)
        _activate(t.hidden, rate, seed[2], t.slopes)
        linear(t.hidden, w.contract, t.standard2)
        drop(t.standard2, rate, seed[3])
        add_and_norm(t.middle, t.standard2, w.norm2, t.scales[1], outs[rows])


@kernel
def backward(
    grads: Array,
    xs: Array,
    w: Weights,
    sizes: Sizes,
    rate: float,
    seeds: Seeds,
    tapes: Array,
    d: Weights,
    d_xs: Array,
) -> None:
    for tile in range(len(seeds)):
        rows = slice(tile * sizes.tile, (tile + 1) * sizes.tile)
        x, d_x, seed = xs[rows], d_xs[rows], seeds[tile]
        t = _carve(tapes[tile], len(x), sizes)

        d_middle, d_hidden = matrix(len(x), sizes.width), np.zeros(t.hidden.shape, f32)
        add_and_norm_backward(grads[rows], t.standard2, t.scales[1], w.norm2, d.norm2, d_middle)
        d_branch = drop_backward(d_middle, rate, seed[3])
        linear_backward(d_branch, t.hidden, w.contract, d.contract, d_hidden)
        _activate_backward(d_hidden, t.slopes)
        linear_backward(d_hidden, t.middle, w.expand, d.expand, d_middle)

        d_context = np.zeros(x.shape, f32)
        add_and_norm_backward(d_middle, t.standard1, t.scales[0], w.norm1, d.norm1, d_x)
        d_branch = drop_backward(d_x, rate, seed[1])
        linear_backward(d_branch, t.context, w.merge, d.merge, d_context)
        d_qkv = attend_backward(d_context, t.qkv, rate, seed[0], t.attention)
        linear_backward(d_qkv, x, w.qkv, d.qkv, d_x)


@helper
def _activate(units: Array, rate: float, seed: int, slopes: Array) -> None:
    """GELU and dropout in place; `slopes` gets the derivative of both together."""
    x, slope = units.reshape(units.size), slopes.reshape(units.size)
    for i in range(len(x)):
        value, keep = x[i], mask(seed, i, rate)
        x[i], slope[i] = gelu(value) * keep, gelu_derivative(value) * keep


@helper
def _activate_backward(grad: Array, slopes: Array) -> None:
    for i in range(grad.shape[0]):
        for j in range(grad.shape[1]):
            grad[i, j] *= slopes[i, j]
