"""Bringing samples to a rate, without drawing on the future or bridging a gap."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...episodes import Samples
from ...errors import InputError
from ..recording import SAME_RATE, Recording, Times, check_values
from .angles import unwrapped
from .time import Spacing, mean_step

MIN_RATIO, MAX_RATIO = 1 / 20, 10_000  # of the recorded rate to the one asked for


@dataclass(frozen=True, eq=False)
class SampledChannels:
    """Channels that were sampled together, about `step` seconds apart."""

    origin: str
    names: list[str]
    samples: Samples
    times: Times
    cuts: tuple[int, ...]
    step: float
    spacing: Spacing = "even"
    periods: Mapping[str, float] = field(default_factory=dict)  # of angles, where stated
    rows: int | None = None  # if there is no clock, the table's length; `times` then count rows
    daily: bool = False  # whether `times` began at some midnight

    def ratio(self, rate_hz: float) -> float:
        """The recorded rate over `rate_hz`, if that is within the limits."""
        if not MIN_RATIO <= (ratio := 1 / (self.step * rate_hz)) <= MAX_RATIO:
            raise InputError(
                f"{self.origin}: recorded at {1 / self.step:.4g} Hz, and rate_hz is {rate_hz:g}. "
                f"The limit is {1 / MIN_RATIO:g} times higher or {MAX_RATIO:,} times lower. "
                "Is time_unit right?"
            )
        seconds = sum(each[-1] - each[0] for each in np.split(self.times, self.cuts))
        check_values(rate_hz * seconds * max(len(self.names), ratio), f"{self.origin}, resampled")
        return ratio


def resample(stream: SampledChannels, rate_hz: float) -> Recording:
    """Bring each unbroken stretch to `rate_hz` by itself."""
    ratio = stream.ratio(rate_hz)
    times = np.split(stream.times, stream.cuts)
    if ratio < SAME_RATE:
        stretches = zip(times, np.split(stream.samples, stream.cuts), strict=True)
        pieces = [s[np.bincount(ticks(t - t[0], rate_hz)).cumsum() - 1] for t, s in stretches]
    else:
        ratio = max(1 / (mean_step(stream.times) * rate_hz), SAME_RATE)
        # Where the rates divide, the samples are the fine grid; elsewhere they fall between.
        fine, parts = (round(ratio), 1) if divides(ratio) else (math.ceil(4 * ratio), 64)
        samples, wrapped = unwrapped(stream.samples, stream.names, stream.periods)
        pieces = []
        for own, values in zip(times, np.split(samples, stream.cuts), strict=True):
            at = ticks(own - own[0], rate_hz * fine * parts) / parts
            pieces.append(wrapped(lowpassed(at, values, fine, int(at[-1] + 1e-9) + 1)))
    return from_pieces(pieces, [each[0] for each in times], rate_hz)


def from_pieces(pieces: list[Samples], starts: list[float], rate_hz: float) -> Recording:
    times = [t + np.arange(len(each)) / rate_hz for t, each in zip(starts, pieces, strict=True)]
    cuts = np.cumsum([len(each) for each in pieces[:-1]], dtype=int)
    return Recording(np.concatenate(pieces), tuple(cuts.tolist()), np.concatenate(times))


def divides(ratio: float) -> bool:
    return ratio > 0.5 and abs(ratio / round(ratio) - 1) < 0.01


def ticks(times: Times, rate_hz: float) -> NDArray[np.intp]:
    """A stamp counts as its nearest tick. Just under a half, so that rounding decides no tie."""
    return np.asarray(np.ceil(times * rate_hz - 0.499), dtype=np.intp)


def lowpassed(at: Times, samples: Samples, fine: int, count: int) -> Samples:
    """Every `fine`th of `count` ticks, for samples that are held from the ticks `at`.

    The held values are averaged over each tick, filtered forwards only, and thinned out.
    """
    from scipy.signal import sosfilt

    grid, spans = np.arange(-1, count, dtype=np.float64), np.diff(at)
    channels = []
    for values in samples.T:
        # The filter starts at rest on the first value, so an offset causes no transient.
        area = np.r_[0, np.cumsum((values[:-1] - values[0]) * spans)]
        means = np.diff(np.interp(grid, at, area))
        channels.append(sosfilt(_lowpass(fine), means)[::fine] + values[0])
    return np.stack(channels, axis=1)


@cache
def _lowpass(fine: int) -> Any:
    """60 dB down from the new Nyquist frequency on."""
    from scipy.signal import cheby2

    return cheby2(10, 60, 1 / fine, output="sos")
