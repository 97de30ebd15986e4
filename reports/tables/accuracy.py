"""Errors by model and horizon: overall, and by channel in physical units."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...protocols.record import Channel
from ..captions import conditions, seeds_of, sentences, shortfall, stem, subject, what_it_saw
from ..comparison import against_the_best
from ..rows import Row, by_horizon
from ..scores import METRICS, STANDARDISED
from ..selection import Selection
from ..table import Cell, Table, mean_cells, number

COLUMNS_PER_TABLE = 3  # as many as fit across a page


class Column(NamedTuple):
    title: str
    cells: Callable[[Sequence[Row]], list[Cell]]  # for the rows of one horizon


def accuracy_table(rows: Sequence[Row], selection: Selection) -> Table:
    """Of one task's rows."""
    metric = tested_metric(rows, selection)
    comparisons = against_the_best(rows, metric)
    tested = any(each.outcome != "untested" for each in comparisons)
    marks = {each.pair.baseline: "†" for each in comparisons if tested and each.could_be_best}
    columns = [
        metric_column(rows, name, channel, selection.digits)
        for name in selection.metrics
        for channel in _channels_to_show(rows, name)
    ] or [metric_column(rows, metric, None, selection.digits)]
    provisional = any(each.provisional for each in rows)
    standardised = any(each in STANDARDISED for each in selection.metrics)
    if not tested:
        method = "Differences are not tested: that needs two test groups, and two seeds or folds."
    else:
        method = (
            f"{METRICS[metric].title} is tested against the best, paired over test groups and "
            f"{'folds' if rows[0].has_folds else 'seeds'}, at the 5% level with Holm’s correction."
        )
        if any(each.significant and each.could_be_best for each in comparisons):
            method += " A model that more training could bring level keeps its †."
    return row_table(
        stem(rows[0].task),
        f"{'Provisional test' if provisional else 'Test'} errors: {subject(rows)} "
        f"({what_it_saw(rows[0])})",
        sentences(
            "Errors are standardised." * standardised,
            "† Could be the best." * bool(marks),
        ),
        rows,
        columns,
        marks,
        sentences(
            "Training is under way, and these scores are on a sample of the test windows."
            * provisional,
            conditions(rows),
            method * bool(comparisons),
            _worse_than_constant(rows),
        ),
    )


def channel_tables(rows: Sequence[Row], selection: Selection) -> list[Table]:
    """Of one task's rows: for each metric, as many tables as the channels need."""
    return [
        table
        for metric in dict.fromkeys([*selection.metrics, "rmse", "nrmse", "r2"])
        if any(each.values(metric, 0) for each in rows)
        for table in split_tables(
            f"{stem(rows[0].task)}-channels-{metric}",
            f"{METRICS[metric].title} by channel",
            "Physical units." * _has_unit(metric),
            rows,
            [
                metric_column(rows, metric, index, selection.digits, titled=False)
                for index in range(len(rows[0].targets))
            ],
        )
    ]


def tested_metric(rows: Sequence[Row], selection: Selection) -> str:
    """The first that every finished row can be tested on."""
    known = (m for m in selection.metrics if all(row.can_test(m) for row in rows if row.runs))
    return next(known, "mse")


def metric_column(
    rows: Sequence[Row], metric: str, channel: int | None, digits: int | None, titled: bool = True
) -> Column:
    def cells(rivals: Sequence[Row]) -> list[Cell]:
        return mean_cells(
            [each.values(metric, channel) for each in rivals],
            digits,
            spreads=[e.by_fold(metric, channel) for e in rivals] if rows[0].has_folds else None,
            complement=METRICS[metric].complement,
        )

    return Column(column_title(rows[0], metric, channel, titled), cells)


def column_title(row: Row, metric: str, channel: int | None, titled: bool = True) -> str:
    own = METRICS[metric]
    if channel is None:
        unit = (row.scores.unit or "") if own.physical else ""
        return with_unit(Channel(name=own.title, unit=unit))
    target = row.targets[channel]
    name = with_unit(target, own.squared) if _has_unit(metric) else target.name
    return f"{own.title} {name}" if titled else name


def with_unit(channel: Channel, squared: bool = False) -> str:
    unit = channel.unit
    if unit and squared:
        unit = f"{unit}²" if unit.isalpha() else f"({unit})²"
    return f"{channel.name} [{unit}]" if unit else channel.name


def spread_caption(lines: Sequence[Sequence[Cell]], over_folds: bool) -> str:
    """What the ± is over, if there is any."""
    if not any(cell.spread and "±" in cell.text for line in lines for cell in line):
        return ""
    if over_folds:
        return "Pooled over folds, ± the standard deviation between folds."
    return "Mean ± standard deviation over seeds."


def split_tables(
    name: str,
    title: str,
    caption: str,
    rows: Sequence[Row],
    columns: Sequence[Column],
    width: int = COLUMNS_PER_TABLE,
) -> list[Table]:
    """As many as it takes for each to fit across a page."""
    starts = range(0, len(columns), width)
    several = len(starts) > 1
    return [
        row_table(
            name + f"-{part}" * several,
            f"{title}{f' ({part} of {len(starts)})' * several}: {subject(rows)}",
            caption,
            rows,
            columns[start : start + width],
        )
        for part, start in enumerate(starts, 1)
    ]


def row_table(
    name: str,
    title: str,
    caption: str,
    rows: Sequence[Row],
    columns: Sequence[Column],
    marks: Mapping[Row, str] | None = None,
    note: str = "",
    over_folds: bool = True,  # the cells' ±, where there are folds
) -> Table:
    """A line for each row, in a block for each horizon."""
    seeds = seeds_of(rows)
    uneven = any(len(each.seeds) < len(seeds) for each in rows)
    lines = []
    for horizon, rivals in by_horizon(rows).items():
        for each, *cells in zip(rivals, *(column.cells(rivals) for column in columns), strict=True):
            tally = [Cell(shortfall(each, seeds))] if uneven else []
            label = Cell(each.label, mark=(marks or {}).get(each, ""))
            lines.append((number(horizon, "d"), label, *cells, *tally))
    header = ("H", "Model", *(each.title for each in columns), *["Seeds"] * uneven)
    caption = sentences(spread_caption(lines, over_folds and rows[0].has_folds), caption)
    return Table(name, title, caption, header, tuple(lines), grouped=True, note=note)


def negative_episodes(row: Row) -> int:
    """The test episodes in which the mean R² over seeds is below zero."""
    return int((row.scores.values("r2", row.scores.episodes).mean(0) < 0).sum()) if row.runs else 0


def _has_unit(metric: str) -> bool:
    return metric in STANDARDISED or METRICS[metric].physical


def _channels_to_show(rows: Sequence[Row], metric: str) -> Sequence[int | None]:
    """All together if that is known. Channels of different units each get a column."""
    if not any(each.runs for each in rows) or any(each.values(metric) for each in rows):
        return [None]
    return range(len(rows[0].targets)) if METRICS[metric].physical else ()


def _worse_than_constant(rows: Sequence[Row]) -> str:
    """A good pooled error can hide episodes that even the best model gets wrong."""
    found = []
    for horizon, rivals in by_horizon(rows).items():
        best = min(rivals, key=lambda each: np.nan_to_num(each.error("mse"), nan=np.inf))
        if negative := negative_episodes(best):
            episodes = len(best.scores.fold_of)
            found.append(f"{best.label} at H = {horizon} in {negative} of {episodes}")
    return f"Test episodes with a negative R²: {'; '.join(found)}." if found else ""
