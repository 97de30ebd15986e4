"""Writing `results.csv` and `report/`, which several processes may share.

`report/` shows the data set of the latest command. If the results hold several data sets, each also
has a folder of its own there, whose LaTeX labels start with that folder's name.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..protocols.record import Results, write_atomically
from .captions import slug
from .frames import results_frame
from .render import LatexOptions, to_csv, to_latex, to_markdown
from .render.csv import frame_to_csv
from .rows import Row
from .selection import DEFAULT, Selection, each_data_set, latest_plans, plans_of
from .table import Table
from .tables import main
from .tables.latency import latency_tables
from .tables.leaderboard import BOARDS, leaderboards

Files = Mapping[str, str | bytes]  # by path within a report's folder
DataSets = Sequence[tuple[Selection, Sequence[Row]]]

# The setup that the last full report showed, then a line for each of its files.
CONTENTS = ".contents"
FLOATS = LatexOptions()


def write_tables(results: Results, out: Path, selection: Selection = DEFAULT) -> None:
    """`results.csv`, each data set's main tables, the leaderboard and the latency tables."""
    data_sets = each_data_set(results, selection)
    tables = [main.tables_of(rows, own) for own, rows in data_sets]
    boards = boards_of(results, selection, data_sets)
    write_main_files(results, Path(out), data_sets, tables, boards)


def boards_of(results: Results, selection: Selection, data_sets: DataSets) -> list[Table]:
    """The leaderboard covers every data set, even if the report is of one."""
    if selection.data or selection.setup:
        data_sets = each_data_set(results, replace(selection, data=None, setup=None))
    return leaderboards([row for _, rows in data_sets for row in rows], selection)


def write_main_files(
    results: Results,
    out: Path,
    data_sets: DataSets,
    tables: Sequence[Sequence[Table]],
    boards: Sequence[Table],
    latex: LatexOptions = FLOATS,
) -> None:
    """`tables` has each data set's main tables. A full report of an earlier setup is removed."""
    write_file(out / "results.csv", frame_to_csv(results_frame(results)))
    top, folders = out / "report", folders_of(results)
    shown, names = _contents(top)
    # The report of what was the only data set moves to its own folder before another replaces it.
    if shown in folders and not _contents(top / folders[shown])[0]:
        files = {name: path.read_bytes() for name, path in _listed(top, names).items()}
        replace_report(top / folders[shown], shown, labelled(files, folders[shown]))
    setup, sheets = "", dict[str, str]()
    for (_, rows), own in zip(data_sets, tables, strict=True):
        setup, sheets = rows[0].setup, _main_files(own, latex)
        if setup in folders:
            _update(top / folders[setup], setup, labelled(sheets, folders[setup]))
    plain = LatexOptions(bare=latex.bare)
    for board in boards:
        sheets |= table_files(board.name, [board], plain)
    if timings := latency_tables(results, data_sets[-1][0] if data_sets else DEFAULT):
        sheets |= table_files("latency", timings, plain)
    _update(top, setup, sheets)


def folders_of(results: Results) -> dict[str, str]:
    """By setup, its data set's folder in `report/`. A single data set has none."""
    plans = latest_plans(plans_of(results, DEFAULT))
    folders = {setup: slug(plan.data.name, ("tables", "figures")) for setup, plan in plans.items()}
    return folders if len(set(folders.values())) > 1 else {}


def table_files(stem: str, tables: Sequence[Table], latex: LatexOptions = FLOATS) -> dict[str, str]:
    """Markdown, LaTeX and CSV, by file name."""
    return {
        f"{stem}.md": "\n".join(map(to_markdown, tables)),
        f"{stem}.tex": "\n".join(to_latex(each, latex) for each in tables),
        f"{stem}.csv": to_csv(tables),
    }


def labelled(files: Files, prefix: str) -> Files:
    """With `prefix` in every LaTeX label, those that the page copies included."""
    label, prefixed = rb"(\\(?:label|ref)\{(?:tab:)?)", rb"\g<1>%b-" % prefix.encode()
    return {
        name: re.sub(label, prefixed, _bytes(text)) if name.endswith((".tex", ".html")) else text
        for name, text in files.items()
    }


def replace_report(folder: Path, setup: str, files: Files) -> None:
    """Write `files`, and remove those that only the report before had."""
    _remove(folder, _contents(folder)[1] - files.keys())
    write_file(folder / CONTENTS, "\n".join([setup, *files]))
    for name, content in files.items():
        write_file(folder / name, content)


def write_file(path: Path, content: str | bytes) -> None:
    """A file that is up to date is left alone."""
    if not (path.is_file() and path.read_bytes() == _bytes(content)):
        write_atomically(path, _bytes(content))


def _main_files(tables: Sequence[Table], latex: LatexOptions) -> dict[str, str]:
    files: dict[str, str] = {}
    for table in tables:
        label = f"{latex.label}-{table.name}" if latex.label and tables[1:] else latex.label
        files |= table_files(table.name, [table], replace(latex, label=label))
    return files


def _update(folder: Path, setup: str, files: Files) -> None:
    """Put `files` in place of a folder's main files."""
    shown, names = _contents(folder)
    stems = (*main.NAMES, *BOARDS, "latency")
    stale = {f"{stem}.{kind}" for stem in stems for kind in ("md", "tex", "csv")} - files.keys()
    _remove(folder, stale | names | {CONTENTS} if setup and setup != shown else stale)
    for name, content in files.items():
        write_file(folder / name, content)


def _bytes(content: str | bytes) -> bytes:
    return content.encode(errors="replace") if isinstance(content, str) else content


def _contents(folder: Path) -> tuple[str, set[str]]:
    try:
        setup, *names = (folder / CONTENTS).read_text("utf-8", "replace").split("\n")
    except FileNotFoundError:
        return "", set()
    return setup, set(names)


def _listed(folder: Path, names: set[str]) -> dict[str, Path]:
    """Found by listing, so that a name can't lead out of the folder."""
    paths = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
    return {name: path for name, path in paths.items() if name in names}


def _remove(folder: Path, names: set[str]) -> None:
    for path in _listed(folder, names).values():
        path.unlink(missing_ok=True)
