"""The strongest frequencies of one series, by their amplitude averaged over channels."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from ..core.jit import Array, helper
from ..core.matmul import add_matmul, matmul
from ..core.scalar import exp

Frequencies = NDArray[np.int64]


class Fourier(NamedTuple):
    circle: Array  # (cosine or sine, step): one turn over the series
    basis: Array  # (cosine or sine, frequency less one, step of the first half)


@cache
def fourier(steps: int) -> Fourier:
    angle = 2 * np.pi * np.arange(steps) / steps
    circle = np.stack([np.cos(angle), np.sin(angle)]).astype(f32)
    half = np.arange(steps // 2 + 1)
    basis = np.ascontiguousarray(circle[:, half[1:, None] * half % steps])
    basis[..., half == -half % steps] /= 2  # a step that is its own mirror image is added twice
    return Fourier(circle, basis)


@helper
def choose(x: Array, basis: Array, frequencies: Frequencies, shares: Array, phases: Array) -> None:
    """Fills the frequencies, the softmax of their amplitudes and their phases as unit vectors."""
    spectrum, channels = _spectrum(x, basis), x.shape[1]
    real, imaginary = spectrum[0].ravel(), spectrum[1].ravel()
    magnitude = np.empty(spectrum.shape[1:], f32)
    flat = magnitude.ravel()
    for i in range(len(flat)):
        flat[i] = np.sqrt(real[i] * real[i] + imaginary[i] * imaginary[i])
    amplitude = np.zeros(len(magnitude), f32)
    for row in range(len(magnitude)):
        for channel in range(channels):
            amplitude[row] += magnitude[row, channel]
    peak, total = f32(0), f32(0)
    for rank in range(len(frequencies)):
        best = 0
        for row in range(len(amplitude)):
            best = row if amplitude[row] > amplitude[best] else best
        peak = amplitude[best] if rank == 0 else peak
        frequencies[rank], shares[rank] = best + 1, exp((amplitude[best] - peak) / f32(channels))
        total += shares[rank]
        amplitude[best] = -1
        for channel in range(channels):
            size = magnitude[best, channel]
            for part in range(2):
                phases[rank, part, channel] = spectrum[part, best, channel] / size if size else 0
    for rank in range(len(shares)):
        shares[rank] /= total


@helper
def _spectrum(x: Array, basis: Array) -> Array:
    """Cosines meet only the even part of a series and sines the odd, which halves the work."""
    _, frequencies, half = basis.shape
    parts = np.empty((2, half, x.shape[1]), f32)
    for step in range(half):
        mirror = len(x) - step if step else 0
        for channel in range(x.shape[1]):
            parts[0, step, channel] = x[step, channel] + x[mirror, channel]
            parts[1, step, channel] = x[step, channel] - x[mirror, channel]
    spectrum = np.empty((2, frequencies, x.shape[1]), f32)
    for part in range(2):
        matmul(basis[part], parts[part], spectrum[part])
    return spectrum


@helper
def choose_backward(
    circle: Array,
    frequencies: Frequencies,
    shares: Array,
    phases: Array,
    d_log_shares: Array,
    d_x: Array,
) -> None:
    """Adds to `d_x` what reaches it through the shares."""
    steps, channels = d_x.shape
    waves, total = np.empty((len(shares), 2, steps), f32), f32(0)
    for each in d_log_shares:
        total += each
    for rank in range(len(shares)):
        slope, turn = (d_log_shares[rank] - shares[rank] * total) / f32(channels), 0
        for step in range(steps):
            waves[rank, 0, step] = slope * circle[0, turn]
            waves[rank, 1, step] = slope * circle[1, turn]
            turn += frequencies[rank]
            turn -= steps if turn >= steps else 0
    add_matmul(waves.reshape(-1, steps).T, phases.reshape(-1, channels), d_x)
