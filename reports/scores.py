"""The long table of scores, from which every table, test and figure derives, and its metrics.

A line holds the errors of one data set, task, horizon, model, fold, seed and episode. Each `Row`
of a report has its own lines, as a `ScoreTable`, and `frames.score_frame` joins them all.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..protocols.record import Channel, ChannelErrors, EpisodeErrors, Errors, Quantiles, Scores
from .stats.crossed import Array

# A structured array with `weight` and the fields below. Each of those has a last axis of 1 +
# channels: first all channels standardised, then each in its physical unit. NaN is "not known".
Lines = NDArray[Any]
MEASURES = ("mse", "mae", "p95", "mean", "variance")  # the last two are of the measured values


@dataclass(frozen=True)
class Metric:
    title: str
    error: Callable[[Lines], Array]  # lower is better; it keeps the lines' last axis
    root: bool = False  # it is the square root of a mean over windows, or nearly so
    squared: bool = False  # it grows with the square of the errors
    physical: bool = False  # all channels together have it only if they share a unit
    complement: bool = False  # it is shown as one minus the error, so higher is better

    def shown(self, error: Array) -> Array:
        return 1 - error if self.complement else error


def _with_mean(by_channel: Array) -> Array:
    return np.concatenate([by_channel.mean(-1, keepdims=True), by_channel], -1)


def _unexplained(lines: Lines) -> Array:
    """The share of the measured variance. A constant signal has none to explain."""
    mse, variance = lines["mse"][..., 1:], lines["variance"][..., 1:]
    varies = variance > 1e-12 * np.square(lines["mean"][..., 1:])
    return _with_mean(mse / np.where(varies, variance, np.nan))


# One entry here adds a metric to the tables, tests, figures and `results.csv`.
METRICS = {
    "mse": Metric("MSE", lambda lines: lines["mse"], squared=True),
    "mae": Metric("MAE", lambda lines: lines["mae"]),
    "p95": Metric("P95", lambda lines: lines["p95"], root=True),
    "rmse": Metric(
        "RMSE", lambda lines: np.sqrt(_with_mean(lines["mse"][..., 1:])), root=True, physical=True
    ),
    "nrmse": Metric("NRMSE", lambda lines: np.sqrt(_unexplained(lines)), root=True),
    "r2": Metric("R²", _unexplained, squared=True, complement=True),
}
STANDARDISED = ("mse", "mae", "p95")


class Scored(NamedTuple):
    """One run's errors on its test episodes."""

    scores: Scores
    episodes: Sequence[EpisodeErrors]
    quantiles: Quantiles | None = None


