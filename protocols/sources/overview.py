"""What `bench data show` prints and draws."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tabulate import tabulate

from ..episodes import DataInfo, Episode, Episodes, Samples, Split
from ..errors import InputError
from ..partition import count_windows
from .collect import listed

_KINDS = {
    "simulated": "simulated",
    "paper": "the measured wing data",
    "recorded": "recorded",
    "unverified": "the measured wing’s kinematics, with unverified loads",
}
_CLOSE_UP = 160  # samples
_BARS = "▁▂▃▄▅▆▇█"


def summary(data: Episodes) -> str:
    info, lengths = data.info, [len(each.loads) for each in data.items]
    samples = " to ".join(f"{each:,}" for each in sorted({min(lengths), max(lengths)}))
    broken = [each.id for each in data.items if each.cuts]
    dropouts = sum(len(each.cuts) for each in data.items)
    facts = [
        ("data", _title(info)),
        ("episodes", f"{len(lengths)}, of {samples} samples"),
        ("rate", f"{info.rate_hz:g} Hz" if info.rate_hz else "not given"),
        ("dropouts", f"{dropouts}, in {listed(broken, 4)}" if broken else "none"),
        *(("tag", f"{tag}: {listed(sorted({*own.values()}))}") for tag, own in info.tags.items()),
        *(("note", note) for note in data.notes),
    ]
    values = np.concatenate([each.samples for each in data.items], dtype=np.float64)
    groups = [(g, c) for g in ("kinematics", "loads", "context") for c in getattr(info, g)]
    channels = [
        (c.name, group, c.unit, *(f"{f(column):.6g}" for f in (np.min, np.max, np.mean, np.std)))
        for (group, c), column in zip(groups, values.T, strict=True)
    ]
    headers = ("channel", "group", "unit", "min", "max", "mean", "std")
    return "\n\n".join([_table(facts, (), 2), _table(channels, headers, 3)])


def partitions(data: Episodes, split: Split, history: int, horizons: Sequence[int]) -> str:
    by_id = {each.id: each for each in data.items}
    rows = [
        (
            name,
            listed(ids, 3),
            str(len(ids)),
            *(f"{sum(count_windows(by_id[id], history + h) for id in ids):,}" for h in horizons),
        )
        for name, ids in split
    ]
    headers = ("partition", "ids", "episodes", *(f"H={horizon}" for horizon in horizons))
    return f"Windows, with a history of {history}:\n{_table(rows, headers, 2)}"


def sketch(info: DataInfo, episode: Episode, width: int) -> str:
    """Each channel as a line of bars between its own extremes."""
    labels, samples = _measured(info, episode)
    margin = max(map(len, labels))
    lines = [f"episode {episode.id}"]
    parts = np.array_split(samples, min(max(width - margin - 4, 10), len(episode.loads)))
    means = np.array([part.mean(axis=0, dtype=np.float64) for part in parts])
    for label, column in zip(labels, means.T, strict=True):
        levels = np.rint((column - column.min()) / (np.ptp(column) or 1) * (len(_BARS) - 1))
        lines.append(f"  {label:{margin}} {''.join(_BARS[int(level)] for level in levels)}")
    return "\n".join(lines)


def draw(info: DataInfo, episodes: Sequence[Episode], path: Path) -> None:
    """A panel for each channel and episode, with a dashed line at each dropout, and a close-up."""
    from matplotlib.figure import Figure

    labels, _ = _measured(info, episodes[0])
    figure = Figure(figsize=(4.5 * len(episodes), 3 + 1.2 * len(labels)), layout="constrained")
    heights = [*(1 for _ in labels), 1.6]
    panels = figure.subplots(len(heights), len(episodes), squeeze=False, height_ratios=heights)
    for episode, column in zip(episodes, panels.T, strict=True):
        for panel, values in zip(column[:-1], _measured(info, episode)[1].T, strict=True):
            panel.plot(values, linewidth=0.7)
            for cut in episode.cuts[:200]:
                panel.axvline(cut, color="tab:red", linestyle="--", linewidth=0.7)
        _close_up(column[-1], info, episode)
        column[0].set_title(f"episode {episode.id}", parse_math=False)
    for panel, label in zip(panels[:, 0], [*labels, "standardised"], strict=True):
        panel.set_ylabel(label, parse_math=False)
    figure.suptitle(_title(info), parse_math=False)
    try:
        figure.savefig(path, format="png", dpi=110)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None


def _close_up(panel: Any, info: DataInfo, episode: Episode) -> None:
    """The most closely related motion and load on one axis, where a wrong offset shows."""
    values = np.hstack([episode.kinematics, episode.loads]).astype(np.float64)
    values = (values - values.mean(axis=0)) / np.where(values.std(axis=0), values.std(axis=0), 1)
    motions, loads = np.hsplit(values, [len(info.kinematics)])
    related = np.abs(motions.T @ loads)
    motion, load = np.unravel_index(related.argmax(), related.shape)
    sharpest = int(np.abs(np.diff(loads[:, load], prepend=loads[0, load])).argmax())
    shown = np.arange(len(values))[max(sharpest - _CLOSE_UP // 2, 0) :][:_CLOSE_UP]
    for column in (motion, len(info.kinematics) + load):
        name = info.channels[column].name.replace("$", r"\$")
        panel.plot(
            shown / (info.rate_hz or 1), values[shown, column], linewidth=0.9, label=f" {name}"
        )
    panel.legend(fontsize="small")
    panel.set_title("above: by sample; below: around the sharpest change of load", fontsize="small")
    panel.set_xlabel("seconds" if info.rate_hz else "sample")


def _title(info: DataInfo) -> str:
    return info.name if info.name == info.kind else f"{info.name} ({_KINDS[info.kind]})"


def _measured(info: DataInfo, episode: Episode) -> tuple[list[str], Samples]:
    """The labels and samples of the channels that hold no tag."""
    shown = {index: each for index, each in enumerate(info.channels) if not each.tag}
    labels = [each.name + (f" [{each.unit}]" if each.unit else "") for each in shown.values()]
    return labels, episode.samples[:, list(shown)]


def _table(rows: Sequence[Sequence[str]], headers: Sequence[str], texts: int) -> str:
    """The first `texts` columns are text and the others figures."""
    align = ["left"] * texts + ["right"] * (len(rows[0]) - texts)
    style = "simple" if headers else "plain"
    return tabulate(rows, headers, style, disable_numparse=True, colalign=align)
