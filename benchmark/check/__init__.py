"""`bench check`: trying a model against the contract before it trains for real."""

from .checks import check_model
from .problem import Problem

__all__ = ["Problem", "check_model"]
