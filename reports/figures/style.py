"""The look that all figures share: one column wide, colour-blind safe, users' text as text."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from itertools import cycle
from math import ceil
from typing import Any

import matplotlib as mpl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from ..render import plain

FONT = "DejaVu Sans"  # ships with matplotlib
WIDTH = 3.4  # inches: one column of two
LINE = 0.135  # inches for each line of title or legend
# Okabe and Ito's palette, less the yellow that white paper swallows.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (4, 1.2, 1, 1.2)))
MARKERS = "os^vDP*<>Xphd"

# Decorate each function that draws with this.
styled = mpl.rc_context(
    {
        "font.family": FONT,
        "font.size": 7.5,
        "figure.titlesize": 7.5,
        "legend.fontsize": 7,
        "legend.frameon": False,
        "legend.columnspacing": 1.0,
        "legend.handletextpad": 0.5,
        "legend.handlelength": 2.6,
        "legend.labelspacing": 0.35,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.linewidth": 0.6,
        "axes.grid": True,
        "axes.axisbelow": True,
        "axes.formatter.useoffset": False,
        "grid.color": "#E8E8E8",
        "grid.linewidth": 0.5,
        "lines.linewidth": 1.1,
        "lines.markersize": 3.2,
        "text.parse_math": False,
        "text.usetex": False,
        "pdf.fonttype": 42,  # publishers refuse Type 3
    }
)

Styles = Mapping[str, dict[str, Any]]  # keyword arguments of `Axes.plot`, by label


@dataclass(frozen=True)
class Chart:
    name: str  # a file stem
    title: str
    caption: str  # it starts with the title
    figure: Figure

    @styled
    def files(self, title: str | None = None) -> dict[str, bytes]:
        """PDF and PNG by path, under another title if one is given."""
        lines = textwrap.wrap(legible(self.title if title is None else title, 150), 56)
        figure, height = self.figure, self.figure.get_figheight()
        figure.suptitle("\n".join(lines), x=0.015, ha="left").set_in_layout(bool(lines))
        figure.set_figheight(height + LINE * len(lines))
        png, pdf = BytesIO(), BytesIO()
        figure.set_layout_engine("constrained")
        figure.savefig(png, format="png", dpi=300, pil_kwargs={"compress_level": 3})
        figure.set_layout_engine("none")  # keep that layout: it is half the work
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        figure.set_figheight(height)
        stem = f"figures/{self.name}"
        return {f"{stem}.png": png.getvalue(), f"{stem}.pdf": pdf.getvalue()}


def styles_for(labels: Iterable[str]) -> Styles:
    """Models that share a colour differ in dashes and marker."""
    dashes = (dash for dash in cycle(DASHES) for _ in COLOURS)
    looks = zip(dict.fromkeys(labels), cycle(COLOURS), dashes, cycle(MARKERS), strict=False)
    return {label: {"color": c, "linestyle": d, "marker": m} for label, c, d, m in looks}


def legible(text: str, limit: int = 24) -> str:
    """One line of at most `limit`, with code points for what the font lacks."""
    text = "".join(c if ord(c) in _glyphs() else f"[U+{ord(c):04X}]" for c in plain(text))
    # The middle goes, since variants of a name tend to differ at the end.
    return text if len(text) <= limit else f"{text[: limit // 2]}…{text[1 - limit // 2 :]}"


def canvas(panels: int = 1, height: float = 2.25) -> tuple[Figure, list[Axes]]:
    """Panels above each other on one x axis. `finish` adds room for the title and legend."""
    figure = Figure(figsize=(WIDTH, height), layout="constrained")
    return figure, list(figure.subplots(panels, sharex=True, squeeze=False)[:, 0])


def logarithmic(axes: Axes, name: str) -> None:
    """Give axis "x" or "y" plain numbers on a log scale, if its data is positive and wide."""
    axis: Axis = getattr(axes, f"{name}axis")
    low, high = axis.get_data_interval()
    if low > 0 and high > 4 * low:
        axes.set(**{f"{name}scale": "log"})
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_locator(NullLocator())


def whole_numbers(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 4, 5, 10], min_n_ticks=1))


def finish(
    figure: Figure, name: str, title: str, caption: str, legend: Sequence[tuple[str, Artist]] = ()
) -> Chart:
    if legend:
        labels = [legible(label) for label, _ in legend]
        longest = max(map(len, labels))
        columns = 3 if longest <= 12 else 2 if longest <= 21 else 1
        handles = [handle for _, handle in legend]
        figure.legend(handles, labels, loc="outside lower center", ncols=columns)
        figure.set_figheight(figure.get_figheight() + LINE * ceil(len(labels) / columns))
    return Chart(name, title, f"{title}. {caption}", figure)


@cache
def _glyphs() -> frozenset[int]:
    return frozenset(get_font(findfont(FONT)).get_charmap())
