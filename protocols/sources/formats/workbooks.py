"""Spreadsheets, read as the tab-separated text that they would be saved as."""

import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...errors import InputError, unknown

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls")
MAX_SHEET_CELLS = 20_000_000


def sheets(path: Path, only: str | None) -> Iterator[tuple[str, str]]:
    """Each sheet's name and its cells as tab-separated text, a line for each row."""
    from python_calamine import CalamineWorkbook

    _check_extent(path)
    with CalamineWorkbook.from_path(path) as book:
        names = book.sheet_names
        if only and only not in names:
            raise InputError(f"{path}: {unknown('sheet', only, names)}")
        for name in [only] if only else names:
            text = io.StringIO()
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            for row in sheet.to_python(skip_empty_area=False):
                cells = [" ".join(_shown(cell).replace('"', "″").split()) for cell in row]
                text.write("\t".join(cells) * any(cells) + "\n")
            yield name, text.getvalue()


def _shown(cell: Any) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _check_extent(path: Path) -> None:
    """A sheet is read as a full grid, so one stray cell far away can fill the memory."""
    if not zipfile.is_zipfile(path):  # the older format is too small for that
        return
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            xml = archive.read(member)
            letters = set(re.findall(rb""" r=["']([A-Za-z]+)\d""", xml))
            rows = max(map(int, set(re.findall(rb""" r=["'][A-Za-z]*(\d+)""", xml))), default=0)
            columns = (sum(26**i * (c & 31) for i, c in enumerate(each[::-1])) for each in letters)
            if (cells := rows * max(columns, default=0)) > MAX_SHEET_CELLS:
                raise InputError(
                    f"{path}: a sheet spans {cells:,} cells, over the limit of {MAX_SHEET_CELLS:,}"
                )
