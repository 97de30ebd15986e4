"""What DLinear and NLinear do to a series, done to their weights instead.

Inside kernels, `forward` turns the parameters of the maps over time into one (history, horizon)
matrix and a bias, and `backward` turns the gradients of those into the parameters'.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from ..core.compiler import Array, Index, Variable, aligned, blocks, cells, loop, maximum, minimum
from ..core.matmul import add_rows, transposed
from . import reference


@dataclass(frozen=True)
class LastSample:
    """`weight @ (x - x[-1]) + x[-1]`: the last weight is whatever makes all add up to one."""

    def reference(self, series: Tensor, *parameters: Tensor) -> Tensor:
        return reference.from_last_sample(series, *parameters)

    def forward(self, parameters: Sequence[Array]) -> tuple[Array, Array]:
        weight, bias = parameters
        matrix, last, total = transposed(weight), weight.shape[1] - 1, aligned(*bias.shape)
        total[:] = -1.0
        add_rows(matrix[:last], total)
        for j in blocks(total):
            matrix[last, j] = -total[j]
        return matrix, bias

    def backward(self, d_matrix: Array, d_bias: Array, gradients: Sequence[Array]) -> None:
        for t, j in cells(d_matrix):
            d_matrix[t, j] -= d_matrix[d_matrix.shape[0] - 1, j]
        transposed(d_matrix, gradients[0])
        gradients[1][:] = d_bias


@dataclass(frozen=True)
class TrendAndRemainder:
    """`trend @ average(x) + remainder @ (x - average(x))`, averaging `reach` steps either way."""

    reach: int

    def reference(self, series: Tensor, *parameters: Tensor) -> Tensor:
        return reference.decomposed(series, self.reach, *parameters)

    def forward(self, parameters: Sequence[Array]) -> tuple[Array, Array]:
        difference, matrix = transposed(parameters[0]), transposed(parameters[2])
        for cell in cells(matrix):
            difference[cell] = (difference[cell] - matrix[cell]) * (1 / (2 * self.reach + 1))
        for t, j in cells(matrix):
            share = difference[t, j]
            for near in self._averaged(t, matrix):
                matrix[near, j] += share
        bias = aligned(*parameters[1].shape)
        for j in blocks(bias):
            bias[j] = parameters[1][j] + parameters[3][j]
        return matrix, bias

    def backward(self, d_matrix: Array, d_bias: Array, gradients: Sequence[Array]) -> None:
        d_trend, d_remainder = aligned(*d_matrix.shape), aligned(*d_matrix.shape)
        for t, j in cells(d_matrix):
            total = Variable(j.zeros)
            for near in self._averaged(t, d_matrix):
                total.value += d_matrix[near, j]
            d_trend[t, j] = average = total.value * (1 / (2 * self.reach + 1))
            d_remainder[t, j] = d_matrix[t, j] - average
        transposed(d_trend, gradients[0])
        transposed(d_remainder, gradients[2])
        gradients[1][:] = gradients[3][:] = d_bias

    def _averaged(self, step: Index, series: Array) -> Iterator[Any]:
        """Loop over the steps in one step's average. The ends stand in for those beyond them."""
        for offset in loop(-self.reach, self.reach + 1):
            yield minimum(maximum(step + offset, 0), series.shape[0] - 1)


Folding = LastSample | TrendAndRemainder
