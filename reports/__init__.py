"""Records → statistics → tables, figures and a page. Importing this loads no matplotlib."""

from .frames import results_frame, score_frame
from .full import write_report
from .render import LatexOptions, to_csv, to_latex, to_markdown, to_text
from .report_folder import write_tables
from .selection import Selection, select
from .table import Cell, Table
from .tables.latency import latency_tables
from .tables.leaderboard import leaderboard_tables
from .tables.main import main_tables

__all__ = [
    "Cell",
    "LatexOptions",
    "Selection",
    "Table",
    "latency_tables",
    "leaderboard_tables",
    "main_tables",
    "results_frame",
    "score_frame",
    "select",
    "to_csv",
    "to_latex",
    "to_markdown",
    "to_text",
    "write_report",
    "write_tables",
]
