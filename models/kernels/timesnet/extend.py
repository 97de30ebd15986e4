"""TimesNet's linear map over time, from (batch, history, width) to (batch, steps, width).

BLAS picks its order of summation by shape, so a window's result there varies with the batch size,
and with it the choice between periods that nearly tie.
"""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from ..core.autograd import Gradients, Operator
from ..core.compiler import Array, Batch, Part, Sum, Value, aligned, chunks, kernel, loop, when
from ..core.dispatch import fused_on_cpu
from ..core.functions import row_sum
from ..core.matmul import add_matmul, matmul, product, transposed
from ..core.memory import buffer, zeros

_TILE = 8  # windows


def extend_steps(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    out: Tensor = (_extend if fused_on_cpu(x) else _reference)(x, weight, bias)
    return out


def _reference(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return weight @ x + bias[:, None]


def _run(taped: bool, x: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, tuple[()]]:
    out = buffer(len(x), len(weight), x.shape[2])
    _forward(len(x), x, weight, bias, out)
    return out, ()


def _gradients(
    needed: Sequence[bool], tape: Any, d_out: Tensor, x: Tensor, weight: Tensor, bias: Tensor
) -> Gradients:
    d_x, sums = buffer(*x.shape), zeros(weight, bias)
    _backward(len(x), (x, d_out, d_x), weight, sums, any(needed[1:]))
    return d_x, *sums


_extend = Operator(_reference, _run, _gradients)


@kernel
def _forward(part: Part, x: Batch[Array], weight: Array, bias: Array, out: Batch[Array]) -> None:
    for window in loop(part.start, part.stop):
        for step, j, total in product(weight, x[window]):
            out[window, step, j] = total + bias[step]


@kernel
def _backward(
    part: Part, series: Batch[Any], weight: Array, sums: Sum[Any], learning: Value
) -> None:
    (x, d_out, d_x), (d_weight, d_bias) = series, sums
    reverse, by_channel = transposed(weight), aligned(_TILE, x.shape[2], x.shape[1])
    for windows in chunks(part.start, part.stop, _TILE):
        for i in loop(windows.size):
            matmul(reverse, d_out[windows.start + i], d_x[windows.start + i])
        with when(learning > 0):
            for i in loop(windows.size):
                transposed(x[windows.start + i], by_channel[i])
                for step in loop(*d_bias.shape):
                    row = d_out[windows.start + i, step]
                    d_bias[step] += row_sum(row, row.__getitem__).total()
            add_matmul(d_out[windows].permute(1, 0, 2), by_channel[: windows.size], d_weight)
