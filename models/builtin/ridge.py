"""A reference point: ridge regression from the whole window to the whole forecast.

Unless it is given, the penalty is the one with the lowest validation MSE. With both known inputs
and feedback, this is the classical ARX model.
"""

import torch
from torch import Tensor, nn

from ..contract import Batches, ModelError, Shape
from ..registry import register
from .least_squares import LeastSquares

# The solution takes memory in the square of this number and time in its cube.
MAX_FEATURES = 4096


@register("ridge", source="Reference point: Hoerl and Kennard, Technometrics 1970")
class Ridge(nn.Module):
    def __init__(self, shape: Shape, penalty: float | None = None) -> None:
        super().__init__()
        if penalty is not None and not penalty >= 0:
            raise ModelError(f"penalty must be at least 0, not {penalty}")
        features = shape.history * shape.inputs
        if features > MAX_FEATURES:
            raise ModelError(
                f"history × inputs is {shape.history} × {shape.inputs} = {features}, and ridge "
                f"solves for at most {MAX_FEATURES}; shorten the history"
            )
        self.shape, self.penalty = shape, penalty
        self.found: dict[str, float] = {}
        self.linear = nn.Linear(features, shape.horizon * shape.outputs)

    def forward(self, history: Tensor) -> Tensor:
        forecast: Tensor = self.linear(history.flatten(1))
        return forecast.view(-1, self.shape.horizon, self.shape.outputs)

    @torch.no_grad()
    def fit(self, train: Batches, validation: Batches) -> None:
        problem = LeastSquares(train)
        if (penalty := self.penalty) is None:
            penalty = problem.best_penalty(validation)
            self.found = {"penalty": penalty}
        weight, bias = problem.solve(penalty)
        self.linear.weight.copy_(weight.T)
        self.linear.bias.copy_(bias)
