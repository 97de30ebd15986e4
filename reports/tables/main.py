"""The tables that a sweep prints and writes."""

from collections.abc import Sequence

from ...protocols.record import Results, Task
from ..captions import stem
from ..rows import Row, by_task
from ..selection import DEFAULT, Selection, select
from ..table import Table
from .accuracy import accuracy_table
from .free_run import free_run_tables

# All that they can be called.
NAMES = [stem(task) + kind for task in Task for kind in ("", "-free-run", "-published")]


def main_tables(results: Results, selection: Selection = DEFAULT) -> list[Table]:
    """One data set's: for each task its errors, then those of its free run if it has one."""
    return tables_of(select(results, selection), selection)


def tables_of(rows: Sequence[Row], selection: Selection) -> list[Table]:
    return [
        table
        for own in by_task(rows).values()
        for table in (accuracy_table(own, selection), *free_run_tables(own, selection.digits))
    ]
