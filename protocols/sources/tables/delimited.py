"""The tables in delimited text: their rows, without titles, repeated headers and footers."""

import csv
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...errors import InputError
from ..description import Description, Unsettled
from ..recording import check_values
from .cells import Cells, RawTable, is_word
from .header import (
    OPENING_ROWS,
    Layout,
    find_layout,
    guess_layout,
    headless_layout,
    is_data,
    rows_of,
    split,
)
from .names import find, heading
from .vectors import flattened

Mask = NDArray[np.bool_]
_MAX_SECTIONS = 100


def lines_of(text: str, wanted: Sequence[str] | None = None) -> Cells:
    text = flattened(text, text[: 2**20].split("\n", OPENING_ROWS)[:OPENING_ROWS], wanted)
    return pc.split_pattern(pa.array([text]), "\n").values


def window(lines: Cells, first: int, count: int = OPENING_ROWS) -> list[str]:
    return list(pc.utf8_slice_codeunits(lines[first : first + count], 0, 2**16).to_pylist())


def section_starts(lines: Cells) -> Iterator[int]:
    """The first line, and each line of text that follows rows of numbers."""
    yield 0
    numeric = np.asarray(
        pc.match_substring_regex(lines, r'^[\s",;|]*[-+−.]*\d[^,;|\s]*[,;|\s]+\S*\d')
    )
    yield from (np.flatnonzero(numeric[:-1] & ~numeric[1:]) + 1)[:_MAX_SECTIONS].tolist()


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
    for first in section_starts(lines):
        part = window(lines, first) if first else opening
        while (layout := find_layout(part, [*remaining, *others], described)) and (
            found := layout.places(remaining)
        ):
            tables.append(read_table(path, lines, first, layout, remaining, described))
            if not (remaining := [name for name in remaining if name not in found]):
                return tables
        if described.header_row:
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
    used = sorted({index for found in places.values() for index in found})
    start = first + layout.start
    if described.data_row:
        start = min(described.data_row, len(lines)) - 1
    else:
        start += _settings_rows(
            window(lines, start, 100), layout.delimiter, f"{path}, row {start + 1}", start
        )
    _check_named(path, layout, split(window(lines, start, 1)[0], layout.delimiter), places)
    lines = lines[start:]
    if layout.delimiter != " ":
        size = pc.sum(pc.binary_length(lines)).as_py()
        if size > 10**8:
            check_values(
                pc.sum(pc.count_substring(lines, layout.delimiter)).as_py() + len(lines), str(path)
            )
    rows = _split(lines, layout.delimiter, path, start)
    offsets, widths = np.asarray(rows.offsets)[:-1], np.asarray(rows.value_lengths())

    def column(index: int, keep: Mask) -> Cells:
        taken = rows.values.take(pa.array(offsets + index, mask=~keep | (widths <= index)))
        return pc.utf8_trim_whitespace(taken)

    leading = column(0, widths > 0).fill_null("")
    unset = np.asarray(pc.equal(leading, ""))
    skip = (widths <= 1) & unset | np.asarray(pc.starts_with(leading, "# "))
    # A row of bare delimiters is blank, but only a clock can show whether it hides a gap.
    bare = np.zeros(len(widths), bool)
    joined = pc.binary_join(rows.take(np.flatnonzero(unset)), "")
    bare[unset] = np.asarray(pc.equal(pc.utf8_trim_whitespace(joined), ""))
    skip |= bare & bool(described.time)

    # Words in a column of numbers show where the rows are interrupted.
    opening = split(window(lines, 0, 1)[0], layout.delimiter)
    labels = np.flatnonzero(is_word(pa.array(opening, pa.string())))
    probes = [index for index in sorted({0, *used}) if index not in labels]
    breaks = np.zeros(len(widths), bool)
    if any(is_word(column(index, ~skip)).any() for index in probes[:2]):
        cells = [column(index, ~skip) for index in probes]
        filled = sum(
            np.asarray(pc.not_equal(each, "").fill_null(False)).astype(int) for each in cells
        )
        text = np.any([is_word(each) for each in cells], axis=0)
        solid = ~text & (filled >= np.clip(np.asarray(filled)[0], 1, 2))
        for begin, stop, repeats in _interruptions(
            lines, text, solid, bare, layout, places, described, f"{path}", start
        ):
            skip[begin:stop] = True
            breaks[stop : stop + 1] = repeats

    named = max(index + 1 for index, each in enumerate(layout.headings) if each.parts)
    usual = int(np.median(widths[~skip])) if not skip.all() else named
    # Which cells a short row has lost is unknown, so all of its values count as missing.
    whole = widths >= min(usual, named)
    skip |= ~whole & np.asarray(pc.starts_with(leading, "#"))
    numbers, count = np.arange(len(widths)) + start + 1, len(layout.headings)

    long = np.flatnonzero((widths > count) & ~skip)
    beyond = pc.list_slice(rows.take(long), count)
    written = pc.not_equal(pc.utf8_trim_whitespace(beyond.flatten()), "")
    misfits = long[np.asarray(beyond.value_parent_indices().filter(written))]
    if layout.delimiter == " " and usual < named:  # no empty cells, so the names must line up
        misfits = np.flatnonzero(~skip)
    for row in misfits[:1]:
        raise InputError(
            f"{path}, row {numbers[row]}: {widths[row]} cells for {count} columns. If the header "
            "doesn't name each column, list them under `columns`"
        )

    def cells_of(index: int) -> Cells:
        return column(index, whole).filter(~skip) if skip.any() else column(index, whole)

    return RawTable(path, layout.headings, cache(cells_of), numbers[~skip], breaks.cumsum()[~skip])


