"""The report's figures. Each shows one task and horizon."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..captions import conditions, count, sentences, stem, subject
from ..comparison import Pair
from ..rows import Row
from ..scores import METRICS
from ..tables.accuracy import with_unit
from .style import Chart, Styles, canvas, finish, legible, logarithmic, styled, whole_numbers

MAX_PANELS = 6
MARKS_PER_LINE = 6


@styled
def error_by_step(rows: Sequence[Row], metric: str, styles: Styles) -> Chart:
    figure, (axes,) = canvas()
    legend = []
    for index, row in enumerate(rows):
        errors = row.scores.values(metric, row.scores.steps)
        style = styles[row.label] | _staggered(index, row.horizon)
        (line,) = axes.plot(range(1, row.horizon + 1), np.mean(errors, axis=0), **style)
        legend.append((row.label, line))
    axes.set(xlabel="Forecast step", ylabel=f"Test {METRICS[metric].title} (standardised)")
    whole_numbers(axes.xaxis)
    logarithmic(axes, "y")
    caption = sentences("Means over seeds.", conditions(rows))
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
            (line,) = axes.plot(steps, losses, **styles[row.label], **_staggered(index, len(steps)))
        else:
            line = axes.axhline(run.record.validation_loss, **styles[row.label], markevery=[1])
            line.set_clip_on(False)
        legend.append((row.label, line))
    axes.set(xlabel="Training step", ylabel="Validation loss")
    whole_numbers(axes.xaxis)
    logarithmic(axes, "y")
    caption = "Each model’s first seed; a closed-form model is a level line."
    names = names_for("learning", "Learning curves", rows)
    return finish(figure, *names, sentences(caption, conditions(rows)), legend)


@styled
def trajectories(rows: Sequence[Row], seed: int, styles: Styles) -> Chart:
    """Every row must have finished `seed`."""
    examples = {g.label: shown for g in rows if (shown := g.by_seed[seed][0].details.example)}
    first, data = next(iter(examples.values())), rows[0].data
    channels = rows[0].targets
    shown_channels = channels[:MAX_PANELS]
    figure, panels = canvas(len(shown_channels), 0.45 + 0.8 * max(len(shown_channels), 2))
    time = (first.start + first.stride * np.arange(len(first.measured))) / (data.rate_hz or 1)
    starts = time[:: rows[0].horizon]
    truth = "Simulated" if data.kind == "simulated" else "Measured"
    for index, (axes, channel) in enumerate(zip(panels, shown_channels, strict=True)):
        (line,) = axes.plot(
            time, np.array(first.measured)[:, index], color="#C4C4C4", linewidth=2.6
        )
        legend = [(truth, line)]
        for place, (label, example) in enumerate(examples.items()):
            style = styles[label] | _staggered(place * len(time) // (2 * MARKS_PER_LINE), len(time))
            (line,) = axes.plot(time, np.array(example.predicted)[:, index], linewidth=0.9, **style)
            legend.append((label, line))
        axes.grid(False)
        for start in starts if len(starts) <= 16 else ():
            axes.axvline(start, color="#888888", linewidth=0.5, linestyle=":", zorder=0)
        # Above the panel, which is too low for a name beside it.
        axes.set_title(legible(with_unit(channel), 36), fontsize="medium", y=1, pad=2)
        axes.locator_params("y", nbins=3)
    panels[-1].set_xlabel("Time [s]" if data.rate_hz else "Sample")
    caption = sentences(
        f"Back-to-back forecasts along test episode {first.episode}, seed {seed}.",
        "Each starts from the true history" + (", at a dotted line." if len(starts) <= 16 else "."),
        f"The first {MAX_PANELS} of {len(channels)} channels." if channels[MAX_PANELS:] else "",
    )
    return finish(figure, *names_for("trajectories", "Forecasts", rows), caption, legend)


@styled
def episode_differences(pair: Pair, styles: Styles) -> Chart:
    figure, (axes,) = canvas()
    gains = np.sort(np.subtract(*pair.episode_means))[::-1]
    edges = np.arange(len(gains) + 1) + 0.5
    legend = []
    for row, part in [(pair.candidate, gains.clip(min=0)), (pair.baseline, gains.clip(max=0))]:
        hatch = "/////" if row is pair.baseline else ""  # the two may share a colour
        colours = {"facecolor": styles[row.label]["color"], "edgecolor": "white", "hatch": hatch}
        area = axes.stairs(part, edges, fill=True, linewidth=0, **colours)
        legend.append((f"{legible(row.label, 13)} wins {np.count_nonzero(part)}", area))
    axes.axhline(0, color="black", linewidth=0.6)
    axes.use_sticky_edges = False
    axes.set(xlabel="Test episodes, sorted", xlim=(edges[0], edges[-1]))
    axes.set_ylabel(f"{METRICS[pair.metric].title} reduction (standardised)")
    whole_numbers(axes.xaxis)
    caption = (
        f"{pair.baseline.label}’s {METRICS[pair.metric].title} minus {pair.candidate.label}’s, "
        f"averaged over {count(len(pair.seeds), 'seed')}."
    )
    names = names_for("episodes", "Paired by episode", [pair.baseline])
    return finish(figure, *names, caption, legend)


def names_for(kind: str, title: str, rows: Sequence[Row]) -> tuple[str, str]:
    task, horizon = rows[0].task, rows[0].horizon
    return f"{stem(task)}-{kind}", f"{title}, H = {horizon}: {subject(rows)}"


def _staggered(index: int, points: int) -> dict[str, Any]:
    """Markers at different places on each line, so that close lines stay apart."""
    every = max(points // MARKS_PER_LINE, 1)
    return {"markevery": (index % every, every)}
