"""A reference point for feedback tasks: every forecast is the last measured target."""

from torch import Tensor, nn

from ..contract import Batches, ModelError, Shape
from ..registry import register
from ..skip import last_target


@register("persistence", source="Reference point: hold the last target")
class Persistence(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        if not shape.feedback:
            raise ModelError("it holds the last target, so it needs a +feedback task")
        self.shape = shape

    def forward(self, history: Tensor) -> Tensor:
        return last_target(history, self.shape).repeat(1, self.shape.horizon, 1)

    def fit(self, train: Batches, validation: Batches) -> None:
        """There is nothing to learn."""
