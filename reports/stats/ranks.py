"""Ranks and wins over contests. Errors are (models, contests), NaN where a model has no run."""

import numpy as np
from numpy.typing import NDArray

from .crossed import Array


def wins(errors: Array) -> NDArray[np.int_]:
    """(models, models): the contests in which the row's error is below the column's."""
    return np.asarray((errors[:, None] < errors[None]).sum(-1))


def meetings(errors: Array) -> NDArray[np.int_]:
    """(models, models): the contests that both entered."""
    entered = np.isfinite(errors).astype(int)
    return np.asarray(entered @ entered.T)


def ranks(errors: Array) -> Array:
    """In each contest: 1 is best, and ties share their ranks."""
    beaten = (errors[:, None] > errors[None]).sum(1)
    level = (errors[:, None] == errors[None]).sum(1)
    return np.asarray(beaten + (level + 1) / 2)


def average_ranks(errors: Array) -> Array | None:
    """Over the contests that all entered, if any."""
    complete = errors[:, np.isfinite(errors).all(0)]
    return np.asarray(ranks(complete).mean(-1)) if complete.size else None
