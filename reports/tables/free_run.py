"""The free run's errors, and the same beside published scores where a benchmark has them."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ...protocols.record import FreeRunErrors
from ..captions import count, sentences, stem, subject
from ..rows import Row
from ..scores import METRICS, Lines, pool
from ..table import EMPTY, Cell, Table, mean_cells, number, share
from .accuracy import Column, column_title, row_table, spread_caption


def free_run_tables(rows: Sequence[Row], digits: int | None) -> list[Table]:
    """Of one task's rows. There are none unless a free run was scored."""
    lines = {row: found for row in rows if (found := _lines(row)) is not None}
    if not lines:
        return []

    def column(metric: str, channel: int | None = None) -> Column:
        def cells(rivals: Sequence[Row]) -> list[Cell]:
            found = (
                row.scores.values(metric, pool(lines[row]), channel) if row in lines else np.nan
                for row in rivals
            )
            samples = [[] if np.isnan(each).any() else list(np.ravel(each)) for each in found]
            return mean_cells(samples, digits, complement=METRICS[metric].complement)

        return Column(column_title(first, metric, channel), cells)

    def blow_ups(rivals: Sequence[Row]) -> list[Cell]:
        lost = (_blown(lines[row]).any(0) if row in lines else None for row in rivals)
        return [EMPTY if e is None else share(int(e.sum()), e.size) for e in lost]

    first = next(iter(lines))
    channels = [None] if first.scores.unit is not None else range(len(first.targets))
    columns = [*(column("rmse", each) for each in channels), column("nrmse"), column("r2")]
    blown = any(_blown(each).any() for each in lines.values())
    initial = next(free.initial for run in first.runs if (free := run.details.free_run))
    table = row_table(
        f"{stem(first.task)}-free-run",
        f"Free-run errors: {subject(rows)}",
        sentences(
            "The model gets each test episode’s inputs and only its first "
            f"{count(initial, 'target')}.",
            "A model that blew up in any episode has no score." * blown,
        ),
        rows,
        columns + [Column("Episodes that blew up", blow_ups)] * blown,
        over_folds=False,
    )
    return [table, *_published(lines, digits)]


def _lines(row: Row) -> Lines | None:
    """(seeds, episodes), in the order of `_episodes`."""
    if not (found := _episodes(row)):
        return None
    lines = row.scores.lines([e.samples for e in found], channels=[e.channels for e in found])
    return lines.reshape(len(row.seeds), -1)


def _episodes(row: Row) -> list[FreeRunErrors]:
    return [each for run in row.runs if (free := run.details.free_run) for each in free.episodes]


def _blown(lines: Lines) -> Lines:
    return np.asarray(np.isnan(lines["mse"][..., 1]))


@cache
def _benchmarks() -> Any:
    """Every value is text, so that a score keeps the digits that it was published with."""
    text = Path(__file__).with_name("benchmark_scores.yaml").read_text("utf-8")
    return yaml.load(text, yaml.BaseLoader)


def _published(lines: dict[Row, Lines], digits: int | None) -> list[Table]:
    """Only for the catalogue's own copy of a benchmark, simulated in its official direction."""
    rows = list(lines)
    first, episodes = rows[0], [each.episode for each in _episodes(rows[0])]
    official = _benchmarks()["benchmarks"].get(first.data.catalogue)
    if not official or first.task.groups[1] != "loads" or set(official["episodes"]) - {*episodes}:
        return []
    columns, factor = [], float(official["per_data_unit"])
    for episode in official["episodes"]:
        own = [row.scores.values("rmse", lines[row][:, episodes.index(episode)]) for row in rows]
        scaled = [[] if np.isnan(e).any() else list(e * factor) for e in own]
        cells = mean_cells(scaled, digits, ranked=False)
        columns.append([Cell("blew up") if cell == EMPTY else cell for cell in cells])
    ours = [
        (Cell("Ours"), Cell(row.label), number(row.horizon, "d"), *cells)
        for row, *cells in zip(rows, *columns, strict=True)
    ]
    theirs = [
        (Cell("Published"), Cell(model), EMPTY, *(Cell(each, float(each)) for each in scores))
        for model, scores in official["scores"].items()
    ]
    caption = sentences(
        f"Free-run RMSE in {official['unit']} on the official test data.",
        spread_caption(ours, over_folds=False),
        f"Published scores are as tabled by {_benchmarks()['citation']}; the best earlier results "
        "are by different models.",
    )
    header = ("Source", "Model", "H", *official["episodes"])
    title = f"Official and published scores: {subject(rows)}"
    name = f"{stem(first.task)}-published"
    return [Table(name, title, caption, header, (*ours, *theirs), grouped=True)]
