"""The chosen columns of a table as numbers, grouped by the clock that they follow."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..episodes import Samples
from ..errors import InputError
from .clocks.stamps import clock_times, in_seconds
from .marks import as_missing
from .recording import Times, check_episodes, check_values, cut_at_missing
from .request import Request
from .tables.cells import RawColumn, RawTable, numbers
from .tables.names import find
from .tables.select import NANOSECONDS, ChosenColumn

Indices = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class NumericBlock:
    """Numbers in columns of one length, and the clock that they share."""

    choices: list[ChosenColumn]
    values: Samples
    column: RawColumn  # the clock if there is one, to name a row in messages
    times: Times | None
    clock: str | None = None  # as the description names it
    daily: bool = False  # whether `times` began at some midnight


def read_blocks(
    table: RawTable, choices: list[ChosenColumn], request: Request
) -> Iterator[NumericBlock]:
    described = request.described
    columns = {each.column: table.column(each.column, described.missing or ()) for each in choices}
    clocks = {each.clock: table.column(each.clock) for each in choices if each.clock is not None}
    check_values(sum(len(each.cells) for each in columns.values()), str(table.path))
    times_of_day = {index: clock_times(column) for index, column in clocks.items()}
    numeric = columns | {index: clocks[index] for index in clocks if times_of_day[index] is None}
    parsed = {
        index: as_missing(values, described.missing_numbers)
        for index, values in zip(
            numeric, numbers([*numeric.values()], described.decimal), strict=True
        )
    }
    groups: dict[tuple[int | None, tuple[float, float] | None, int], list[ChosenColumn]] = {}
    for each in choices:
        own = parsed[each.column]
        if request.needs(each.channel) and not each.is_in(described.keep_outliers):
            request.marks.add(each.channel, own, columns[each.column].place)
        groups.setdefault((each.clock, table.clocks.get(each.column), len(own)), []).append(each)

    for (clock, implied, length), group in groups.items():
        values = np.stack([parsed[each.column] for each in group], axis=1)
        if clock is None:
            times = (
                implied[0] + implied[1] * np.arange(length, dtype=np.float64) if implied else None
            )
            yield NumericBlock(group, values, columns[group[0].column], times, daily=bool(implied))
            continue
        column, times = clocks[clock], times_of_day[clock]
        if len(column.cells) != length:
            raise InputError(
                f"{table.path}: the columns differ in length: {group[0].channel} has {length}, "
                f"{column.name} has {len(column.cells)}. List every clock under `time`"
            )
        names = [name for name in described.clocks if clock in find(name, table.headings)]
        name, daily = (names or described.clocks)[0], times is not None
        if times is None:
            stamps = _with_nanoseconds(parsed[clock], table, column)
            times = in_seconds(stamps, column, described.unit_of(name), described.rate_hz)
        _check_stamped(times, group, values, column)
        cut_at_missing(times[:, None], [column.name], str(table.path), column.rows)
        yield NumericBlock(group, values, column, times, name, daily)


def _with_nanoseconds(stamps: Times, table: RawTable, clock: RawColumn) -> Times:
    """ROS writes a stamp as whole seconds, with the nanoseconds in the next column."""
    for index, each in enumerate(table.headings):
        if each.name != clock.name == re.sub(NANOSECONDS, r"\1", each.name):
            return np.floor(stamps) + numbers([table.column(index)], None)[0] / 1e9 % 1
    return stamps


def _check_stamped(
    times: Times, choices: list[ChosenColumn], values: Samples, clock: RawColumn
) -> None:
    """A few rows may lack their stamp. If many do, the channel follows some other clock."""
    filled = ~np.isnan(values[np.isnan(times)])
    for index in np.flatnonzero(filled.sum(axis=0) > max(8, len(times) / 10))[:1]:
        row = np.flatnonzero(np.isnan(times))[filled[:, index].argmax()]
        raise InputError(
            f"{clock.place(row)}: {filled[:, index].sum()} values of '{choices[index].channel}' "
            f"have no stamp in '{clock.name}'. List every clock under `time`, or leave `time` out "
            "and give `rate_hz`"
        )


def labelled_rows(table: RawTable, name: str | None, values: Samples) -> list[tuple[str, Indices]]:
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
