"""TimesNet's linear map over time, from (batch, history, width) to (batch, steps, width).

BLAS picks its order of summation by shape, so a window's result there varies with the batch size,
and with it the choice between periods that nearly tie.
"""

from typing import Any

from torch import Tensor

from ..core.compiler import Array, Batch, Part, Sum, Value, aligned, chunks, kernel, loop, when
from ..core.functions import row_sum
from ..core.layer import layer
from ..core.matmul import add_matmul, matmul, product, transposed

_TILE = 8  # windows


def _reference(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return weight @ x + bias[:, None]


@kernel
def _forward(part: Part, x: Batch[Array], weight: Array, bias: Array, out: Batch[Array]) -> None:
    for window in loop(part.start, part.stop):
        for step, j, total in product(weight, x[window]):
            out[window, step, j] = total + bias[step]


@kernel
def _backward(
    part: Part, series: Batch[Any], weight: Array, sums: Sum[Any], to_input: Value, learning: Value
) -> None:
    (x, d_out, d_x), (d_weight, d_bias) = series, sums
    reverse, by_channel = transposed(weight), aligned(_TILE, x.shape[2], x.shape[1])
    for windows in chunks(part.start, part.stop, _TILE):
        with when(to_input > 0):
            for i in loop(windows.size):
                matmul(reverse, d_out[windows.start + i], d_x[windows.start + i])
        with when(learning > 0):
            for i in loop(windows.size):
                transposed(x[windows.start + i], by_channel[i])
                for step in loop(*d_bias.shape):
                    row = d_out[windows.start + i, step]
                    d_bias[step] += row_sum(row, row.__getitem__).total()
            add_matmul(d_out[windows].permute(1, 0, 2), by_channel[: windows.size], d_weight)


extend_steps = layer(_reference, _forward, _backward, axis=-2)
