"""From the files of one recording to its samples."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..episodes import Samples
from ..errors import InputError
from .clocks.resample import GAP_STEPS, distinct_times, resample, sample_step
from .description import TICKS_PER_SECOND, Description
from .marks import Marks, as_missing
from .patterns import FileSet
from .recording import Recording, Times, check_episodes, cut_at_missing
from .tables.cells import RawTable, clock_times, numbers
from .tables.read import read_table


@dataclass(frozen=True, eq=False)
class Loaded:
    """The files' recording, or one of several in them."""

    path: Path
    label: str | None
    recording: Recording
    recorded_hz: float | None


def read_files(
    files: FileSet, described: Description, channels: list[str], marks: Marks
) -> list[Loaded]:
    [path, *_] = files.paths
    time, episode = described.time, described.episode
    table = read_table(path, [*channels, *filter(None, [time, episode])], described)
    times = clock_times(table, time) if time else None
    numeric = [*channels, time] if time and times is None else channels
    columns = numbers(table, numeric, described.decimal)
    if time:
        columns[time] = (
            columns[time] / TICKS_PER_SECOND[described.time_unit] if times is None else times
        )
    for name in channels:
        columns[name] = as_missing(columns[name], map(float, described.missing or ()))
        if name not in (described.keep_outliers or ()):
            marks.add(name, columns[name], lambda index: f"{path}, row {table.rows[index]}")
    names = [*channels, *filter(None, [time])]
    values = np.stack([columns[name] for name in names], axis=1)

    takes = []
    for label, rows in _labelled(table, episode, values):
        origin = str(path) if label is None else f"{path}, episode {label}"
        kept, cuts = cut_at_missing(values[rows], names, origin, table.rows[rows])
        rows = rows[kept]
        if time:
            takes.append(
                Loaded(path, label, *_timed(table, rows, values[rows], cuts, described, origin))
            )
        else:  # the rows of another episode in between are a break too
            cuts = tuple((np.flatnonzero(np.diff(rows) > 1) + 1).tolist())
            takes.append(Loaded(path, label, Recording(values[rows], cuts), None))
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
