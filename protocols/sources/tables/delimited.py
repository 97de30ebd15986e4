"""The wanted columns of delimited text."""

import csv
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError
from ..description import Description
from ..recording import check_values
from .cells import Cells, RawTable
from .header import OPENING_ROWS, Layout, find_layout, position, rows_of


def opening_lines(text: str, count: int) -> list[str]:
    return text[: 2**22].split("\n", count)[:count]


def read_delimited(path: Path, text: str, wanted: list[str], described: Description) -> RawTable:
    opening = opening_lines(text, min(described.header_row or 0, len(text)) + OPENING_ROWS)
    layout = find_layout(opening, wanted, described, path)
    check_values(text.count("\n") + text.count(layout.delimiter.strip() or "\0"), str(path))
    lines = pc.split_pattern(pa.array([text]), "\n").values[layout.start :]
    rows = _split(lines, layout, path)
    cells, starts = rows.values, np.asarray(rows.offsets)[:-1]
    widths = np.asarray(rows.value_lengths())

    def column(index: int, keep: Any) -> Cells:
        return pc.utf8_trim_whitespace(cells.take(pa.array(starts + index, mask=~keep)))

    leading = column(0, widths > 0).fill_null("")
    blank = (widths <= 1) & np.asarray(pc.equal(leading, ""))
    named = max(index + 1 for index, name in enumerate(layout.names) if name)
    usual = int(np.median(widths[~blank]))
    # Which cells a short row has lost is unknown, so all of its values count as missing.
    whole = widths >= min(usual, named)
    skip = blank | np.asarray(pc.starts_with(leading, "# "))
    skip |= ~whole & np.asarray(pc.starts_with(leading, "#"))
    numbers = np.arange(len(widths)) + layout.start + 1

    long = np.flatnonzero((widths > len(layout.names)) & ~skip)
    beyond = pc.list_slice(rows.take(long), len(layout.names))
    filled = pc.not_equal(pc.utf8_trim_whitespace(beyond.flatten()), "")
    misfits = long[np.asarray(beyond.value_parent_indices().filter(filled))]
    if layout.delimiter == " " and usual < named:  # no empty cells, so the names must line up
        misfits = np.flatnonzero(~skip)
    for row in misfits[:1]:
        raise InputError(
            f"{path}, row {numbers[row]}: {widths[row]} cells for {len(layout.names)} columns"
        )

    places = {name: position(name, layout.names, path) for name in wanted}
    columns = {name: column(i, whole & (widths > i)) for name, i in places.items()}
    if described.time:  # a row of bare delimiters is blank; the clock shows if it hides a gap
        unset = np.flatnonzero(np.asarray(pc.equal(leading, "")))
        joined = pc.utf8_trim_whitespace(pc.binary_join(rows.take(unset), ""))
        skip[unset] |= np.asarray(pc.equal(joined, ""))
    return RawTable(
        path, {name: each.filter(~skip) for name, each in columns.items()}, numbers[~skip]
    )


def _split(lines: Cells, layout: Layout, path: Path) -> Cells:
    """A list of cells for each row."""
    if pc.any(pc.match_substring(lines, '"')).as_py():
        rows: list[list[str]] = []
        try:
            rows.extend(rows_of(pc.utf8_rtrim(lines, " ").to_pylist(), layout.delimiter, True))
        except csv.Error as error:
            row = layout.start + len(rows) + 1
            raise InputError(f"{path}, row {row}: a quote is out of place ({error})") from None
        return pa.array(rows, pa.list_(pa.string()))
    if layout.delimiter == " ":
        return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
    return pc.split_pattern(lines, layout.delimiter)
