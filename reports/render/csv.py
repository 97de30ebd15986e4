"""CSV, with unrounded numbers."""

from collections.abc import Iterator, Sequence

import pandas as pd

from ..table import EMPTY, Cell, Table
from .text import plain


def to_csv(tables: Sequence[Table]) -> str:
    """One sheet, each row led by its table's title, which names the data."""
    rows = [
        {"table": table.title, **dict(_fields(table.header, row))}
        for table in tables
        for row in table.rows
    ]
    return frame_to_csv(pd.DataFrame(rows, dtype=object))


def frame_to_csv(frame: pd.DataFrame) -> str:
    columns = {
        _inert(name): column
        if pd.api.types.is_numeric_dtype(column)
        else pd.Series(list(map(_inert, column.tolist())), dtype=object)
        for name, column in frame.items()
    }
    return pd.DataFrame(columns).to_csv(index=False, lineterminator="\n")


def _fields(header: Sequence[str], row: Sequence[Cell]) -> Iterator[tuple[str, object]]:
    taken = {"table"}
    for name, cell in zip(header, row, strict=True):
        while name in taken:  # a channel may be called "H" or "Model"
            name += "_"
        taken.add(name)
        yield name, (None if cell == EMPTY else cell.text) if cell.value is None else cell.value
        extras = {"std": cell.spread, "upper": cell.upper, "mark": cell.mark or None}
        yield from ((f"{name} {key}", each) for key, each in extras.items() if each is not None)


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if not isinstance(value, str):
        return value
    text = plain(value)
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
