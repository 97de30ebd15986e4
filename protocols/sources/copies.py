"""Finding episodes that hold the same measurement: exported twice, rounded, trimmed or resampled.

A few windows of each episode are looked up in a k-d tree of all episodes' windows, and the nearest
are then compared sample by sample. Separate runs of one motion differ by their noise; copies don't.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ..episodes import Episode, Samples

Features = Callable[[Samples], Samples]  # (windows, channels, samples) to (windows, features)

_PROBES = 6  # windows that each stretch looks up
_DIMENSIONS = 10  # a k-d tree slows down with more
_REACH = 6  # samples by which the nearest window may be out of step
_ALIASED = 0.015  # the share of its noise by which resampling can change a recording
_DIGITS = 10.0 ** np.arange(8)[:, None, None]


@dataclass(frozen=True, eq=False)
class _Stretch:
    """An unbroken part of an episode. Its kinematics come first, and then its loads."""

    episode: Episode
    start: int
    stop: int

    def rows(self, rows: Any = slice(None)) -> Samples:
        groups = self.episode.kinematics, self.episode.loads
        return np.hstack([each[self.start : self.stop][rows] for each in groups], dtype=float)

    @cached_property
    def changes(self) -> NDArray[np.intp]:
        """The samples after which a load changes. Elsewhere the rig may be idle."""
        loads = self.episode.loads[self.start : self.stop]
        return np.flatnonzero(np.einsum("ij->i", loads[1:] != loads[:-1]))

    @cached_property
    def last_digits(self) -> tuple[Samples, Samples]:
        """Each channel's last decimal, and its last significant digit relative to its first."""
        values = np.abs(self.rows(self.changes[:: len(self.changes) // 32 + 1]))
        scaled = np.stack([values, values / _first_digit(values)])[:, None] * _DIGITS
        whole = (np.abs(scaled - scaled.round()) <= 1.2e-7 * scaled).all(axis=2)
        decimal, significant = (whole / _DIGITS[..., 0]).max(axis=1)
        return decimal, significant

    def rounding(self, values: Samples) -> Samples:
        """The step to which each of this stretch's values may have been rounded."""
        decimal, significant = self.last_digits
        return np.maximum(decimal, significant * _first_digit(values))


def find_copies(episodes: Sequence[Episode], resampled: bool) -> list[tuple[str, str]]:
    """Pairs of ids, enough to connect each set of copies.

    Where the episodes were `resampled`, copies may also lie a fraction of a sample apart.
    """
    stretches = [_Stretch(each, *piece) for each in episodes for piece in each.pieces]
    if len({each.part_of or each.id for each in episodes}) < 2:
        return []
    typical = int(np.median([max(b - a for a, b in each.pieces) for each in episodes]))
    window = 4 * min(max(typical // 12, 2), 8)
    some = stretches[:: len(stretches) // 100 + 1]
    spread = np.vstack([s.rows(np.s_[:: (s.stop - s.start) // 500 + 1]) for s in some]).std(axis=0)
    spread[spread == 0] = 1

    def means(windows: Samples) -> Samples:
        quarters = np.eye(4).repeat(window // 4, axis=0) * 4 / window
        return np.reshape(windows @ quarters / spread[:, None], (len(windows), -1))

    def first_row(windows: Samples) -> Samples:
        return np.asarray(windows[..., 0] / spread)

    # Rounding to half of a channel's spread still leaves a copy within this distance.
    searches = [(means, window, 0.08, _equal_when_rounded)]
    if resampled:
        searches.append((_spectra, 2 * window, 0.2, _share_noise))
        searches.append((first_row, window, 1e-5, _same_rows))
    pairs: dict[tuple[str, str], None] = {}
    for features, length, distance, are_copies in searches:
        for a, i, b, j in _similar(stretches, features, length, distance):
            pair = min(a.episode.id, b.episode.id), max(a.episode.id, b.episode.id)
            if pair not in pairs and are_copies(a, i, b, j, length, spread):
                pairs[pair] = None
    return list(pairs)


def _similar(
    stretches: list[_Stretch], features: Features, length: int, distance: float
) -> Iterator[tuple[_Stretch, int, _Stretch, int]]:
    """Where windows of two recordings start whose features are within the RMS `distance`."""
    from scipy.spatial import KDTree

    stretches = [s for s in stretches if s.stop - s.start >= length and len(s.changes)]
    if len(stretches) < 2:
        return
    # The tree holds every stride-th window and a probe tries `stride` in a row, so one is in step.
    stride = int(np.sqrt(np.mean([s.stop - s.start for s in stretches]) / _PROBES / 3)) + 1
    held, probes, points, queries = [], [], [], []
    for number, each in enumerate(stretches):
        windows = sliding_window_view(each.rows(), length, axis=0)
        starts = np.arange(0, len(windows), stride)
        changes = each.changes
        starts = starts[changes.searchsorted(starts) < changes.searchsorted(starts + length - 1)]
        # Of two stretches that overlap, one begins inside the other, so the ends are probed too.
        first = changes[np.arange(_PROBES) * (len(changes) - 1) // (_PROBES - 1)]
        tried = (np.minimum(first, len(windows) - stride)[:, None] + np.arange(stride)).clip(0)
        found = _projected(features(windows[np.concatenate([starts, tried.ravel()])]))
        points.append(found[: len(starts)])
        queries.append(found[len(starts) :])
        held.append(np.column_stack([np.full(len(starts), number), starts]))
        probes.append(tried)

    tree = KDTree(np.vstack(points), balanced_tree=False, compact_nodes=False)
    bound = distance * np.sqrt(tree.m)
    apart, nearest = tree.query(np.vstack(queries), k=[1, 2, 3], eps=4, distance_upper_bound=bound)
    apart, nearest = (np.reshape(each, (len(stretches), _PROBES, -1)) for each in (apart, nearest))
    other, start = np.moveaxis(np.vstack([*held, [0, 0]])[nearest], -1, 0)  # the last is for none
    _, recording = np.unique(
        [s.episode.part_of or s.episode.id for s in stretches], return_inverse=True
    )
    apart[recording[other] == recording[:, None, None]] = np.inf
    best = apart.argsort(axis=-1)[..., :2]
    seen = set()
    for number, probe, rank in np.argwhere(np.take_along_axis(apart, best, axis=-1) < np.inf):
        at = number, probe, best[number, probe, rank]
        i, j = int(probes[number][probe, at[2] // 3]), int(start[at])
        if (key := (number, other[at], j - i, probe // 2)) not in seen:
            seen.add(key)
            yield stretches[number], i, stretches[other[at]], j


def _equal_when_rounded(
    a: _Stretch, i: int, b: _Stretch, j: int, length: int, spread: Samples
) -> bool:
    """Whether, with sample `i` of `a` near sample `j` of `b`, a long stretch is the same.

    It need not be all that overlaps, since a copy may have lost a row or had a value corrected.
    """

    def equal(x: Samples, y: Samples) -> NDArray[np.bool_]:
        """For each row."""
        apart = np.abs(x - y) - 1e-5 * spread
        close = np.asarray((apart <= 0.55 * spread / 2).all(axis=-1))
        if close.any():
            # Rounding moves a value by half a step, and cutting digits off by nearly a whole one.
            steps = a.rounding(x), b.rounding(x)
            limit = np.maximum(0.55 * np.maximum(*steps), np.abs(np.subtract(*steps)))
            close &= (apart <= limit).all(axis=-1)
        return close

    first = max(j - _REACH, 0)
    near = sliding_window_view(b.rows(np.s_[first : j + _REACH + length]), length, axis=0)
    sizes = a.stop - a.start, b.stop - b.start
    for lag in np.flatnonzero(equal(a.rows(np.s_[i : i + length]), near.mT).all(axis=-1)):
        shift = first + int(lag) - i
        start, stop = max(0, -shift), min(sizes[0], sizes[1] - shift)
        overlaps = a.rows(np.s_[start:stop]), b.rows(np.s_[start + shift : stop + shift])
        edges = np.r_[-1, np.flatnonzero(~equal(*overlaps)), stop - start]
        longest, overlap = np.diff(edges).argmax(), np.ptp(a.changes.searchsorted([start, stop]))
        start, stop = start + edges[longest] + 1, start + edges[longest + 1]
        changes = min(
            np.ptp(a.changes.searchsorted([start, stop - 1])),
            np.ptp(b.changes.searchsorted([start + shift, stop + shift - 1])),
        )
        # Less than this could agree by chance, as where a coarse sensor flickers at rest.
        needed = 12 if len(edges) == 2 else max(64, overlap / 3)
        if stop - start >= min(64, min(sizes) // 4) and changes >= needed:
            return not (shift and any(map(_pure_tones, overlaps)))
    return False


def _pure_tones(rows: Samples) -> bool:
    """Noise-free sines match at some shift, though they are separate runs in another phase."""
    lag = max(1, len(rows) // 24)
    for values in rows.T:
        earlier = sliding_window_view(values, 6 * lag + 1)[:, ::lag]
        if _unexplained(earlier[:, -1], earlier[:, :-1]) > 1e-3 * values.std():
            return False
    return True


def _around(a: _Stretch, i: int, b: _Stretch, j: int, length: int) -> tuple[Samples, Samples]:
    """The rows of `a` around `i`, and for each the nearby ones of `b`: (rows, channels, lags)."""
    before = min(i, j - _REACH, 2 * length)
    after = min(a.stop - a.start - i, b.stop - b.start - j - _REACH, 2 * length)
    rows = np.arange(-before, after) if before + after >= 8 * _REACH else np.arange(0)
    near = j + rows[:, None] + np.arange(-_REACH, _REACH + 1)
    x = a.rows(i + rows)
    return x, b.rows(near.ravel()).reshape(*near.shape, x.shape[1]).mT


def _same_rows(a: _Stretch, i: int, b: _Stretch, j: int, length: int, spread: Samples) -> bool:
    """Whether both hold the same rows, but repeat or skip different ones."""
    x, near = _around(a, i, b, j, 2 * length)
    same = np.max(np.abs(near - x[..., None]) / spread[:, None], axis=1) < 1e-5
    # The few rows that are not found must be due to slips between the two, and not to noise.
    if not len(x) or 1 - np.mean(same.any(axis=1)) > 0.01 + (1 - same.mean(axis=0).max()) / 4:
        return False
    # Where a few rows keep coming back, as at rest, any two runs hold the same ones.
    loads, changes = x[:, a.episode.kinematics.shape[1] :], np.diff(x, axis=0).any(axis=1).sum()
    return len(np.unique(loads, axis=0)) >= 12 and len(np.unique(x, axis=0)) > 0.9 * changes


def _share_noise(a: _Stretch, i: int, b: _Stretch, j: int, length: int, spread: Samples) -> bool:
    """Whether `b` near sample `j` predicts `a` near `i` far better than the past of `a` does."""
    x, near = _around(a, i, b, j, length)
    shared = False
    for channel in reversed(range(x.shape[1] if len(x) else 0)):
        values, floor = x[:, channel], 1e-5 * spread[channel]
        noise = _unexplained(values[_REACH:], sliding_window_view(values[:-1], _REACH))
        noise = min(noise, float(np.median(np.abs(np.diff(values)))))  # steps mislead the fit
        if _unexplained(values, near[:, channel]) > _ALIASED * noise + floor:
            return False
        if channel >= a.episode.kinematics.shape[1] and noise > 10 * floor:
            # A sensor whose steps are as large as its noise can repeat itself in another run.
            shared |= bool(noise > 3 * np.diff(np.unique(values)).min(initial=np.inf))
    return shared


def _unexplained(values: Samples, predictors: Samples) -> float:
    """The median error of a linear fit, which a few steps or impacts do not sway."""
    values, predictors = values - values.mean(), predictors - predictors.mean(axis=0)
    errors = np.abs(values - predictors @ np.linalg.lstsq(predictors, values)[0])
    return float(np.sort(errors)[len(errors) // 2])


def _spectra(windows: Samples) -> Samples:
    """Log amplitudes, which a small delay leaves alone and in which faint noise counts fully."""
    slopes = np.diff(windows) @ _fourier(windows.shape[-1] - 1)
    power = np.square(slopes[..., ::2]) + np.square(slopes[..., 1::2])
    floor = 1e-4 * power.mean(axis=-1, keepdims=True) + 1e-30
    return np.asarray(np.log(power + floor).sum(axis=1) / (2 * np.sqrt(power.shape[1])))


@cache
def _fourier(length: int) -> Samples:
    """Tapered cosines and sines, at frequencies that a resampling filter passes."""
    phases = np.outer(np.arange(length), np.linspace(0.1, 0.6, _DIMENSIONS) * np.pi)
    return (np.hanning(length)[:, None] * np.exp(1j * phases)).view(float)


def _projected(features: Samples) -> Samples:
    """At most `_DIMENSIONS` features, with about the same RMS distances."""
    count = features.shape[1]
    return features if count <= _DIMENSIONS else features @ _directions(count)


@cache
def _directions(count: int) -> Samples:
    return np.linalg.qr(np.random.default_rng(0).normal(size=(count, _DIMENSIONS)))[0]


def _first_digit(values: Samples) -> Samples:
    """The place of each value's first digit, such as 100 for 350."""
    return np.asarray(10 ** np.floor(np.log10(np.abs(values) + 1e-300)))
