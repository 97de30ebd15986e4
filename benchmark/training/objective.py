"""What a run minimises, and how its checkpoints are compared."""

from dataclasses import dataclass

import torch
from numpy import float32
from numpy.typing import NDArray
from torch import Tensor, nn

from ...models import ModelError
from ...models.skip import Skip
from ...protocols.record import RunSpec
from .windows import Windows

INITIALISING_WINDOWS = 16_384


@dataclass(eq=False)
class Objective:
    """Forecasting: the model's own `loss` if it has one, otherwise MSE. It never sees test data."""

    model: nn.Module
    train: Windows
    validation: Windows

    @classmethod
    def of(
        cls, spec: RunSpec, model: nn.Module, train: Windows, validation: Windows
    ) -> "Objective":
        return cls(model, train, validation.subsample(spec.train.validation_windows))

    @torch.no_grad()
    def initialise(self) -> None:
        """Let the model see a sample of the training windows before its first step."""
        if own := getattr(self.model, "initialise", None):
            own(self.train.subsample(INITIALISING_WINDOWS))

    def backward(self, starts: Tensor) -> Tensor:
        """Give the weights the gradients of the loss, and return it."""
        model, history, target = self._batch(starts)
        # Never an inherited one: a subclass may compute something else.
        own = vars(type(model)).get("backpropagate")
        loss: Tensor | None = own(model, history, target) if own else None
        if loss is None:
            loss = _loss(model, history, target)
            loss.backward()
        return loss.detach()

    def validate(self) -> float:
        return float((errors(self.model, self.validation).astype(float) ** 2).mean())

    def begin_step(self, step: int, total: int) -> bool:
        """Freeze or release weights for this step, and say whether that changed anything."""
        return False

    def _batch(self, starts: Tensor) -> tuple[nn.Module, Tensor, Tensor]:
        """The model that learns, its input, and what it should answer."""
        history, target = self.train.batch(starts)
        if isinstance(self.model, Skip):
            return self.model.model, history, self.model.change(history, target)
        return self.model, history, target


def _loss(model: nn.Module, history: Tensor, target: Tensor) -> Tensor:
    if callable(own := getattr(model, "loss", None)):
        loss: Tensor = own(history, target)
        return loss
    return nn.functional.mse_loss(forecast(model, history, target), target)


def forecast(model: nn.Module, history: Tensor, target: Tensor) -> Tensor:
    """The model's output, checked: a wrong shape would broadcast into a plausible wrong score."""
    output = model(history)
    if not isinstance(output, Tensor) or output.shape != target.shape:
        got = tuple(output.shape) if isinstance(output, Tensor) else f"a {type(output).__name__}"
        raise ModelError(
            f"forward gave {got}, not (batch, horizon, outputs) = {tuple(target.shape)}"
        )
    return output


@torch.no_grad()
def errors(model: nn.Module, windows: Windows) -> NDArray[float32]:
    """Forecast minus target for every window: (windows, horizon, outputs)."""
    model.eval()
    found = torch.empty(len(windows), windows.horizon, windows.targets.shape[1])
    for part, (history, target) in zip(found.split(windows.evaluation_batch), windows, strict=True):
        part.copy_(forecast(model, history, target) - target)
    return found.numpy()
