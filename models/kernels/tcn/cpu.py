"""The TCN's block on the CPU: each window goes through all of it while it is in the cache."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy import float32 as f32
from numpy.typing import NDArray
from torch import Tensor
from torch.autograd.function import once_differentiable

from ..core.dispatch import Fused
from ..core.dropout import draw_seed, mask
from ..core.jit import Array, array, helper, kernel
from ..core.rows import add_row, copy_row, repeated, sum_rows
from ..core.threads import across_threads, summed
from .convolution import add_input_gradient, add_tap_gradients, as_taps, as_weight, convolve

Flags = NDArray[np.bool_]
# One array each for the first convolution, the second and the shortcut.
Layers = tuple[Array, Array, Array]


class Block(Fused):
    @staticmethod
    def forward(ctx: Any, x: Tensor, rate: float, keep: bool, *parameters: Tensor) -> Tensor:
        weights, biases = _layers(parameters[::2]), _layers(parameters[1::2])
        (batch, steps, _), width = x.shape, len(biases[0])
        out = x.new_empty(batch, (steps + 1) // 2, width)
        hidden = x.new_empty(batch if keep else 0, steps, width)
        active = torch.empty(len(hidden), *out.shape[1:], dtype=torch.bool)
        data = array(x), hidden.numpy(), active.numpy(), out.numpy()
        seed = draw_seed() if rate else 0
        arguments = *data, weights, biases, seed, rate
        across_threads(lambda s: _forward(s.start, s.stop, *arguments), batch)
        ctx.save_for_backward(x, hidden, active, out, *parameters[::2])
        ctx.scale = f32(1 / (1 - rate))
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, hidden, active, out, *weights = ctx.saved_tensors
        d_x = x.new_empty(len(x) if ctx.needs_input_grad[0] else 0, *x.shape[1:])
        data = array(x), hidden.numpy(), active.numpy(), array(out), array(grad), d_x.numpy()
        arguments = *data, _layers(weights), ctx.scale
        shares = across_threads(lambda s: _backward(s.start, s.stop, *arguments), len(x))
        d_parameters = map(torch.from_numpy, summed(shares)[: 2 * len(weights)])
        return d_x if ctx.needs_input_grad[0] else None, None, None, *d_parameters


def _layers(tensors: Sequence[Tensor]) -> Layers:
    """An empty array stands for the shortcut of a block that passes its input on unchanged."""
    first, second, *shortcut = map(array, tensors)
    return first, second, shortcut[0] if shortcut else first[..., :0]


@kernel
def _forward(
    start: int,
    stop: int,
    x: Array,
    hidden: Array,
    active: Flags,
    out: Array,
    weights: Layers,
    biases: Layers,
    seed: int,
    rate: float,
) -> None:
    """Fills `out`, and for the backward pass `hidden` and `active` unless they are empty."""
    steps, (halved, width) = x.shape[1], out.shape[1:]
    spare, spare_flags = np.empty((steps, width), f32), np.empty((halved, width), np.bool_)
    branch = np.empty((halved, width), f32)
    taps = as_taps(weights[0])[0], as_taps(weights[1])[0], as_taps(weights[2])[0]
    first_bias, second_bias = repeated(biases[0], steps), repeated(biases[1], halved)
    for window in range(start, stop):
        inner = hidden[window] if len(hidden) else spare
        index = window * (steps + halved) * width
        convolve(x[window], taps[0], inner)
        _activate(inner.ravel(), first_bias, seed, index, rate)
        convolve(inner, taps[1], branch)
        _activate(branch.ravel(), second_bias, seed, index + inner.size, rate)
        given, result = x[window], out[window]
        if len(taps[2]):
            convolve(given, taps[2], result)
            bias = biases[2].reshape(1, -1)
            for row in range(halved):
                add_row(bias, 0, result, row)
        else:
            for row in range(halved):
                copy_row(given, 2 * row, result, row)
        flags = (active[window] if len(active) else spare_flags).ravel()
        values, total = branch.ravel(), result.ravel()
        for i in range(len(total)):
            flags[i] = values[i] > 0
            total[i] = _relu(total[i] + values[i])


@kernel
def _backward(
    start: int,
    stop: int,
    x: Array,
    hidden: Array,
    active: Flags,
    out: Array,
    grad: Array,
    d_x: Array,
    weights: Layers,
    scale: f32,
) -> tuple[Array, ...]:
    """Fills `d_x` unless it is empty, and returns the gradients of each weight and bias."""
    reverse = as_taps(weights[0])[1], as_taps(weights[1])[1], as_taps(weights[2])[1]
    d_taps = _zero_taps(weights[0]), _zero_taps(weights[1]), _zero_taps(weights[2])
    steps, (halved, width) = x.shape[1], out.shape[1:]
    d_hidden, d_first = np.empty((steps, width), f32), np.zeros((steps, width), f32)
    d_branch, d_second = np.empty((halved, width), f32), np.zeros((halved, width), f32)
    d_sum, d_shortcut = np.empty((halved, width), f32), np.zeros((halved, width), f32)
    d_inner = np.empty((steps, width), f32)
    for window in range(start, stop):
        _gate(grad[window].ravel(), out[window].ravel(), f32(1), d_sum.ravel(), d_shortcut.ravel())
        _gate(d_sum.ravel(), active[window].ravel(), scale, d_branch.ravel(), d_second.ravel())
        add_tap_gradients(hidden[window], d_branch, d_taps[1])
        d_hidden.fill(0)
        add_input_gradient(d_branch, reverse[1], d_hidden)
        _gate(d_hidden.ravel(), hidden[window].ravel(), scale, d_inner.ravel(), d_first.ravel())
        add_tap_gradients(x[window], d_inner, d_taps[0])
        add_tap_gradients(x[window], d_sum, d_taps[2])
        if len(d_x):
            d_given = d_x[window]
            d_given.fill(0)
            add_input_gradient(d_inner, reverse[0], d_given)
            add_input_gradient(d_sum, reverse[2], d_given)
            if not len(reverse[2]):
                for row in range(halved):
                    add_row(d_sum, row, d_given, 2 * row)
    return (
        *(as_weight(d_taps[0]), sum_rows(d_first)),
        *(as_weight(d_taps[1]), sum_rows(d_second)),
        *(as_weight(d_taps[2]), sum_rows(d_shortcut)),
    )


@helper
def _zero_taps(weight: Array) -> Array:
    return np.zeros(weight.shape[::-1], f32)


@helper
def _activate(values: Array, bias: Array, seed: int, index: int, rate: float) -> None:
    if rate:
        for i in range(len(values)):
            values[i] = _relu(values[i] + bias[i]) * mask(seed, index + i, rate)
    else:
        for i in range(len(values)):
            values[i] = _relu(values[i] + bias[i])


@helper
def _gate(grad: Array, output: Array | Flags, scale: f32, passed: Array, total: Array) -> None:
    """Back through ReLU and dropout, whose output is positive just where both let it pass."""
    for i in range(len(grad)):
        value = grad[i] * (scale if output[i] > 0 else f32(0))
        passed[i] = value
        total[i] += value


@helper
def _relu(x: f32) -> f32:
    return f32(0) if x < 0 else x
