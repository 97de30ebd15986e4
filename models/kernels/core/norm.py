"""`nn.LayerNorm` over the last axis. Torch's takes several times as long on short rows."""

from typing import Any

from torch import Tensor, nn

from .compiler import Array, Batch, Part, Sum, Value, blocks, kernel, loop, require_equal
from .functions import row_sum
from .layer import layer

EPSILON = 1e-5  # torch's default


class LayerNorm(nn.LayerNorm):
    def __init__(self, width: int) -> None:
        super().__init__(width, EPSILON)

    def forward(self, input: Tensor) -> Tensor:
        return _norm(input, self.weight, self.bias)


def _reference(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return nn.functional.layer_norm(x, weight.shape, weight, bias, EPSILON)


def _mean(row: Array, term: Any) -> Value:
    return row_sum(row, term).total() * float(1 / row.shape[0])


def _moments(row: Array) -> tuple[Value, Value]:
    """The mean, and one over the standard deviation."""
    mean = _mean(row, lambda j: row[j])
    return mean, 1.0 / (_mean(row, lambda j: (row[j] - mean) * (row[j] - mean)) + EPSILON).sqrt()


@kernel
def _forward(part: Part, x: Batch[Array], weight: Array, bias: Array, out: Batch[Array]) -> None:
    require_equal(weight.shape, x.shape[1:])
    for i in loop(part.start, part.stop):
        mean, scale = _moments(x[i])
        for j in blocks(x):
            out[i, j] = (x[i, j] - mean) * scale * weight[j] + bias[j]


@kernel
def _backward(
    part: Part, rows: Batch[Any], weight: Array, sums: Sum[Any], to_input: Value, learning: Value
) -> None:
    """Gives every gradient, since leaving one out would save little."""
    (x, d_out, d_x), (d_weight, d_bias) = rows, sums
    for i in loop(part.start, part.stop):
        mean, scale = _moments(x[i])
        shift = _mean(x[i], lambda j: d_out[i, j] * weight[j])
        stretch = _mean(x[i], lambda j: d_out[i, j] * weight[j] * (x[i, j] - mean)) * scale
        for j in blocks(x):
            d, standard = d_out[i, j], (x[i, j] - mean) * scale
            d_x[i, j] = (d * weight[j] - shift - standard * stretch) * scale
            d_weight[j] += d * standard
            d_bias[j] += d


_norm = layer(_reference, _forward, _backward)
