"""The figures of the consistency study and of the diagnostics."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist

from ...protocols.record import Channel
from ..captions import data_name
from ..figures.charts import MAX_PANELS
from ..figures.style import Chart, canvas, finish, legible, styled, styles_for, whole_numbers
from ..pair import Pair
from .measurements import Diagnosis

MAX_NAMED = 12  # channels on a heat map's axis


@styled
def force_sweep(pairs: Sequence[tuple[str, Pair]], data: str) -> list[Chart]:
    """Each pair is a condition against the control, with what it measures. None gives no figure."""
    if not pairs:
        return []
    figure, (axes,) = canvas(height=2.4)
    places = list(dict.fromkeys(pair.candidate.label for _, pair in pairs))
    styles, legend = styles_for(key for key, _ in pairs), []
    for index, (key, style) in enumerate(styles.items()):
        own = [pair for measure, pair in pairs if measure == key]
        shift = 0.14 * (index - (len(styles) - 1) / 2)
        x = [places.index(pair.candidate.label) + shift for pair in own]
        (points,) = axes.plot(x, [100 * p.reduction for p in own], **style)
        points.set_linestyle("")
        for at, pair in zip(x, own, strict=True):
            by_seed = 100 * (1 - pair.by_seed[1] / pair.by_seed[0])
            axes.vlines(at, by_seed.min(), by_seed.max(), color=style["color"], linewidth=0.7)
        legend.append((key, points))
    axes.axhline(0, color="black", linewidth=0.6)
    axes.set_xticks(
        range(len(places)), [each.replace(" ", "").replace(",", "\n") for each in places]
    )
    axes.grid(False, axis="x")
    axes.set_ylabel("MSE reduction [%]")
    caption = "Kinematic MSE, and force MSE under each scorer. Bars span the seeds."
    title = f"Fine-tuning against the control: {data}"
    return [finish(figure, "consistency-sweep", title, caption, legend)]


def channels_of(diagnosis: Diagnosis) -> tuple[Channel, ...]:
    record = diagnosis.run.record
    return record.task.targets(record.data)


def whose(diagnosis: Diagnosis) -> str:
    record = diagnosis.run.record
    return f"H = {record.horizon}, seed {record.seed}: {record.task} task, {data_name(record.data)}"


@styled
def decomposed_forecast(diagnosis: Diagnosis) -> Chart:
    channels = channels_of(diagnosis)[:MAX_PANELS]
    figure, panels = canvas(len(channels), 0.6 + 0.9 * max(len(channels), 2))
    base, correction = diagnosis.example_base, diagnosis.example_correction
    lines = {"Base": base, "Forecast": base + correction, "Correction": correction}
    steps, styles = np.arange(len(base)) + 1, styles_for(lines)
    every = max(len(steps) // 8, 1)
    truth = "Simulated" if diagnosis.run.record.data.kind == "simulated" else "Measured"
    dot = "o" if len(steps) == 1 else ""
    for index, (axes, channel) in enumerate(zip(panels, channels, strict=True)):
        target = diagnosis.example_target[:, index]
        legend = [(truth, axes.plot(steps, target, color="#C4C4C4", linewidth=2.6, marker=dot)[0])]
        for label, values in lines.items():
            (line,) = axes.plot(steps, values[:, index], **styles[label], markevery=every)
            legend.append((label, line))
        axes.set_ylabel(legible(channel.name, 12))
    panels[-1].set_xlabel("Forecast step")
    whole_numbers(panels[-1].xaxis)
    figure.align_ylabels()
    caption = (
        "Standardised units. The test window whose base MSE is nearest the median: episode "
        f"{diagnosis.episode}, from sample {diagnosis.start}.{_left_out(diagnosis)}"
    )
    title = f"Base and correction, {whose(diagnosis)}"
    return finish(figure, "diagnostics-forecast", title, caption, legend)


@styled
def correction_by_step(diagnosis: Diagnosis) -> Chart:
    figure, panels = canvas(2, 3.3)
    names = [each.name for each in channels_of(diagnosis)[:MAX_PANELS]]
    steps, styles = np.arange(len(diagnosis.ratio)) + 1, styles_for(names)
    every = max(len(steps) // 8, 1)
    grids = {"Correction / base": diagnosis.ratio, "Alignment": diagnosis.alignment}
    for axes, (label, grid) in zip(panels, grids.items(), strict=True):
        legend: list[tuple[str, Artist]] = [
            (name, axes.plot(steps, grid[:, index], **styles[name], markevery=every)[0])
            for index, name in enumerate(names)
        ]
        axes.axhline(0, color="black", linewidth=0.6)
        axes.set_ylabel(label)
    panels[-1].set_xlabel("Forecast step")
    whole_numbers(panels[-1].xaxis)
    figure.align_ylabels()
    caption = f"A positive alignment points toward the target.{_left_out(diagnosis)}"
    title = f"The correction by step, {whose(diagnosis)}"
    return finish(figure, "diagnostics-steps", title, caption, legend)


@styled
def modulation_maps(diagnosis: Diagnosis) -> Chart:
    names = [legible(each.name, 12) for each in channels_of(diagnosis)]
    grids = {
        "Learned scale": diagnosis.scale,
        "Mean gate": diagnosis.gate,
        "Mean |correction|": diagnosis.correction,
    }
    figure, panels = canvas(len(grids), 1.5 + 0.4 * min(len(names), MAX_NAMED))
    extent = 0.5, len(diagnosis.scale) + 0.5, len(names) - 0.5, -0.5
    every = -(-len(names) // MAX_NAMED)
    for axes, (label, grid) in zip(panels, grids.items(), strict=True):
        image = axes.imshow(grid.T, extent=extent, aspect="auto", interpolation="nearest")
        figure.colorbar(image, ax=axes, aspect=8, pad=0.02)
        axes.set_yticks(range(0, len(names), every), names[::every])
        axes.set_title(label, loc="left", fontsize="medium", pad=3)
        axes.grid(False)
    panels[-1].set_xlabel("Forecast step")
    whole_numbers(panels[-1].xaxis)
    caption = "Means are over all test windows; the correction is in standardised units."
    return finish(figure, "diagnostics-maps", f"Modulation, {whose(diagnosis)}", caption)


def _left_out(diagnosis: Diagnosis) -> str:
    count = len(channels_of(diagnosis))
    return f" The first {MAX_PANELS} of {count} channels." if count > MAX_PANELS else ""
