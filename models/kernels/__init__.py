"""Fused operators: one folder each, built on `core`. docs/kernels.md says how one is written."""

from .core.dispatch import stock_torch
from .core.dropout import Dropout

__all__ = ["Dropout", "stock_torch"]
