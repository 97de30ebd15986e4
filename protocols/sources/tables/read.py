"""The tables of a file, by its suffix. A new format is one more line in `read_tables`."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from ...errors import InputError
from ...files import read_text, reading
from ..description import Description
from ..formats.array_files import ARRAY_SUFFIXES, read_arrays
from ..formats.instruments import INSTRUMENT_SUFFIXES, read_instrument
from ..formats.parquet import PARQUET_SUFFIXES, parquet_column, parquet_names
from ..formats.workbooks import WORKBOOK_SUFFIXES, sheets
from .cells import RawTable
from .delimited import read_delimited
from .names import find, heading
from .variables import variables_table


def read_tables(path: Path, wanted: Sequence[str], described: Description) -> list[RawTable]:
    """Text is searched for the headers that have `wanted` channels; other formats name theirs."""
    with reading(path, "a table"):
        if table := named_table(path, described.column_names):
            return [table]
        if path.suffix.lower() not in WORKBOOK_SUFFIXES:
            return read_delimited(path, read_text(path, described.encoding), wanted, described)
        return _workbook(path, wanted, described)


def named_table(path: Path, columns: Sequence[str] = ()) -> RawTable | None:
    """The table of a format that names its columns; None for text and workbooks."""
    suffix = path.suffix.lower()
    if suffix in PARQUET_SUFFIXES:
        names = parquet_names(path)
        return RawTable(
            path, [*map(heading, names)], cache(lambda i: parquet_column(path, names[i]))
        )
    if suffix in ARRAY_SUFFIXES:
        return variables_table(path, read_arrays(path), columns)
    if suffix in INSTRUMENT_SUFFIXES:
        return variables_table(path, read_instrument(path), columns)
    return None


def texts(path: Path) -> Iterator[str]:
    """A text file's text, or that of each sheet of a workbook."""
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        yield from (text for _, text in sheets(path, None))
    else:
        yield read_text(path)


def _workbook(path: Path, wanted: Sequence[str], described: Description) -> list[RawTable]:
    """The one sheet that has all the wanted channels, or else the sheets that have some."""
    as_text = described.model_copy(update={"delimiter": "\t"})
    found, failures = {}, []
    for name, text in sheets(path, described.sheet):
        try:
            found[name] = read_delimited(path, text, wanted, as_text)
        except InputError as failure:
            failures.append((len(text), failure))

    def count(tables: list[RawTable], names: Sequence[str]) -> int:
        return sum(any(find(name, each.headings) for each in tables) for name in names)

    every = [*wanted, *described.clocks]
    whole = [name for name, tables in found.items() if count(tables, every) == len(every)]
    if len(whole) > 1:
        raise InputError(f"{path}: the sheets {', '.join(whole)} all fit; choose one with `sheet`")
    tables = [table for name in whole or found for table in found[name]]
    if failures and count(tables, wanted) < len(wanted):
        raise max(failures, key=lambda each: each[0])[1]
    return tables
