"""`nn.Linear` on our matrix product, so that no row's rounding depends on the batch."""

from typing import Any

from torch import Tensor, nn

from .compiler import Array, Batch, Part, Span, Sum, Value, chunks, kernel, when
from .layer import layer
from .matmul import add_outer, add_rows, matmul, product, transposed
from .memory import buffer

_CHUNK = 128  # rows that stay in the cache between the products that read them


class Linear(nn.Linear):
    """Quicker than torch's from about a million multiplications a call."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)

    def forward(self, input: Tensor) -> Tensor:
        return affine(input, self.weight, self.bias)


def _forward(count: int, x: Tensor, weight: Tensor, bias: Tensor, out: Tensor) -> None:
    """Two calls, so that a replay with fixed weights leaves out the first."""
    _transpose(1, weight, by_input := buffer(*weight.T.shape))
    _multiply(count, x, by_input, bias, out)


@kernel
def _transpose(part: Part, weight: Array, out: Array) -> None:
    transposed(weight, out)


@kernel
def _multiply(part: Part, x: Batch[Array], weight: Array, bias: Array, out: Batch[Array]) -> None:
    rows = Span(part.start, part.stop - part.start)
    for i, j, total in product(x[rows], weight):
        out[rows][i, j] = total + bias[j]


@kernel
def _backward(
    part: Part, rows: Batch[Any], weight: Array, sums: Sum[Any], to_input: Value, learning: Value
) -> None:
    (x, d_out, d_x), (d_weight, d_bias) = rows, sums
    for chunk in chunks(part.start, part.stop, _CHUNK):
        with when(to_input > 0):
            matmul(d_out[chunk], weight, d_x[chunk])
        with when(learning > 0):
            add_outer(d_out[chunk], x[chunk], d_weight)
            add_rows(d_out[chunk], d_bias)


affine = layer(nn.functional.linear, _forward, _backward)
