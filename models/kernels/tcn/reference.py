"""The TCN's residual block in stock torch."""

from collections.abc import Callable

import torch.nn.functional as F
from torch import Tensor


def causal_block(x: Tensor, drop: Callable[[Tensor], Tensor], *parameters: Tensor) -> Tensor:
    """The parameters are the taps and bias of each convolution, and then of any shortcut."""
    first, second, shortcut = parameters[:2], parameters[2:4], parameters[4:]
    hidden = drop(convolve(x, 1, *first).relu())
    branch = drop(convolve(hidden, 2, *second).relu())
    return (branch + (convolve(x, 2, *shortcut) if shortcut else x[:, ::2])).relu()


def convolve(x: Tensor, stride: int, taps: Tensor, bias: Tensor) -> Tensor:
    """`taps` is (inputs, size, outputs), with the oldest first."""
    weight = taps.permute(2, 0, 1).flip(2)
    return F.conv1d(F.pad(x.mT, (0, weight.shape[2] - 1)), weight, bias, stride).mT
