"""Finding the header, the delimiter and the first row of numbers among a file's opening lines."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...errors import InputError, unknown
from ..description import DELIMITERS, Description, folded
from .cells import MISSING

OPENING_ROWS = 500


class MissingColumn(InputError):
    """A file lacks a column that was asked for."""


@dataclass(frozen=True)
class Layout:
    delimiter: str  # a space stands for any run of blanks
    names: list[str]  # of the columns; empty if the file has no header
    start: int  # index of the first line of data


def find_layout(lines: list[str], wanted: list[str], described: Description, path: Path) -> Layout:
    """The header is the row that names every `wanted` column; titles and units are passed over."""
    delimiters = [described.delimiter] if described.delimiter else list(DELIMITERS.values())
    first = (described.header_row or 1) - 1
    keys = set(map(folded, wanted))
    nearest: tuple[int, list[str]] = (0, [])
    for index, line in enumerate(lines[first:][: 1 if described.header_row else None], first):
        if not any(key.partition(" ")[0] in folded(line) for key in keys):
            continue
        for delimiter in delimiters:
            names = _header(line, delimiter)
            found = len(keys & set(map(folded, names)))
            nearest = max(nearest, (found, names), key=lambda each: each[0])
            if found == len(keys):
                return _below(Layout(delimiter, names, index + 1), lines, wanted, path)
    guess = guess_layout(lines, delimiters)
    if described.columns:
        return _headless(lines, described, delimiters, guess, path)
    if names := nearest[1] if nearest[0] > 1 or not guess else guess.names:
        for name in wanted:
            position(name, names, path)
    raise MissingColumn(
        f"{path}: found no header row with the columns {', '.join(wanted)}. "
        "If the file has none, list its columns under `columns`"
    )


def guess_layout(lines: list[str], delimiters: Sequence[str]) -> Layout | None:
    """The layout by looks alone: the closing run of numbers, and the names just above it."""
    for delimiter in delimiters:
        rows = [(i, cells) for i, line in enumerate(lines) if any(cells := split(line, delimiter))]
        data = [(i, cells) for i, cells in rows if _is_data(cells) and len(cells) > 1]
        if not data or 2 * len(data) < len(rows) - sum(i < data[0][0] for i, _ in rows):
            continue
        middle, width = data[len(data) // 2][0], _width(data[len(data) // 2][1])
        above = [i for i, cells in rows if i < middle and not _is_data(cells)]
        for index in above[-2:]:  # a row of units may stand between
            names = _header(lines[index], delimiter)
            # Unlike titles and group names, a header names each column but perhaps an index.
            if len(set(names[1:width]) - {""}) == width - 1:
                return Layout(delimiter, names, next(i for i, _ in data if i > index))
        return Layout(delimiter, [], next(i for i, cells in data if _width(cells) == width))
    return None


def position(name: str, names: Sequence[str], path: Path) -> int:
    """Which of a file's columns `name` means. An exact match beats one in another case."""
    found = [i for i, each in enumerate(names) if each == name]
    found = found or [i for i, each in enumerate(names) if folded(each) == folded(name)]
    if not found:
        raise MissingColumn(f"{path}: {unknown('column', name, filter(None, names[:100]))}")
    if len(found) > 1:
        raise InputError(f"{path}: columns {found[0] + 1} and {found[1] + 1} are both '{name}'")
    return found[0]


def rows_of(lines: Sequence[str], delimiter: str, strict: bool = False) -> Iterator[list[str]]:
    if delimiter == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def split(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(rows_of([line], delimiter), [])]


def _header(line: str, delimiter: str) -> list[str]:
    return split(re.sub(r"^\s*[#%]+ +", "", line), delimiter)


def _below(layout: Layout, lines: list[str], wanted: list[str], path: Path) -> Layout:
    """Move the start past rows of units and the like."""
    used = [position(name, layout.names, path) for name in wanted]
    for index in range(layout.start, len(lines)):
        cells = split(lines[index], layout.delimiter)
        if set(map(folded, wanted)) <= set(
            map(folded, names := _header(lines[index], layout.delimiter))
        ):
            return _below(Layout(layout.delimiter, names, index + 1), lines, wanted, path)
        if _is_data([cells[i] for i in used if i < len(cells)]):
            return Layout(layout.delimiter, layout.names, index)
    if len(lines) >= OPENING_ROWS:  # a long run of missing values, or text to be refused by cell
        return layout
    raise InputError(f"{path}: no rows of numbers follow the header in row {layout.start}")


def _headless(
    lines: list[str],
    described: Description,
    delimiters: list[str],
    guess: Layout | None,
    path: Path,
) -> Layout:
    names = list(described.columns or ())
    for delimiter in [guess.delimiter, *delimiters] if guess else delimiters:
        for index in range(described.header_row or 0, len(lines)):
            cells = split(lines[index], delimiter)
            if _width(cells) <= len(names) <= len(cells) and _is_data(cells):
                return Layout(delimiter, names, index)
    found = (
        f"row {guess.start + 1} has {_width(split(lines[guess.start], guess.delimiter))}"
        if guess
        else "there are no rows of numbers"
    )
    raise InputError(f"{path}: `columns` lists {len(names)} columns, but {found}")


def _is_data(cells: list[str]) -> bool:
    """At least half of the filled cells start like a number. 1/s is a unit."""
    filled = [cell for cell in cells if cell.lower() not in MISSING]
    numeric = sum(bool(re.match(r"\W{0,3}\d(?!/[^\d])", cell)) for cell in filled)
    return numeric > 0 and 2 * numeric >= len(filled)


def _width(cells: list[str]) -> int:
    return max((index + 1 for index, cell in enumerate(cells) if cell), default=0)
