"""The wanted columns of a delimited text file, a workbook, Parquet, or a file of arrays."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ...errors import InputError
from ...files import check_size, read_text, reading
from ..description import DELIMITERS, Description
from ..formats.array_files import ARRAY_SUFFIXES, read_arrays
from ..formats.workbooks import WORKBOOK_SUFFIXES, read_workbook, sheets
from ..recording import check_values
from .cells import Cells, RawTable
from .delimited import opening_lines, read_delimited
from .header import OPENING_ROWS, guess_layout, position, split

PARQUET_SUFFIXES = (".parquet", ".pq")


def read_table(path: Path, wanted: list[str], described: Description) -> RawTable:
    suffix = path.suffix.lower()
    with reading(path, "a table"):
        if suffix in PARQUET_SUFFIXES:
            return _numbered(path, _parquet(path, wanted))
        if suffix in ARRAY_SUFFIXES:
            found = _variables(path, described.columns)
            names = list(found)
            return _numbered(
                path, {n: pa.array(found[names[position(n, names, path)]]) for n in wanted}
            )
        if suffix in WORKBOOK_SUFFIXES:
            return read_workbook(path, wanted, described)
        return read_delimited(path, read_text(path, described.encoding), wanted, described)


def column_names(path: Path) -> tuple[list[str], bool]:
    """The columns that a file seems to fill, and whether the file itself names them."""
    suffix = path.suffix.lower()
    with reading(path, "a table"):
        if suffix in PARQUET_SUFFIXES:
            return _parquet_file(path).schema_arrow.names, True
        if suffix in ARRAY_SUFFIXES:
            return list(_variables(path, None)), True
        texts = (text for _, text in sheets(path, None))
        for text in texts if suffix in WORKBOOK_SUFFIXES else [read_text(path)]:
            lines = opening_lines(text, OPENING_ROWS)
            if layout := guess_layout(lines, list(DELIMITERS.values())):
                rows = [split(line, layout.delimiter) for line in lines[layout.start :]]
                filled = sorted({i for row in rows for i, cell in enumerate(row) if cell})
                if layout.names:
                    return [n for i, n in enumerate(layout.names) if n and i in filled], True
                return [f"column_{i + 1}" for i in range(filled[-1] + 1)], False
    raise InputError(f"{path}: found no table of numbers")


def _parquet_file(path: Path) -> Any:
    from pyarrow.parquet import ParquetFile

    return ParquetFile(path)


def _parquet(path: Path, wanted: list[str]) -> dict[str, Cells]:
    with _parquet_file(path) as file:
        names = file.schema_arrow.names
        check_values(file.metadata.num_rows * len(wanted), str(path))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_size(path, sum(group.total_byte_size for group in groups))
        found = {name: names[position(name, names, path)] for name in wanted}
        table = file.read(list(found.values()))
    return {name: table[actual].combine_chunks() for name, actual in found.items()}


def _variables(path: Path, columns: tuple[str, ...] | None) -> dict[str, Any]:
    """Vectors by name, also inside structs. A matrix `q` gives `q_1`, `q_2`, …, or `columns`."""
    found: dict[str, Any] = {}
    pending = list(read_arrays(path).items())
    for name, value in pending:
        if isinstance(value, dict):
            pending += [(f"{name}.{field}", each) for field, each in value.items()]
        elif (
            array := np.squeeze(value) if isinstance(value, np.ndarray) else np.array(0)
        ).ndim == 1:
            found[name] = array
        elif array.ndim == 2:
            array = array.T if len(array) >= array.shape[1] else array  # time is the long side
            numbered = [f"{name}_{index + 1}" for index in range(len(array))]
            names = columns if columns and len(columns) == len(array) else numbered
            if twice := found.keys() & set(names):
                raise InputError(f"{path}: more than one variable could hold '{min(twice)}'")
            found |= zip(names, array, strict=True)
    return found


def _numbered(path: Path, columns: dict[str, Cells]) -> RawTable:
    lengths = {name: len(cells) for name, cells in columns.items()}
    if len(set(lengths.values())) > 1:
        counts = ", ".join(f"{name} has {length}" for name, length in lengths.items())
        raise InputError(f"{path}: the columns differ in length: {counts}")
    return RawTable(path, columns, np.arange(max(lengths.values())) + 1)
