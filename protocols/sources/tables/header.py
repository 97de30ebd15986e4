"""Finding the header, the delimiter and the first row of numbers among a file's opening lines."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise, product, takewhile, zip_longest
from pathlib import Path

from ...errors import InputError
from ..description import DELIMITERS, Description, folded
from .cells import MISSING, NUMBER_START
from .names import EPISODE, Heading, find, heading, words

OPENING_ROWS = 500
_NUMBER_START = re.compile(NUMBER_START)


@dataclass(frozen=True)
class Layout:
    delimiter: str  # a space stands for any run of blanks
    headings: list[Heading]  # empty if the file has no header
    start: int  # index of the first line of data
    row: int = 0  # index of the line that names the columns

    def named(self, names: Sequence[str]) -> "Layout":
        return replace(self, headings=[heading(name) for name in names])

    def places(self, names: Sequence[str]) -> dict[str, list[int]]:
        return {name: found for name in names if (found := find(name, self.headings))}


def find_layout(lines: list[str], wanted: Sequence[str], described: Description) -> Layout | None:
    """The header that has the most `wanted` names. Titles and units are passed over."""
    first = (described.header_row or 1) - 1
    plain = {*map(folded, wanted)}
    clues = plain | {
        w for name in wanted for w in words(name.replace(EPISODE, " ")).split() if not w.isdigit()
    }
    clue = re.compile("|".join(map(re.escape, clues)))
    best, best_score = None, (0, False, 0, 0, 0)
    for index, line in enumerate(lines[first:][: 1 if described.header_row else None], first):
        if best and best_score[0] == len(wanted) and index >= best.start:
            break
        if not clue.search(line.lower() if line.isascii() else folded(line)):
            continue
        present = [each for each in described.delimiters if each in line.replace("\t", "\t ")]
        for delimiter in present or described.delimiters[:1]:
            names = _header(line, delimiter)
            exact, text = plain & {*map(folded, names)}, not is_data(names)
            used = [
                i
                for i, name in enumerate(names)
                if folded(name) in exact or (text and _is_part(name, wanted))
            ]
            if not used:
                continue
            start = _data_start(lines, index + 1, delimiter, used)
            if start == len(lines) >= OPENING_ROWS:  # missing values, or text to be refused by cell
                start = index + 1
            layout = Layout(delimiter, _headings(lines, index, start, delimiter), start, index)
            score = len(layout.places(wanted)), start < len(lines), len(exact), -start, index
            if score[0] and score > best_score:
                best, best_score = layout, score
    return best


def guess_layout(
    lines: list[str], delimiters: Sequence[str] = (*DELIMITERS.values(),)
) -> Layout | None:
    """The layout by looks alone: the first long run of numbers, and the names just above it."""
    for delimiter in delimiters:
        rows = {i: cells for i, line in enumerate(lines) if any(cells := split(line, delimiter))}
        data = [i for i, cells in rows.items() if is_data(cells) and _filled(cells) > 1]
        if not data or 2 * len(data) < sum(i >= data[0] for i in rows):
            continue
        middle, first = data[len(data) // 2], 0
        text = [i for i, cells in rows.items() if i < middle and not is_data(cells)]
        for index in text:  # a few rows of numbers among the titles are settings
            first = index if sum(first < i < index for i in data) < 4 else first
        width = max(_width(rows[i]) for i in data[len(data) // 2 :][:5])
        start = _data_start(lines, first, delimiter, range(width), lambda row: _filled(row) > 1)
        if start == len(lines):
            continue
        above = [i for i in text if i < start][-2:]  # a row of units may stand between
        # Unlike a title, a header names each column but perhaps an index, if only by spanning it.
        for spanning, index in product([False, True], above):
            names = _header(lines[index], delimiter)
            headings = _headings(lines, index, start, delimiter)
            own = [each.name for each in headings] if spanning else names
            fits = delimiter != " " or len(names) == width
            if fits and _filled(own[1:width]) == width - 1 and len(set(own[:width])) > 1:
                return Layout(delimiter, headings, start, index)
        return Layout(delimiter, [], start)
    return None


def headless_layout(
    lines: list[str], names: Sequence[str], described: Description, path: Path
) -> Layout:
    """The first row of numbers that is as wide as `names`."""

    def fits(cells: list[str]) -> bool:
        wide = _width(cells) <= len(names) <= len(cells)
        return wide and _filled(cells) >= min(2, len(names)) and is_data(cells)

    guess = guess_layout(lines, described.delimiters)
    for delimiter in [guess.delimiter, *described.delimiters] if guess else described.delimiters:
        start = _data_start(lines, described.header_row or 0, delimiter, range(len(names)), fits)
        if start < len(lines):
            unnamed = [""] * (len(split(lines[start], delimiter)) - len(names))
            return Layout(delimiter, [heading(name) for name in (*names, *unnamed)], start)
    found = (
        f"row {guess.start + 1} has {_width(split(lines[guess.start], guess.delimiter))}"
        if guess
        else "there are no rows of numbers"
    )
    raise InputError(f"{path}: `columns` lists {len(names)} columns, but {found}")


def rows_of(lines: Sequence[str], delimiter: str, strict: bool = False) -> Iterator[list[str]]:
    if delimiter == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def split(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(rows_of([line], delimiter), [])]


def is_data(cells: Sequence[str]) -> bool:
    """At least half of the filled cells start like a number."""
    numeric = _numeric(cells)
    return any(numeric) and 2 * sum(numeric) >= len(numeric)


def _numeric(cells: Sequence[str]) -> list[bool]:
    return [bool(_NUMBER_START.match(cell)) for cell in cells if cell.lower() not in MISSING]


def _header(line: str, delimiter: str) -> list[str]:
    return split(re.sub(r"^\s*[#%]+ +", "", line), delimiter)


def _is_part(cell: str, wanted: Sequence[str]) -> bool:
    """Whether a header's cell is a wanted name in another form, or a part of one."""
    own = words(cell)
    return bool(own) and any(
        f" {own} " in f" {words(name)} " or find(name, [heading(cell)]) for name in wanted
    )


