"""Results as pandas frames: a line for each run, and the long table of scores."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
import pandas as pd

from ..protocols.record import Plan, Planned, Results
from .rows import Row, problem, scored
from .scores import METRICS, ScoreTable
from .selection import DEFAULT, Selection, each_data_set, plans_of

# The type of each column, which also holds for an empty frame or a failed run's gaps.
COLUMNS = {
    **dict.fromkeys(["run", "dataset", "model", "task"], "str"),
    **dict.fromkeys(["horizon", "seed", "fold"], "int64"),
    "status": "str",
    **dict.fromkeys(METRICS, "float64"),
    **dict.fromkeys(["windows", "parameters", "train_windows"], "Int64"),
    **dict.fromkeys(["train_seconds", "learning_rate", "validation_loss"], "float64"),
    **dict.fromkeys(["steps", "selected_step"], "Int64"),
    "still_improving": "boolean",
    **dict.fromkeys(["label", "study", "protocol", "data_kind", "setup", "variant"], "str"),
    **dict.fromkeys(["device", "finished", "cause"], "str"),
}
KEYS = [
    *("dataset", "data_kind", "task", "horizon", "model"),
    *("fold", "seed", "episode", "channel", "windows"),
]


def results_frame(results: Results) -> pd.DataFrame:
    """`results.csv`. A run goes by its latest label, or by its benchmark label if it has one."""
    asked = [(plan, each) for plan in plans_of(results) for each in plan.runs]
    latest = {each.run: (plan, each) for plan, each in asked}
    latest |= {each.run: (plan, each) for plan, each in asked if each.study == "benchmark"}
    lines = [line for each in latest.values() if (line := _line(results, *each))]
    columns = {
        name: pd.Series([e.get(name, "" if kind == "str" else None) for e in lines], dtype=kind)
        for name, kind in COLUMNS.items()
    }
    return pd.DataFrame(columns)


def score_frame(results: Results, selection: Selection = DEFAULT) -> pd.DataFrame:
    """Every metric of every test episode. An empty `channel` stands for all of them together."""
    rows = [row for _, rows in each_data_set(results, selection) for row in rows]
    wide = episode_frame(rows, channels=True)
    return wide.melt(KEYS, list(METRICS), "metric").dropna().reset_index(drop=True)


def episode_frame(rows: Sequence[Row], channels: bool = False) -> pd.DataFrame:
    """The same with a column for each metric, and by default for all channels together."""
    lines = (line for row in rows if row.runs for line in _episode_lines(row, channels))
    return pd.DataFrame(lines, columns=[*KEYS, *METRICS])


def _episode_lines(row: Row, channels: bool) -> Iterator[tuple[object, ...]]:
    table, names = row.scores, (row.data.name, row.data.kind, str(row.task), row.horizon, row.label)
    keys = list(product(row.seeds, table.fold_of.items()))
    windows = table.episodes["weight"].astype(int).ravel().tolist()
    for index in [None, *range(len(row.targets) * channels)]:
        channel = "" if index is None else row.targets[index].name
        values = (np.ravel(table.values(name, table.episodes, index)).tolist() for name in METRICS)
        for (seed, (episode, fold)), *numbers in zip(keys, windows, *values, strict=True):
            yield *names, fold, seed, episode, channel, *numbers


def _line(results: Results, plan: Plan, planned: Planned) -> dict[str, object] | None:
    """None for a run that is only planned."""
    line: dict[str, object] = {}
    if found := problem(results, planned.run):
        if found.status == "missing":
            return None
        cause = f"damaged: {found.cause}" if found.status == "damaged" else found.cause
        line |= {"status": "failed", "cause": cause}
    else:
        run = results.runs[planned.run]
        record = run.record
        line |= vars(record) | {
            "status": "provisional" if record.provisional else "ok",
            "learning_rate": record.train.learning_rate if record.steps else None,
            "device": record.machine.device,
            "finished": record.finished.isoformat(),
        }
        if not record.split.validation:  # a refit's loss is on its training episodes
            line |= {"validation_loss": None, "still_improving": None}
        if record.metrics:
            table = ScoreTable({record.seed: [scored(run)]}, record.task.targets(plan.data))
            line["windows"] = record.metrics.windows
            line |= {name: table.values(name, table.seeds)[0] for name in METRICS}
    return (
        line
        | vars(planned)
        | {
            "fold": planned.fold or 0,
            "dataset": plan.data.name,
            "data_kind": plan.data.kind,
            "protocol": plan.protocol,
        }
    )
