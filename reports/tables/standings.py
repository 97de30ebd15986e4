"""Average ranks and the win matrix."""

from collections.abc import Sequence

import numpy as np

from ..captions import stem, subject
from ..rows import Row
from ..scores import METRICS
from ..stats.ranks import average_ranks, meetings, wins
from ..table import EMPTY, Cell, Table, number


def standings_table(rows: Sequence[Row], metric: str) -> Table:
    """Of one task's rows, at least one of them with a finished run."""
    scores = {
        (each.label, (each.horizon, seed)): error
        for each in rows
        if each.runs
        for seed, error in zip(
            each.seeds, each.scores.errors(metric, each.scores.seeds), strict=True
        )
    }
    labels = list(dict.fromkeys(label for label, _ in scores))
    contests = list(dict.fromkeys(contest for _, contest in scores))
    errors = np.array([[scores.get((label, c), np.nan) for c in contests] for label in labels])
    ranks, won, met = average_ranks(errors), wins(errors), meetings(errors)
    order = range(len(labels)) if ranks is None else np.argsort(ranks, kind="stable").tolist()
    even = bool(np.isfinite(errors).all())

    def tally(row: int, column: int) -> Cell:
        if row == column or not met[row, column]:
            return EMPTY
        score = int(won[row, column])
        return Cell(f"{score}" if even else f"{score}/{met[row, column]}", score)

    lines = [
        (
            number(place),
            Cell(labels[row]),
            number(None if ranks is None else float(ranks[row]), ".2f"),
            *(tally(row, column) for column in order),
        )
        for place, row in enumerate(order, 1)
    ]
    caption = (
        f"A contest is one horizon and seed, decided by {METRICS[metric].title} "
        f"({len(contests)} in all). Rank is the average over those that every model finished. "
        "Column n counts the row's wins over model n. These are counts, not tests."
    )
    return Table(
        f"{stem(rows[0].task)}-standings",
        f"Average ranks and wins: {subject(rows)}",
        caption,
        ("n", "Model", "Rank", *(str(place) for place in range(1, len(labels) + 1))),
        tuple(lines),
    )
