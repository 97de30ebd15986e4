"""From the chosen columns of a table to streams: channels that were sampled together."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from ..episodes import Channel, Samples
from ..errors import InputError
from .clocks.angles import unwrapped
from .clocks.order import first_copies, runs_in_order
from .clocks.resample import Stream
from .clocks.stamps import clock_times, in_seconds
from .clocks.time import GAP_STEPS, Spacing, sample_step, sample_times
from .description import TICKS_PER_SECOND, Description
from .marks import Marks, as_missing
from .recording import Times, check_episodes, check_values, cut_at_missing
from .tables.cells import Column, RawTable, numbers
from .tables.names import find
from .tables.select import Choice
from .tags import tag_samples

Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Request:
    """What to read. Channels that are not `needed` only help to settle the clocks."""

    described: Description
    wanted: list[str]
    needed: Collection[str] | None = None  # None: all
    expected_hz: float | None = None  # the data set's rate and its `joined_hz`, where known
    joined_hz: float | None = None
    marks: Marks = field(default_factory=Marks)

    def needs(self, channel: str) -> bool:
        return self.needed is None or channel in self.needed


@dataclass(frozen=True, eq=False)
class _Block:
    """Numbers in columns of one length, and the clock that they share."""

    choices: list[Choice]
    values: Samples
    times: Times | None
    column: Column  # the clock if there is one, to name a row in messages
    daily: bool


class _Run(NamedTuple):
    rows: Rows  # of a block, in time order
    times: Times  # in seconds, or counting rows
    pieces: Rows  # changes at each break that the times may not show

    def only(self, indices: Rows) -> "_Run":
        return _Run(self.rows[indices], self.times[indices], self.pieces[indices])


def read_streams(
    table: RawTable, choices: list[Choice], request: Request, tags: Mapping[str, str]
) -> Iterator[tuple[str, Stream]]:
    """Each stream with the label of its run, which is '' if the columns hold only one."""
    described = request.described
    for block in _blocks(table, choices, request):
        for label, rows in _labelled(table, described.episode, block.values):
            runs = _runs(block, rows, table.blocks)
            check_episodes(len(runs), str(table.path))
            for number, run in enumerate(runs, 1):
                name = "/".join(filter(None, [label, str(number) if runs[1:] else ""]))
                origin = f"{table.path}, episode {name}" if name else str(table.path)
                for columns, own in _sampled_together(block, run):
                    stream = _stream(block, columns, own, request, origin)
                    if block.times is None:
                        stream = replace(stream, rows=len(run.rows))
                    yield from ((name, each) for each in _shifted(stream, block, described, tags))


def _blocks(table: RawTable, choices: list[Choice], request: Request) -> Iterator[_Block]:
    described = request.described
    codes, words = described.missing_numbers, described.missing or ()
    columns = {each.column: table.column(each.column, words) for each in choices}
    clocks = {each.clock: table.column(each.clock) for each in choices if each.clock is not None}
    check_values(sum(len(each.cells) for each in columns.values()), str(table.path))
    times = {index: clock_times(column) for index, column in clocks.items()}
    numeric = columns | {index: clocks[index] for index in clocks if times[index] is None}
    parsed = dict(zip(numeric, numbers(list(numeric.values()), described.decimal), strict=True))
    groups: dict[object, list[Choice]] = {}
    for each in choices:
        column = columns[each.column]
        parsed[each.column] = values = as_missing(parsed[each.column], codes)
        if request.needs(each.channel) and not each.is_in(described.keep_outliers):
            request.marks.add(each.channel, values, column.place)
        groups.setdefault((each.clock, table.clocks.get(each.column), len(values)), []).append(each)
    for group in groups.values():
        values = np.stack([parsed[each.column] for each in group], axis=1)
        first = group[0]
        column, seconds = columns[first.column], None
        if first.clock is not None:
            column, seconds = clocks[first.clock], times[first.clock]
            if len(column.cells) != len(values):
                raise InputError(
                    f"{table.path}: the columns differ in length: {first.channel} has "
                    f"{len(values)}, {column.name} has {len(column.cells)}. "
                    "List every clock under `time`"
                )
            if seconds is None:
                own = (n for n in described.clocks if first.clock in find(n, table.headings))
                name = next(own, described.clocks[0])
                seconds = in_seconds(
                    as_missing(parsed[first.clock], codes),
                    column,
                    described.unit_of(name),
                    described.rate_hz,
                )
            cut_at_missing(seconds[:, None], [column.name], str(table.path), column.rows)
        elif implied := table.clocks.get(first.column):
            seconds = implied[0] + implied[1] * np.arange(len(values))
        yield _Block(
            group,
            values,
            seconds,
            column,
            first.clock is not None and times[first.clock] is not None,
        )


def _labelled(table: RawTable, name: str | None, values: Samples) -> list[tuple[str, Rows]]:
    """The rows of each episode that the column `name` labels."""
    found = [table.column(i) for i in find(name, table.headings)] if name else []
    found = [each for each in found if len(each.cells) == len(values)]
    if not found or not len(values):
        return [("", np.arange(len(values)))]
    labels = found[0].cells.cast("string").fill_null("").dictionary_encode()
    names, codes = labels.dictionary.to_pylist(), np.array(labels.indices)
    check_episodes(len(names), str(table.path))
    unnamed = np.isin(codes, [i for i, name in enumerate(names) if not name])
    for index in np.flatnonzero(unnamed & np.isfinite(values).all(axis=1))[:1]:
        found[0].refuse(index, "names no episode")
    # An unnamed row is missing from the episode above it.
    codes = codes[np.maximum.accumulate(np.where(unnamed, 0, np.arange(len(codes))))]
    groups = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
    return [(name, rows) for name, rows in zip(names, groups, strict=False) if name] or [
        ("", np.arange(len(values)))
    ]


def _runs(block: _Block, rows: Rows, headers: Rows | None) -> list[_Run]:
    """The runs of the clock among `rows`. `headers` counts the repeats of the header."""
    if block.times is None:  # a repeated header or another episode's rows may hide a pause
        counts = np.arange(len(rows))
        return [
            _Run(
                rows,
                counts.astype(np.float64),
                rows - counts + (0 if headers is None else headers[rows]),
            )
        ]
    used = np.flatnonzero(~np.isnan(block.values[rows]).all(axis=1))
    rows = rows[used[0] : used[-1] + 1] if len(used) else rows
    stamped = ~np.isnan(block.times[rows])
    rows, pieces = rows[stamped], np.cumsum(~stamped)[stamped]
    if _is_sparse(stamped):  # the other rows belong to another clock
        pieces = np.zeros_like(pieces)

    def refuse(index: int, cause: str) -> NoReturn:
        block.column.refuse(int(rows[index]), cause)

    run = _Run(rows, block.times[rows], pieces)
    return [run.only(each) for each in runs_in_order(run.times, refuse)]


def _sampled_together(block: _Block, run: _Run) -> list[tuple[list[int], _Run]]:
    """Groups of columns, each with its own rows if the table mixes several rates."""
    filled = ~np.isnan(block.values)[run.rows]
    if filled.all() or not any(map(_is_sparse, filled.T)) or not filled.any(axis=0).all():
        return [(list(range(len(block.choices))), run)]
    groups: dict[bytes, list[int]] = {}
    for index, rows in enumerate(filled.T):
        groups.setdefault(rows.tobytes(), []).append(index)
    return [(own, run.only(np.flatnonzero(filled[:, own[0]]))) for own in groups.values()]


def _is_sparse(filled: NDArray[np.bool_]) -> bool:
    """Whether blanks come often and at regular intervals, as for a slower sensor."""
    resumes = np.flatnonzero(filled[1:] & ~filled[:-1])
    if len(resumes) < max(3, filled.sum() / 12):
        return False
    median, most = np.quantile(np.diff(resumes), [0.5, 0.9])
    return bool(most <= 1.5 * median + 1)


def _stream(block: _Block, columns: list[int], run: _Run, request: Request, origin: str) -> Stream:
    """Settle the time of every row, and only then leave out those with a missing value."""
    described, choices = request.described, [block.choices[index] for index in columns]
    rows, times, pieces = run
    values = (
        block.values[rows] if len(choices) == len(block.choices) else block.values[rows][:, columns]
    )
    step, breaks = 1 / (described.rate_hz or 1), np.zeros(0, bool)
    spacing: Spacing = "even"
    if len(rows) > 1:
        advice = "Leave `time` out, and give `rate_hz`"
        if times[0] == times[-1]:
            block.column.refuse(rows[0], f"is the time of every row. {advice}")
        if not (keep := first_copies(times, values, request.expected_hz)).all():
            rows, values, times, pieces = rows[keep], values[keep], times[keep], pieces[keep]
        if (
            len(times) > 4
            and np.count_nonzero(np.diff(times)) == 1
            and 2 * np.sum(times == times[0]) != len(times)
        ):
            block.column.refuse(
                rows[0], f"is one of only two times, which give no rate. {advice}", time=None
            )
        times, lost = sample_times(times, values, described.rate_hz)
        step, spacing = sample_step(times, values)
        breaks = np.diff(times) > 1.001 * _max_gap(times, step, spacing, described, origin)
        breaks |= np.diff(pieces) != 0
        breaks[lost - 1] = True
    needed = [index for index, each in enumerate(choices) if request.needs(each.channel)]
    if 0 < len(needed) < len(choices):
        values, choices = values[:, needed], [choices[index] for index in needed]
    names = [each.channel for each in choices]
    kept, _ = cut_at_missing(values, names, origin, block.column.rows[rows])
    if len(kept) < len(values):
        values, times = values[kept], times[kept]
        breaks = (np.diff(np.r_[0, breaks.cumsum()][kept]) > 0) | (np.diff(kept) > 1)
    periods = {
        c.channel: p for c in choices for name, p in described.periods.items() if c.is_in([name])
    }
    if asked := [index for index, each in enumerate(choices) if each.is_in(described.unwrap)]:
        own = [names[index] for index in asked]
        values[:, asked] = unwrapped(values[:, asked], own, periods, asked=True)[0]
        periods |= dict.fromkeys(own, 0)
    cuts = tuple((np.flatnonzero(breaks) + 1).tolist())
    return Stream(origin, names, values, times, cuts, step, spacing, periods, daily=block.daily)


def _max_gap(
    times: Times, step: float, spacing: Spacing, described: Description, origin: str
) -> float:
    if not described.max_gap:  # a solver's long steps are no dropouts
        steps = np.diff(times)
        return GAP_STEPS * (
            max(step, float(np.quantile(steps, 0.98))) if spacing == "uneven" else step
        )
    unit = described.unit_of(described.clocks[0]) or "s"
    if (max_gap := described.max_gap / TICKS_PER_SECOND[unit]) < 0.999 * step:
        raise InputError(
            f"{origin}: max_gap is {described.max_gap:g} {unit}, less than the "
            f"{step * TICKS_PER_SECOND[unit]:.4g} {unit} between samples"
        )
    return max_gap


def _shifted(
    stream: Stream, block: _Block, described: Description, tags: Mapping[str, str]
) -> Iterator[Stream]:
    """The stream with `offset_s` added, in parts if its channels have different offsets."""
    if not isinstance(offsets := described.offset_s, dict):
        yield stream
        return
    groups: dict[float, list[int]] = {}
    for index, name in enumerate(stream.names):
        wanted = next(each.wanted for each in block.choices if each.channel == name)
        keys = (
            name,
            wanted,
            block.column.name,
            *(g for g in ("kinematics", "loads") if wanted in getattr(described, g)),
        )
        given = next((offsets[key] for key in keys if key in offsets), 0.0)
        groups.setdefault(_seconds(given, tags, stream.origin), []).append(index)
    for seconds, columns in groups.items():
        names = [stream.names[index] for index in columns]
        yield replace(
            stream, names=names, samples=stream.samples[:, columns], times=stream.times + seconds
        )


def _seconds(given: float | str, tags: Mapping[str, str], origin: str) -> float:
    if isinstance(given, float):
        return given
    return float(tag_samples([Channel(name=given)], tags, 1, origin)[0, 0])
