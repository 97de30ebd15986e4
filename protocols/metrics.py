"""Error measures: pure functions of the errors of every window, (windows, steps, channels)."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

import numpy as np
from numpy.typing import NDArray

from .schema import Frozen

LEVELS = 201


class Errors(Frozen):
    mse: float
    mae: float
    p95: float  # the 95th percentile of absolute error

    def in_units(self, std: float) -> "Errors":
        """One channel's standardised errors in its physical unit."""
        return Errors(mse=self.mse * std**2, mae=self.mae * std, p95=self.p95 * std)


class Scores(Frozen):
    """Standardised errors pooled over all windows, and the same by channel and by step."""

    windows: int
    overall: Errors
    per_channel: tuple[Errors, ...]
    per_channel_physical: tuple[Errors, ...]
    per_step: tuple[Errors, ...]


class ChannelErrors(Frozen):
    """One channel of one episode in physical units, with the moments of what was measured."""

    mse: float
    mae: float
    mean: float
    variance: float


class EpisodeErrors(Errors):
    episode: str
    windows: int
    channels: tuple[ChannelErrors, ...] = ()


class Quantiles(Frozen):
    """Of the absolute standardised error, at evenly spaced levels from 0 to 1.

    Percentiles do not average, so the P95 of several folds is worked out from these.
    """

    overall: tuple[float, ...]
    per_channel: tuple[tuple[float, ...], ...]


def pool(errors: NDArray[np.float32]) -> Errors:
    size = np.abs(errors)
    return Errors(
        mse=float(np.square(size).mean(dtype=np.float64)),
        mae=float(size.mean(dtype=np.float64)),
        p95=float(np.percentile(size, 95, overwrite_input=True)),
    )


def score(errors: NDArray[np.float32], std: Sequence[float]) -> Scores:
    per_channel = tuple(pool(each) for each in errors.transpose(2, 0, 1))
    return Scores(
        windows=len(errors),
        overall=pool(errors),
        per_channel=per_channel,
        per_channel_physical=tuple(map(Errors.in_units, per_channel, std)),
        per_step=tuple(pool(each) for each in errors.transpose(1, 0, 2)),
    )


def score_episodes(
    errors: NDArray[np.float32],
    counts: dict[str, int],
    std: Sequence[float] = (),
    moments: Iterable[NDArray[np.float64]] = (),
) -> tuple[EpisodeErrors, ...]:
    """`counts` gives each episode's number of windows, in the order of `errors`.

    With `std` and each episode's physical `moments`, (2, channels), its channels are scored too.
    """
    counts = {episode: count for episode, count in counts.items() if count}
    parts = np.split(errors, np.cumsum(list(counts.values()))[:-1])
    return tuple(
        EpisodeErrors(
            episode=episode,
            windows=len(part),
            channels=() if measured is None else score_channels(part, std, measured),
            **pool(part).model_dump(),
        )
        for episode, part, measured in zip_longest(counts, parts, moments)
    )


def quantiles(errors: NDArray[np.float32]) -> Quantiles:
    def of(values: NDArray[np.float32]) -> tuple[float, ...]:
        ordered = np.sort(np.abs(values), axis=None)
        return tuple(ordered[np.linspace(0, len(ordered) - 1, LEVELS).round().astype(int)].tolist())

    return Quantiles(overall=of(errors), per_channel=tuple(map(of, errors.transpose(2, 0, 1))))


def score_channels(
    errors: NDArray[np.float32], std: Sequence[float], moments: NDArray[np.float64]
) -> tuple[ChannelErrors, ...]:
    return tuple(
        ChannelErrors(
            mse=float(np.square(each).mean(dtype=np.float64)) * spread**2,
            mae=float(np.abs(each).mean(dtype=np.float64)) * spread,
            mean=mean,
            variance=variance,
        )
        for each, spread, (mean, variance) in zip(
            errors.transpose(2, 0, 1), std, moments.T, strict=True
        )
    )