def _data_start(
    lines: list[str],
    first: int,
    delimiter: str,
    used: Sequence[int],
    fits: Callable[[list[str]], bool] = bool,
) -> int:
    """The first row with numbers in the `used` columns; the number of lines if there is none."""

    def candidates() -> Iterator[tuple[int, bool]]:
        for index in range(first, len(lines)):
            cells = split(lines[index], delimiter)
            own = [cells[i] for i in used if i < len(cells)]
            # The used columns may still be blank, as for a marker that no camera sees yet.
            numeric = _numeric(cells)
            blank = len(numeric) > 1 and all(numeric) and not _numeric(own)
            if fits(cells) and (blank or is_data(own)):
                lead = next(cell for cell in cells if cell.lower() not in MISSING)
                yield index, numeric[0] or bool(re.search(r"(?i)\d[.,]\d|^[-+]?inf", lead))

    # Numbers behind a word belong to the header, as in `ID,1,1`, unless most rows are like that.
    rows = list(islice(candidates(), 12))
    labelled = 2 * sum(numeric for _, numeric in rows) < len(rows)
    return next((index for index, numeric in rows if numeric or labelled), len(lines))


def _headings(lines: list[str], row: int, start: int, delimiter: str) -> list[Heading]:
    """The columns of the header at `row`, with the rows stacked above and below it."""
    names = _header(lines[row], delimiter)

    def stacked(cells: list[str]) -> bool:
        spaced = delimiter == " " and len(cells) != len(names)
        numbers = _numeric(cells)[:1] == [True]
        return any(cells[1:]) and len(cells) >= _width(names) - 2 and not spaced and not numbers

    def no_title(cells: list[str]) -> bool:
        setting = any(_numeric(cells)) and _filled(cells[1:]) < _width(names) - 1
        return stacked(cells) and _width(cells) <= len(names) and not setting

    above = takewhile(no_title, (_header(line, delimiter) for line in lines[:row][::-1][:6]))
    below = filter(stacked, (_header(line, delimiter) for line in lines[row + 1 : start][:6]))
    rows = [*list(above)[::-1], names]
    level = len(rows) - 1
    columns = [list(cells) for cells in zip_longest(*rows, *below, fillvalue="")]
    # A name spans the blank cells to its right, as long as something is written under them.
    for left, cells in pairwise(columns):
        for index, cell in enumerate(cells):
            if not cell and any(cells[index + 1 :]) and cells[:index] == left[:index]:
                cells[index] = left[index]
    return [heading(cells[level], cells) for cells in columns]


def _filled(cells: Sequence[str]) -> int:
    return sum(map(bool, cells))


def _width(cells: Sequence[str]) -> int:
    return max((index + 1 for index, cell in enumerate(cells) if cell), default=0)
