"""From time stamps to evenly spaced samples, without drawing on the future or bridging a gap."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from ...episodes import Samples
from ...errors import InputError
from ..recording import SAME_RATE, Recording, Times, check_values

GAP_STEPS = 5
MIN_RATIO, MAX_RATIO = 1 / 20, 10_000  # of the recorded rate to the one asked for


def distinct_times(times: Times, samples: Samples) -> tuple[Times, Samples]:
    """Resolve repeated stamps, which come from rows written twice or from a coarse clock."""
    repeated = np.diff(times) == 0
    if not repeated.any():
        return times, samples
    copied = repeated & (np.diff(samples, axis=0) == 0).all(axis=1)
    # Under a coarse clock most repeats differ, or else a resting rig makes nearly all rows equal.
    if 2 * copied.sum() > repeated.sum() and copied.mean() <= 0.6:
        times, samples = times[np.r_[True, ~copied]], samples[np.r_[True, ~copied]]
    return _spread(times), samples


def _spread(times: Times) -> Times:
    """Rows with one stamp share the time until the next, unless that would hide a dropout."""
    stamps, first, counts = np.unique(times, return_index=True, return_counts=True)
    spans = np.diff(stamps)
    steps = spans / counts[:-1]
    usual = np.median(steps)
    unfilled = spans - usual * counts[:-1] > np.maximum((GAP_STEPS - 1) * usual, 0.05 * spans)
    steps = np.r_[np.where(unfilled, usual, steps), usual]
    if counts[0] < np.median(counts) and spans[0] < 1.5 * np.median(spans):
        steps[0] = min(steps[0], usual)  # the recording began in the middle of a tick
        stamps[0] = stamps[1] - counts[0] * steps[0]
    rank = np.arange(len(times)) - first.repeat(counts)
    return np.asarray(stamps.repeat(counts) + rank * steps.repeat(counts))


def sample_step(times: Times) -> float:
    """The mean time between samples, dropouts aside. Samples may arrive in bursts."""
    span = min(max(len(times) // 16, 1), 16)
    rough = np.median(times[span:] - times[:-span]) / span
    steps = np.diff(times)
    return float(steps[steps <= GAP_STEPS * rough].mean())


def resample(recording: Recording, step: float, rate_hz: float, origin: str) -> Recording:
    """Bring each unbroken stretch, with samples about `step` apart, to `rate_hz` by itself."""
    assert recording.times is not None
    ratio = 1 / (step * rate_hz)
    if not MIN_RATIO <= ratio <= MAX_RATIO:
        raise InputError(
            f"{origin}: recorded at {1 / step:.4g} Hz, and rate_hz is {rate_hz:g}. The limit is "
            f"{1 / MIN_RATIO:g} times higher or {MAX_RATIO:,} times lower. Is time_unit right?"
        )
    times = np.split(recording.times, recording.cuts)
    stretches = zip(times, np.split(recording.samples, recording.cuts), strict=True)
    count = rate_hz * sum(each[-1] - each[0] for each in times)
    check_values(count * max(recording.samples.shape[1], ratio), f"{origin}, resampled")
    if ratio < SAME_RATE:  # each tick takes the latest sample
        pieces = [s[np.bincount(_ticks(t, rate_hz)).cumsum() - 1] for t, s in stretches]
    else:
        pieces = list(_lowered(stretches, rate_hz, ratio))
    ticks = [t[0] + np.arange(len(s)) / rate_hz for t, s in zip(times, pieces, strict=True)]
    cuts = np.cumsum([len(each) for each in pieces[:-1]], dtype=int)
    return Recording(np.concatenate(pieces), tuple(cuts.tolist()), np.concatenate(ticks))


def _ticks(times: Times, rate_hz: float) -> NDArray[np.intp]:
    """A stamp counts as its nearest tick. Just under a half, so that rounding decides no tie."""
    return np.asarray(np.ceil((times - times[0]) * rate_hz - 0.499), dtype=np.intp)


def _lowered(
    stretches: Iterable[tuple[Times, Samples]], rate_hz: float, ratio: float
) -> Iterator[Samples]:
    """Average the held samples over the steps of a fine grid, filter forwards only, thin out."""
    from scipy.signal import cheby2, sosfilt

    # Where the rates divide, the samples are that grid; elsewhere they fall between its ticks.
    divides = abs(ratio / round(ratio) - 1) < 0.01
    fine, parts = (round(ratio), 1) if divides else (math.ceil(4 * ratio), 64)
    lowpass = cheby2(10, 60, 1 / fine, output="sos")  # 60 dB down from the new Nyquist rate on
    for times, samples in stretches:
        at = _ticks(times, rate_hz * fine * parts) / parts
        grid = np.arange(-1, at[-1] + 1e-9)
        channels = []
        for values in samples.T:
            # The filter starts at rest on the first value, so an offset causes no transient.
            area = np.r_[0, np.cumsum((values[:-1] - values[0]) * np.diff(at))]
            means = np.diff(np.interp(grid, at, area))
            channels.append(sosfilt(lowpass, means)[::fine] + values[0])
        yield np.stack(channels, axis=1)
