"""Figures of single test episodes: the worst ones, the paired differences, and a whole one."""

from collections.abc import Mapping, Sequence

import numpy as np

from ...protocols.record import Example, Run
from ..captions import count, listed, sentences
from ..pair import Pair
from ..rows import Row
from ..stats.crossed import Array
from ..tables.accuracy import with_unit
from ..tables.episodes import worst_episodes
from ..verdicts import error_name
from .charts import MARKS_PER_LINE, MAX_PANELS, axis_title, names_for, staggered
from .style import Chart, Styles, canvas, finish, legible, logarithmic, styled, whole_numbers


@styled
def worst(rows: Sequence[Row], metric: str, styles: Styles) -> Chart:
    """The episodes in which the last of the rows does worst."""
    places, names = worst_episodes(rows[-1], metric), list(rows[-1].scores.fold_of)
    figure, (axes,) = canvas(height=0.7 + 0.14 * len(places))
    legend = []
    for row in rows:
        values = row.scores.values(metric, row.scores.episodes).mean(0)[places]
        (points,) = axes.plot(values, range(len(places)), **styles[row.label])
        points.set(linestyle="", markersize=4.5, fillstyle="full" if row is rows[-1] else "none")
        legend.append((row.label, points))
    axes.set_yticks(range(len(places)), [legible(names[at], 22) for at in places])
    axes.set(xlabel=axis_title(rows[0], metric), ylim=(len(places) - 0.5, -0.5))
    axes.locator_params("x", nbins=4)
    logarithmic(axes, "x")
    caption = f"Where {rows[-1].label} does worst, of {count(len(names), 'test episode')}."
    return finish(figure, *names_for("worst", "Worst episodes", rows), caption, legend)


@styled
def episode_differences(pair: Pair, styles: Styles) -> Chart:
    figure, (axes,) = canvas()
    gains = np.subtract(*pair.episode_means)
    order = np.argsort(-gains)
    gains, edges = gains[order], np.arange(len(gains) + 1) + 0.5
    legend = []
    for row, part in [(pair.candidate, gains.clip(min=0)), (pair.baseline, gains.clip(max=0))]:
        hatch = "/////" if row is pair.baseline else ""  # the two may share a colour
        colours = {"facecolor": styles[row.label]["color"], "edgecolor": "white", "hatch": hatch}
        area = axes.stairs(part, edges, fill=True, linewidth=0, **colours)
        legend.append((f"{legible(row.label, 13)} wins {np.count_nonzero(part)}", area))
    first, last = (legible(pair.episode_ids[order[at]]) for at in (0, -1))
    axes.annotate(first, (edges[0], max(gains[0], 0)), (2, 2), textcoords="offset points")
    corner = edges[-1], min(gains[-1], 0)
    axes.annotate(last, corner, (0, -2), textcoords="offset points", ha="right", va="top")
    axes.margins(y=0.12)
    axes.axhline(0, color="black", linewidth=0.6)
    axes.use_sticky_edges = False
    axes.set(xlabel="Test episodes, sorted", xlim=(edges[0], edges[-1]))
    axes.set_ylabel(f"{error_name(pair.metric)} reduction")
    whole_numbers(axes.xaxis)
    caption = (
        f"{pair.baseline.label}’s {error_name(pair.metric)} minus {pair.candidate.label}’s. "
        "The two extremes are named."
    )
    names = names_for("episodes", "Paired by episode", [pair.baseline])
    return finish(figure, *names, caption, legend)


def trajectories(rows: Sequence[Row], seed: int, styles: Styles) -> Chart:
    """Every row must have finished `seed`."""
    runs = _shown_runs(rows, seed)
    examples = {row: example for row, run in runs.items() if (example := run.details.example)}
    caption = f"Back-to-back forecasts, each from the true history; seed {seed}."
    return _along(examples, "trajectories", "Forecasts", caption, styles)


def free_run(rows: Sequence[Row], seed: int, styles: Styles) -> list[Chart]:
    """The same for their free runs, if they have any."""
    shown = _shown_runs(rows, seed)
    runs = {row: free for row, run in shown.items() if (free := run.details.free_run)}
    examples = {row: free.example for row, free in runs.items()}
    blown = [
        row.label
        for row, free in runs.items()
        if any(e.blew_up_at is not None for e in free.episodes if e.episode == free.example.episode)
    ]
    caption = sentences(
        f"The model sees no true target after the first ones; seed {seed}.",
        f"Blew up where its line ends: {listed(blown)}." * bool(blown),
    )
    drawable = any(each.measured for each in examples.values())
    return [_along(examples, "free-run", "Free run", caption, styles, blown)] if drawable else []


def _shown_runs(rows: Sequence[Row], seed: int) -> dict[Row, Run]:
    """Each fold stores one whole episode. This is the fold in which the last row's is worst."""
    last = rows[-1]
    means = last.scores.errors("mse", last.scores.episodes).mean(0)
    errors = dict(zip(last.scores.fold_of, means, strict=True))
    examples = [run.details.example for run in last.by_seed[seed]]
    fold = np.argmax([errors.get(each.episode, 0) if each else 0 for each in examples])
    return {row: row.by_seed[seed][fold] for row in rows}


@styled
def _along(
    examples: Mapping[Row, Example],
    kind: str,
    title: str,
    caption: str,
    styles: Styles,
    blown: Sequence[str] = (),
) -> Chart:
    rows = list(examples)
    data, channels = rows[0].data, rows[0].targets
    truth = max(examples.values(), key=lambda each: len(each.measured) * each.stride)
    shown = min(len(channels), MAX_PANELS)
    figure, panels = canvas(shown, 0.45 + 0.8 * max(shown, 2))

    def time(example: Example) -> Array:
        samples = example.start + example.stride * np.arange(len(example.measured))
        return np.asarray(samples / (data.rate_hz or 1))

    for index, (axes, channel) in enumerate(zip(panels, channels, strict=False)):
        measured = np.array(truth.measured)[:, index]
        (line,) = axes.plot(time(truth), measured, color="#C4C4C4", linewidth=2.6)
        legend = [("Simulated" if data.kind == "simulated" else "Measured", line)]
        for place, (row, example) in enumerate(examples.items()):
            times, values = time(example), [each[index] for each in example.predicted]
            marks = staggered(place * len(times) // (2 * MARKS_PER_LINE), len(times))
            (line,) = axes.plot(times, values, linewidth=0.7, **styles[row.label] | marks)
            legend.append((row.label + " (blew up)" * (row.label in blown), line))
        if reach := np.ptp(measured):  # a forecast far off must not flatten the rest
            limits = np.clip(axes.get_ylim(), measured.min() - reach, measured.max() + reach)
            axes.set_ylim(*limits)
        axes.grid(False)
        # Above the panel, which is too low for a name beside it.
        axes.set_title(legible(with_unit(channel), 36), fontsize="medium", y=1, pad=2)
        axes.locator_params("y", nbins=3)
    panels[-1].set_xlabel("Time [s]" if data.rate_hz else "Sample")
    caption = sentences(
        caption,
        f"One sample in {truth.stride} is drawn." * (truth.stride > 1),
        f"The first {MAX_PANELS} of {len(channels)} channels." * (len(channels) > MAX_PANELS),
    )
    title = f"{title} along episode {truth.episode}"
    return finish(figure, *names_for(kind, title, rows), caption, legend)
