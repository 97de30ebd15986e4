"""From the chosen columns of a table to streams: channels that were sampled together."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from ..episodes import Channel
from ..errors import InputError
from .blocks import Indices, NumericBlock, labelled_rows, read_blocks
from .clocks.angles import unwrapped, wraps_at
from .clocks.order import first_copies, runs_in_order
from .clocks.resample import SampledChannels
from .clocks.time import GAP_STEPS, Spacing, sample_step, sample_times
from .description import TICKS_PER_SECOND, Description
from .recording import Times, check_episodes, cut_at_missing
from .request import Request
from .tables.cells import RawTable
from .tables.select import ChosenColumn
from .tags import tag_samples


class _Run(NamedTuple):
    rows: Indices  # of a block, in time order
    times: Times  # in seconds, or counting rows
    pieces: Indices  # changes at each break that the times may not show

    def only(self, indices: Indices) -> "_Run":
        return _Run(self.rows[indices], self.times[indices], self.pieces[indices])


def read_streams(
    table: RawTable, choices: list[ChosenColumn], request: Request, tags: Mapping[str, str]
) -> Iterator[tuple[str, SampledChannels]]:
    """Each stream with the label of its run, which is '' if the columns hold only one."""
    described = request.described
    for block in read_blocks(table, choices, request):
        for label, rows in labelled_rows(table, described.episode, block.values):
            runs = _runs(block, rows, table.headers)
            check_episodes(len(runs), str(table.path))
            for number, run in enumerate(runs, 1):
                name = "/".join(filter(None, [label, str(number) if runs[1:] else ""]))
                origin = f"{table.path}, episode {name}" if name else str(table.path)
                for columns, own in _sampled_together(block, run):
                    stream = _stream(block, columns, own, request, origin)
                    if block.times is None:
                        stream = replace(stream, rows=len(run.rows))
                    yield from ((name, each) for each in _shifted(stream, block, described, tags))


def _runs(block: NumericBlock, rows: Indices, headers: Indices | None) -> list[_Run]:
    """The runs of the clock among `rows`. `headers` counts the repeats of the header."""
    if block.times is None:  # a repeated header or another episode's rows may hide a pause
        counts = np.arange(len(rows))
        pieces = rows - counts + (0 if headers is None else headers[rows])
        return [_Run(rows, counts.astype(np.float64), pieces)]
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


def _sampled_together(block: NumericBlock, run: _Run) -> list[tuple[list[int], _Run]]:
    """Groups of columns, each with its own rows if the table mixes several rates."""
    filled = ~np.isnan(block.values)[run.rows]
    if filled.all() or not filled.any(axis=0).all() or not _is_mixed(filled):
        return [(list(range(len(block.choices))), run)]
    groups: dict[bytes, list[int]] = {}
    for index, rows in enumerate(filled.T):
        groups.setdefault(rows.tobytes(), []).append(index)
    return [(own, run.only(np.flatnonzero(filled[:, own[0]]))) for own in groups.values()]


def _is_mixed(filled: NDArray[np.bool_]) -> bool:
    """Whether a channel is slower than the rows, or the sensors take turns to write them."""
    turns = np.count_nonzero(np.diff(filled, axis=0).any(axis=1))
    return any(map(_is_sparse, filled.T)) or bool(turns > max(6, 20 * filled.all(axis=1).sum()))


def _is_sparse(filled: NDArray[np.bool_]) -> bool:
    """Whether blanks come often and at regular intervals, as for a slower sensor."""
    resumes = np.flatnonzero(filled[1:] & ~filled[:-1])
    if len(resumes) < max(3, filled.sum() / 12):
        return False
    median, most = np.quantile(np.diff(resumes), [0.5, 0.9])
    return bool(most <= 1.5 * median + 1)


def _stream(
    block: NumericBlock, columns: list[int], run: _Run, request: Request, origin: str
) -> SampledChannels:
    """Settle the time of every row, and only then leave out those with a missing value."""
    described, choices = request.described, [block.choices[index] for index in columns]
    rows, times, pieces = run
    values = (
        block.values[rows]
        if columns == [*range(len(block.choices))]
        else block.values[rows][:, columns]
    )
    step, breaks = 1 / (described.rate_hz or 1), np.zeros(0, bool)
    spacing: Spacing = "even"
    if len(rows) > 1:
        advice = "Leave `time` out, and give `rate_hz`"
        if times[0] == times[-1]:
            block.column.refuse(rows[0], f"is the time of every row. {advice}")
        if not (keep := first_copies(times, values, request.expected_hz)).all():
            rows, values, times, pieces = rows[keep], values[keep], times[keep], pieces[keep]
        first, last = np.sum(times == times[0]), np.sum(times == times[-1])
        if first != last and first + last == len(times) > 4:
            cause = f"is one of only two times, which give no rate. {advice}"
            block.column.refuse(rows[0], cause, time=None)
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
        for name, angle in zip(own, values[:, asked].T, strict=True):
            if name not in periods and (span := np.ptp(angle)) and wraps_at(angle, span):
                raise InputError(
                    f"{origin}: unwrap: '{name}' jumps by about {span:.4g}, which is no usual "
                    f"period. State its own under `periods`"
                )
        periods |= dict.fromkeys(own, 0)
    cuts = tuple((np.flatnonzero(breaks) + 1).tolist())
    return SampledChannels(
        origin, names, values, times, cuts, step, spacing, periods, daily=block.daily
    )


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
    stream: SampledChannels, block: NumericBlock, described: Description, tags: Mapping[str, str]
) -> Iterator[SampledChannels]:
    """The stream with `offset_s` added, in parts if its channels have different offsets."""
    if not isinstance(offsets := described.offset_s, dict):
        yield stream
        return
    if block.times is None:
        raise InputError(f"{stream.origin}: offset_s needs a clock; name it under `time`")
    groups: dict[float, list[int]] = {}
    for index, name in enumerate(stream.names):
        wanted = next(each.wanted for each in block.choices if each.channel == name)
        roles = [group for group in ("kinematics", "loads") if wanted in getattr(described, group)]
        given = next((offsets[k] for k in (name, wanted, block.clock, *roles) if k in offsets), 0.0)
        if isinstance(given, str):
            given = float(tag_samples([Channel(name=given)], tags, 1, stream.origin)[0, 0])
        groups.setdefault(given, []).append(index)
    for seconds, columns in groups.items():
        names = [stream.names[index] for index in columns]
        yield replace(
            stream, names=names, samples=stream.samples[:, columns], times=stream.times + seconds
        )
