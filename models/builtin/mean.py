"""A reference point: every forecast is the mean of the training targets."""

import torch
from torch import Tensor, nn

from ..contract import Batches, Shape
from ..registry import register


@register("mean", source="Reference point: the training mean")
class Mean(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.horizon = shape.horizon
        self.mean = nn.Parameter(torch.zeros(shape.outputs))

    def forward(self, history: Tensor) -> Tensor:
        return history.new_zeros(history.shape[0], self.horizon, 1) + self.mean

    @torch.no_grad()
    def fit(self, train: Batches, validation: Batches) -> None:
        total, windows = torch.zeros(len(self.mean), dtype=torch.float64), 0
        for _, target in train:
            total += target.cpu().double().mean(1).sum(0)
            windows += len(target)
        self.mean.copy_(total / windows)
