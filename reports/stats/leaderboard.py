"""One standing from many contests. Errors are (models, contests), NaN where a model has none."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .crossed import ALPHA, TINY, Array
from .ranks import ranks

RESAMPLES = 2000


class WithInterval(NamedTuple):
    value: Array  # (models,)
    interval: Array | None  # (2, models), and None with one contest


class Standing(NamedTuple):
    relative_error: WithInterval  # the geometric mean, over the baseline's
    win_rate: WithInterval  # against the other models, a tie counting half
    rank: WithInterval


def standing(errors: Array, data_set: NDArray[np.int_], baseline: int) -> Standing:
    """`data_set` numbers each contest's from 0. Every data set has the same weight.

    A model without a result ranks last there, and is given the worst error of the others.
    """
    logs = np.log(np.maximum(np.where(np.isnan(errors), np.nanmax(errors, 0), errors), TINY))
    places, rivals = ranks(np.where(np.isnan(errors), np.inf, errors)), max(len(errors) - 1, 1)
    sizes = np.bincount(data_set)
    weights, resampled = 1 / sizes[data_set] / len(sizes), _resampled(data_set)

    def mean(values: Array) -> tuple[Array, Array | None]:
        bounds = np.quantile(resampled @ values.T, [ALPHA / 2, 1 - ALPHA / 2], axis=0)
        return values @ weights, bounds if len(data_set) > 1 else None

    value, bounds = mean(logs - logs[baseline])
    return Standing(
        WithInterval(np.exp(value), None if bounds is None else np.exp(bounds)),
        WithInterval(*mean((len(errors) - places) / rivals)),
        WithInterval(*mean(places)),
    )


def _resampled(data_set: NDArray[np.int_]) -> Array:
    """(resamples, contests): their weights after drawing data sets, and contests within each."""
    random, sizes = np.random.default_rng(0), np.bincount(data_set)

    def shares(count: int) -> Array:
        return random.multinomial(count, np.full(count, 1 / count), RESAMPLES) / count

    weights = shares(len(sizes))[:, data_set]
    for each, size in enumerate(sizes):
        weights[:, data_set == each] *= shares(size)
    return weights
