"""TimesNet's block, with each window folded by its own periods."""

import torch
from torch import Tensor

from ..core.dispatch import fused_on_cpu
from . import cpu, reference
from .products import ordered_matmul
from .reference import Convolution
from .winograd import filters

__all__ = ["Convolution", "ordered_matmul", "times_block"]


def times_block(x: Tensor, first: Convolution, second: Convolution, top: int, start: int) -> Tensor:
    """From (batch, steps, width) to the same from step `start` on."""
    if fused_on_cpu(x):
        weights = filters(first.weight), first.bias, filters(second.weight)
        fused: Tensor = cpu.Block.apply(x, *weights, top, start, torch.is_grad_enabled())
        return fused + second.bias  # once for all branches, since their shares add up to one
    return reference.times_block(x, first, second, top, start)
