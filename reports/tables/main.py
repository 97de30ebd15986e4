"""The tables that a sweep prints and writes."""

from ...protocols.record import Results
from ..rows import by_task
from ..selection import DEFAULT, Selection, select
from ..table import Table
from .accuracy import accuracy_table


def main_tables(results: Results, selection: Selection = DEFAULT) -> list[Table]:
    """One for each task."""
    tasks = by_task(select(results, selection))
    return [accuracy_table(rows, selection) for rows in tasks.values()]
