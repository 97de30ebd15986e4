"""DLinear and NLinear in one call: a linear map over time, then one over channels.

What each does to the series first is linear too, so it is folded into the weights once per batch.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import torch
from numpy import float32 as f32
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from ..core.dispatch import Fused, fused_on_cpu
from ..core.jit import Array, array, kernel
from ..core.matmul import add_matmul
from ..core.threads import across_threads, summed

_TILE = 24  # windows that stay in the cache while each of their channels is read


class Folding(Protocol):
    """Between a model's layers over time and one (history, horizon) matrix with a bias."""

    def forward(self, *parameters: Array) -> tuple[Array, Array]: ...

    def backward(self, d_matrix: Array, d_bias: Array) -> tuple[Array, ...]: ...


def can_fold(history: Tensor) -> bool:
    """`folded_forecast` gives gradients to the weights only."""
    return fused_on_cpu(history) and not history.requires_grad


def folded_forecast(history: Tensor, folding: Folding, *layers: nn.Linear) -> Tensor:
    """The last of the layers maps channels, and the others map time."""
    if not torch.is_grad_enabled():  # for one window, autograd's call costs more than the work
        return torch.from_numpy(_forecast(array(history), folding, _parameters(layers))[0])
    forecast: Tensor = _Maps.apply(history, folding, *_parameters(layers))
    return forecast


def folded_backward(
    history: Tensor, target: Tensor, folding: Folding, *layers: nn.Linear
) -> Tensor:
    """The MSE, with its gradients set on the layers. Autograd would take a third of the step."""
    x, parameters = array(history), _parameters(layers)
    errors, mapped = _forecast(x, folding, parameters)
    errors -= array(target)
    loss = np.vdot(errors, errors) / errors.size
    errors *= 2 / errors.size
    gradients = _gradients(x, folding, parameters[-2], mapped, errors)
    for parameter, gradient in zip(parameters, gradients, strict=True):
        parameter.grad = gradient if parameter.requires_grad else None
    return torch.scalar_tensor(float(loss))


def _parameters(layers: Sequence[nn.Linear]) -> list[Tensor]:
    return [each for layer in layers for each in (layer.weight, layer.bias)]


def _forecast(x: Array, folding: Folding, parameters: Sequence[Tensor]) -> tuple[Array, Array]:
    """Also returns what the channel map was given."""
    *over_time, mix, offset = map(array, parameters)
    matrix, bias = folding.forward(*over_time)
    mapped = np.empty((x.shape[2], len(x), len(bias)), f32)
    out = np.empty((len(x), len(bias), len(mix)), f32)
    arrays = x, matrix, bias, mix, offset, mapped, out
    across_threads(lambda part: _forward(part.start, part.stop, *arrays), len(x))
    return out, mapped


def _gradients(x: Array, folding: Folding, mix: Tensor, mapped: Array, grad: Array) -> list[Tensor]:
    arrays = x, array(mix), mapped, grad
    shares = across_threads(lambda part: _backward(part.start, part.stop, *arrays), len(x))
    d_matrix, d_bias, *d_channels = summed(shares)
    return [torch.from_numpy(each) for each in (*folding.backward(d_matrix, d_bias), *d_channels)]


class _Maps(Fused):
    @staticmethod
    def forward(ctx: Any, history: Tensor, folding: Folding, *parameters: Tensor) -> Tensor:
        forecast, ctx.mapped = _forecast(array(history), folding, parameters)
        ctx.save_for_backward(history, parameters[-2])
        ctx.folding = folding
        return torch.from_numpy(forecast)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        history, mix = ctx.saved_tensors
        return None, None, *_gradients(array(history), ctx.folding, mix, ctx.mapped, array(grad))


@kernel
def _forward(
    start: int,
    stop: int,
    x: Array,
    matrix: Array,
    bias: Array,
    mix: Array,
    offset: Array,
    mapped: Array,
    out: Array,
) -> None:
    """Fills `mapped`, which is (inputs, windows, horizon), and `out`."""
    outputs, inputs = mix.shape
    for first in range(start, stop, _TILE):
        last = min(first + _TILE, stop)
        for channel in range(inputs):
            part = mapped[channel, first:last]
            for window in range(len(part)):
                for step in range(len(bias)):
                    part[window, step] = bias[step]
            add_matmul(x[first:last, :, channel], matrix, part)
        rows = out[first:last].reshape(-1, outputs)
        mixed = np.zeros((outputs, len(rows)), f32)
        add_matmul(mix, mapped.reshape(inputs, -1)[:, first * len(bias) : last * len(bias)], mixed)
        for output in range(outputs):
            for row in range(len(rows)):
                rows[row, output] = mixed[output, row] + offset[output]


@kernel
def _backward(
    start: int, stop: int, x: Array, mix: Array, mapped: Array, grad: Array
) -> tuple[Array, Array, Array, Array]:
    (outputs, inputs), horizon = mix.shape, grad.shape[1]
    d_matrix, d_bias = np.zeros((x.shape[1], horizon), f32), np.zeros(horizon, f32)
    d_mix, d_offset = np.zeros((outputs, inputs), f32), np.zeros(outputs, f32)
    for first in range(start, stop, _TILE):
        last = min(first + _TILE, stop)
        rows = grad[first:last].reshape(-1, outputs)
        d_mixed = np.empty((outputs, len(rows)), f32)
        for output in range(outputs):
            total = f32(0)
            for row in range(len(rows)):
                d_mixed[output, row] = rows[row, output]
                total += rows[row, output]
            d_offset[output] += total
            for channel in range(inputs):
                values, total = mapped[channel, first:last].ravel(), f32(0)
                for row in range(len(rows)):
                    total += d_mixed[output, row] * values[row]
                d_mix[output, channel] += total
        d_mapped = np.zeros((inputs, last - first, horizon), f32)
        add_matmul(mix.T, d_mixed, d_mapped.reshape(inputs, -1))
        for channel in range(inputs):
            add_matmul(x[first:last, :, channel].T, d_mapped[channel], d_matrix)
            for window in range(last - first):
                for step in range(horizon):
                    d_bias[step] += d_mapped[channel, window, step]
    return d_matrix, d_bias, d_mix, d_offset
