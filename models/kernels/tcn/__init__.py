"""The TCN's residual block at every second step of a series that runs from newest to oldest."""

import torch
from torch import Tensor, nn

from ..core.dispatch import fused_on_cpu
from . import cpu, reference


def causal_block(
    x: Tensor, first: nn.Conv1d, second: nn.Conv1d, shortcut: nn.Conv1d | None, dropout: float
) -> Tensor:
    """From (batch, steps, inputs) to (batch, half the steps rounded up, width)."""
    layers = (first, second, shortcut) if shortcut else (first, second)
    parameters = [each for layer in layers for each in (layer.weight, layer.bias)]
    if fused_on_cpu(x):
        out: Tensor = cpu.Block.apply(x, float(dropout), torch.is_grad_enabled(), *parameters)
        return out
    return reference.causal_block(x, dropout, *parameters)
