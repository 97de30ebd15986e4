"""LaTeX that pdflatex compiles with booktabs alone, whatever the text."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from pylatexenc.latexencode import unicode_to_latex

from ...protocols.record import InputError
from ..table import Cell, Table
from .text import full_caption, plain

ROWS_PER_PAGE = 42
CHARACTERS_PER_LINE = 88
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
    "<": "$<$",
}
# What LaTeX's default fonts can set: most of Latin, Greek and common signs.
SETTABLE = re.compile(r"(?![«»ÐÞðþĄąĐđĘęĦħĮįĸŉŊŋŦŧŲų])[ -~¡-žΑ-Ωα-ω—‘’“”•…‰€™←-↓∂∑√∞≈≠≤≥]")  # noqa: RUF001


@dataclass(frozen=True)
class LatexOptions:
    caption: str | None = None  # plain text
    label: str | None = None
    bare: bool = False  # the `tabular` alone, for a float of one's own

    def __post_init__(self) -> None:
        if self.label is not None and not re.fullmatch(r"[\w:.-]+", self.label, re.ASCII):
            raise InputError(
                f"a LaTeX label has only letters, digits and :._- (got {self.label!r})"
            )
        if self.bare and (self.caption or self.label):
            raise InputError("a bare tabular has no caption or label: leave one option out.")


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


def to_latex(table: Table, options: LatexOptions | None = None) -> str:
    """One float, or several for a table that is longer than a page."""
    options, title = options or LatexOptions(), escape_latex(table.title)
    caption, note = (
        escape_latex(full_caption(table, "Bold", "underlined")),
        escape_latex(table.note),
    )
    short, caption = title, f"{title}. {caption}"
    if options.bare:
        comment = rf"% Needs \usepackage{{booktabs}}. {caption} {note}".rstrip()
        return f"{comment}\n{_tabular(table, table.blocks)}\n"
    if options.caption:  # ours says what the data is and what the marks mean, so it stays
        note = f"{caption} {note}"
        short = caption = escape_latex(options.caption)
    label = options.label or f"tab:{table.name}"
    pages = _pages(table)
    headings = [rf"Table~\ref{{{label}}}, continued. {title}.\par"] * len(pages)
    headings[0] = rf"\caption[{short}]{{{caption}}}\label{{{label}}}"
    floats = [
        _float(heading, _size(table), _tabular(table, page), note * (page is pages[-1]))
        for heading, page in zip(headings, pages, strict=True)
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


def _size(table: Table) -> str:
    """A smaller font and less space for a table that is likely to be wider than the text."""
    lines = [table.header, *([cell.text for cell in row] for row in table.rows)]
    characters = sum(2 + max(map(len, column)) for column in zip(*lines, strict=True))
    if characters <= CHARACTERS_PER_LINE:
        return r"\footnotesize\setlength{\tabcolsep}{4pt}"
    return r"\scriptsize\setlength{\tabcolsep}{2pt}\let\,\relax"


def _float(heading: str, size: str, tabular: str, note: str) -> str:
    lines = [
        r"\begin{table}[htbp]",
        rf"\centering{size}",
        heading,
        r"\smallskip",
        rf"\sbox0{{{tabular}}}",
        r"\ifdim\wd0>\linewidth\ifdefined\resizebox"
        r"\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi",
        r"\makebox[\linewidth]{\usebox0}",
        *[rf"\par\smallskip{{\scriptsize\raggedright {note}\par}}"] * bool(note),
        r"\end{table}",
    ]
    return "\n".join(lines)


def _tabular(table: Table, blocks: Sequence[Sequence[Sequence[Cell]]]) -> str:
    columns = "".join("r" if numeric else "l" for numeric in table.numeric)
    lines = [
        rf"\begin{{tabular}}{{@{{}}{columns}@{{}}}}",
        r"\toprule",
        _line(list(map(escape_latex, table.header))),
    ]
    for first, *rest in blocks:
        skip = int(table.grouped)  # a block is named once
        lines += [r"\midrule", _line(list(map(_cell, first)))]
        lines += [_line([""] * skip + list(map(_cell, row[skip:]))) for row in rest]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])


def _line(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _cell(cell: Cell) -> str:
    text = escape_latex(cell.text).replace(r" $\pm$ ", r"\,$\pm$\,")
    if cell.rank:
        text = rf"\textbf{{{text}}}" if cell.rank == "best" else rf"\underline{{\smash{{{text}}}}}"
    return text + (rf"\textsuperscript{{{escape_latex(cell.mark)}}}" if cell.mark else "")
