"""A table in each format. Users' text stays text in all of them."""

from .csv import to_csv
from .latex import LatexOptions, escape_latex, to_latex
from .text import escape_markdown, paragraph, plain, to_markdown, to_text

__all__ = [
    "LatexOptions",
    "escape_latex",
    "escape_markdown",
    "paragraph",
    "plain",
    "to_csv",
    "to_latex",
    "to_markdown",
    "to_text",
]
