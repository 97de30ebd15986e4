"""Episodes from the files that a description names."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..episodes import DataInfo, Episode, Episodes, Samples, Split
from ..errors import InputError, unknown
from .clocks.resample import GAP_STEPS, distinct_times, resample, sample_step
from .collect import collect, listed
from .description import TICKS_PER_SECOND, Description, find_files, natural, read_description
from .recording import (
    SAME_RATE,
    Recording,
    Times,
    check_episodes,
    check_rate,
    check_values,
    cut_at_missing,
)
from .tables.cells import RawTable, clock_times, numbers
from .tables.read import read_table


@dataclass(frozen=True, eq=False)
class Take:
    """A file's recording, or one of several that its `episode` column labels."""

    path: Path
    label: str | None
    recording: Recording
    recorded_hz: float | None


def from_description(path: Path) -> Episodes:
    described = read_description(path)
    takes: list[Take] = []
    values = 0
    for file in find_files(described, path):
        found = read_takes(file, described, [*described.kinematics, *described.loads])
        takes += found
        check_values(values := values + sum(t.recording.samples.size for t in found), str(path))
    rate_hz, notes = _rate(takes, described)

    # `parts` maps an id, of a whole recording or of a part, to the episodes that it means.
    ids = _ids(takes, path)
    episodes: list[Episode] = []
    parts: dict[str, list[str]] = {}
    for id, take in sorted(zip(ids, takes, strict=True), key=lambda each: natural(each[0])):
        cut = _cut_up(take.recording.episode(id, len(described.kinematics)), described)
        if not cut:
            notes.append(f"Left out {id}, which is shorter than half of episode_samples.")
        episodes += cut
        parts |= {id: [each.id for each in cut]} | {each.id: [each.id] for each in cut}
    if not episodes:
        raise InputError(f"{path}: every recording is shorter than half of episode_samples")

    def resolve(key: str, given: Iterable[str]) -> tuple[str, ...]:
        wanted = [unicodedata.normalize("NFC", id) for id in given]
        for id in wanted:
            if id not in parts:
                raise InputError(f"{path}: {key}: {unknown('episode', id, parts)[:500]}")
        return tuple(part for id in wanted for part in parts[id])

    together = [resolve("keep_together", group) for group in described.keep_together]
    split = described.split and Split(**{p: resolve(f"split.{p}", x) for p, x in described.split})
    info = DataInfo(
        name=described.name
        or (path.resolve().parent.name if path.stem == "dataset" else path.stem),
        fingerprint="",
        kind="recorded",
        kinematics=described.channels("kinematics"),
        loads=described.channels("loads"),
        rate_hz=rate_hz,
        description=described.model_dump(mode="json", exclude_defaults=True),
    )
    return collect(info, episodes, together, split, notes)


def read_takes(path: Path, described: Description, channels: list[str]) -> list[Take]:
    time, episode = described.time, described.episode
    table = read_table(path, [*channels, *filter(None, [time, episode])], described)
    times = clock_times(table, time) if time else None
    numeric = [*channels, time] if time and times is None else channels
    columns = numbers(table, numeric, described.decimal)
    if time:
        columns[time] = (
            columns[time] / TICKS_PER_SECOND[described.time_unit] if times is None else times
        )
    names = [*channels, *filter(None, [time])]
    values = np.stack([columns[name] for name in names], axis=1)

    takes = []
    for label, rows in _labelled(table, episode, values):
        origin = str(path) if label is None else f"{path}, episode {label}"
        kept, cuts = cut_at_missing(values[rows], names, origin, table.rows[rows])
        rows = rows[kept]
        if time:
            takes.append(
                Take(path, label, *_timed(table, rows, values[rows], cuts, described, origin))
            )
        else:  # the rows of another episode in between are a break too
            cuts = tuple((np.flatnonzero(np.diff(rows) > 1) + 1).tolist())
            takes.append(Take(path, label, Recording(values[rows], cuts), None))
    return takes


def _labelled(
    table: RawTable, column: str | None, values: Samples
) -> list[tuple[str | None, NDArray[np.intp]]]:
    """The rows of each episode."""
    if column is None or not len(values):
        return [(None, np.arange(len(values)))]
    labels = table.columns[column].cast("string").fill_null("").dictionary_encode()
    names, codes = labels.dictionary.to_pylist(), np.array(labels.indices)
    check_episodes(len(names), str(table.path))
    unnamed = np.isin(codes, [i for i, name in enumerate(names) if not name])
    for index in np.flatnonzero(unnamed & np.isfinite(values).all(axis=1))[:1]:
        table.refuse(column, index, "names no episode")
    # An unnamed row is missing from the episode above it.
    codes = codes[np.maximum.accumulate(np.where(unnamed, 0, np.arange(len(codes))))]
    groups = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
    return [(name, rows) for name, rows in zip(names, groups, strict=False) if name] or [
        (None, np.arange(len(values)))
    ]


