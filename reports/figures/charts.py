"""Errors by forecast step and by training step. Each figure shows one task and horizon."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..captions import stem, subject
from ..rows import Row
from ..scores import STANDARDISED
from ..tables.accuracy import column_title
from .style import Chart, Styles, canvas, finish, logarithmic, styled, whole_numbers

MAX_PANELS = 6
MARKS_PER_LINE = 6


@styled
def error_by_step(rows: Sequence[Row], metric: str, styles: Styles) -> Chart:
    metric = metric if metric in STANDARDISED else "mse"  # the others are not stored by step
    figure, (axes,) = canvas()
    legend = []
    for index, row in enumerate(rows):
        errors = row.scores.values(metric, row.scores.steps)
        style = styles[row.label] | staggered(index, row.horizon)
        (line,) = axes.plot(range(1, row.horizon + 1), np.mean(errors, axis=0), **style)
        legend.append((row.label, line))
    axes.set(xlabel="Forecast step", ylabel=axis_title(rows[0], metric))
    whole_numbers(axes.xaxis)
    logarithmic(axes, "y")
    caption = "Means over all seeds and folds."
    return finish(figure, *names_for("steps", "Error by step", rows), caption, legend)


@styled
def learning_curves(rows: Sequence[Row], styles: Styles) -> Chart:
    figure, (axes,) = canvas()
    legend = []
    for index, row in enumerate(rows):
        run = row.runs[0]
        steps = [each.step for each in run.details.curve]
        losses = [each.validation_loss for each in run.details.curve]
        if run.record.steps:
            (line,) = axes.plot(steps, losses, **styles[row.label], **staggered(index, len(steps)))
        else:
            line = axes.axhline(run.record.validation_loss, **styles[row.label], markevery=[1])
            line.set_clip_on(False)
        legend.append((row.label, line))
    axes.set(xlabel="Training step", ylabel="Validation loss")
    whole_numbers(axes.xaxis)
    logarithmic(axes, "y")
    caption = "Each model’s first run; a closed-form model is a level line."
    names = names_for("learning", "Learning curves", rows)
    return finish(figure, *names, caption, legend)


def axis_title(row: Row, metric: str) -> str:
    return f"Test {column_title(row, metric, None)}" + " (standardised)" * (metric in STANDARDISED)


def names_for(kind: str, title: str, rows: Sequence[Row]) -> tuple[str, str]:
    task, horizon = rows[0].task, rows[0].horizon
    return f"{stem(task)}-{kind}", f"{title}, H = {horizon}: {subject(rows)}"


def staggered(index: int, points: int) -> dict[str, Any]:
    """Markers at different places on each line, so that close lines stay apart."""
    every = max(points // MARKS_PER_LINE, 1)
    return {"markevery": (index % every, every)}
