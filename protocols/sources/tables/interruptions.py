"""Lines among a table's rows that are no samples: settings, repeated headers and footers."""

import re
from collections.abc import Iterator
from itertools import takewhile, zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError
from ..description import Description, Unsettled
from .cells import is_word
from .header import Layout, find_layout, is_data, split
from .rows import Mask, Rows, window


def settings_rows(rows: Rows) -> int:
    """How many rows under the header hold settings: unlike the samples in form and in value."""
    lines = [line for line in window(rows.lines, 0, 100) if line]
    opening = [[cell for cell in split(line, rows.delimiter) if cell] for line in lines[:8]]
    for index, own in enumerate(opening[:3] if len(opening) == 8 else []):
        short = all(len(own) < len(each) for each in opening[3:])
        rounder = 2 * _decimals(own) < _decimals(opening[3])
        if not (short or rounder) or _outliers(lines[index], lines[3:], rows.delimiter) < 2 - short:
            return index
        if not short:
            raise Unsettled(
                f"{rows.place(index)}: '{lines[index][:60]}' looks like settings and not like a "
                "sample. Set `data_row` to the first row of samples",
                data_row=int(rows.numbers[index]) + 1,
            )
    return 0


def _decimals(cells: list[str]) -> int:
    return max((len(each) for cell in cells for each in re.findall(r"[.,](\d+)", cell)), default=0)


def _outliers(line: str, others: list[str], delimiter: str) -> int:
    """How many of the line's numbers, zeros aside, lie far outside their column's range."""
    import pandas as pd

    rows = ([cell.replace(",", ".") for cell in split(each, delimiter)] for each in (line, *others))
    values = pd.DataFrame(zip_longest(*rows)).T.apply(pd.to_numeric, errors="coerce")
    own, low, high = values.iloc[0], values[1:].min(), values[1:].max()
    return int(((own != 0) & (np.maximum(low - own, own - high) > high - low)).sum())


def interruptions(
    rows: Rows, data: Mask, layout: Layout, places: dict[str, list[int]], described: Description
) -> Iterator[tuple[int, int]]:
    """The stretches among the `data` rows that repeat the header, or that follow the table's end.

    Any other text stays among the rows, to be refused by cell.
    """
    first, resumed = rows.row(int(data.argmax())), 0
    plain = described.model_copy(update={"header_row": None, "delimiter": rows.delimiter})
    for begin, stop in _stretches_of_text(rows, data, {i for own in places.values() for i in own}):
        if begin < resumed:
            continue
        ahead = window(rows.lines, begin, min(stop - begin, 100) + 12)
        again = find_layout(ahead, list(places), plain)
        if again and begin + again.row < stop and again.start < len(ahead):
            found = again.places(list(places))
            if found == places and len({*_titles(again, places), *_titles(layout, places)}) < 2:
                yield begin, (resumed := begin + again.start)
                continue
            if found.keys() == places.keys():
                raise InputError(
                    f"{rows.place(begin + again.row)}: a second header has {', '.join(places)} "
                    "too, in another order or under another title. Put the title before each name"
                )
            if _is_header(rows.row(begin + again.row), rows.row(begin + again.start)):
                yield begin, len(data)  # another sensor's table, with a clock of the same name
                return
        text = [split(line, rows.delimiter) for line in ahead[: stop - begin] if line.strip()]
        if is_data([cell for cell in text[0] if cell][:1]):
            continue
        if stop == len(data):  # a footer
            yield begin, stop
            return
        # Another table has a header as wide as its rows, and a title or a width of its own.
        below = rows.row(stop)
        headed = any(_is_header(row, below) for row in text)
        if headed and len(below) == len(first) and described.column_names:
            yield begin, stop  # `columns` names the columns of every block
        elif headed and (len(below) != len(first) or len(text) > 1):
            yield begin, len(data)
            return


def _titles(layout: Layout, places: dict[str, list[int]]) -> list[str]:
    """What stands above the last used column's name, less the number or time of a block."""
    name, parts = layout.headings[max(map(max, places.values()))]
    return [re.sub(r"[\W\d]", "", part) for part in takewhile(lambda each: each != name, parts)][
        -1:
    ]


def _is_header(row: list[str], below: list[str]) -> bool:
    wide = sum(map(bool, row[1:])) >= sum(map(bool, below[1:]))
    return wide and len({*row} - {""}) > 1 and not is_data(row)


def _stretches_of_text(rows: Rows, data: Mask, used: set[int]) -> Iterator[tuple[int, int]]:
    """From a row with a word in a column of numbers, up to the next row of numbers."""
    labels = np.flatnonzero(is_word(pa.array(rows.row(0), pa.string())))
    probes = [index for index in sorted({0, *used}) if index not in labels]
    if not any(is_word(rows.column(index, data)).any() for index in probes[:2]):
        return
    columns = [rows.column(index, data) for index in probes]
    filled = np.sum(
        [np.asarray(pc.not_equal(each, "").fill_null(False)) for each in columns], axis=0
    )
    text = np.any([is_word(each) for each in columns], axis=0)
    numeric = np.r_[
        np.flatnonzero(~text & (filled >= np.clip(filled[data.argmax()], 1, 2))), len(data)
    ]
    stops, firsts = np.unique(np.searchsorted(numeric, np.flatnonzero(text)), return_index=True)
    yield from zip(np.flatnonzero(text)[firsts].tolist(), numeric[stops].tolist(), strict=True)
