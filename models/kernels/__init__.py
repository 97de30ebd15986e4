"""Fused operators: one folder each, built on `core`. docs/kernels.md says how one is written."""

from .core.dispatch import stock_torch
from .core.dropout import Dropout
from .core.linear import Linear, affine
from .core.norm import LayerNorm

__all__ = ["Dropout", "LayerNorm", "Linear", "affine", "stock_torch"]
