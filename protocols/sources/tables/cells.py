"""A table's columns, and the numbers in their cells."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...errors import InputError
from ..description import Unsettled
from ..recording import Times
from .names import Heading

Cells = Any  # an Arrow array of text or numbers

MISSING = (
    *("", "-", "--", "na", "n/a", "nan", "-nan", "nat", "null", "none"),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
)
# By decimal mark; the other mark, a space or an apostrophe may stand between thousands.
_NUMBER = {
    mark: rf"^[-+]?(((\d+|[1-9]\d?\d?([{other} '’]\d{{3}})+)(\{mark}\d*)?|\{mark}\d+)"
    r"([eE][-+]?\d+)?|(?i:inf|infinity))$"
    for mark, other in (".,", ",.")
}
NUMBER_START = r"^\W{0,3}\d(?:$|[^/]|/\d)"  # 1/s is a unit


@dataclass(frozen=True, eq=False)
class RawColumn:
    """A column's cells, and the number that each row has in the file."""

    path: Path
    name: str
    parts: tuple[str, ...]
    cells: Cells
    rows: NDArray[np.intp]

    def place(self, index: int) -> str:
        return f"{self.path}, row {self.rows[index]}"

    def refuse(self, index: int, cause: str, **keys: Any) -> NoReturn:
        """`keys` are those of the description that would most likely settle it."""
        cell = str(self.cells[index].as_py() or "")[:60]
        message = f"{self.place(index)}, column '{self.name}': '{cell}' {cause}"
        raise Unsettled(message, **keys) if keys else InputError(message)


@dataclass(frozen=True, eq=False)
class RawTable:
    """A file's columns, each read on demand. Only in text must they be of one length."""

    path: Path
    headings: list[Heading]
    cells: Callable[[int], Cells]
    rows: NDArray[np.intp] | None = None  # in text, each row's number in the file
    headers: NDArray[np.intp] | None = None  # how often the header has been repeated by each row
    clocks: dict[int, tuple[float, float]] = field(default_factory=dict)  # start and step, s
    hint: str = ""  # what to add to the message for a missing column

    def column(self, index: int, missing: Sequence[str] = ()) -> RawColumn:
        cells = self.cells(index)
        if missing and is_text(cells):
            cells = pc.if_else(pc.is_in(cells, pa.array(missing)), None, cells)
        rows = np.arange(len(cells)) + 1 if self.rows is None else self.rows
        return RawColumn(self.path, *self.headings[index], cells, rows)


def numbers(columns: list[RawColumn], decimal: str | None) -> list[Times]:
    """Each column as float64, with NaN where a value is missing."""
    parsed, texts = {}, {}
    for column in columns:
        try:
            parsed[column] = floats(column.cells)
        except pa.ArrowException:
            if not is_text(column.cells) and pa.types.is_nested(column.cells.type):
                column.refuse(0, "is not a number")
            texts[column] = tidy(column.cells)
    for column, cells in list(texts.items()):
        with suppress(pa.ArrowException):  # blanks alone need no search for the decimal mark
            parsed[column] = floats(cells)
            del texts[column]
    if texts or decimal == ",":
        # 1.234 beside decimal commas is over a thousand, so all columns decide together.
        texts |= {each: tidy(each.cells) for each in parsed if is_text(each.cells)}
        fits = {
            mark: {column: matches(cells, pattern) for column, cells in texts.items()}
            for mark, pattern in _NUMBER.items()
        }
        mark = decimal or _decimal_mark(texts, fits)
        for column, cells in texts.items():
            for index in np.flatnonzero(~fits[mark][column])[:1]:
                column.refuse(index, f"is not a number (with the decimal mark '{mark}')")
            digits = pc.replace_substring_regex(cells, f"[{',' if mark == '.' else '.'} '’]", "")
            parsed[column] = floats(pc.replace_substring(digits, ",", "."))
    return [parsed[column] for column in columns]


def is_word(cells: Cells) -> NDArray[np.bool_]:
    """Which cells hold text that neither starts like a number nor stands for a missing one."""
    try:
        floats(cells)
    except pa.ArrowException:
        return ~matches(tidy(cells), rf"{NUMBER_START}|^[-+]?(?i:inf)")
    return np.zeros(len(cells), bool)


def _decimal_mark(
    texts: dict[RawColumn, Cells], fits: dict[str, dict[RawColumn, NDArray[np.bool_]]]
) -> str:
    point, comma = (sum(int(each.sum()) for each in fits[mark].values()) for mark in ".,")
    if point == comma:
        for column, cells in texts.items():
            both = fits["."][column] & fits[","][column] & ~matches(cells, "^[^,]*$")
            for index in np.flatnonzero(both)[:1]:
                column.refuse(index, 'is ambiguous: set decimal to "," or "."', decimal=",")
    has_comma = any(not matches(cells, "^[^,]*$").all() for cells in texts.values())
    return "," if has_comma and comma > point else "."


def is_text(cells: Cells) -> bool:
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def tidy(cells: Cells) -> Cells:
    """Text with plain digits, spaces and minus signs, and null for each spelling of missing."""
    cells = cells.cast(pa.string())
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "−", "-")
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.is_in(pc.ascii_lower(cells), pa.array(MISSING)), None, cells)


def matches(cells: Cells, pattern: str) -> NDArray[np.bool_]:
    """A missing cell fits any pattern."""
    return np.asarray(pc.match_substring_regex(cells, pattern).fill_null(True))


def floats(cells: Cells) -> Times:
    return np.asarray(cells.cast(pa.float64(), safe=False))
