"""Errors by model and horizon: overall, and by channel in physical units."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from ...protocols.record import Channel, Results, Scores
from ..captions import conditions, seeds_of, sentences, shortfall, subject
from ..comparison import against_the_best
from ..selection import DEFAULT, Group, Metric, Selection, by_horizon, by_task, select
from ..table import Cell, Table, mean_cells, number

Columns = Sequence[tuple[str, Callable[[Scores], float]]]
CHANNELS_PER_TABLE = 3  # as many as fit across a page


def main_tables(results: Results, selection: Selection = DEFAULT) -> list[Table]:
    """One for each task."""
    tasks = by_task(select(results, selection))
    return [accuracy_table(groups, selection) for groups in tasks.values()]


def accuracy_table(groups: Sequence[Group], selection: Selection) -> Table:
    """Of one task's groups."""
    metric = selection.metrics[0]
    comparisons = against_the_best(groups, metric)
    tested = any(each.outcome != "untested" for each in comparisons)
    tied = {each.pair.baseline: "†" for each in comparisons if tested and each.outcome != "better"}
    if tied:
        test = (
            f"† {metric.upper()} cannot be told from the best "
            "(paired over seeds and episodes, Holm-corrected, 5% level)."
        )
    elif tested:
        test = f"Every {metric.upper()} differs from the best (paired, Holm-corrected, 5% level)."
    else:
        test = "Differences are not tested: that takes two shared seeds and two test episodes."
    columns = [(each.upper(), partial(_overall, each)) for each in selection.metrics]
    return _table(
        groups[0].task,
        f"Test errors: {subject(groups)}",
        sentences(_summary("Standardised units", groups), test if comparisons else ""),
        groups,
        columns,
        selection.digits,
        tied,
    )


def channel_tables(groups: Sequence[Group], selection: Selection) -> list[Table]:
    """Of one task's groups: for each metric, as many tables as the channels need."""
    channels = list(enumerate(predicted_channels(groups[0])))
    starts = range(0, len(channels), CHANNELS_PER_TABLE)
    return [
        _table(
            f"{groups[0].task}-channels-{metric}" + (f"-{part}" if len(starts) > 1 else ""),
            f"{metric.upper()} by channel{f' ({part} of {len(starts)})' * (len(starts) > 1)}: "
            f"{subject(groups)}",
            _summary("Physical units", groups),
            groups,
            [
                (with_unit(channel, squared=metric == "mse"), partial(_physical, metric, index))
                for index, channel in channels[start : start + CHANNELS_PER_TABLE]
            ],
            selection.digits,
            {},
        )
        for metric in selection.metrics
        for part, start in enumerate(starts, 1)
    ]


def predicted_channels(group: Group) -> tuple[Channel, ...]:
    return group.task.targets(group.entries[-1].data)


def with_unit(channel: Channel, squared: bool = False) -> str:
    unit = channel.unit
    if unit and squared:
        unit = f"{unit}²" if unit.isalpha() else f"({unit})²"
    return f"{channel.name} [{unit}]" if unit else channel.name


def _overall(metric: Metric, scores: Scores) -> float:
    return float(getattr(scores.overall, metric))


def _physical(metric: Metric, channel: int, scores: Scores) -> float:
    return float(getattr(scores.per_channel_physical[channel], metric))


def _summary(units: str, groups: Sequence[Group]) -> str:
    several = any(len(each.scores) > 1 for each in groups)
    spread = "; mean ± sample standard deviation over seeds" if several else ""
    return f"{units}{spread}. {conditions(groups)}"


def _table(
    name: str,
    title: str,
    caption: str,
    groups: Sequence[Group],
    columns: Columns,
    digits: int | None,
    marks: Mapping[Group, str],
) -> Table:
    seeds = seeds_of(groups)
    uneven = any(len(each.runs) < len(seeds) for each in groups)
    rows = []
    for horizon, rivals in by_horizon(groups).items():
        numbers = [
            mean_cells([[read(s) for s in each.scores.values()] for each in rivals], digits)
            for _, read in columns
        ]
        for each, *cells in zip(rivals, *numbers, strict=True):
            tally = [Cell(shortfall(each, seeds))] if uneven else []
            label = Cell(each.label, mark=marks.get(each, ""))
            rows.append((number(horizon, "d"), label, *cells, *tally))
    header = ("H", "Model", *(title for title, _ in columns), *(["Seeds"] if uneven else []))
    return Table(name, title, caption, header, tuple(rows), grouped=True)
