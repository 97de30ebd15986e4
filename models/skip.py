"""In a feedback task, a network learns the change from the last target and not the target."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from .contract import Batches, Shape


def last_target(history: Tensor, shape: Shape) -> Tensor:
    """(batch, 1, outputs). Over a known horizon it is held, so it is always in the last row."""
    return history[:, -1:, shape.feedback[0] :]


class Skip(nn.Module):
    """The last target plus `scale` times the model's output.

    `scale` is the typical change, so the model still predicts values of about unit size. It is one
    number for all steps and channels, which keeps the model's MSE proportional to the forecast's.
    """

    def __init__(self, model: nn.Module, shape: Shape) -> None:
        super().__init__()
        self.model, self.shape = model, shape
        self.scale = nn.Buffer(torch.ones(()))
        self.not_exportable = getattr(model, "not_exportable", None)

    def forward(self, history: Tensor) -> Tensor:
        return last_target(history, self.shape).addcmul(self.model(history), self.scale)

    def change(self, history: Tensor, target: Tensor) -> Tensor:
        """What the model itself must predict."""
        return (target - last_target(history, self.shape)) / self.scale

    def initialise(self, train: Batches) -> None:
        squares = [
            (target - last_target(history, self.shape)).square() for history, target in train
        ]
        self.scale.copy_(torch.cat(squares).mean().sqrt().clamp_min(1e-6))
        if own := getattr(self.model, "initialise", None):
            own(_Changes(self, train))


@dataclass(frozen=True)
class _Changes:
    skip: Skip
    batches: Batches

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        return ((history, self.skip.change(history, target)) for history, target in self.batches)
