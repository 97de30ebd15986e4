"""DLinear and NLinear in one call: a linear map over time, then one over channels.

What each does to the series first is linear too, so it is folded into the weights once per batch.
"""

from collections.abc import Sequence

from torch import Tensor, nn

from ..core.dispatch import fused_on_cpu
from . import cpu
from .foldings import Folding, LastSample, TrendAndRemainder

__all__ = ["Folding", "LastSample", "TrendAndRemainder", "folded_backward", "folded_forecast"]


def folded_forecast(history: Tensor, folding: Folding, *layers: nn.Linear) -> Tensor:
    """The last of the layers maps channels, and the others map time."""
    path = cpu.forecast if fused_on_cpu(history) else cpu.reference
    forecast: Tensor = path(history, *_parameters(layers), folding=folding)
    return forecast


def folded_backward(
    history: Tensor, target: Tensor, folding: Folding, *layers: nn.Linear
) -> Tensor | None:
    """The MSE, with its gradients set on the layers. Autograd would take a third of the step."""
    if not fused_on_cpu(history):
        return None
    parameters = _parameters(layers)
    errors, tape = cpu.forecast.forward(True, history, *parameters, folding=folding)
    flat = errors.sub_(target).view(-1)
    loss: Tensor = flat.dot(flat) / len(flat)
    errors *= 2 / len(flat)
    _, *gradients = cpu.forecast.backward(
        [False], tape, errors, history, *parameters, folding=folding
    )
    for parameter, gradient in zip(parameters, gradients, strict=True):
        parameter.grad = gradient if parameter.requires_grad else None
    return loss


def _parameters(layers: Sequence[nn.Linear]) -> list[Tensor]:
    return [each for layer in layers for each in (layer.weight, layer.bias)]
