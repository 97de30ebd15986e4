"""LaTeX that pdflatex compiles with booktabs alone, whatever the text."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

from pylatexenc.latexencode import unicode_to_latex

from ..table import Cell, Table
from .text import full_caption, plain

ROWS_PER_PAGE = 42
# Brackets and stars would be read as arguments of the command before them.
OWN = {
    **{each: f"{{{each}}}" for each in "[]*"},
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
    "−": "$-$",
    "–": "--{}",
    "†": r"$\dagger$",
    "‡": r"$\ddagger$",
    "°": r"$^\circ$",
    "×": r"$\times$",
    "²": r"\textsuperscript{2}",
    "³": r"\textsuperscript{3}",
    "·": r"$\cdot$",
    "µ": r"$\mu$",
}
# What LaTeX's default fonts can set: most of Latin, Greek and common signs.
SETTABLE = re.compile(r"(?![«»ÐÞðþĄąĐđĘęĦħĮįĸŉŊŋŦŧŲų])[ -~¡-žΑ-Ωα-ω—‘’“”•…‰€™←-↓∂∑√∞≈≠≤≥]")  # noqa: RUF001


def escape_latex(text: str) -> str:
    """A character that the fonts lack appears as its code point, such as [U+7FFC]."""
    escaped = "".join(map(_character, unicodedata.normalize("NFC", plain(text))))
    return re.sub(r"-(?=-(?!\{\}))", "-{}", escaped)  # two hyphens are not a dash


@cache
def _character(character: str) -> str:
    if character in OWN:
        return OWN[character]
    if SETTABLE.match(character):
        code = str(unicode_to_latex(character, unknown_char_warning=False))
        if code.isascii():
            return code
    return f"{{[U+{ord(character):04X}]}}"


def to_latex(table: Table) -> str:
    """One float, or several for a table that is longer than a page."""
    first, *rest = _pages(table)
    title = escape_latex(table.title)
    caption = escape_latex(full_caption(table, "Bold", "underlined"))
    label = f"tab:{table.name}"
    floats = [
        _float(table, first, rf"\caption[{title}]{{{title}. {caption}}}\label{{{label}}}"),
        *(_float(table, each, rf"Table~\ref{{{label}}}, continued. {title}.\par") for each in rest),
    ]
    needs = r"% Needs \usepackage{booktabs}. With graphicx too, a wide table shrinks to fit."
    return "\n".join([needs, *floats]) + "\n"


def _pages(table: Table) -> list[list[Sequence[Sequence[Cell]]]]:
    pages: list[list[Sequence[Sequence[Cell]]]] = [[]]
    for rows in table.blocks:
        for start in range(0, len(rows), ROWS_PER_PAGE):
            block = rows[start : start + ROWS_PER_PAGE]
            if sum(map(len, pages[-1])) + len(block) > ROWS_PER_PAGE:
                pages.append([])
            pages[-1].append(block)
    return pages


def _float(table: Table, blocks: Sequence[Sequence[Sequence[Cell]]], caption: str) -> str:
    columns = "".join("r" if numeric else "l" for numeric in table.numeric)
    lines = [
        r"\begin{table}[htbp]",
        r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
        caption,
        r"\smallskip",
        rf"\sbox0{{\begin{{tabular}}{{@{{}}{columns}@{{}}}}",
        r"\toprule",
        _line(list(map(escape_latex, table.header))),
    ]
    for first, *rest in blocks:
        skip = int(table.grouped)  # a block is named once
        lines += [r"\midrule", _line(list(map(_cell, first)))]
        lines += [_line([""] * skip + list(map(_cell, row[skip:]))) for row in rest]
    lines += [
        r"\bottomrule",
        r"\end{tabular}}",
        r"\ifdim\wd0>\linewidth\ifdefined\resizebox"
        r"\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi",
        r"\makebox[\linewidth]{\usebox0}",
        r"\end{table}",
    ]
    return "\n".join(lines)


def _line(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _cell(cell: Cell) -> str:
    text = escape_latex(cell.text).replace(r" $\pm$ ", r"\,$\pm$\,")
    if cell.rank:
        text = rf"\textbf{{{text}}}" if cell.rank == "best" else rf"\underline{{\smash{{{text}}}}}"
    return text + (rf"\textsuperscript{{{escape_latex(cell.mark)}}}" if cell.mark else "")
