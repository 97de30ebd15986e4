"""A causal convolution inside kernels, on (windows, steps, channels) from newest to oldest.

In that order it is `out[i] = sum(x[stride * i + k] @ taps[k])`. A chunk of output rows, which may
span several windows, gathers the rows that it reads and is then one matrix product.
"""

from collections.abc import Iterator
from typing import Any

from ..core.compiler import Array, Block, Span, Value, Variable, aligned, blocks, chunks, loop, when
from ..core.matmul import add_outer, add_rows, matmul, product, transposed

_CHUNK = 64  # rows


class CausalConvolution:
    """Takes a Conv1d's weight and bias. Under weight normalisation, a gain follows them."""

    def __init__(self, parameters: tuple[Array, ...], stride: int) -> None:
        weight, self.bias, *gain = parameters
        self.outputs, self.inputs, self.size = weight.shape
        self.stride, self.gain = stride, gain[0].reshape(self.outputs) if gain else None
        self.gathered = aligned(_CHUNK, self.size, self.inputs)
        self.direction = self.weight = transposed(self._flat(weight))
        if self.gain:
            self.weight = aligned(*self.direction.shape)
            for j in blocks(self.gain):
                scale = self.gain[j] / _dot(self.direction, self.direction, j).sqrt()
                for row in loop(self.weight.shape[0]):
                    self.weight[row, j] = self.direction[row, j] * scale

    def forward(self, x: Array, out: Array) -> None:
        for rows, part in _chunks(out):
            for i, j, total in product(self._gather(x, rows), self._taps(self.weight)):
                part[i, j] = total + self.bias[j]

    def start_backward(self) -> None:
        self.d_weight = aligned(*self.weight.shape)
        self.d_weight[:] = 0.0
        self.reverse = aligned(self.size, self.outputs, self.inputs)
        for tap in loop(self.size):
            transposed(self._taps(self.weight)[tap], self.reverse[tap])

    def add_weight_gradient(self, x: Array, d_out: Array, d_bias: Array) -> None:
        for rows, part in _chunks(d_out):
            gathered = self._gather(x, rows)
            for tap in loop(self.size):
                add_outer(gathered[:, tap], part, self._taps(self.d_weight)[tap])
            add_rows(part, d_bias)

    def add_input_gradient(self, d_out: Array, d_x: Array) -> None:
        for rows, part in _chunks(d_out):
            for tap in loop(self.size):
                matmul(part, self.reverse[tap], self.gathered[: rows.size, tap])
            for gathered, source, inside in self._sources(d_x, rows):
                with when(inside):
                    source.add(gathered)

    def finish_backward(self, gradients: tuple[Array, ...]) -> None:
        """Fill the gradients of the weight and of any gain."""
        d_weight, direction = self.d_weight, self.direction
        if self.gain:
            for j in blocks(self.gain):
                along, squares = _dot(d_weight, direction, j), _dot(direction, direction, j)
                gradients[2].reshape(self.outputs)[j] = along / squares.sqrt()
                scale, shrink = self.gain[j] / squares.sqrt(), along / squares
                for row in loop(d_weight.shape[0]):
                    d_weight[row, j] = scale * (d_weight[row, j] - shrink * direction[row, j])
        transposed(d_weight, self._flat(gradients[0]))

    def _flat(self, weight: Array) -> Array:
        return weight.reshape(self.outputs, self.inputs * self.size)

    def _taps(self, weight: Array) -> Array:
        """A view of a transposed weight as (tap, inputs, outputs), oldest tap first."""
        return weight.unflatten(self.inputs, self.size).permute(1, 0, 2)

    def _gather(self, x: Array, rows: Span) -> Any:
        for gathered, source, inside in self._sources(x, rows):
            with when(inside):
                gathered[:] = source
            with when(inside ^ 1):
                gathered[:] = 0.0
        return self.gathered[: rows.size]

    def _sources(self, x: Array, rows: Span) -> Iterator[tuple[Array, Array, Value]]:
        """For each output row and tap: its place, the row that it reads, and if that exists."""
        length = (x.shape[1] + self.stride - 1) // self.stride
        for i in loop(rows.size):
            window, newest = (rows.start + i) // length, (rows.start + i) % length * self.stride
            for tap in range(self.size):
                step = newest + (self.size - 1 - tap)
                yield self.gathered[i, tap], x[window, step], step < x.shape[1]


def _chunks(out: Array) -> Iterator[tuple[Span, Array]]:
    windows, steps, channels = out.shape
    for rows in chunks(0, windows * steps, _CHUNK):
        yield rows, out.reshape(windows * steps, channels)[rows]


def _dot(a: Array, b: Array, columns: Block) -> Value:
    total = Variable(columns.zeros)
    for row in loop(a.shape[0]):
        total.value += a[row, columns] * b[row, columns]
    return total.value
