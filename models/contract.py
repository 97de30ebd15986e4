"""What the harness and a model agree on.

A model is a `torch.nn.Module` built as `Model(shape, **hyperparameters)` whose `forward` maps
standardised histories (batch, history, inputs) to forecasts (batch, horizon, outputs). It may add
`loss(history, target)` for an objective other than MSE, `backpropagate(history, target)` for
gradients without autograd, `initialise(train)` to see training windows before its first step, or
`fit(train, validation)` if it is solved in closed form. With `replayable = True`, it promises that
every call does the same operations. For a model that is no torch module, see `estimators`.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from torch import Tensor

# What `fit` receives: (history, target) batches that can be iterated more than once.
Batches = Iterable[tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class Shape:
    """One forecasting problem: (batch, history, inputs) -> (batch, horizon, outputs)."""

    history: int  # the steps of a window, `future` included
    inputs: int  # the channels of a window: the task's inputs, the context, then the feedback
    horizon: int
    outputs: int
    future: int = 0  # how many of a window's last steps lie within the horizon
    # The inputs that are the outputs' own past. Over the `future` steps, the last value is held.
    feedback: tuple[int, ...] = ()
    input_names: tuple[str, ...] = ()
    output_names: tuple[str, ...] = ()
    rate_hz: float | None = None
    # A physical value is the standardised one times `std`, plus `mean`.
    input_mean: tuple[float, ...] = ()
    input_std: tuple[float, ...] = ()
    output_mean: tuple[float, ...] = ()
    output_std: tuple[float, ...] = ()


class ModelError(ValueError):
    """A model, its settings or its plugin file cannot be used; the message says why."""


def require_positive(**sizes: int) -> None:
    for name, size in sizes.items():
        if size < 1:
            raise ModelError(f"{name} must be at least 1, not {size}")


def require_share(**shares: float) -> None:
    for name, share in shares.items():
        if not 0 <= share < 1:
            raise ModelError(f"{name} must be at least 0 and below 1, not {share}")
