"""DLinear and NLinear on the CPU. The last two parameters map channels, and the others time."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..core.autograd import Gradients, Operator
from ..core.compiler import Array, Batch, Constant, Part, Sum, aligned, chunks, kernel, loop, when
from ..core.matmul import add_outer, add_rows, matmul, product, transposed
from ..core.memory import buffer, zeros
from .foldings import Folding

_TILE = 8  # windows that stay in the cache while each of their channels is read


def reference(history: Tensor, *parameters: Tensor, folding: Folding) -> Tensor:
    mapped = folding.reference(history.mT, *parameters[:-2])
    return torch.nn.functional.linear(mapped.mT, *parameters[-2:])


def _run(taped: bool, history: Tensor, *parameters: Tensor, folding: Folding) -> Any:
    (batch, _, inputs), horizon, outputs = history.shape, len(parameters[0]), len(parameters[-1])
    mapped, out = buffer(batch, inputs, horizon), buffer(batch, horizon, outputs)
    _forward(batch, history, parameters, folding, mapped, out)
    return out, [mapped]


def _gradients(
    needed: Sequence[bool],
    tape: Sequence[Tensor],
    d_out: Tensor,
    history: Tensor,
    *parameters: Tensor,
    folding: Folding,
) -> Gradients:
    d_history = buffer(len(history) if needed[0] else 0, *history.shape[1:])
    sums = zeros(*parameters)
    _backward(len(history), history, parameters, folding, *tape, d_out, d_history, sums)
    return d_history if needed[0] else None, *sums


forecast = Operator(reference, _run, _gradients)


@kernel
def _forward(
    part: Part,
    x: Batch[Array],
    parameters: tuple[Array, ...],
    folding: Constant[Folding],
    mapped: Batch[Array],
    out: Batch[Array],
) -> None:
    *over_time, mix, offset = parameters
    (matrix, bias), mix = folding.forward(over_time), transposed(mix)
    for windows in chunks(part.start, part.stop, _TILE):
        for channel in loop(x.shape[2]):
            for i, j, total in product(x[windows, :, channel], matrix):
                mapped[windows.start + i, channel, j] = total + bias[j]
    for window in loop(part.start, part.stop):
        for step, j, total in product(mapped[window].T, mix):
            out[window, step, j] = total + offset[j]


@kernel
def _backward(
    part: Part,
    x: Batch[Array],
    parameters: tuple[Array, ...],
    folding: Constant[Folding],
    mapped: Batch[Array],
    d_out: Batch[Array],
    d_x: Batch[Array],
    sums: Sum[tuple[Array, ...]],
) -> None:
    (_, history, inputs), (_, horizon, outputs) = x.shape, d_out.shape
    d_matrix, d_bias, d_mix = aligned(history, horizon), aligned(horizon), aligned(inputs, outputs)
    d_matrix[:] = d_bias[:] = d_mix[:] = 0.0
    by_step, by_channel = aligned(horizon, inputs), aligned(_TILE, inputs, horizon)
    for windows in chunks(part.start, part.stop, _TILE):
        d_mapped = by_channel[: windows.size]
        for i in loop(windows.size):
            matmul(d_out[windows.start + i], parameters[-2], by_step)
            transposed(by_step, d_mapped[i])
        add_outer(mapped[windows].permute(0, 2, 1), d_out[windows], d_mix)
        add_rows(d_out[windows], sums[-1])
        add_outer(x[windows].permute(0, 2, 1), d_mapped, d_matrix)
        add_rows(d_mapped, d_bias)
    transposed(d_mix, sums[-2])
    folding.backward(d_matrix, d_bias, sums[:-2])
    with when(d_x.shape[0] > 0):
        matrix, _ = folding.forward(parameters[:-2])
        for window in loop(part.start, part.stop):
            matmul(d_out[window], parameters[-2], by_step)
            matmul(matrix, by_step, d_x[window])
