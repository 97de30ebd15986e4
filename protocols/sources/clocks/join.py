"""Joining channels that follow different clocks, over the time that all of them cover."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from ...episodes import Samples
from ...errors import InputError
from ..description import Unsettled
from ..recording import SAME_RATE, Recording
from .angles import unwrapped
from .resample import SampledChannels, divides, from_pieces, lowpassed, ticks
from .stamps import DAY

MIN_FINE = 8  # ticks of the filter to a sample; from here on its delay no longer depends on them
Span = tuple[float, float]


def on_one_axis(
    streams: Sequence[SampledChannels], rate_hz: float | None, together: bool
) -> list[SampledChannels]:
    """Streams whose times can be compared, merged where they are the same.

    With `together`, every clock is taken to have started at the same moment.
    """
    if lengths := [each.rows for each in streams if each.rows]:
        # Without clocks, tables cover the same time if one has a whole multiple of another's rows.
        if len(lengths) < len(streams) or any(each % min(lengths) for each in lengths):
            counts = ", ".join(f"{s.names[0]} has {s.rows or len(s.times)}" for s in streams)
            raise InputError(
                f"{streams[0].origin}: the columns differ in length: {counts}. "
                "To join them, name the clock of each under `time`"
            )
        scales = [min(lengths) / each / (rate_hz or 1) for each in lengths]
        streams = [
            replace(each, times=each.times * scale, step=each.step * scale)
            for each, scale in zip(streams, scales, strict=True)
        ]
    merged: list[SampledChannels] = []
    for stream in streams:
        lag = stream.times[0] - merged[0].times[0] if merged else 0
        if together or any(each.daily for each in streams):
            stream = replace(
                stream, times=stream.times - (lag if together else DAY * round(lag / DAY))
            )
        for index, other in enumerate(merged):
            if other.cuts == stream.cuts and np.array_equal(other.times, stream.times):
                samples = np.hstack([other.samples, stream.samples])
                periods = {**other.periods, **stream.periods}
                merged[index] = replace(
                    other, names=other.names + stream.names, samples=samples, periods=periods
                )
                break
        else:
            merged.append(stream)
    return merged


def needs_filter(streams: Sequence[SampledChannels], rate_hz: float) -> bool:
    """False if all streams have the rate already, and their stamps fall on the same ticks."""
    start = max(each.times[0] for each in streams)
    for each in streams:
        off = (each.times - start) * rate_hz - ticks(each.times - start, rate_hz)
        same_rate = 1 / SAME_RATE < each.step * rate_hz < SAME_RATE
        if not same_rate or abs(np.median(off)) > 0.1 or np.quantile(np.abs(off), 0.9) > 0.3:
            return True
    return False


def join(
    streams: Sequence[SampledChannels], rate_hz: float, slowest: float | None, start: float
) -> Recording:
    """The streams' channels side by side at `rate_hz`, from `start` on.

    Given the step of the `slowest` clock, every channel passes the same filter and is delayed
    alike. A channel that was filtered alone would lag, and the others would show its future.
    """
    spans = reduce(_shared, map(_spans, streams), [(start, math.inf)])
    if not spans:
        ranges = "; ".join(
            f"{s.names[0]} from {s.times[0]:.12g} to {s.times[-1]:.12g} s" for s in streams
        )
        raise Unsettled(
            f"{streams[0].origin}: the clocks share no time ({ranges}). Set `offset_s`: to "
            "`start` if they started together, or to the seconds to add, such as {loads: -12.5}",
            offset_s="start",
        )
    counts = [
        int((end - first) * rate_hz + (0.01 if slowest else 0.499)) + 1 for first, end in spans
    ]
    starts = [first for first, _ in spans]
    columns = [_pieces(each, starts, counts, rate_hz, slowest) for each in streams]
    return from_pieces([np.hstack(piece) for piece in zip(*columns, strict=True)], starts, rate_hz)


def _pieces(
    stream: SampledChannels,
    starts: list[float],
    counts: list[int],
    rate_hz: float,
    slowest: float | None,
) -> list[Samples]:
    """The stream's samples for `counts` ticks from each of `starts`."""
    ratio, edges = stream.ratio(rate_hz), np.array([0, *stream.cuts, len(stream.times)])
    whole = round(ratio) if divides(ratio) else math.ceil(2 * ratio)
    fine = whole * math.ceil(MIN_FINE / whole)
    samples, wrapped = (
        unwrapped(stream.samples, stream.names, stream.periods)
        if slowest
        else (stream.samples, None)
    )
    # Holding a value delays it by half its step, and averaging by half a tick. The rest is added.
    delay = (max((slowest or 0) - stream.step, 0) + (1 / MIN_FINE - 1 / fine) / rate_hz) / 2
    pieces = []
    for start, count in zip(starts, counts, strict=True):
        stretch = np.searchsorted(stream.times[edges[:-1]], start, side="right") - 1
        first, stop = edges[stretch : stretch + 2]
        near = np.searchsorted(
            stream.times,
            [start - delay - 1 / (fine * rate_hz), start + count / rate_hz],
            side="right",
        )
        rows = slice(max(first, near[0] - 1), min(stop, near[1]))
        times, values = stream.times[rows] - start, samples[rows]
        if wrapped:
            length = (count - 1) * fine + 1
            at = (times + delay) * rate_hz * fine
            held = np.r_[at, max(at[-1], length) + 1], np.vstack([values, values[-1]])
            pieces.append(wrapped(lowpassed(*held, fine, length)))
        else:
            pieces.append(
                values[np.searchsorted(ticks(times, rate_hz), np.arange(count), side="right") - 1]
            )
    return pieces


def _spans(stream: SampledChannels) -> list[Span]:
    return [(each[0], each[-1]) for each in np.split(stream.times, stream.cuts)]


def _shared(ours: list[Span], theirs: list[Span]) -> list[Span]:
    shared, a, b = [], 0, 0
    while a < len(ours) and b < len(theirs):
        first, end = max(ours[a][0], theirs[b][0]), min(ours[a][1], theirs[b][1])
        if first <= end:
            shared.append((first, end))
        a, b = (a + 1, b) if ours[a][1] < theirs[b][1] else (a, b + 1)
    return shared
