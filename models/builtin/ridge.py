"""A reference point: ridge regression from the whole window to the whole forecast.

It is solved in closed form from second moments, so the windows are read once and never held. The
intercept is not penalised, and unless it is given, the penalty is the one with the lowest
validation MSE. With both known inputs and feedback, this is the classical ARX model.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..contract import Batches, ModelError, Shape
from ..registry import register

# The solution takes memory in the square of this number and time in its cube.
MAX_FEATURES = 4096
# Against the mean squared error. Smaller ones give weights too large to apply in float32.
PENALTIES = tuple(10 ** (exponent / 2) for exponent in range(-16, 9))
_STRIP = 128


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
        seen, held_out = self._moments(train), self._moments(validation)
        covariance, cross = seen.about(seen.x, seen.y)
        variances, axes = torch.linalg.eigh(covariance)
        along_axes = axes.T @ cross
        held_covariance, held_cross = held_out.about(seen.x, seen.y)

        def solution(penalty: float) -> Tensor:
            # Without a penalty, directions in which no window varies are left out.
            spread = variances.clamp(min=0) + penalty
            spread = spread.where(spread > 1e-14 * variances[-1], torch.inf)
            weight: Tensor = axes @ (along_axes / spread[:, None])
            return weight

        def validation_error(weight: Tensor) -> float:
            """Up to the targets' own variance, which no weight changes."""
            return float((weight * (held_covariance @ weight - 2 * held_cross)).sum())

        if (penalty := self.penalty) is None:
            penalty = min(PENALTIES, key=lambda each: validation_error(solution(each)))
            self.found = {"penalty": penalty}
        weight = solution(penalty)
        self.linear.weight.copy_(weight.T)
        self.linear.bias.copy_(seen.y - seen.x @ weight)

    def _moments(self, batches: Batches) -> "_Moments":
        """In float64: float32 loses the small variances of smooth, nearly collinear samples."""
        targets, features = self.linear.weight.shape
        total = torch.zeros(features + targets, dtype=torch.float64)
        products = total.new_zeros(features, features + targets)
        windows = 0
        for history, target in batches:
            rows = torch.cat([history.flatten(1), target.flatten(1)], 1).cpu().double()
            total += rows.sum(0)
            windows += len(rows)
            # The products are symmetric, so each strip starts at the diagonal.
            for top in range(0, features, _STRIP):
                strip = slice(top, min(top + _STRIP, features))
                products[strip, top:].addmm_(rows[:, strip].T, rows[:, top:])
        x, y = (total / windows).split([features, targets])
        upper, xy = products.div_(windows).split([features, targets], 1)
        return _Moments(x, y, upper.triu() + upper.triu(1).T, xy)


class _Moments(NamedTuple):
    """Means over windows of the flattened history x, the target y and their outer products."""

    x: Tensor
    y: Tensor
    xx: Tensor
    xy: Tensor

    def about(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """`xx` and `xy` measured from another origin."""
        xx = self.xx.addr(self.x, self.x, alpha=-1).addr_(self.x - x, self.x - x)
        return xx, self.xy.addr(self.x, self.y, alpha=-1).addr_(self.x - x, self.y - y)