@dataclass(frozen=True, eq=False)
class ScoreTable:
    """One model's lines at one task and horizon. Every array's first axis is the seed."""

    runs: Mapping[int, Sequence[Scored]]  # by seed, each with all its folds in order
    targets: Sequence[Channel]

    @cached_property
    def fold_of(self) -> dict[str, int]:
        """By test episode, in the order of `episodes`."""
        folds = next(iter(self.runs.values()), ())
        pairs = ((each.episode, fold) for fold, run in enumerate(folds) for each in run.episodes)
        return dict(sorted(pairs))

    @cached_property
    def episodes(self) -> Lines:
        """(seeds, episodes)."""
        by_id = (
            {e.episode: e for run in runs for e in run.episodes} for runs in self.runs.values()
        )
        found = [own[episode] for own in by_id for episode in self.fold_of]
        lines = self.lines([e.windows for e in found], found, [e.channels for e in found])
        return lines.reshape(len(self.runs), len(self.fold_of))

    @cached_property
    def folds(self) -> Lines:
        """(seeds, folds): each run as it was scored, with the moments of its episodes."""
        scores = [run.scores for runs in self.runs.values() for run in runs]
        lines = self.lines([each.windows for each in scores], [each.overall for each in scores])
        physical = _numbers([e for each in scores for e in each.per_channel_physical], STANDARDISED)
        for name, values in zip(STANDARDISED, physical.T, strict=True):
            lines[name][:, 1:] = values.reshape(len(scores), len(self.targets))
        lines = lines.reshape(len(self.runs), len(scores) // max(len(self.runs), 1))
        fold_of = np.array(list(self.fold_of.values()))
        for fold in range(lines.shape[1]):
            pooled = pool(self.episodes[:, fold_of == fold])
            lines["mean"][:, fold], lines["variance"][:, fold] = pooled["mean"], pooled["variance"]
        return lines

    @cached_property
    def seeds(self) -> Lines:
        """(seeds,): all folds pooled."""
        if self.folds.shape[1] <= 1:
            return self.folds.reshape(-1)
        lines = pool(self.folds)
        lines["p95"] = [_pooled_p95(runs) for runs in self.runs.values()]
        return lines

    @cached_property
    def parts(self) -> Lines:
        """`episodes` with the variance of all of them, so that their mean is each seed's error."""
        lines = self.episodes.copy()
        lines["variance"], lines["mean"] = (self.seeds[n][:, None] for n in ("variance", "mean"))
        return lines

    @cached_property
    def steps(self) -> Lines:
        """(seeds, forecast steps), standardised only."""
        scores = [run.scores for runs in self.runs.values() for run in runs]
        steps = [(each.windows, step) for each in scores for step in each.per_step]
        lines = self.lines(*zip(*steps, strict=True)).reshape(*self.folds.shape, -1)
        return pool(lines.swapaxes(1, 2))

    @property
    def unit(self) -> str | None:
        """The one that all channels share, if any."""
        first, *others = {each.unit for each in self.targets}
        return None if others else first

    def errors(self, metric: str, lines: Lines, channel: int | None = None) -> Array:
        """Lower is better. Without `channel`, of all channels together."""
        values = METRICS[metric].error(lines)[..., 0 if channel is None else 1 + channel]
        mixed = channel is None and METRICS[metric].physical and self.unit is None
        return values * np.nan if mixed else values

    def values(self, metric: str, lines: Lines, channel: int | None = None) -> Array:
        return METRICS[metric].shown(self.errors(metric, lines, channel))

    def lines(
        self,
        weights: Sequence[int],
        overall: Sequence[Errors] = (),
        channels: Sequence[Sequence[ChannelErrors]] = (),
    ) -> Lines:
        """Stored errors as one line each."""
        width = (1 + len(self.targets),)
        dtype = [("weight", float), *((name, float, width) for name in MEASURES)]
        lines: Lines = np.full(len(weights), np.nan, dtype)
        lines["weight"] = weights
        for name, values in zip(STANDARDISED, _numbers(overall, STANDARDISED).T, strict=True):
            lines[name][: len(overall), 0] = values
        names, known = ("mse", "mae", "mean", "variance"), np.flatnonzero(list(map(len, channels)))
        numbers = _numbers([each for own in channels for each in own], names)
        for name, values in zip(names, numbers.T, strict=True):
            lines[name][known, 1:] = values.reshape(len(known), len(self.targets))
        return lines


def pool(lines: Lines) -> Lines:
    """The last axis as one line. Percentiles do not average, so P95 is their root mean square."""
    pooled: Lines = np.empty(lines.shape[:-1], lines.dtype)
    pooled["weight"] = lines["weight"].sum(-1)
    shares = (lines["weight"] / pooled["weight"][..., None])[..., None]
    for name in ("mse", "mae", "mean"):
        pooled[name] = (shares * lines[name]).sum(-2)
    pooled["p95"] = np.sqrt((shares * np.square(lines["p95"])).sum(-2))
    between = np.square(lines["mean"] - pooled["mean"][..., None, :])
    pooled["variance"] = (shares * (lines["variance"] + between)).sum(-2)
    return pooled


def _numbers(items: Sequence[object], names: Sequence[str]) -> Array:
    return np.array([getattr(e, name) for e in items for name in names]).reshape(-1, len(names))


def _pooled_p95(runs: Sequence[Scored]) -> Array:
    """Where the folds' distributions of absolute error, mixed by their windows, reach 95%."""
    scores = runs[0].scores
    pairs = zip(scores.per_channel_physical, scores.per_channel, strict=True)
    scales = np.array([1, *(own.mae / each.mae if each.mae else 0 for own, each in pairs)])
    stored = [(q.overall, *q.per_channel) for run in runs if (q := run.quantiles)]
    if len(stored) < len(runs):
        return np.full_like(scales, np.nan)
    found, weights = [], [run.scores.windows for run in runs]
    for folds in np.array(stored).swapaxes(0, 1):
        grid, levels = np.sort(folds, axis=None), np.linspace(0, 1, folds.shape[1])
        reached = np.average([np.interp(grid, own, levels) for own in folds], 0, weights)
        found.append(np.interp(0.95, reached, grid))
    return np.asarray(scales * found)
