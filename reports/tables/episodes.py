"""Where the errors lie: how well each model fits, by test episode and by tag."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from ..captions import slug, stem, subject
from ..comparison import ranking
from ..rows import Row, by_horizon
from ..scores import METRICS, pool
from ..table import EMPTY, Cell, Table, mean_cells, number, share
from .accuracy import (
    Column,
    column_title,
    metric_column,
    negative_episodes,
    row_table,
    split_tables,
)

WORST = 10
MAX_VALUES = 12  # of a numeric tag, beyond which it is shown by quarters
VALUES_PER_TABLE = 6


def fit_tables(rows: Sequence[Row], digits: int | None) -> list[Table]:
    """Of one task's rows. Runs of format 1 have only an RMSE."""
    known = [m for m in ("rmse", "nrmse", "r2") if any(each.values(m) for each in rows)]
    columns = [metric_column(rows, metric, None, digits) for metric in known]

    def negative(rivals: Sequence[Row]) -> list[Cell]:
        found = ((row, negative_episodes(row)) for row in rivals)
        return [
            share(some, len(row.scores.fold_of)) if row.values("r2") else EMPTY
            for row, some in found
        ]

    if not columns:
        return []
    columns += [Column("Episodes with R² < 0", negative)] * ("r2" in known)
    title = f"Goodness of fit: {subject(rows)}"
    return [row_table(f"{stem(rows[0].task)}-fit", title, "", rows, columns)]


def worst_episodes(row: Row, metric: str) -> list[int]:
    """Their positions among the row's episodes, the worst first."""
    errors = row.scores.errors(metric, row.scores.episodes).mean(0)
    return list(np.argsort(-errors, kind="stable")[:WORST].tolist())


def worst_table(rows: Sequence[Row], metric: str) -> Table:
    """Of one task's rows, at least one of them finished."""
    leaders = [best for each in by_horizon(rows).values() for best in ranking(each, metric)[:1]]
    means = {
        row: {name: row.scores.values(name, row.scores.episodes).mean(0) for name in METRICS}
        for row in leaders
    }

    def negative(row: Row) -> list[int]:
        return [at for at in worst_episodes(row, "r2") if means[row]["r2"][at] < 0]

    known = [name for name in METRICS if np.isfinite(means[leaders[0]][name]).any()]
    lines = [
        (
            number(row.horizon, "d"),
            Cell(row.label),
            Cell(list(row.scores.fold_of)[at]),
            *(number(float(means[row][name][at]), "#.3g") for name in known),
        )
        for row in leaders
        for at in dict.fromkeys([*worst_episodes(row, metric), *negative(row)])
    ]
    return Table(
        f"{stem(rows[0].task)}-worst",
        f"The best model’s worst test episodes: {subject(rows)}",
        f"By {METRICS[metric].title}, then others with a negative R². R² and NRMSE are against "
        "each episode’s own variance.",
        ("H", "Model", "Episode", *(column_title(leaders[0], name, None) for name in known)),
        tuple(lines),
        grouped=True,
    )


def tag_tables(rows: Sequence[Row], metric: str, digits: int | None) -> list[Table]:
    """Of one task's rows: for each tag that varies, the errors at each of its values."""
    metric = "mse" if metric == "p95" else metric  # episodes' percentiles cannot be pooled

    def cells(members: set[str], rivals: Sequence[Row]) -> list[Cell]:
        samples = []
        for row in rivals:
            lines = row.scores.episodes[:, [each in members for each in row.scores.fold_of]]
            mean = row.scores.values(metric, pool(lines)).mean() if lines.size else np.nan
            samples.append([] if np.isnan(mean) else [float(mean)])
        return mean_cells(samples, digits, complement=METRICS[metric].complement)

    tested = {episode for row in rows for episode in row.scores.fold_of}
    return [
        table
        for tag, values in rows[0].data.tags.items()
        if len(classes := _classes({e: value for e, value in values.items() if e in tested})) > 1
        for table in split_tables(
            f"{stem(rows[0].task)}-by-{slug(tag)}",
            f"{column_title(rows[0], metric, None)} by {tag}",
            "In brackets, the number of test episodes.",
            rows,
            [Column(f"{name} ({len(ids)})", partial(cells, ids)) for name, ids in classes.items()],
            VALUES_PER_TABLE,
        )
    ]


def _classes(values: Mapping[str, str]) -> dict[str, set[str]]:
    """The episodes by value, in order. A tag that only names episodes has no classes."""
    texts = pd.Series(values, dtype=object)
    numbers = pd.to_numeric(texts, errors="coerce")
    many = texts.nunique() > MAX_VALUES
    if not np.isfinite(numbers).all():
        named = {str(value): {*part.index} for value, part in texts.groupby(texts)}
        return {} if many and texts.is_unique else named
    keys = pd.qcut(numbers, 4, labels=False, duplicates="drop") if many else numbers
    parts = numbers.groupby(keys)
    return {
        " to ".join(dict.fromkeys(values[str(e)] for e in (part.idxmin(), part.idxmax()))): {
            *part.index
        }
        for _, part in parts
    }
