"""How the training inputs tend to go on, so that an inversion can prefer motions like them."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..partition import Partition
from ..schema import Frozen
from .ranges import Ranges

KNOT_STEP = 1.2  # standard deviations that the fastest motion covers between two knots
MAX_SPACING, ORDER, WINDOWS = 32, 8, 4000
# Fitted as if to data with this much noise, since a perfectly predictable motion would forbid all
# others.
NOISE = 0.01


class MotionPrior(Frozen):
    """An autoregression of the standardised inputs' cubic B-spline coefficients."""

    spacing: int  # samples from one knot to the next
    # From a 1 and the latest knots' coefficients, oldest first, to the next knot's.
    weights: tuple[tuple[float, ...], ...]
    spread: tuple[float, ...]  # of what that leaves unexplained

    @classmethod
    def of(cls, train: Partition, columns: tuple[int, ...], ranges: Ranges) -> Self:
        inputs, pairs = train.samples[:, columns], train.starts(2)
        steps = np.sqrt(np.square(inputs[pairs + 1] - inputs[pairs]).mean(axis=0))
        fastest = max(*steps, *np.take(ranges.pace, columns), KNOT_STEP / MAX_SPACING)
        longest = max(each.samples for each in train.pieces)
        spacing = max(1, min(round(KNOT_STEP / fastest), longest // (2 * ORDER)))
        starts = train.starts(min((ORDER + 2) * spacing + 1, longest))
        offsets = np.minimum(spacing * np.arange(ORDER + 3), longest - 1)
        knots = coefficients(inputs[starts[:: len(starts) // WINDOWS + 1, None] + offsets])
        rows = np.c_[np.ones(len(knots)), knots.reshape(len(knots), -1)]
        moments = rows.T @ rows / len(rows) + NOISE**2 * np.eye(rows.shape[1])
        past, new = slice(-len(columns)), slice(-len(columns), None)
        weights = np.linalg.solve(moments[past, past], moments[past, new])
        left = moments[new, new] - moments[new, past] @ weights
        return cls(
            spacing=spacing, weights=weights.tolist(), spread=np.sqrt(left.diagonal()).tolist()
        )

    @property
    def order(self) -> int:
        return (len(self.weights) - 1) // len(self.spread)


def coefficients(values: NDArray[Any]) -> NDArray[np.float64]:
    """Those of a spline near the (..., knots, channels) values, for all but the outer two knots."""
    sharpened = 8 * values[..., 1:-1, :] - values[..., :-2, :] - values[..., 2:, :]
    return np.asarray(sharpened / 6, np.float64)
