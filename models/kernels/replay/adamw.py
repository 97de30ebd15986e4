"""AdamW's update of one tensor, on the strided kernels."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..core.compiler import where
from ..core.functions import exp
from .strided import assign


class Settings(NamedTuple):
    rate: Tensor | float
    beta1: float
    beta2: float
    decay: float
    epsilon: float
    scale: Tensor | float  # by which the gradients are divided


def update(
    weight: Tensor, gradient: Tensor, mean: Tensor, square: Tensor, step: Tensor, settings: Settings
) -> None:
    rate, beta1, beta2, decay, epsilon, scale = settings
    corrections = torch.empty(2, dtype=torch.float32)
    assign(corrections, _bias_correction, step, torch.tensor([math.log(beta1), math.log(beta2)]))
    assign(mean, _moved_mean, mean, gradient, scale, 1 - beta1)
    assign(square, _moved_square, square, gradient, scale, 1 - beta2)
    assign(weight, _moved_weight, weight, mean, square, *corrections, rate, decay, epsilon)


def _bias_correction(step: Any, log_beta: Any) -> Any:
    """1 - beta**step. The series spares the first steps a difference of nearly equal numbers."""
    x = step * log_beta
    return where(x > -0.03, -x * (1.0 + x * (0.5 + x * (1 / 6 + x / 24))), 1.0 - exp(x))


def _moved_mean(mean: Any, gradient: Any, scale: Any, share: Any) -> Any:
    return mean + share * (gradient * (1.0 / scale) - mean)


def _moved_square(square: Any, gradient: Any, scale: Any, share: Any) -> Any:
    scaled = gradient * (1.0 / scale)
    return square + share * (scaled * scaled - square)


def _moved_weight(weight: Any, mean: Any, square: Any, *scalars: Any) -> Any:
    first, second, rate, decay, epsilon = scalars
    change = rate / first * mean / ((square * (1.0 / second)).sqrt() + epsilon)
    return weight * (1.0 - rate * decay) - change