def _interruptions(
    lines: Cells,
    text: Mask,
    solid: Mask,
    blank: Mask,
    layout: Layout,
    places: dict[str, list[int]],
    described: Description,
    origin: str,
    offset: int,
) -> Iterator[tuple[int, int, bool]]:
    """The stretches of lines that are no data, and whether each repeats the header.

    Any other text stays among the rows, to be refused by cell.
    """
    edges = np.r_[np.flatnonzero(solid), len(solid)]
    stops, firsts = np.unique(np.searchsorted(edges, np.flatnonzero(text)), return_index=True)
    plain = described.model_copy(update={"header_row": None, "delimiter": layout.delimiter})
    width = len(split(window(lines, 0, 1)[0], layout.delimiter))
    resumed = 0
    for begin, stop in zip(
        np.flatnonzero(text)[firsts].tolist(), edges[stops].tolist(), strict=True
    ):
        if begin < resumed:
            continue
        ahead = window(lines, begin, min(stop - begin, 100) + 12)
        rows = [[cell for cell in split(line, layout.delimiter) if cell] for line in ahead]
        titled = not is_data(rows[0][:1])
        again = find_layout(ahead, list(places), plain)
        # A header with the columns counts only if no whole row of data comes before it.
        if again and begin + again.row < stop and again.start < len(ahead):
            if again.places(list(places)) == places:
                yield begin, (resumed := begin + again.start), True
                continue
            if len(again.places(list(places))) == len(places):
                raise InputError(
                    f"{origin}, row {offset + begin + again.row + 1}: a second header has "
                    f"{', '.join(places)} in other columns"
                )
        headed = any(len(set(row)) > 1 and not is_data(row) for row in rows[: stop - begin])
        apart = bool(blank[max(begin - 1, 0) : stop].any())
        if stop < len(solid) and headed:
            same = len(split(window(lines, stop, 1)[0], layout.delimiter)) == width
            if same and described.column_names:  # no name can show that it's the same header
                yield begin, stop, True
                continue
            apart |= not same
        if titled and (stop == len(solid) or (headed and apart)):  # a footer, or another table
            yield begin, len(solid), False
            return


def _settings_rows(lines: list[str], delimiter: str, origin: str, start: int) -> int:
    """How many rows under the header hold settings: unlike the samples in form and in value."""
    import pandas as pd

    cells = [split(line, delimiter) for line in lines if line]
    for index, row in enumerate(cells[: 3 * (len(cells) > 7)]):
        filled = [cell for cell in row if cell]
        short = all(len(filled) < sum(map(bool, each)) for each in cells[3:8])
        whole = all(map(str.isdigit, filled)) and not all(c.isdigit() for c in cells[3] if c)
        if not (short or whole):
            return index
        table = pd.DataFrame([row, *cells[3:]]).replace(",", ".", regex=True)
        values = table.apply(pd.to_numeric, errors="coerce")
        own, low, high = values.iloc[0], values[1:].min(), values[1:].max()
        if ((own != 0) & (np.maximum(low - own, own - high) > high - low)).sum() < 2 - short:
            return index
        if not short:
            raise Unsettled(
                f"{origin}: '{lines[index][:60]}' looks like settings and not like a sample. "
                "Set `data_row` to the first row of samples",
                data_row=start + index + 2,
            )
    return 0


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


def _split(lines: Cells, delimiter: str, path: Path, start: int) -> Cells:
    """A list of cells for each row."""
    if pc.any(pc.match_substring(lines, '"')).as_py():
        rows: list[list[str]] = []
        try:
            rows.extend(rows_of(pc.utf8_rtrim(lines, " ").to_pylist(), delimiter, True))
        except csv.Error as error:
            row = start + len(rows) + 1
            raise InputError(f"{path}, row {row}: a quote is out of place ({error})") from None
        return pa.array(rows, pa.list_(pa.string()))
    if delimiter == " ":
        return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
    return pc.split_pattern(lines, delimiter)
