"""When each row was really sampled, and how evenly."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ...episodes import Samples
from ..recording import SAME_RATE, Times

GAP_STEPS = 5
Spacing = Literal["even", "lost frames", "uneven"]


def sample_times(
    times: Times, samples: Samples, rate_hz: float | None
) -> tuple[Times, NDArray[np.intp]]:
    """Rising times for rows with coarse or arrival stamps, and the first rows after lost bursts."""
    spread = _spread(times) if (np.diff(times) == 0).any() else times
    steps = np.diff(spread)
    settled = spread is not times and np.mean(np.abs(steps / np.median(steps) - 1) < 0.02) >= 0.95
    if not settled and (bursts := _unbunched(times, samples, rate_hz)):
        return bursts
    return spread, np.empty(0, np.intp)


def mean_step(times: Times) -> float:
    return float(np.diff(times)[_unbroken(times)].mean())


def sample_step(times: Times, samples: Samples) -> tuple[float, Spacing]:
    """The time between samples, dropouts aside, and how they are spaced."""
    unbroken = _unbroken(times)
    steps = np.diff(times)[unbroken]
    if steps.max() < 1.2 * steps.min():
        return float(steps.mean()), "even"
    for rough in np.quantile(steps, [0.5, 0.1], method="lower"):
        frames = _frames(steps, rough)
        if frames is not None and not _merely_rounded(frames, unbroken, samples):
            return float(steps.sum() / frames.sum()), "lost frames"
    sums = np.convolve(steps, np.ones(min(8, len(steps) // 4 + 1)), "valid")
    low, median, high = np.quantile(sums, [0.05, 0.5, 0.95])
    uneven = len(steps) > 8 and high - low > (0.35 if len(steps) > 30 else 1) * median
    return float(steps.mean()), "uneven" if uneven else "even"


def _unbroken(times: Times) -> NDArray[np.bool_]:
    """Which steps are no dropouts."""
    span = min(max(len(times) // 16, 1), 16)
    return np.asarray(np.diff(times) <= GAP_STEPS * np.median(times[span:] - times[:-span]) / span)


def _frames(steps: Times, rough: float) -> Times | None:
    """The frames in each step, if all steps are whole frames and some frames were lost."""
    exact = steps / steps[np.abs(steps / rough - 1) < 0.4].mean()
    frames, jitter = np.rint(exact), max(1 - np.quantile(exact, 0.01), 0.05)
    # A stamp that is only late makes the step beside it short.
    beside = np.minimum(np.r_[exact[1:], 1], np.r_[1, exact[:-1]])
    long = (exact - 1 > max(0.5, 1.5 * jitter)) & (exact + beside > 2.6)
    if jitter > 0.45 or not long.any() or np.std(exact - frames) > 0.2:
        return None
    return frames if np.mean(np.abs(exact - frames)[long] <= 1.5 * jitter) >= 0.9 else None


def _merely_rounded(frames: Times, unbroken: NDArray[np.bool_], samples: Samples) -> bool:
    """60 Hz stamped in hundredths has double steps too, but the signal moves no further in them."""
    if frames.max() > 2 or frames.mean() < 1.02:
        return False
    jumps = np.abs(np.diff(samples, axis=0))[unbroken]
    regular = np.ptp(np.convolve(frames, np.ones(min(32, len(frames) // 2)), "valid")) <= 1
    smooth = np.any(np.nan_to_num(jumps).mean(axis=0) < 0.5 * np.nan_to_num(samples).std(axis=0))
    return bool(regular or smooth) and _further(jumps, frames == 2) < 1.4


def _further(jumps: Samples, long: NDArray[np.bool_]) -> float:
    """How many times further a typical channel moves in the `long` steps than in the others."""
    across, inside = (np.nan_to_num(jumps[each]).mean(axis=0) for each in (long, ~long))
    return float(np.median(across[inside > 0] / inside[inside > 0])) if inside.any() else 1


def _spread(times: Times) -> Times:
    """Rows with one stamp share the time until the next, unless that would hide a dropout."""
    stamps, first, counts = np.unique(times, return_index=True, return_counts=True)
    spans = np.diff(stamps)
    steps = spans / counts[:-1]
    usual = np.median(steps[1:] if len(steps) == 2 else steps)
    unfilled = spans - usual * counts[:-1] > np.maximum((GAP_STEPS - 1) * usual, 0.05 * spans)
    steps = np.r_[np.where(unfilled, usual, steps), usual]
    if counts[0] < np.median(counts[1:-1] if len(counts) > 2 else counts) and spans[
        0
    ] < 1.5 * np.median(spans):
        steps[0] = min(steps[0], usual)  # the recording began in the middle of a tick
        stamps[0] = stamps[1] - counts[0] * steps[0]
    rank = np.arange(len(times)) - first.repeat(counts)
    return np.asarray(stamps.repeat(counts) + rank * steps.repeat(counts))


def _unbunched(
    times: Times, samples: Samples, rate_hz: float | None
) -> tuple[Times, NDArray[np.intp]] | None:
    """Even times for rows that a steady sensor delivered in bursts; None for any others."""
    from scipy.ndimage import minimum_filter1d

    steps = np.diff(times)
    span = max(len(steps) // 8, 1)
    mean = np.median(times[span:] - times[:-span]) / span
    stated = bool(rate_hz and 1 / SAME_RATE < mean * rate_hz < SAME_RATE)
    within = steps < (0.6 if stated else 0.35) * mean
    if within.mean() < 0.2 or (~within).sum() < 3:
        return None
    within = steps < max(0.6 * mean, 0.25 * np.median(steps[~within]))
    last = np.r_[np.flatnonzero(~within), len(steps)]
    exact = np.median(steps[within]) == 0
    if exact and len(last) < 8:
        return None
    # Blocks with real pauses between them are slow to come, or the signal jumps at each.
    slow = np.median(steps[~within]) > 0.25 and np.median(steps[within]) > 0.05 * mean
    if not exact and (
        (slow and not stated) or _further(np.abs(np.diff(samples, axis=0)), ~within) > 2.5
    ):
        return None
    # A coarse clock gives the time of a tick's first row; a burst arrives after its last row.
    anchors = np.r_[0, last[:-1] + 1][1:] if exact else last
    stamps, reach = times[anchors], min(max(len(anchors) // 8, 1), 16)
    step = np.median((stamps[reach:] - stamps[:-reach]) / (anchors[reach:] - anchors[:-reach]))
    # Rows were lost where the wait for them grows for good; after a mere stall it shrinks again.
    wait = stamps - anchors * step
    before = minimum_filter1d(wait, 9, mode="nearest", origin=4)[:-1]
    after = minimum_filter1d(wait, 9, mode="nearest", origin=-4)[1:]
    limit = max(1.5 * step, 2 * np.quantile(np.abs(np.diff(wait)), 0.75))
    lost = np.flatnonzero((after - before > limit) & (np.diff(wait) > limit)) + 1
    cuts = anchors[lost] if exact else anchors[lost - 1] + 1
    pieces = []
    for rows, own in zip(
        np.split(np.arange(len(times)), cuts), np.split(anchors, lost), strict=True
    ):
        slope = np.polyfit(own - own[0], times[own] - times[own[0]], 1)[0] if len(own) > 3 else step
        if rate_hz and abs(slope - 1 / rate_hz) * len(rows) < limit + 2 * step:
            slope = 1 / rate_hz
        late = times[own] - times[own[0]] - (own - own[0]) * slope
        if np.quantile(late, 0.9) - np.quantile(late, 0.1) > 4 * np.median(np.diff(stamps)):
            return None  # the rate itself wanders
        pieces.append(times[own[0]] + np.quantile(late, 0.1) + (rows - own[0]) * slope)
    even = np.concatenate(pieces)
    return (even, cuts) if (np.diff(even) > 0).all() else None
