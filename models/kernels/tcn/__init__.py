"""The TCN's residual block at every second step of a series that runs from newest to oldest."""

from functools import partial
from typing import Any

from torch import Tensor, nn

from ..core.dispatch import fused_on_cpu
from ..core.dropout import Mask
from . import cpu, reference


def causal_block(
    x: Tensor, first: nn.Conv1d, second: nn.Conv1d, shortcut: nn.Conv1d | None, dropout: float
) -> Tensor:
    """From (batch, steps, inputs) to (batch, half the steps rounded up, width).

    The first two convolutions are weight-normalised.
    """
    skip: list[Any] = [shortcut.weight, shortcut.bias] if shortcut else []
    parameters = *_unnormalised(first), *_unnormalised(second), *skip
    if fused_on_cpu(x):
        out: Tensor = cpu.causal_block(x, *parameters, mask=Mask.draw(dropout))
        return out
    drop = partial(nn.functional.dropout, p=dropout, training=dropout > 0)
    return reference.causal_block(x, drop, *parameters)


def _unnormalised(layer: Any) -> tuple[Tensor, Tensor, Tensor]:
    """The direction, the bias and the gain."""
    weight = layer.parametrizations.weight
    return weight.original1, layer.bias, weight.original0
