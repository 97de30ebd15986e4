"""How closely each way of inverting gives the desired loads, by the simulator's physics."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...protocols.record import Record
from ..captions import data_name
from ..figures.style import Chart, canvas, finish, styled, styles_for
from ..table import Cell, Table, number
from .document import Document, Section

TITLE = "Tracking desired loads on the simulated wing"


@dataclass(frozen=True, eq=False)
class Flight:
    """One method on one set of motions. Each array's first axis is the episode."""

    method: str
    origin: str  # of the motions whose loads were desired
    mse: NDArray[np.float64]  # standardised
    seconds: NDArray[np.float64]  # of one core, to find the kinematics
    desired: NDArray[np.float64]  # (episodes, samples, loads)
    loads: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Tracking:
    forward: Record  # the run that was optimised through
    partition: str
    given: int  # samples
    flights: Sequence[Flight]


def tracking_document(tracking: Tracking) -> Document:
    record = tracking.forward
    text = (
        "The desired loads are the simulator’s noise-free ones for a known motion, whose first "
        f"{tracking.given} samples are given. Each method finds the rest, and the simulator, never "
        "a trained model, then gives the loads of what was found."
    )
    standing = (
        f"All loads are simulated. The models trained on {data_name(record.data)} under the "
        f"protocol {record.protocol}: history {record.history}, {record.steps:,} steps, "
        f"seed {record.seed}."
    )
    section = Section("Tracking", text, [_table(tracking)], [_chart(tracking)])
    return Document(TITLE, [standing], [section])


def _table(tracking: Tracking) -> Table:
    rows = [
        (
            Cell(f"{each.origin} ({len(each.mse)})"),
            Cell(each.method),
            *(number(float(of(each.mse)), ".3g") for of in (np.mean, np.median, np.max)),
            *(number(float(of(each.seconds)), ".2f") for of in (np.mean, np.max)),
        )
        for origin in dict.fromkeys(each.origin for each in tracking.flights)
        for each in tracking.flights
        if each.origin == origin
    ]
    header = "Motions", "Kinematics from", "MSE", "Median", "Worst", "Seconds", "Longest"
    caption = (
        "Standardised MSE of the simulated loads against the desired ones, over "
        f"{tracking.partition} episodes (their number in brackets), and one core’s time for each."
    )
    note = "The first 16 and the last 8 samples are not scored. The mean load would score about 1."
    return Table("tracking", TITLE, caption, header, tuple(rows), grouped=True, note=note)


@styled
def _chart(tracking: Tracking) -> Chart:
    """The smoothed inverse models and `invert` alone, on the median episode of the latter."""
    data, first = tracking.forward.data, tracking.flights[0].origin
    shown = [each for each in tracking.flights if each.origin == first][1:4]
    episode = np.argsort(shown[-1].mse)[len(shown[-1].mse) // 2]
    desired, styles = shown[0].desired[episode], styles_for(f.method for f in reversed(shown))
    time = (tracking.given + np.arange(len(desired))) / (data.rate_hz or 1)
    figure, panels = canvas(len(data.loads), 0.45 + 0.8 * len(data.loads))
    for index, (axes, channel) in enumerate(zip(panels, data.loads, strict=True)):
        (line,) = axes.plot(time, desired[:, index], color="#C4C4C4", linewidth=2.6)
        legend = [("Desired", line)]
        for each in shown:
            (line,) = axes.plot(time, each.loads[episode, :, index], **styles[each.method])
            line.set(marker="", linewidth=0.9)
            legend.append((each.method.partition(" ")[0], line))
        low, high = desired[:, index].min(), desired[:, index].max()
        axes.set_ylim(low - (high - low) / 2, high + (high - low) / 2)
        axes.set_ylabel(f"{channel.name} [{channel.unit}]" if channel.unit else channel.name)
    panels[-1].set_xlabel("Time [s]")
    caption = (
        f"The {tracking.partition} episode on which invert() has its median error. Both inverse "
        "models’ kinematics are smoothed, and their loads may leave the axes."
    )
    return finish(figure, "tracking", TITLE, caption, legend)
