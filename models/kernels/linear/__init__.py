"""DLinear and NLinear in one call: a linear map over time, then one over channels."""

from .cpu import Folding, can_fold, folded_backward, folded_forecast
from .foldings import Decomposition, LastSample

__all__ = [
    "Decomposition",
    "Folding",
    "LastSample",
    "can_fold",
    "folded_backward",
    "folded_forecast",
]
