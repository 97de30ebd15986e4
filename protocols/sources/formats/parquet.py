"""The columns of a Parquet file."""

from pathlib import Path
from typing import Any

from ...files import check_size, reading
from ..recording import check_values

PARQUET_SUFFIXES = (".parquet", ".pq")


def parquet_names(path: Path) -> list[str]:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        check_values(file.metadata.num_rows * 2, str(path))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_size(path, sum(group.total_byte_size for group in groups))
        return list(file.schema_arrow.names)


def parquet_column(path: Path, name: str) -> Any:
    from pyarrow.parquet import ParquetFile

    with reading(path, "Parquet"), ParquetFile(path) as file:
        return file.read([name])[name].combine_chunks()
