import csv
import html
import io
import re
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt

from flapbench.reports import (
    Cell,
    LatexOptions,
    Table,
    main_tables,
    to_csv,
    to_latex,
    to_markdown,
    to_text,
    write_tables,
)
from flapbench.reports.render import escape_latex, plain

from .factory import HOSTILE, LEVELS, hostile_results, results_of, sweep

NAMES = [*HOSTILE, "![a](b)", "**b** ~~c~~ &amp;", "@SUM(1)", "-1+2", "\t+1", "(x)"]
TABLE = Table(
    "t", NAMES[1], " ".join(NAMES), ("[a]", "=b"), tuple((Cell(n), Cell(n)) for n in NAMES)
)
needs_latex = pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")),
    reason="needs pdflatex and poppler",
)


def compiled(folder, body, packages="booktabs"):
    """The log and the text of the pages."""
    preamble = rf"\documentclass{{article}}\usepackage{{{packages}}}\begin{{document}}"
    (folder / "a.tex").write_text(f"{preamble}\n{body}\n\\end{{document}}", "ascii")
    options = {"cwd": folder, "capture_output": True, "errors": "replace"}
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "a.tex"], **options)
    assert done.returncode == 0, done.stdout[-2000:]
    return done.stdout, subprocess.run(["pdftotext", "-layout", "a.pdf", "-"], **options).stdout


def test_markdown_shows_names_as_they_are():
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(to_markdown(TABLE))
    cells = re.findall(r"<td[^>]*>([^<]*)</td>", page)
    assert [html.unescape(each) for each in cells[::2]] == [plain(name) for name in NAMES]
    assert set(re.findall(r"<(\w+)", page)) == {
        "h2",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
        "p",
    }


def test_the_terminal_gets_no_control_characters():
    assert to_text(TABLE).replace("\n", "").isprintable()


def test_csv_holds_no_formula(tmp_path):
    write_tables(hostile_results(), tmp_path)
    for text in [to_csv([TABLE]), *(path.read_text("utf-8") for path in tmp_path.rglob("*.csv"))]:
        cells = [cell for row in csv.reader(io.StringIO(text)) for cell in row]
        assert any(cell.startswith("'=cmd") for cell in cells)
        assert not any(cell.lstrip().startswith(("=", "+", "-", "@")) for cell in cells)


def test_csv_keeps_numbers_unrounded_and_columns_of_one_name_apart():
    row = (Cell("1", 1), Cell("−0.1", -0.123456789, 0.25))
    text = to_csv([Table("t", "T", "", ("H", "H"), (row,))])
    assert text == "table,H,H_,H_ std\nT,1,-0.123456789,0.25\n"


@needs_latex
def test_latex_compiles_with_any_text(tmp_path):
    characters = "\n\n".join(escape_latex(chr(code)) for code in range(0x2300))
    _, text = compiled(tmp_path, to_latex(TABLE) + characters)
    for part in ("b&c%", "[x]#1", "*star", "=cmd|", "[U+7FFC]", "input{x}}", "--"):
        assert part in text


@needs_latex
def test_latex_tables_fit_the_page(tmp_path):
    runs = sweep(list(LEVELS), horizons=(1, 16, 32), episodes=2)
    (table,) = main_tables(results_of(runs, failed=runs[:1]))
    rows = tuple((Cell(f"row{each}"),) for each in range(100))
    long = Table("long", "Long", "", ("Name",), rows)
    # The table's box is still in register 0 at the end of its float.
    check = r"\ifdim\wd0>\linewidth\errmessage{too wide}\fi\end{table}"
    body = to_latex(table).replace(r"\end{table}", check) + to_latex(long)
    log, text = compiled(tmp_path, body)
    assert "too large" not in log and "Overfull" not in log
    assert text.count("continued") == 2 and text.count("row") == 100


@needs_latex
def test_a_bare_tabular_goes_into_a_float_of_ones_own(tmp_path):
    bare = to_latex(TABLE, LatexOptions(bare=True))
    assert "\\caption" not in bare and bare.endswith("\\end{tabular}\n")
    _, text = compiled(tmp_path, rf"\begin{{table}}\caption{{Mine}}{bare}\end{{table}}")
    assert "Mine" in text and "b&c%" in text
