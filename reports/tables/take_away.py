"""Which run to use once the comparison is made. No test score enters the choice."""

from collections.abc import Sequence
from statistics import fmean

from ...protocols.record import Run
from ..captions import stem, subject
from ..rows import Row, by_horizon, by_task
from ..table import EMPTY, Cell, Table, mean_cells
from .accuracy import Column, row_table


def runs_to_take_away(rows: Sequence[Row]) -> dict[Row, Run]:
    """Each finished row's refit on all episodes, or else its run that validated best."""
    runs = rows[0].results.runs.values() if rows else ()
    refits = {p: run for run in runs if run.record.study == "refit" for p in run.record.parents}
    return {
        row: next(
            (refits[run.record.name] for run in row.runs if run.record.name in refits),
            min(row.runs, key=lambda run: run.record.validation_loss),
        )
        for row in rows
        if row.runs and not row.provisional
    }


def advice(rows: Sequence[Row]) -> list[str]:
    """For each task and horizon, a sentence on the model with the lowest validation error."""
    runs = runs_to_take_away(rows)
    cells = (cell for own in by_task(list(runs)).values() for cell in by_horizon(own).values())
    return [
        f"{row.label} validated best ({subject([row])}, H = {row.horizon}). The run to take away "
        f"({_kind(runs[row])}): {runs[row].folder}"
        for row in (min(cell, key=_validation) for cell in cells)
    ]


def take_away_table(rows: Sequence[Row]) -> Table:
    """Of one task's rows."""
    runs = runs_to_take_away(rows)
    columns = [
        Column(
            "Validation MSE",
            lambda rivals: mean_cells([[_validation(e)] if e in runs else [] for e in rivals]),
        ),
        Column("Run", lambda own: [Cell(runs[e].record.name) if e in runs else EMPTY for e in own]),
        Column("Kind", lambda own: [Cell(_kind(runs[e])) if e in runs else EMPTY for e in own]),
    ]
    title = f"Runs to take away: {subject(rows)}"
    caption = "Chosen on validation episodes alone."
    return row_table(f"{stem(rows[0].task)}-runs", title, caption, rows, columns)


def _validation(row: Row) -> float:
    return fmean(run.record.validation_loss for run in row.runs)


def _kind(run: Run) -> str:
    if not run.record.metrics:
        return "refit on all episodes, unscored"
    return "scored; --refit trains one on all folds" if run.record.fold else "scored"
