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
    layers: list[Any] = [(_normalised(each), each.bias) for each in (first, second)]
    layers += [(shortcut.weight, shortcut.bias)] if shortcut else []
    parameters = [each for weight, bias in layers for each in (_as_taps(weight), bias)]
    if fused_on_cpu(x):
        out: Tensor = cpu.causal_block(x, *parameters, mask=Mask.draw(dropout))
        return out
    drop = partial(nn.functional.dropout, p=dropout, training=dropout > 0)
    return reference.causal_block(x, drop, *parameters)


def _normalised(layer: Any) -> Tensor:
    """Torch's own `weight_norm` has no forward-mode derivative."""
    stored = layer.parametrizations.weight
    gain: Tensor = stored.original0 / stored.original1.square().sum((1, 2), keepdim=True).sqrt()
    return gain.mul(stored.original1)


def _as_taps(weight: Tensor) -> Tensor:
    """(inputs, size, outputs)."""
    return weight.permute(1, 2, 0).contiguous()
