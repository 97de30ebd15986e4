"""`published.yaml` as values, and its absolute figures beside ours."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Literal

import yaml
from pydantic import TypeAdapter

from ...protocols.record import Task
from ..captions import data_name, sentences
from ..rows import Row
from ..table import EMPTY, Cell, Table, mean_cells, number
from .findings import BCS, Findings

HORIZON = 32  # of most published results


@dataclass(frozen=True)
class Claim:
    claim: str
    published: str
    check: str | None = None
    test: Literal["paired", "close", "episodes", "concentrated", "every-seed", "some-seeds"] = (
        "paired"
    )
    source: str | None = None
    lower: tuple[str, ...] = (BCS,)
    than: tuple[str, ...] = ()
    behind: tuple[str, ...] = ()
    task: Task = Task.INVERSE
    horizons: tuple[int, ...] = (HORIZON,)
    metrics: tuple[str, ...] = ("mse",)
    seed: int | None = None


@dataclass(frozen=True)
class PublishedValue:
    figure: str
    value: float
    spread: float | None = None
    source: str | None = None
    label: str = BCS
    task: Task = Task.INVERSE
    horizon: int = HORIZON
    metric: str = "mse"
    seed: int | None = None
    grid: str | None = None
    channel: int = 0
    bound: tuple[str, int] | None = None


@dataclass(frozen=True)
class Published:
    citation: str
    claims: dict[str, tuple[Claim, ...]]  # by study
    figures: dict[str, tuple[PublishedValue, ...]]


@cache
def published() -> Published:
    text = Path(__file__).with_suffix(".yaml").read_text("utf-8")
    return TypeAdapter(Published).validate_python(yaml.safe_load(text))


def pick(rows: Sequence[Row], label: str, task: Task, horizon: int, seed: int | None) -> Row | None:
    """The row that was asked for, with only `seed` if one is given."""
    for each in rows:
        own = each if seed is None else each.only(seed)
        if (each.label, each.task, each.horizon) == (label, task, horizon) and own.planned:
            return own
    return None


def figures_table(findings: Findings) -> Table:
    """Ours appear only on the data that the published figures come from."""
    data, lines = findings.plan.data, []
    comparable = data.kind == "paper"
    figures = published().figures
    for study, each in [(s, each) for s in findings.plans for each in figures.get(s, ())]:
        spread = f" ± {each.spread:.3f}" if each.spread else ""
        value = number(each.value, ".2f" if each.grid else ".3f")
        row = [Cell(each.figure), replace(value, text=value.text + spread, spread=each.spread)]
        if comparable:
            (ours,) = mean_cells([_ours(each, findings, study)], digits=3)
            row += [ours, EMPTY if ours.value is None else number(ours.value - each.value, "+.3f")]
        lines.append(tuple(row))
    caption = sentences(
        "Standardised units, on the measured wing data.",
        f"Ours are under the protocol {findings.plan.protocol}."
        if comparable
        else f"This is not a reproduction: our results are on {data_name(data)}, so they are not "
        "compared with these.",
    )
    header = ("Figure", "Published", *(("Ours", "Difference") if comparable else ()))
    return Table("published", "Published figures", caption, header, tuple(lines))


def _ours(figure: PublishedValue, findings: Findings, study: str) -> list[float]:
    if not (figure.grid or figure.bound):
        rows = findings.rows(figure.source or study)
        row = pick(rows, figure.label, figure.task, figure.horizon, figure.seed)
        return row.values(figure.metric) if row else []
    diagnosis = findings.diagnosis
    if not diagnosis or diagnosis.run.record.horizon != figure.horizon:
        return []
    if figure.bound:
        return [getattr(diagnosis, figure.bound[0])[figure.bound[1]]]
    return [float(getattr(diagnosis, str(figure.grid))[-1, figure.channel])]
