"""`bench check`: trying a model against the contract before it trains for real."""

from .checks import check_model
from .problem import SmallProblem

__all__ = ["SmallProblem", "check_model"]
