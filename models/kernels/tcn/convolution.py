"""One window's causal convolution, on steps that run from newest to oldest.

In that order it is `out[i] = sum(x[stride * i + k] @ taps[k])`: one matrix product per tap on a
slice of `x`, with no padding. The stride is 2 if `out` is shorter than `x`, and otherwise 1.
"""

import numpy as np
from numpy import float32 as f32

from ..core.jit import Array, helper
from ..core.matmul import add_matmul, matmul


@helper
def as_taps(weight: Array) -> tuple[Array, Array]:
    """From a Conv1d weight to (tap, inputs, outputs), and the same with each tap transposed."""
    outputs, inputs, size = weight.shape
    taps, reverse = np.empty((size, inputs, outputs), f32), np.empty((size, outputs, inputs), f32)
    for tap in range(size):
        for o in range(outputs):
            for i in range(inputs):
                taps[tap, i, o] = reverse[tap, o, i] = weight[o, i, size - 1 - tap]
    return taps, reverse


@helper
def as_weight(taps: Array) -> Array:
    size, inputs, outputs = taps.shape
    weight = np.empty((outputs, inputs, size), f32)
    for tap in range(size):
        for o in range(outputs):
            for i in range(inputs):
                weight[o, i, size - 1 - tap] = taps[tap, i, o]
    return weight


@helper
def convolve(x: Array, taps: Array, out: Array) -> None:
    stride = _stride(x, out)
    matmul(x[::stride], taps[0], out)
    for tap in range(1, len(taps)):
        older = x[tap::stride]
        add_matmul(older, taps[tap], out[: len(older)])


@helper
def add_tap_gradients(x: Array, grad: Array, d_taps: Array) -> None:
    stride = _stride(x, grad)
    for tap in range(len(d_taps)):
        older = x[tap::stride]
        add_matmul(older.T, grad[: len(older)], d_taps[tap])


@helper
def add_input_gradient(grad: Array, reverse: Array, d_x: Array) -> None:
    stride = _stride(d_x, grad)
    for tap in range(len(reverse)):
        older = d_x[tap::stride]
        add_matmul(grad[: len(older)], reverse[tap], older)


@helper
def _stride(x: Array, out: Array) -> int:
    return 2 if len(out) < len(x) else 1
