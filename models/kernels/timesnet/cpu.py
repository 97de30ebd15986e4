"""TimesNet's block on the CPU: one window at a time, from its spectrum to the sum of its branches.

No sum depends on the batch, so neither does the choice between periods that nearly tie.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy import float32 as f32
from torch import Tensor
from torch.autograd.function import once_differentiable

from ..core.dispatch import Fused
from ..core.gelu import gelu, gelu_derivative
from ..core.jit import Array, array, helper, kernel
from ..core.threads import across_threads, summed
from .folding import Fold, Folds, fold_at, folds, gather, scatter
from .periods import Fourier, Frequencies, choose, choose_backward, fourier
from .winograd import Transforms, multiply, multiply_backward, transform, transforms

# A branch with a smaller share is far below the rounding of the sum, and would breed denormals.
_NEGLIGIBLE = 1e-10


class Plan(NamedTuple):
    """What follows from the sizes alone."""

    fourier: Fourier
    folds: Folds
    transforms: Transforms


class Weights(NamedTuple):
    first: Array
    bias: Array  # of the first convolution, repeated for every cell
    second: Array


class Saved(NamedTuple):
    """What the backward pass needs, each by window and branch."""

    frequencies: Frequencies
    shares: Array
    phases: Array
    hidden: Array  # before GELU


class Block(Fused):
    """Takes both convolutions as `winograd.filters`, and leaves out the second one's bias."""

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        first: Tensor,
        bias: Tensor,
        second: Tensor,
        top: int,
        start: int,
        keep: bool,
    ) -> Tensor:
        (batch, steps, width), size = x.shape, first.shape[2]
        plan = Plan(fourier(steps), folds(steps, size, start), transforms(size))
        biases = np.tile(array(bias), plan.folds.most_hidden)
        weights = Weights(array(first), biases, array(second))
        out = x[:, start:].clone(memory_format=torch.contiguous_format)

        def slots(count: int) -> Saved:
            floats = (np.empty((count, top, *size), f32) for size in ((), (2, width), biases.shape))
            return Saved(np.empty((count, top), np.int64), *floats)

        def share(windows: slice) -> None:
            saved = Saved._make(each[windows] for each in kept) if keep else slots(1)
            _forward(series[windows], plan, weights, saved, out.numpy()[windows])

        series, kept = array(x), slots(batch if keep else 0)
        across_threads(share, batch)
        ctx.save_for_backward(x, first, second, *map(torch.from_numpy, kept))
        ctx.plan, ctx.biases = plan, biases
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, first, second, *kept = ctx.saved_tensors
        reverse = Weights(array(first.mT), ctx.biases, array(second.mT))
        d_x = x.new_zeros(x.shape)
        d_x[:, -grad.shape[1] :] = grad

        def share(windows: slice) -> list[Tensor]:
            sums = [x.new_zeros(each.shape) for each in (first, ctx.biases, second)]
            saved = Saved(*(each.numpy()[windows] for each in kept))
            data = array(x[windows]), array(grad[windows]), d_x.numpy()[windows]
            _backward(*data, ctx.plan, reverse, saved, Weights(*map(array, sums)))
            return sums

        d_first, d_biases, d_second = summed(across_threads(share, len(x)))
        return d_x, d_first, d_biases.view(-1, first.shape[4]).sum(0), d_second, None, None, None


@kernel
def _forward(x: Array, plan: Plan, weights: Weights, saved: Saved, out: Array) -> None:
    """Adds the branches to `out`."""
    into, _, back = plan.transforms
    for window in range(len(x)):
        slot = window % len(saved.shares)
        frequencies, shares = saved.frequencies[slot], saved.shares[slot]
        choose(x[window], plan.fourier.basis, frequencies, shares, saved.phases[slot])
        for rank in range(len(shares)):
            share = shares[rank]
            if share < _NEGLIGIBLE:
                continue
            fold = fold_at(plan.folds, frequencies[rank])
            tiled = transform(into, gather(x[window], fold.inputs))
            taps = weights.first[fold.by_column]
            tiled = transform(back, multiply(tiled, taps, fold.line, fold.hidden.shape[1]))
            values, hidden, bias = tiled.ravel(), saved.hidden[slot, rank], weights.bias
            for i in range(len(values)):
                hidden[i] = values[i] + bias[i]
                values[i] = share * gelu(hidden[i])
            tiled = transform(into, gather(tiled.reshape(-1, taps.shape[3]), fold.hidden))
            taps = weights.second[fold.by_column]
            tiled = transform(back, multiply(tiled, taps, fold.line, fold.outputs.shape[1]))
            scatter(tiled, fold.outputs, out[window])


@kernel
def _backward(
    x: Array, grad: Array, d_x: Array, plan: Plan, reverse: Weights, saved: Saved, sums: Weights
) -> None:
    """Adds to `d_x`, and the gradients of the weights to `sums`."""
    for window in range(len(x)):
        frequencies, shares = saved.frequencies[window], saved.shares[window]
        d_log_shares = np.zeros(len(shares), f32)
        for rank in range(len(shares)):
            if shares[rank] < _NEGLIGIBLE:
                continue
            fold = fold_at(plan.folds, frequencies[rank])
            series = x[window], grad[window], d_x[window]
            branch = fold, shares[rank], saved.hidden[window, rank]
            d_log_shares[rank] = _branch_backward(*series, *branch, plan.transforms, reverse, sums)
        circle, phases = plan.fourier.circle, saved.phases[window]
        choose_backward(circle, frequencies, shares, phases, d_log_shares, d_x[window])


@helper
def _branch_backward(
    x: Array,
    grad: Array,
    d_x: Array,
    fold: Fold,
    share: f32,
    hidden: Array,
    transforms: Transforms,
    reverse: Weights,
    sums: Weights,
) -> f32:
    """Returns the gradient of the logarithm of the branch's share."""
    into, _, back = transforms
    side, channels = fold.by_column, reverse.first.shape[3]
    active = np.empty((len(back) * fold.hidden.shape[1], channels), f32)
    values, slopes = active.ravel(), np.empty(active.size, f32)
    for i in range(len(values)):
        before = hidden[i]
        values[i], slopes[i] = share * gelu(before), share * gelu_derivative(before)

    tiled = transform(into, gather(active, fold.hidden))
    d_tiled = transform(back.T, gather(grad, fold.outputs))
    d_tiled = multiply_backward(tiled, reverse.second[side], fold.line, d_tiled, sums.second[side])
    d_active = np.zeros_like(active)
    scatter(transform(into.T, d_tiled), fold.hidden, d_active)

    d_values, d_bias, d_log_share = d_active.ravel(), sums.bias, f32(0)
    for i in range(len(values)):
        d_log_share += d_values[i] * values[i]
        d_values[i] *= slopes[i]
        d_bias[i] += d_values[i]

    tiled = transform(into, gather(x, fold.inputs))
    d_tiled = transform(back.T, d_active.reshape(len(back), -1, channels))
    d_tiled = multiply_backward(tiled, reverse.first[side], fold.line, d_tiled, sums.first[side])
    scatter(transform(into.T, d_tiled), fold.inputs, d_x)
    return d_log_share
