"""The terminal and Markdown."""

import re
import textwrap
import unicodedata
from collections.abc import Callable, Sequence

from tabulate import SEPARATING_LINE, tabulate

from ..table import Cell, Table

WIDTH = 100


def plain(text: str) -> str:
    """One line, without control characters."""
    if not text.isprintable():
        text = "".join(" " if unicodedata.category(each)[0] == "C" else each for each in text)
    return " ".join(text.split())


def paragraph(text: str, indent: str = "") -> str:
    lines = textwrap.wrap(plain(text), WIDTH - len(indent), break_on_hyphens=False)
    return "\n".join(indent + line for line in lines)


def full_caption(table: Table, best: str, second: str) -> str:
    """The caption, and how this format shows the ranks that occur."""
    ranks = {cell.rank for row in table.rows for cell in row}
    key = [
        f"{sign}: {rank}" for rank, sign in [("best", best), ("second", second)] if rank in ranks
    ]
    return f"{table.caption} {'; '.join(key)}.".lstrip() if key else table.caption


def to_text(table: Table) -> str:
    ranked = [any(cell.rank for cell in column) for column in zip(*table.rows, strict=True)]

    def show(cell: Cell, column: int) -> str:
        sign = {"best": " *", "second": " +", None: "  " if ranked[column] else ""}[cell.rank]
        return plain(f"{cell.text} {cell.mark}") + sign

    rows: list[Sequence[str]] = []
    for block in table.blocks:
        rows += [
            *([show(cell, at) for at, cell in enumerate(row)] for row in block),
            SEPARATING_LINE,
        ]
    caption = paragraph(full_caption(table, "*", "+"))
    parts = plain(table.title), _grid(table, rows[:-1], plain, "simple"), caption
    return "\n\n".join(parts) + "\n" + (f"{paragraph(table.note)}\n" if table.note else "")


def escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", plain(text))


def to_markdown(table: Table) -> str:
    def show(cell: Cell) -> str:
        sign = {"best": "**", "second": "*", None: ""}[cell.rank]
        return f"{sign}{escape_markdown(cell.text)}{sign} {cell.mark}".rstrip()

    grid = _grid(table, [list(map(show, row)) for row in table.rows], escape_markdown, "pipe")
    caption = escape_markdown(full_caption(table, "Bold", "italic"))
    parts = f"## {escape_markdown(table.title)}", grid, caption, escape_markdown(table.note)
    return "\n\n".join(filter(None, parts)) + "\n"


def _grid(
    table: Table, rows: Sequence[Sequence[str]], escape: Callable[[str], str], style: str
) -> str:
    return tabulate(
        rows,
        headers=list(map(escape, table.header)),
        tablefmt=style,
        colalign=["right" if numeric else "left" for numeric in table.numeric],
        disable_numparse=True,
        preserve_whitespace=True,
    )
