"""Lines of delimited text, split into cells all at once."""

import csv
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...errors import InputError
from ..recording import MAX_VALUES, check_values
from .cells import Cells
from .header import OPENING_ROWS, rows_of, split

Mask = NDArray[np.bool_]


def window(lines: Cells, first: int, count: int = OPENING_ROWS) -> list[str]:
    return list(pc.utf8_slice_codeunits(lines[first : first + count], 0, 2**16).to_pylist())


class Rows:
    """The `lines` of a file from the index `start` on."""

    def __init__(self, path: Path, lines: Cells, start: int, delimiter: str) -> None:
        self.path, self.lines, self.delimiter = path, lines[start:], delimiter
        self.numbers = np.arange(len(self.lines)) + start + 1
        if delimiter != " " and self.lines.nbytes > MAX_VALUES:
            check_values(pc.sum(pc.count_substring(self.lines, delimiter)).as_py(), str(path))
        # Most files hold no quotes, padding or unusual characters, and need no care for them.
        text = np.frombuffer(pa.concat_arrays([self.lines]).buffers()[2] or b"", np.int8)
        self._plain = not ((text <= ord('"')) & (text != ord(delimiter))).any()
        self._cells = self._split()
        self.widths = np.asarray(self._cells.value_lengths())
        self.leading = self.column(0).fill_null("")
        self.blank = np.array(pc.equal(self.leading, ""))
        joined = pc.binary_join(self._cells.take(np.flatnonzero(self.blank)), "")
        self.blank[self.blank] = np.asarray(pc.equal(pc.utf8_trim_whitespace(joined), ""))

    def place(self, index: int) -> str:
        return f"{self.path}, row {self.numbers[index]}"

    def row(self, index: int) -> list[str]:
        return split(window(self.lines, index, 1)[0], self.delimiter)

    def column(self, index: int, keep: Mask | bool = True) -> Cells:
        """Null where a row is too short, or not to be kept."""
        starts = np.asarray(self._cells.offsets)[:-1]
        cells = self._cells.values.take(
            pa.array(starts + index, mask=~(keep & (self.widths > index)))
        )
        return cells if self._plain else pc.utf8_trim_whitespace(cells)

    def overlong(self, count: int) -> NDArray[np.intp]:
        """The rows that have something beyond their first `count` cells."""
        long = np.flatnonzero(self.widths > count)
        beyond = pc.list_slice(self._cells.take(long), count)
        written = pc.not_equal(pc.utf8_trim_whitespace(beyond.flatten()), "")
        return np.asarray(long[np.asarray(beyond.value_parent_indices().filter(written))])

    def _split(self) -> Cells:
        if not self._plain and pc.any(pc.match_substring(self.lines, '"')).as_py():
            rows: list[list[str]] = []
            try:
                rows.extend(
                    rows_of(pc.utf8_rtrim(self.lines, " ").to_pylist(), self.delimiter, True)
                )
            except csv.Error as error:
                raise InputError(
                    f"{self.place(len(rows))}: a quote is out of place ({error})"
                ) from None
            return pa.array(rows, pa.list_(pa.string()))
        if self.delimiter == " ":
            return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(self.lines))
        return pc.split_pattern(self.lines, self.delimiter)
