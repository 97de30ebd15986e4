"""Sections of tables and figures, written as Markdown and as LaTeX."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..render import escape_latex, escape_markdown, to_markdown
from ..report_folder import replace_report, table_files
from ..table import Table

if TYPE_CHECKING:
    from ..figures import Chart

# LaTeX has uses of its own for Jinja's usual braces.
TEMPLATES = Environment(
    "<%",
    "%>",
    "<<",
    ">>",
    "<#",
    "#>",
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    undefined=StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)
TEMPLATES.filters |= {"tex": escape_latex, "md": escape_markdown, "markdown": to_markdown}


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    tables: Sequence[Table] = ()
    charts: Sequence["Chart"] = ()


@dataclass(frozen=True)
class Document:
    """All its text is plain."""

    title: str
    paragraphs: Sequence[str]
    sections: Sequence[Section]

    @property
    def tables(self) -> list[Table]:
        return [table for section in self.sections for table in section.tables]

    def write(self, folder: Path) -> None:
        """In place of the document that was there."""
        files: dict[str, str | bytes] = {
            name: TEMPLATES.get_template(name).render(document=self)
            for name in ("document.md", "document.tex")
        }
        for table in self.tables:
            files |= table_files(f"tables/{table.name}", [table])
        for chart in (each for section in self.sections for each in section.charts):
            files |= chart.files()
        replace_report(folder, "", files)
