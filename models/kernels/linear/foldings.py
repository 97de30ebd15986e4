"""What DLinear and NLinear do to a series, done to their weights instead."""

from dataclasses import dataclass

import numpy as np
from numpy import float32 as f32

from ..core.jit import Array, kernel


class LastSample:
    """`weight @ (x - x[-1]) + x[-1]`: the last weight is whatever makes all add up to one."""

    def forward(self, *parameters: Array) -> tuple[Array, Array]:
        weight, bias = parameters
        return _summing_to_one(weight), bias

    def backward(self, d_matrix: Array, d_bias: Array) -> tuple[Array, ...]:
        return _less_the_last(d_matrix), d_bias


@dataclass(frozen=True)
class Decomposition:
    """`trend @ average(x) + remainder @ (x - average(x))`, averaging `reach` steps either way."""

    reach: int

    def forward(self, *parameters: Array) -> tuple[Array, Array]:
        trend, trend_bias, remainder, remainder_bias = parameters
        return _merge(trend, remainder, self.reach), trend_bias + remainder_bias

    def backward(self, d_matrix: Array, d_bias: Array) -> tuple[Array, ...]:
        d_trend, d_remainder = _split(d_matrix, self.reach)
        return d_trend, d_bias, d_remainder, d_bias.copy()


@kernel
def _summing_to_one(weight: Array) -> Array:
    horizon, steps = weight.shape
    matrix = np.empty((steps, horizon), f32)
    matrix[-1] = 1
    for step in range(steps - 1):
        for row in range(horizon):
            matrix[step, row] = weight[row, step]
        for row in range(horizon):
            matrix[steps - 1, row] -= matrix[step, row]
    return matrix


@kernel
def _less_the_last(matrix: Array) -> Array:
    steps, horizon = matrix.shape
    rows = np.empty((horizon, steps), f32)
    for row in range(horizon):
        for step in range(steps):
            rows[row, step] = matrix[step, row] - matrix[steps - 1, row]
    return rows


@kernel
def _merge(trend: Array, remainder: Array, reach: int) -> Array:
    """Spreads `trend - remainder` over the samples that each average reads."""
    horizon, steps = trend.shape
    matrix, scale = np.empty((steps, horizon), f32), 1 / (2 * reach + 1)
    before = np.zeros(steps + 1)  # running sums, in float64 since they are subtracted
    for row in range(horizon):
        total = 0.0
        for step in range(steps):
            total += trend[row, step] - remainder[row, step]
            before[step + 1] = total
        for step in range(steps):
            near = before[min(step + reach + 1, steps)] - before[max(step - reach, 0)]
            matrix[step, row] = remainder[row, step] + scale * near
        # The end samples also stand in for those beyond them.
        head = tail = 0.0
        for beyond in range(1, reach + 1):
            head += float(before[min(beyond, steps)])
            tail += total - float(before[max(steps - beyond, 0)])
        matrix[0, row] += scale * head
        matrix[-1, row] += scale * tail
    return matrix


@kernel
def _split(matrix: Array, reach: int) -> tuple[Array, Array]:
    """The moving average of each column and what remains of it, as rows."""
    steps, horizon = matrix.shape
    trend, remainder = np.empty((horizon, steps), f32), np.empty((horizon, steps), f32)
    scale = 1 / (2 * reach + 1)
    for row in range(horizon):
        total = 0.0
        for step in range(-reach, reach + 1):
            total += matrix[min(max(step, 0), steps - 1), row]
        for step in range(steps):
            trend[row, step] = scale * total
            remainder[row, step] = matrix[step, row] - scale * total
            entering, leaving = min(step + reach + 1, steps - 1), max(step - reach, 0)
            total += matrix[entering, row]
            total -= matrix[leaving, row]
    return trend, remainder
