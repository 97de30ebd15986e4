"""How fast models forecast, and in how much memory."""

from .measure import measure, measure_runs
from .timed_models import stored_runs, untrained

__all__ = ["measure", "measure_runs", "stored_runs", "untrained"]
