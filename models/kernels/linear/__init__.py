"""DLinear and NLinear in one call: a linear map over time, then one over channels.

What each does to the series first is linear too, so it is folded into the weights once per batch.
"""

from torch import Tensor, nn

from ..core.dispatch import fused_on_cpu
from . import cpu
from .foldings import Folding, LastSample, TrendAndRemainder

__all__ = ["LastSample", "TrendAndRemainder", "folded_forecast"]


def folded_forecast(history: Tensor, folding: Folding, *layers: nn.Linear) -> Tensor:
    """The last of the layers maps channels, and the others map time."""
    path = cpu.forecast if fused_on_cpu(history) else cpu.reference
    parameters = (each for layer in layers for each in (layer.weight, layer.bias))
    forecast: Tensor = path(history, *parameters, folding=folding)
    return forecast
