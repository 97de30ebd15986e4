"""Writing `results.csv` and `report/`, which several processes may share."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ..protocols.record import Results, write_atomically
from .captions import stem
from .frames import results_frame
from .render import to_csv, to_latex, to_markdown
from .render.csv import frame_to_csv
from .rows import by_task
from .selection import DEFAULT, TASKS, Selection, select
from .table import Table
from .tables.accuracy import accuracy_table
from .tables.latency import latency_tables

# The setup that the last full report showed, then a line for each of its files.
CONTENTS = ".contents"


def write_tables(results: Results, out: Path, selection: Selection = DEFAULT) -> None:
    """`results.csv` and the main and latency tables. A report of another setup is removed."""
    rows = select(results, selection)
    tasks = by_task(rows)
    sheets = {
        stem(task): [accuracy_table(tasks[task], selection)] if task in tasks else []
        for task in TASKS
    }
    write_file(Path(out, "results.csv"), frame_to_csv(results_frame(results)))
    folder = Path(out, "report")
    setup, earlier = _contents(folder)
    if rows and setup != rows[0].setup:
        _remove(folder, earlier | {CONTENTS})
    for sheet, tables in (sheets | {"latency": latency_tables(results, selection)}).items():
        for name, text in table_files(sheet, tables).items():
            if tables:
                write_file(folder / name, text)
            else:
                (folder / name).unlink(missing_ok=True)


def table_files(stem: str, tables: Sequence[Table]) -> dict[str, str]:
    """Markdown, LaTeX and CSV, by file name."""
    return {
        f"{stem}.md": "\n".join(map(to_markdown, tables)),
        f"{stem}.tex": "\n".join(map(to_latex, tables)),
        f"{stem}.csv": to_csv(tables),
    }


def replace_report(folder: Path, setup: str, files: Mapping[str, str | bytes]) -> None:
    """Write `files`, and remove those that only the report before had."""
    _, earlier = _contents(folder)
    _remove(folder, earlier - files.keys())
    write_file(folder / CONTENTS, "\n".join([setup, *files]))
    for name, content in files.items():
        write_file(folder / name, content)


def write_file(path: Path, content: str | bytes) -> None:
    """A file that is up to date is left alone."""
    content = content.encode(errors="replace") if isinstance(content, str) else content
    if not (path.is_file() and path.read_bytes() == content):
        write_atomically(path, content)


def _contents(folder: Path) -> tuple[str, set[str]]:
    try:
        setup, *names = (folder / CONTENTS).read_text("utf-8", "replace").split("\n")
    except FileNotFoundError:
        return "", set()
    return setup, set(names)


def _remove(folder: Path, names: set[str]) -> None:
    # Found by listing, so that a name can't lead out of the folder.
    for path in list(folder.rglob("*")):
        if path.relative_to(folder).as_posix() in names:
            path.unlink(missing_ok=True)
