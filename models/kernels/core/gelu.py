"""The exact (erf) GELU and its derivative, for loops that vectorise.

A loop that calls both pays for their shared terms once.
"""

from numpy import float32 as f32

from .jit import helper
from .scalar import clamp, exp


@helper
def _normal(x: f32) -> tuple[f32, f32]:
    """The standard normal distribution and density (Abramowitz and Stegun 26.2.17, to 7.5e-8)."""
    distance = clamp(abs(x), f32(0.0), f32(9.0))  # a thinner tail would only breed denormals
    density = f32(0.3989422804) * exp(f32(-0.5) * distance * distance)
    t = f32(1.0) / (f32(1.0) + f32(0.2316419) * distance)
    series = f32(1.781477937) + t * (f32(-1.821255978) + t * f32(1.330274429))
    tail = density * t * (f32(0.319381530) + t * (f32(-0.356563782) + t * series))
    return (tail if x < f32(0.0) else f32(1.0) - tail), density


@helper
def gelu(x: f32) -> f32:
    return x * _normal(x)[0]


@helper
def gelu_derivative(x: f32) -> f32:
    distribution, density = _normal(x)
    return distribution + x * density
