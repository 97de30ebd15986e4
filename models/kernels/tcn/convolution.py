"""A causal convolution inside kernels, on (windows, steps, channels) from newest to oldest.

In that order it is `out[i] = sum(x[stride * i + k] @ taps[k])`. A chunk of output rows, which may
span several windows, gathers the rows that it reads and is then one matrix product.
"""

from collections.abc import Iterator
from typing import Any

from ..core.compiler import Array, Span, Value, aligned, chunks, loop, when
from ..core.matmul import add_outer, add_rows, matmul, product, transposed

_CHUNK = 64  # rows


class CausalConvolution:
    """Takes taps (inputs, size, outputs), with the oldest first, and a bias."""

    def __init__(self, parameters: tuple[Array, ...], stride: int) -> None:
        self.taps, self.bias = parameters[0].permute(1, 0, 2), parameters[1]
        self.size, self.inputs, self.outputs = self.taps.shape
        self.stride, self.gathered = stride, aligned(_CHUNK, self.size, self.inputs)

    def forward(self, x: Array, out: Array) -> None:
        for rows, part in _chunks(out):
            for i, j, total in product(self._gather(x, rows), self.taps):
                part[i, j] = total + self.bias[j]

    def start_backward(self) -> None:
        self.reverse = aligned(self.size, self.outputs, self.inputs)
        for tap in loop(self.size):
            transposed(self.taps[tap], self.reverse[tap])

    def add_weight_gradient(self, x: Array, d_out: Array, d_taps: Array, d_bias: Array) -> None:
        for rows, part in _chunks(d_out):
            gathered = self._gather(x, rows)
            for tap in loop(self.size):
                add_outer(gathered[:, tap], part, d_taps[:, tap])
            add_rows(part, d_bias)

    def add_input_gradient(self, d_out: Array, d_x: Array) -> None:
        for rows, part in _chunks(d_out):
            for tap in loop(self.size):
                matmul(part, self.reverse[tap], self.gathered[: rows.size, tap])
            for gathered, source, inside in self._sources(d_x, rows):
                with when(inside):
                    source.add(gathered)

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
