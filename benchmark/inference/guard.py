"""Refusing input that is plainly in other units, or at another rate, than the training data."""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...protocols.errors import InputError
from ...protocols.record import Record
from ...protocols.record.ranges import Ranges, pace

# Limits in multiples of a channel's reach: its furthest training value from the training mean.
FAR = 10  # for most of a window. Degrees for radians are 57, and an impact is brief.
ABSURD = 300  # for a single sample
USUAL_REACH = 3.0  # standard deviations, for a run that has not recorded its ranges
OTHER_RATE = 1.25  # time stamps jitter, so this is more than a clock's error
FASTER = 2  # times the pace of the fastest training window
# The rate belongs to the source and not to a window, so after the first calls a sample will do.
FIRST_CALLS, LATER_CALLS = 32, 256
WAY_ON = "To use it as it is, load the run with check=False, or pass --no-check."


class Guard:
    """If it is not `strict`, it refuses only values that are not finite."""

    def __init__(self, record: Record, strict: bool) -> None:
        self.record, self.strict = record, strict
        every = len(record.data.channels)
        self.ranges = record.ranges or Ranges(
            low=(-USUAL_REACH,) * every, high=(USUAL_REACH,) * every, pace=(0.0,) * every
        )
        self.columns = list(record.task.columns(record.data).window)
        self.reach = np.abs([self.ranges.low, self.ranges.high]).max(axis=0, initial=1)
        self.near = FAR * self.reach[self.columns].min()
        # No refusal has a sum of squares below this, and for one window that is the quickest test.
        self.calm = self.near**2 * min(record.history / 2, (ABSURD / FAR) ** 2)
        self.calls, self.warned = 0, not strict

    def check_windows(self, scaled: NDArray[np.float64], first: int = 0) -> None:
        """Standardised (n, steps, inputs). Messages number the windows from `first`."""
        if not (np.vdot(scaled, scaled) < self.calm or np.abs(scaled).max() < self.near):
            self._check(scaled, self.columns, lambda n, at: f"window {first + n}, sample {at}")
        self.calls += 1
        if not self.warned and (self.calls < FIRST_CALLS or not self.calls % LATER_CALLS):
            self._check_pace(scaled[:: len(scaled) // 8 + 1, : self.record.history], self.columns)

    def check_sequence(self, scaled: NDArray[np.float64], columns: list[int], origin: str) -> None:
        """Standardised (samples, columns), judged a history at a time."""
        length = min(len(scaled), self.record.history)
        if length:
            starts = np.r_[0 : len(scaled) - length : length, len(scaled) - length]
            windows = scaled[starts[:, None] + np.arange(length)]
            self._check(windows, columns, lambda n, at: f"{origin}, sample {starts[n] + at}")
            if not self.warned and length == self.record.history:
                self._check_pace(windows, columns)

    def check_rate(self, own: float | None, trained: float | None, origin: str) -> None:
        if self.strict and own and trained and not 1 / OTHER_RATE < own / trained < OTHER_RATE:
            raise InputError(
                f"{origin} has {own:.4g} samples a second, and the model was trained on "
                f"{trained:.4g}. Give it samples at that rate. {WAY_ON}"
            )

    def check_clock(self, frame: pd.DataFrame) -> None:
        """A data frame's time column, or an index of times, must advance at the training rate."""
        data = self.record.data
        if not data.rate_hz or len(frame) < 2:
            return
        names = {"t", "time", "time_s", *data.clocks} - {each.name for each in data.channels}
        clocks = [frame[each] for each in frame if {each, str(each).lower()} & names]
        for clock in [*clocks, *[frame.index.to_series()] * (frame.index.dtype.kind in "mM")][:1]:
            if clock.dtype.kind in "mM":
                seconds = clock.diff().median().total_seconds()
            elif clock.dtype.kind in "fiu" and (step := clock.diff().median()) > 0 and step != 1:
                # Its unit is the one of s, ms, µs and ns that suits best. Steps of 1 count rows.
                seconds = step / 1000 ** np.clip(round(np.log10(step * data.rate_hz) / 3), 0, 3)
            else:
                return
            origin = f"By '{clock.name or 'its index'}', the data frame"
            self.check_rate(1 / seconds if seconds > 0 else None, data.rate_hz, origin)

    def _check(
        self, windows: NDArray[np.float64], columns: list[int], place: Callable[[int, int], str]
    ) -> None:
        size = np.abs(windows) / self.reach[columns]
        wrong = ~(size < np.finfo(np.float32).max)
        if self.strict and not wrong.any():
            far = size > FAR
            lasting = 2 * far.sum(axis=1, keepdims=True) > self.record.history
            wrong = (far & lasting) | (size > ABSURD)
        for window, sample, column in np.argwhere(wrong)[:1]:
            index, value = columns[column], windows[window, sample, column]
            channel, scaler = self.record.data.channels[index], self.record.scalers.joined
            where = f"{place(window, sample)}, channel '{channel.name}'"
            if not np.isfinite(value):
                raise InputError(f"{where}: the value is not finite")
            scaled = np.array([value, self.ranges.low[index], self.ranges.high[index]])
            value, low, high = scaled * scaler.std[index] + scaler.mean[index]
            unit = f" {channel.unit}" if channel.unit else ""
            raise InputError(
                f"{where}: {value:.4g} is far outside the training range, about {low:.4g} to "
                f"{high:.4g}{unit}. Is it in another unit? {WAY_ON}"
            )

    def _check_pace(self, windows: NDArray[np.float64], columns: list[int]) -> None:
        """A bare array has no clock, so a low rate cannot be told from a fast motion: only warn."""
        fastest = np.take(self.ranges.pace, columns)
        # A larger motion changes faster at the same rate.
        larger = np.maximum(np.abs(windows).max(axis=1) / self.reach[columns], 1)
        excess = (pace(windows) / larger / np.where(fastest > 0, fastest, np.inf)).max(axis=0)
        if excess.max() > FASTER:
            data, self.warned = self.record.data, True
            rate = f"{data.rate_hz:.4g} Hz" if data.rate_hz else "the training rate"
            warnings.warn(
                f"channel '{data.channels[columns[excess.argmax()]].name}' changes "
                f"{excess.max():.1f} times as much from sample to sample as in any training "
                f"window. Is it sampled at {rate}? If not, the forecasts are wrong.",
                stacklevel=5,
            )
