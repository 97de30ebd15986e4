"""The TCN's residual block in stock torch."""

import torch.nn.functional as F
from torch import Tensor


def causal_block(x: Tensor, rate: float, *parameters: Tensor) -> Tensor:
    """The parameters are each convolution's weight and bias: first, second and any shortcut."""
    first, second, shortcut = parameters[:2], parameters[2:4], parameters[4:]
    hidden = F.dropout(_convolve(x, 1, *first).relu(), rate, rate > 0)
    branch = F.dropout(_convolve(hidden, 2, *second).relu(), rate, rate > 0)
    return (branch + (_convolve(x, 2, *shortcut) if shortcut else x[:, ::2])).relu()


def _convolve(x: Tensor, stride: int, weight: Tensor, bias: Tensor) -> Tensor:
    return F.conv1d(F.pad(x.mT, (0, weight.shape[2] - 1)), weight.flip(2), bias, stride).mT
