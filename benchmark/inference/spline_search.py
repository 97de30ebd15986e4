"""The search for smooth inputs that make a `+future` model give desired outputs.

The inputs are a cubic B-spline, since loads are very sensitive to roughness. Many motions give
nearly the same loads, and a model errs on those unlike its training data, so unusual coefficients
are penalised. They are found by least squares over a few knots at a time, each solve starting from
the last, so the cost is linear in the length. Derivatives are finite differences over one batch,
which needs nothing of the model but its forecasts.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.interpolate import BSpline
from scipy.optimize import least_squares

from ...protocols.record.motion import MotionPrior, coefficients
from .forecast import Forecast, Scaled

Array = NDArray[np.float64]
FREE_KNOTS, ADVANCE = 8, 2  # knots that a solve may move, and how many of them are new
POINTS = 3  # for each knot, at which the outputs are compared
EVALUATIONS, TOLERANCE = 8, 0.01  # of one solve
NUDGE = 0.01  # the finite difference
# Weights against the outputs' error.
PRIOR = 0.6  # times the model's own RMS error, so that an exact model is inverted exactly
TIE = 10  # of the spline to the end of the given motion
LIMIT = 30  # of going beyond the limits


@dataclass(frozen=True, eq=False)
class SplineSearch:
    """All is standardised. Sample 0 is the first desired one, and knot 0 lies two before it."""

    forecast: Forecast
    steps: int  # of the model's window
    prior: MotionPrior
    model_error: float  # MSE
    samples: Scaled  # the inputs and the context: as given before sample 0, then over `desired`
    desired: Scaled
    limits: Array  # (2, inputs)
    from_guess: bool  # start from the inputs in `samples`, and not from what the prior expects

    def solve(self) -> Array:
        """The inputs over `desired`."""
        spacing, order, length = self.prior.spacing, self.prior.order, len(self.desired)
        count, lead = -(-length // spacing) + 4, self._lead
        padding = (lead + length - len(self.samples), 4 * spacing), (0, 0)
        samples = np.pad(self.samples.astype(float), padding, "edge")
        inputs = samples[:, : self.limits.shape[1]]
        knots = coefficients(inputs[lead - (order + 3) * spacing :: spacing])
        done = 2
        for stop in [*range(4 + ADVANCE, count, ADVANCE), count]:
            for knot in () if self.from_guess else range(done, stop):
                # A solve that begins far beyond the limits does not find its way back.
                expected = self._expected(knots[knot : order + knot + 1])
                knots[order + knot] = expected.clip(*self.limits)
            first, done = max(0, stop - FREE_KNOTS), stop
            block = knots[first : order + stop]
            residuals = partial(self._residuals, samples, block, (first - 4) * spacing)
            block[order:] += self._step(residuals, block[order:].size).reshape(stop - first, -1)
            begin, end = max(0, first - 4) * spacing, (stop - 4) * spacing
            inputs[lead + begin : lead + end] = self._motion(block)[begin - end :]
        return inputs[lead : lead + length].clip(*self.limits)

    def _step(self, residuals: Callable[[Array], Array], size: int) -> Array:
        """The change of the free coefficients that least squares finds."""

        def jacobian(change: Array) -> Array:
            found = residuals(change + np.vstack([np.zeros(size), NUDGE * np.eye(size)]))
            return np.transpose(found[1:] - found[:1]) / NUDGE

        def single(change: Array) -> Array:
            return residuals(change[None]).ravel()

        return least_squares(
            single, np.zeros(size), jacobian, ftol=TOLERANCE, max_nfev=EVALUATIONS
        ).x

    def _residuals(self, samples: Array, block: Array, begin: int, changes: Array) -> Array:
        """A row for each of the `changes` to the free knots, whose motion starts at `begin`."""
        order, spacing, width = self.prior.order, self.prior.spacing, block.shape[1]
        blocks = np.repeat(block[None], len(changes), axis=0)
        blocks[:, order:] += changes.reshape(len(changes), -1, width)
        motion = self._motion(blocks)
        given, motion = np.split(motion, [max(0, -begin)], axis=1)
        given, begin = given[:, -spacing:], max(0, begin)
        motion = motion[:, : len(self.desired) - begin]
        tail = samples[self._lead - given.shape[1] : self._lead, :width]
        recent = sliding_window_view(blocks, order + 1, axis=1).swapaxes(2, 3)
        unusual = (recent[..., -1, :] - self._expected(recent)) / self.prior.spread
        parts = [
            self._errors(samples, begin, motion),
            unusual * self._prior_weight,
            (given - tail) * TIE / spacing**0.5,
            (motion - motion.clip(*self.limits)) * self._limit_weight / spacing**0.5,
        ]
        return np.hstack([each.reshape(len(changes), -1) for each in parts])

    def _errors(self, samples: Array, begin: int, motions: Array) -> Array:
        """Of the outputs at a few samples. Each is the last step of its window's forecast."""
        count, length, width = motions.shape
        stride = max(1, self.prior.spacing // POINTS)
        points = np.arange(length - 1, -1, -stride)
        here = samples[self._lead + begin - self.steps + 1 : self._lead + begin + length]
        signals = np.repeat(here[None].astype(np.float32), count, axis=0)
        signals[:, -length:, :width] = motions
        # Until a motion departs from the first one, their outputs are the same.
        own = np.logical_or.accumulate((motions != motions[0]).any(axis=2), axis=1)[:, points]
        own[0] = True
        motion, point = np.nonzero(own)
        windows = sliding_window_view(signals, self.steps, axis=1).swapaxes(2, 3)
        found = self.forecast(np.ascontiguousarray(windows[motion, points[point]]))[:, -1]
        outputs = np.repeat(found[None, : len(points)], count, axis=0)
        outputs[own] = found
        missed = np.nan_to_num(outputs - self.desired[begin + points], nan=1e3)
        return np.asarray(missed * (stride / self.prior.spacing) ** 0.5, np.float64)

    def _motion(self, blocks: Array) -> Array:
        """From where the first free knot begins to act, as far as the knots decide the spline."""
        acting = blocks[..., self.prior.order - 3 :, :]
        free = acting.shape[-2] - 3
        return self._basis[: free * self.prior.spacing, : free + 3] @ acting

    def _expected(self, recent: Array) -> Array:
        """What the prior expects of the last of (..., order + 1, inputs), given the others."""
        before = recent[..., :-1, :].reshape(*recent.shape[:-2], -1)
        return self._weights[:1].ravel() + before @ self._weights[1:]

    @cached_property
    def _weights(self) -> Array:
        return np.array(self.prior.weights)

    @cached_property
    def _basis(self) -> Array:
        times = np.arange(FREE_KNOTS * self.prior.spacing) / self.prior.spacing
        return BSpline.design_matrix(times, np.arange(-3.0, FREE_KNOTS + 4), 3).toarray()

    @cached_property
    def _lead(self) -> int:
        """The samples before sample 0 that the model or the prior may read."""
        given = len(self.samples) - len(self.desired)
        return max(given, self.steps, (self.prior.order + 3) * self.prior.spacing)

    @cached_property
    def _prior_weight(self) -> float:
        return PRIOR * float(np.clip(self.model_error**0.5, 1e-3, 0.2))

    @cached_property
    def _limit_weight(self) -> float:
        """It must outweigh the error of a request that is far out of reach."""
        return LIMIT * max(1.0, float(np.abs(self.desired).max()) / 3)
