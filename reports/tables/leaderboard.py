"""The leaderboard across data sets, tasks and horizons."""

from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np

from ...protocols.record import Results
from ..captions import count, data_name, listed, sentences, still_improving
from ..rows import Row
from ..selection import DEFAULT, Selection, baseline_among, each_data_set
from ..stats.leaderboard import WithInterval, standing
from ..table import Cell, Table, format_for, number, span
from ..verdicts import error_name
from .accuracy import tested_metric

# Each table's name, and the kinds of data in it.
BOARDS = {
    "leaderboard": ("measured", ("recorded", "paper")),
    "leaderboard-unverified": ("unverified", ("unverified",)),
    "leaderboard-simulated": ("simulated", ("simulated",)),
}


def leaderboard_tables(results: Results, selection: Selection = DEFAULT) -> list[Table]:
    """One for measured data, and others for what must be kept apart from it."""
    rows = [row for _, own in each_data_set(results, selection) for row in own]
    return leaderboards(rows, selection)


def leaderboards(rows: Sequence[Row], selection: Selection) -> list[Table]:
    """Of the rows of any number of data sets. A single task and horizon gets none."""
    entered = {_contest(row) for row in rows if _counts(row)}
    rows = [row for row in rows if _contest(row) in entered and entered - {_contest(row)}]
    return [
        _table(name, kind, own, selection)
        for name, (kind, kinds) in BOARDS.items()
        if (own := [row for row in rows if row.data.kind in kinds])
    ]


def _table(name: str, kind: str, rows: Sequence[Row], selection: Selection) -> Table:
    # It cannot enter a task without feedback, and its last places there would flatter the rest.
    if not all(row.task.feedback for row in rows):
        rows = [row for row in rows if row.planned[0].model != "persistence"]
    metric = tested_metric(rows, selection)
    models: dict[str, list[Row]] = {}
    for row in rows:
        models.setdefault(row.label.casefold(), []).append(row)
    labels = [own[-1].label for own in models.values()]
    contests = list(dict.fromkeys(map(_contest, rows)))
    scored = [{_contest(e): e.error(metric) for e in own if _counts(e)} for own in models.values()]
    errors = np.array([[own.get(each, np.nan) for each in contests] for own in scored])
    baseline = _usual_baseline(list(models.values()), list(map(len, scored)))
    if asked := baseline_among(rows, selection):
        baseline = list(models).index(asked.casefold())
    data_sets = np.unique([each[0] for each in contests], return_inverse=True)[1]
    relative, wins, rank = standing(errors, data_sets, baseline)
    seconds = [[r.record.train_seconds for e in own for r in e.runs] for own in models.values()]
    spec = format_for(relative.value.tolist(), selection.digits)
    columns = [
        ("Model", list(map(Cell, labels))),
        *_columns("Rel. error", relative, spec),
        *_columns("Win rate", wins, ".0%"),
        *_columns("Rank", rank, ".1f"),
        ("Train [s]", [number(fmean(each) if each else None, ",.1f") for each in seconds]),
    ]
    if absent := bool(np.isnan(errors).any()):
        columns.append(("Missing", [number(len(contests) - len(each)) for each in scored]))
    lines = list(zip(*(cells for _, cells in columns), strict=True))
    improving = dict.fromkeys(row.label for row in rows if still_improving(row))
    provisional = any(row.provisional for row in rows)
    setups = {row.setup: row for row in rows}.values()
    return Table(
        name,
        f"{'Provisional leaderboard' if provisional else 'Leaderboard'}: {kind} data",
        f"Geometric-mean {error_name(metric)} relative to {labels[baseline]}, over "
        f"{count(len(contests), 'contest')} on {count(len(setups), 'data set')}.",
        tuple(title for title, _ in columns),
        tuple(lines[at] for at in np.lexsort((relative.value, rank.value))),
        note=sentences(
            "A contest is one data set, task and horizon, and each data set has the same weight.",
            "Confidence intervals (CI) resample data sets and their contests."
            * (len(contests) > 1),
            "Train is the mean time of a run.",
            "A model without a result ranks last there, with the worst error of the others."
            * absent,
            f"Data: {listed(f'{data_name(e.data)} (protocol {e.protocol})' for e in setups)}.",
            f"Still improving in some contest: {listed(improving)}." * bool(improving),
        ),
    )


def _contest(row: Row) -> tuple[str, str, int]:
    return row.setup, row.task, row.horizon


def _counts(row: Row) -> bool:
    """A failed seed spoils the row, whose mean would otherwise be of the lucky seeds alone."""
    return bool(row.runs) and all(each.status != "failed" for each in row.problems.values())


def _usual_baseline(models: Sequence[Sequence[Row]], finished: Sequence[int]) -> int:
    """Of those with the most results: ridge, or else mean, or else the first."""
    names = [own[0].planned[0].model for own in models]
    merits = [(most, n == "ridge", n == "mean") for most, n in zip(finished, names, strict=True)]
    return merits.index(max(merits))


def _columns(title: str, figures: WithInterval, spec: str) -> Iterator[tuple[str, list[Cell]]]:
    """Its column, and that of its interval if it has one."""
    yield title, [number(each, spec) for each in figures.value.tolist()]
    if figures.interval is not None:
        bounds = figures.interval.T.tolist()
        yield "95% CI", [span(number(low, spec), number(high, spec)) for low, high in bounds]
