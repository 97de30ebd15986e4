"""Models that are no torch module: a class with `fit` and `predict` on NumPy arrays."""

from .wrapper import Estimator, Wrapped

__all__ = ["Estimator", "Wrapped"]
