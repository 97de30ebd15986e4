"""How much a model that was still improving might gain from more training."""

from math import log
from statistics import fmean

from ..protocols.record import Run
from .rows import Row
from .stats.crossed import TINY

DOUBLINGS = 3  # of the steps, over which the last gain is taken to go on
MOST = 10  # times less error


def headroom(row: Row) -> float:
    """The logarithm of the factor by which its MSE might yet fall, from validation data alone."""
    return fmean(_headroom(run) if run.record.still_improving else 0 for run in row.runs)


def _headroom(run: Run) -> float:
    """From the last doubling of the steps, which a curve of one point does not show."""
    curve, record = run.details.curve, run.record
    earlier = [each.validation_loss for each in curve if 2 * each.step <= curve[-1].step]
    earlier = earlier or [each.validation_loss for each in curve[:-1]]
    if not earlier:
        return log(MOST)
    gain = log(max(min(earlier), TINY) / max(record.validation_loss, TINY))
    return min(DOUBLINGS * max(gain, 0), log(MOST))
