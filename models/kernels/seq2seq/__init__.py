"""Seq2Seq's decoder: a GRU with additive attention, which feeds on its own forecasts."""

from torch import Tensor

from ..core.dispatch import fused_on_cpu
from . import cpu, reference
from .reference import Encoded, Weights

__all__ = ["Encoded", "Weights", "can_fuse", "decode"]


def can_fuse(history: Tensor) -> bool:
    return fused_on_cpu(history)


def decode(encoded: Encoded, weights: Weights, horizon: int) -> Tensor:
    """The forecast (batch, horizon, outputs)."""
    path = cpu if fused_on_cpu(encoded.history) else reference
    forecast: Tensor = path.decode(encoded, weights, horizon)
    return forecast
