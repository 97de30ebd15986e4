"""Linear maps and LayerNorm inside kernels, on a tile of (tokens, features).

Each element of a tile is a vector, with a lane for each sequence. So the code reads as if for one
sequence, and fills the vectors whatever the sizes. A backward function adds to the gradients of
its parameters.
"""

import math
from typing import Any, NamedTuple

from ..core.compiler import LANES, Array, aligned, blocks, empty, loop
from ..core.functions import row_sum
from ..core.matmul import add_outer, product, transposed
from ..core.norm import EPSILON


class Affine(NamedTuple):
    """The parameters of a linear map or a LayerNorm, or their gradients."""

    weight: Array
    bias: Array


def padded(features: int) -> int:
    """Rows of odd length spread over all of the cache's sets."""
    return features | 1


def tile(tokens: int, features: int) -> Any:
    return empty(tokens, padded(features), LANES).vectors[:, :features]


def read(sequences: Array, out: Array) -> None:
    """From (sequences, tokens, features) into a tile."""
    for token in loop(out.shape[0]):
        transposed(sequences[:, token], out[token].numbers)


def write(x: Array, sequences: Array) -> Array:
    for token in loop(x.shape[0]):
        transposed(x[token].numbers, sequences[:, token])
    return sequences


def as_sequences(x: Array) -> Array:
    return write(x, aligned(x.shape[0], LANES, x.shape[1]).permute(1, 0, 2))


def linear(x: Array, layer: Affine, out: Array) -> None:
    for feature, tokens, total in product(layer.weight, x.T):
        out.T[feature, tokens] = total + layer.bias[feature]


def add_linear_gradients(d_out: Array, sequences: Array, d_layer: Affine) -> None:
    """The input comes as (sequences, tokens, features)."""
    add_outer(d_out.numbers.permute(0, 2, 1), sequences.permute(1, 0, 2), d_layer.weight)
    _add_totals(d_layer.bias, d_out)


def normalise(x: Array, norm: Affine, scales: Array, out: Array) -> None:
    """`out = LayerNorm(x)`. Leaves the standardised values in `x`."""
    tokens, width = x.shape
    for t in loop(tokens):
        mean = row_sum(x[t], lambda j: x[t, j]) * (1 / width)
        variance = row_sum(x[t], lambda j: (x[t, j] - mean) * (x[t, j] - mean)) * (1 / width)
        scales[t] = scale = 1.0 / (variance + EPSILON).sqrt()
        for j in loop(width):
            x[t, j] = standard = (x[t, j] - mean) * scale
            out[t, j] = standard * norm.weight[j] + norm.bias[j]


def normalise_backward(
    d: Array, standard: Array, scales: Array, norm: Affine, d_norm: Affine
) -> None:
    """Turns the gradient `d` of the output into that of the input."""
    tokens, width = d.shape
    _add_totals(d_norm.weight, d, standard)
    _add_totals(d_norm.bias, d)
    for t in loop(tokens):
        for j in loop(width):
            d[t, j] *= norm.weight[j]
        shift = row_sum(d[t], lambda j: d[t, j]) * (1 / width)
        stretch = row_sum(d[t], lambda j: d[t, j] * standard[t, j]) * (1 / width)
        for j in blocks(d):
            d[t, j] = (d[t, j] - shift - standard[t, j] * stretch) * scales[t]


def _add_totals(out: Array, *factors: Array) -> None:
    """Add each feature's sum of products, over tokens and sequences."""
    for j in loop(*out.shape):
        total = row_sum(factors[0].T, lambda t: math.prod(each.T[j, t] for each in factors))
        out[j] += total.total()
