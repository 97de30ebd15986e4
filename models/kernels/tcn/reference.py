"""The TCN's residual block in stock torch."""

from collections.abc import Callable

import torch.nn.functional as F
from torch import Tensor


def causal_block(x: Tensor, drop: Callable[[Tensor], Tensor], *parameters: Tensor) -> Tensor:
    """The parameters are the direction, bias and gain of the first convolution and of the second.

    Any shortcut's weight and bias follow.
    """
    first, second, shortcut = (
        normalised(*parameters[:3]),
        normalised(*parameters[3:6]),
        parameters[6:],
    )
    hidden = drop(convolve(x, 1, *first).relu())
    branch = drop(convolve(hidden, 2, *second).relu())
    return (branch + (convolve(x, 2, *shortcut) if shortcut else x[:, ::2])).relu()


def normalised(direction: Tensor, bias: Tensor, gain: Tensor) -> tuple[Tensor, Tensor]:
    """The weight and bias. Torch's `weight_norm` has no forward-mode derivative."""
    return direction * (gain / direction.square().sum((1, 2), keepdim=True).sqrt()), bias


def convolve(x: Tensor, stride: int, weight: Tensor, bias: Tensor) -> Tensor:
    return F.conv1d(F.pad(x.mT, (0, weight.shape[2] - 1)), weight.flip(2), bias, stride).mT
