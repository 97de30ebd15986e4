"""The strongest frequencies of one series, by their amplitude averaged over channels."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch

from ..core.compiler import (
    Array,
    Block,
    Index,
    Variable,
    aligned,
    blocks,
    cells,
    empty,
    loop,
    maximum,
    where,
)
from ..core.functions import exp, row_maximum, row_sum
from ..core.matmul import matmul


class Fourier(NamedTuple):
    circle: Any  # (cosine or sine, step): one turn over the series
    basis: Any  # (cosine or sine, frequency less one, step of the first half)


class Choice(NamedTuple):
    """By branch, strongest first."""

    frequencies: Any
    shares: Any  # the softmax of their amplitudes
    phases: Any  # (branch, cosine or sine, channel), as unit vectors


@cache
def fourier(steps: int) -> Fourier:
    angle = 2 * np.pi * np.arange(steps) / steps
    circle = np.stack([np.cos(angle), np.sin(angle)]).astype(np.float32)
    half = np.arange(steps // 2 + 1)
    basis = np.ascontiguousarray(circle[:, half[1:, None] * half % steps])
    basis[..., half == -half % steps] /= 2  # a step that is its own mirror image is added twice
    return Fourier(torch.from_numpy(circle), torch.from_numpy(basis))


def choose(x: Array, basis: Array, choice: Choice) -> None:
    (frequencies, shares, phases), spectrum = choice, _spectrum(x, basis)
    amplitudes, total = empty(spectrum.shape[1]), Variable(0.0)

    def magnitude(row: Index, j: Block) -> Any:
        real, imaginary = spectrum[0, row, j], spectrum[1, row, j]
        return (real * real + imaginary * imaginary).sqrt()

    for row in loop(*amplitudes.shape):
        amplitudes[row] = row_sum(x, lambda j: magnitude(row, j)).total() / x.shape[1]
    peak = row_maximum(amplitudes).total(maximum)
    for rank in loop(*shares.shape):
        best, highest = Variable(0), Variable(-1.0)
        for row in loop(*amplitudes.shape):
            best.value = where(amplitudes[row] > highest.value, row, best.value)
            highest.value = maximum(highest.value, amplitudes[row])
        row = best.value
        frequencies[rank], shares[rank] = row + 1, exp(amplitudes[row] - peak)
        total.value += shares[rank]
        amplitudes[row] = -1.0
        for j in blocks(x):
            size = magnitude(row, j)
            for part in range(2):
                phases[rank, part, j] = where(size > 0.0, spectrum[part, row, j] / size, 0.0)
    for rank in loop(*shares.shape):
        shares[rank] /= total.value


def _spectrum(x: Array, basis: Array) -> Any:
    """Cosines meet only the even part of a series and sines the odd, which halves the work."""
    (_, frequencies, half), (steps, channels) = basis.shape, x.shape
    parts, spectrum = aligned(2, half, channels), aligned(2, frequencies, channels)
    for step, j in cells(parts[0]):
        here, mirrored = x[step, j], x[(steps - step) % steps, j]
        parts[0, step, j], parts[1, step, j] = here + mirrored, here - mirrored
    for part in loop(2):
        matmul(basis[part], parts[part], spectrum[part])
    return spectrum


def choose_backward(circle: Array, choice: Choice, d_log_shares: Array, d_x: Array) -> None:
    """Adds to `d_x` what reaches it through the shares."""
    (frequencies, shares, phases), (steps, channels) = choice, d_x.shape
    total = row_sum(d_log_shares, d_log_shares.__getitem__).total()
    for rank in loop(*shares.shape):
        slope, frequency = (d_log_shares[rank] - shares[rank] * total) / channels, frequencies[rank]
        for step, j in cells(d_x):
            turn = step * frequency % steps
            d_x[step, j] += slope * sum(
                circle[part, turn] * phases[rank, part, j] for part in range(2)
            )
