"""The numbers and clock times in a table's cells."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...errors import InputError
from ..recording import Times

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
_CLOCK = (
    r"(?i)^(?P<date>.*[ T])??(?:(?P<h>\d+):)?(?P<m>\d\d?):(?P<s>\d\d(?:[.,]\d+)?)"
    r" ?(?P<half>[ap]m)? ?(?:Z|UTC|[-+]\d\d:?\d\d)?$"
)
_DAY = 86_400


@dataclass(frozen=True, eq=False)
class RawTable:
    """The columns that were asked for, and the number that each row has in the file."""

    path: Path
    columns: dict[str, Cells]
    rows: NDArray[np.intp]

    def refuse(self, name: str, index: int, cause: str) -> NoReturn:
        cell = str(self.columns[name][index].as_py() or "")[:60]
        raise InputError(f"{self.path}, row {self.rows[index]}, column '{name}': '{cell}' {cause}")


def numbers(table: RawTable, names: list[str], decimal: str | None) -> dict[str, Times]:
    """Each column as float64, with NaN where a value is missing."""
    parsed, texts = {}, {}
    for name in names:
        cells = table.columns[name]
        try:
            parsed[name] = _floats(cells)
        except pa.ArrowException:
            texts[name] = _tidy(cells)
    if not texts and decimal != ",":
        return parsed
    # 1.234 beside decimal commas is over a thousand, so all columns decide together.
    texts |= {n: _tidy(table.columns[n]) for n in parsed if _is_text(table.columns[n])}
    fits = {
        mark: {name: _matches(cells, pattern) for name, cells in texts.items()}
        for mark, pattern in _NUMBER.items()
    }
    mark = decimal or _decimal_mark(table, texts, fits)
    for name, cells in texts.items():
        for index in np.flatnonzero(~fits[mark][name])[:1]:
            table.refuse(name, index, f"is not a number (with the decimal mark '{mark}')")
        digits = pc.replace_substring_regex(cells, f"[{',' if mark == '.' else '.'} '’]", "")
        parsed[name] = _floats(pc.replace_substring(digits, ",", "."))
    return parsed


def holds_words(table: RawTable, name: str) -> bool:
    """Whether the column has values, and none of them is a number."""
    cells = table.columns[name]
    if not _is_text(cells) or not len(cells := _tidy(cells).drop_null()):
        return False
    return not any(_matches(cells, pattern).any() for pattern in _NUMBER.values())


def clock_times(table: RawTable, name: str) -> Times | None:
    """Seconds since the first day began, or None if the column holds no clock times."""
    cells = table.columns[name]
    if pa.types.is_duration(cells.type):
        return _floats(cells.cast(pa.duration("ns")).cast(pa.int64())) / 1e9
    if not (_is_text(cells) or pa.types.is_temporal(cells.type)):
        return None
    if not pc.any(pc.match_substring(cells.cast(pa.string()), ":")).as_py():
        return None
    cells = _tidy(cells)
    for index in np.flatnonzero(~_matches(cells, _CLOCK))[:1]:
        table.refuse(name, index, "is not a clock time such as 14:03:59.25")
    parts = pc.extract_regex(cells.drop_null(), _CLOCK)
    hours, minutes, seconds = (
        np.nan_to_num(_floats(pc.replace_substring(_tidy(parts.field(key)), ",", ".")))
        for key in "hms"
    )
    date, half = (np.asarray(pc.utf8_lower(parts.field(key))) for key in ("date", "half"))
    hours = np.where(half == "", hours, hours % 12 + 12 * (half == "pm"))
    clock = 3600 * hours + 60 * minutes + seconds
    # Only differences matter, so a date is never parsed and 01/02 cannot be misread.
    cycle = _DAY if pc.any(pc.not_equal(parts.field("h"), "")).as_py() else 3600
    wrapped = (np.diff(clock) < -0.9 * cycle) | (date[1:] != date[:-1])
    times = np.full(len(cells), np.nan)
    times[np.asarray(cells.is_valid())] = clock + cycle * np.r_[0, wrapped.cumsum()]
    return times


def _decimal_mark(
    table: RawTable, texts: dict[str, Cells], fits: dict[str, dict[str, NDArray[np.bool_]]]
) -> str:
    point, comma = (sum(int(each.sum()) for each in fits[mark].values()) for mark in ".,")
    if point == comma:
        for name, cells in texts.items():
            both = fits["."][name] & fits[","][name] & ~_matches(cells, "^[^,]*$")
            for index in np.flatnonzero(both)[:1]:
                table.refuse(name, index, 'is ambiguous: set decimal to "," or "."')
    has_comma = any(not _matches(cells, "^[^,]*$").all() for cells in texts.values())
    return "," if has_comma and comma > point else "."


def _is_text(cells: Cells) -> bool:
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def _tidy(cells: Cells) -> Cells:
    """Text with plain digits, spaces and minus signs, and null for each spelling of missing."""
    cells = cells.cast(pa.string())
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "−", "-")
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.is_in(pc.ascii_lower(cells), pa.array(MISSING)), None, cells)


def _matches(cells: Cells, pattern: str) -> NDArray[np.bool_]:
    """A missing cell fits any pattern."""
    return np.asarray(pc.match_substring_regex(cells, pattern).fill_null(True))


def _floats(cells: Cells) -> Times:
    return np.asarray(cells.cast(pa.float64(), safe=False))