def _timed(
    table: RawTable,
    rows: NDArray[np.intp],
    values: Samples,
    cuts: tuple[int, ...],
    described: Description,
    origin: str,
) -> tuple[Recording, float | None]:
    """Cut at dropouts, and resample if asked to. The last column of `values` is the time."""
    assert described.time is not None
    piece = np.searchsorted(cuts, np.arange(len(values)), side="right")
    if values[-1, -1] < values[0, -1] and (np.diff(values[:, -1]) <= 0).all():  # newest first
        values, piece = values[::-1], piece[::-1]
    times: Times = values[:, -1].astype(np.float64)
    for index in np.flatnonzero(np.diff(times) < 0)[:1]:
        cause = "is earlier than the time before it. If a new recording starts here, set `episode`"
        table.refuse(described.time, rows[index + 1], cause)
    if len(times) == 1:
        return Recording(values[:, :-1], (), times), None
    if times[0] == times[-1]:
        table.refuse(described.time, rows[0], "is the time of every row")
    times, marked = distinct_times(times, np.column_stack([values[:, :-1], piece]))
    step = sample_step(times)
    ticks = TICKS_PER_SECOND[described.time_unit]
    max_gap = described.max_gap / ticks if described.max_gap else GAP_STEPS * step
    if max_gap < 0.999 * step:
        raise InputError(
            f"{origin}: max_gap is {described.max_gap:g} {described.time_unit}, less than the "
            f"{step * ticks:.4g} {described.time_unit} between samples"
        )
    breaks = (np.diff(times) > 1.001 * max_gap) | (np.diff(marked[:, -1]) != 0)
    recording = Recording(marked[:, :-1], tuple((np.flatnonzero(breaks) + 1).tolist()), times)
    if described.rate_hz:
        recording = resample(recording, step, described.rate_hz, origin)
    return recording, 1 / step


def _rate(takes: Sequence[Take], described: Description) -> tuple[float | None, list[str]]:
    """The data set's rate, and what to tell the user about it."""
    rates = [take.recorded_hz for take in takes if take.recorded_hz]
    if not described.rate_hz:
        rate_hz = float(f"{np.median(rates):.4g}") if rates else None
        for take in takes:
            check_rate(take.recorded_hz, rate_hz, str(take.path))
        return rate_hz, []
    rate_hz = described.rate_hz
    changes = {
        "Filtered and lowered": [each for each in rates if each >= rate_hz * SAME_RATE],
        "Repeated samples to raise": [each for each in rates if each <= rate_hz / SAME_RATE],
    }
    return rate_hz, [
        f"{change} {len(found)} recordings from about {np.median(found):.4g} to {rate_hz:g} Hz."
        for change, found in changes.items()
        if found
    ]


def _ids(takes: Sequence[Take], path: Path) -> list[str]:
    """File stems or episode labels; where those repeat, with the folder or the file in front."""
    root = path.parent
    places = [t.path.relative_to(root) if t.path.is_relative_to(root) else t.path for t in takes]
    for prefixes in (
        ["" if take.label else take.path.stem for take in takes],
        [take.path.stem for take in takes],
        [place.with_suffix("").as_posix() for place in places],
    ):
        pairs = zip(prefixes, takes, strict=True)
        ids = ["/".join(filter(None, [prefix, take.label])) for prefix, take in pairs]
        ids = [unicodedata.normalize("NFC", id) for id in ids]
        [(id, count)] = Counter(ids).most_common(1)
        if count == 1:
            return ids
    files = [str(take.path) for take, each in zip(takes, ids, strict=True) if each == id]
    raise InputError(f"{path}: the files {listed(files)} would all be the episode '{id}'")


def _cut_up(episode: Episode, described: Description) -> list[Episode]:
    """Episodes of `episode_samples`, `episode_gap` apart. The last is kept if half as long."""
    if not (length := described.episode_samples):
        return [episode]
    total, gap = len(episode.loads), described.episode_gap or -(-length // 10)
    starts = range(0, total - length // 2 + 1, length + gap)
    check_episodes(len(starts), f"{episode.id}, cut by episode_samples")
    return [
        Episode(
            f"{episode.id}/{index}",
            episode.kinematics[start : start + length],
            episode.loads[start : start + length],
            tuple(cut - start for cut in episode.cuts if start < cut < start + length),
        )
        for index, start in enumerate(starts)
    ]
