"""Float32 functions without library calls or branches, so that loops over them vectorise."""

import numpy as np
from numpy import float32 as f32

from .jit import helper


@helper
def clamp(x: f32, low: f32, high: f32) -> f32:
    """Keeps a NaN, unlike `min` and `max`."""
    x = low if x < low else x
    return high if x > high else x


@helper
def exp(x: f32) -> f32:
    """Within two roundings of the true value; never overflows and never gives a denormal."""
    x = clamp(x, f32(-80.0), f32(80.0))
    twos = np.rint(x * f32(1.4426950408889634))
    r = x - twos * f32(0.6931471805599453)
    series = f32(0.0083751263) + r * f32(0.0013941108)
    series = f32(0.16666415) + r * (f32(0.041666353) + r * series)
    series = f32(1.0) + r * (f32(1.0) + r * (f32(0.5) + r * series))
    # Adding 2**23 leaves the biased exponent in the low bits, from where it shifts into place.
    bits = f32(twos + f32(8388735.0)).view(np.int32)
    return f32(series * np.int32(bits << np.int32(23)).view(f32))


@helper
def sigmoid(x: f32) -> f32:
    return f32(1.0) / (f32(1.0) + exp(-x))


@helper
def tanh(x: f32) -> f32:
    return f32(2.0) * sigmoid(x + x) - f32(1.0)
