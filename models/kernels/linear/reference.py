"""DLinear's and NLinear's maps over time in stock torch, on series of (batch, inputs, history)."""

import torch.nn.functional as F
from torch import Tensor


def from_last_sample(series: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    last = series[..., -1:]
    return F.linear(series - last, weight, bias) + last


def decomposed(series: Tensor, reach: int, *parameters: Tensor) -> Tensor:
    """The parameters are the weight and bias for the trend, and those for the remainder."""
    trend = F.avg_pool1d(F.pad(series, (reach, reach), "replicate"), 2 * reach + 1, 1)
    return F.linear(trend, *parameters[:2]) + F.linear(series - trend, *parameters[2:])
