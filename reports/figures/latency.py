"""Accuracy against latency."""

from statistics import fmean

from ..captions import conditions, sentences
from ..scores import METRICS
from ..tables.latency import Timed, hardware
from .charts import names_for
from .style import Chart, Styles, canvas, finish, logarithmic, styled


@styled
def accuracy_by_latency(timed: Timed, metric: str, styles: Styles) -> Chart:
    """Every timing must be of the stock path and have runs."""
    figure, (axes,) = canvas()
    points = [(timing, row) for timing, row in timed.timings if row]
    legend = []
    for timing, row in points:
        (point,) = axes.plot(timing.median_ms, fmean(row.values(metric)), **styles[row.label])
        point.set(linestyle="", markersize=5.5, fillstyle="none" if timing.noisy else "full")
        legend.append((row.label, point))
    noisy = "; hollow: noisy" if any(timing.noisy for timing, _ in points) else ""
    axes.set_xlabel(f"Batch-one latency [ms], stock path{noisy}")
    axes.set_ylabel(f"Test {METRICS[metric].title} (standardised)")
    axes.margins(0.08)
    logarithmic(axes, "x")
    logarithmic(axes, "y")
    rows = [row for _, row in points]
    caption = sentences(f"Median latency on {hardware(timed.latency)}.", conditions(rows))
    return finish(figure, *names_for("latency", "Error and latency", rows), caption, legend)
