"""Penalised least squares from whole windows to whole forecasts.

It is solved from second moments, so the windows are read once and never held.
"""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from ..contract import Batches

# Against the mean squared error. Smaller ones give weights too large to apply in float32.
PENALTIES = tuple(10 ** (exponent / 2) for exponent in range(-16, 9))
_STRIP = 128


class LeastSquares:
    """`axes` are the principal axes of the flattened windows, and `variances` those along them."""

    def __init__(self, train: Batches) -> None:
        self._seen = seen = _Moments.of(train)
        covariance, cross = seen.about(seen.x, seen.y)
        variances, self.axes = torch.linalg.eigh(covariance)
        self.variances = variances.clamp(min=0)
        self._along_axes = self.axes.T @ cross

    def solve(self, penalty: float) -> tuple[Tensor, Tensor]:
        """The weight (features, targets), and the intercept, which is not penalised."""
        # Without a penalty, directions in which no window varies are left out.
        spread = self.variances + penalty
        spread = spread.where(spread > 1e-14 * self.variances[-1], torch.inf)
        weight = self.axes @ (self._along_axes / spread[:, None])
        return weight, self._seen.y - self._seen.x @ weight

    def best_penalty(self, held_out: Batches) -> float:
        covariance, cross = _Moments.of(held_out).about(self._seen.x, self._seen.y)

        def error(penalty: float) -> float:
            """Up to the targets' own variance, which no weight changes."""
            weight, _ = self.solve(penalty)
            return float((weight * (covariance @ weight - 2 * cross)).sum())

        return min(PENALTIES, key=error)


class _Moments(NamedTuple):
    """Means over windows of the flattened history x, the target y and their outer products."""

    x: Tensor
    y: Tensor
    xx: Tensor
    xy: Tensor

    @classmethod
    def of(cls, batches: Batches) -> Self:
        """In float64: float32 loses the small variances of smooth, nearly collinear samples."""
        features, targets = (each[0].numel() for each in next(iter(batches)))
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
        return cls(x, y, upper.triu() + upper.triu(1).T, xy)

    def about(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """`xx` and `xy` measured from another origin."""
        xx = self.xx.addr(self.x, self.x, alpha=-1).addr_(self.x - x, self.x - x)
        return xx, self.xy.addr(self.x, self.y, alpha=-1).addr_(self.x - x, self.y - y)
