"""TimesNet's block, with each window folded by its own periods."""

from torch import Tensor

from ..core.dispatch import fused_on_cpu
from . import cpu, reference
from .extend import extend_steps
from .reference import Convolution

__all__ = ["Convolution", "extend_steps", "times_block"]


def times_block(x: Tensor, first: Convolution, second: Convolution, top: int, start: int) -> Tensor:
    """From (batch, steps, width) to the same from step `start` on."""
    if fused_on_cpu(x):
        out: Tensor = cpu.times_block(x, *first, *second, top=top, start=start)
        return out
    return reference.times_block(x, first, second, top, start)
