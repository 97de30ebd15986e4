"""The tables in delimited text: a file may have a section for each sensor."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError
from ..description import Description
from .cells import Cells, RawTable
from .header import (
    OPENING_ROWS,
    Layout,
    find_layout,
    guess_layout,
    headless_layout,
    is_data,
)
from .interruptions import interruptions, settings_rows
from .names import find, heading
from .rows import Rows, window
from .vectors import flattened

_MAX_SECTIONS = 100


def lines_of(text: str, wanted: Sequence[str] | None = None) -> Cells:
    text = flattened(text, text[: 2**17].split("\n", OPENING_ROWS)[:OPENING_ROWS], wanted)
    return pc.split_pattern(pa.array([text]), "\n").values


def section_starts(lines: Cells) -> list[int]:
    """The first line, and each line of text that follows rows of numbers."""
    # A line that sorts between these begins with a digit, a point or a minus sign.
    numeric = np.array(pc.and_(pc.greater(lines, "-"), pc.less(lines, ":")))
    others = np.flatnonzero(~numeric)
    numeric[others] = pc.match_substring_regex(lines.take(others), r'^[\s",;|]*[-+−.]*\d')
    starts = np.flatnonzero(numeric[:-2] & ~numeric[1:-1]) + 1
    return [0, *starts[:_MAX_SECTIONS].tolist()]


def read_delimited(
    path: Path, text: str, wanted: Sequence[str], described: Description
) -> list[RawTable]:
    """A table for each section of the text that has any of the `wanted` channels."""
    lines = lines_of(text, [*wanted, *described.column_names])
    opening = window(lines, 0, min(described.header_row or 0, len(lines)) + OPENING_ROWS)
    others = [*described.clocks, *filter(None, [described.episode])]
    if names := described.column_names:
        layout = find_layout(opening, named := [*wanted, *others], described)
        listed = [name for name in named if find(name, [*map(heading, names)])]
        if not layout or len(layout.places(listed)) < len(listed):
            layout = headless_layout(opening, names, described, path)
        return [read_table(path, lines, 0, layout, wanted, described)]
    tables, remaining = [], list(wanted)
    starts = [0] if described.header_row else section_starts(lines)
    # The opening lines may hold several short sections, and the best header is found first.
    for first in [*starts, 0] if starts[1:] else starts:
        layout = find_layout(
            window(lines, first) if first else opening, [*remaining, *others], described
        )
        if layout and (found := layout.places(remaining)):
            tables.append(read_table(path, lines, first, layout, remaining, described))
            if not (remaining := [name for name in remaining if name not in found]):
                break
    if tables:
        return tables
    guess = guess_layout(opening, described.delimiters)
    hint = (
        "Found no header row that names it. If the file has none, list its columns under `columns`"
    )
    return [RawTable(path, guess.headings if guess else [], lambda _: pa.nulls(0), hint=hint)]


def read_table(
    path: Path,
    lines: Cells,
    first: int,
    layout: Layout,
    wanted: Sequence[str],
    described: Description,
) -> RawTable:
    """The table whose `layout` was found in the lines from `first` on."""
    if first + layout.start == len(lines):
        raise InputError(
            f"{path}: no rows of numbers follow the header in row {first + layout.row + 1}"
        )
    places = layout.places([*wanted, *described.clocks])
    start = min(described.data_row, len(lines)) - 1 if described.data_row else first + layout.start
    rows = Rows(path, lines, start, layout.delimiter)
    # A row of bare delimiters counts as blank only if a clock can show whether it hides a gap.
    data = ~(rows.blank & ((rows.widths <= 1) | bool(described.time)))
    data &= ~np.asarray(pc.starts_with(rows.leading, "# "))
    data[: (settings := 0 if described.data_row else settings_rows(rows))] = False
    _check_named(path, layout, rows.row(settings), places)
    headers = np.zeros(len(data), np.intp)
    for begin, stop in list(interruptions(rows, data, layout, places, described)):
        data[begin:stop], headers[stop : stop + 1] = False, 1

    named = max(index + 1 for index, each in enumerate(layout.headings) if each.parts)
    usual = int(np.median(rows.widths[data])) if data.any() else named
    # Which cells a short row has lost is unknown, so all of its values count as missing.
    whole = rows.widths >= min(usual, named)
    data &= whole | ~np.asarray(pc.starts_with(rows.leading, "#"))
    misfits = rows.overlong(len(layout.headings))
    if layout.delimiter == " " and usual < named:  # no empty cells, so the names must line up
        misfits = np.arange(len(data))
    for row in misfits[data[misfits]][:1]:
        raise InputError(
            f"{rows.place(row)}: {rows.widths[row]} cells for {len(layout.headings)} columns. If "
            "the header doesn't name each column, list them under `columns`"
        )
    cells = cache(lambda index: rows.column(index, whole).filter(data))
    return RawTable(path, layout.headings, cells, rows.numbers[data], headers.cumsum()[data])


def _check_named(
    path: Path, layout: Layout, cells: list[str], places: dict[str, list[int]]
) -> None:
    """A name over the first of three columns, with none over the others, may mean all three."""
    for name, (*_, last) in places.items():
        after = [each.parts for each in layout.headings[last + 1 : last + 3]]
        if after == [(), ()] and all(
            is_data([cell]) for cell in [*cells, "", ""][last + 1 : last + 3]
        ):
            raise InputError(
                f"{path}: '{name}' is followed by columns with numbers and no names, and would "
                "mean only the first. Name all columns under `columns`, with `header_row`"
            )
