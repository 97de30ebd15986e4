"""Accuracy against latency."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from statistics import fmean

from ..captions import conditions, sentences
from ..rows import Row
from ..scores import METRICS
from ..tables.latency import Timed, hardware
from .charts import names_for
from .style import Chart, Styles, canvas, finish, logarithmic, styled


def to_plot(measurements: Sequence[Timed], rows: Sequence[Row]) -> Timed | None:
    """The latest measurement of `rows` on the deployed path, or else on the stock path.

    Beside deployed models, one that does not export is shown as `predict` runs it.
    """
    latest_first = sorted(measurements, key=lambda each: each.latency.measured, reverse=True)
    for paths, each in product([("fused", "deployed"), ("stock",)], latest_first):
        best = {
            timing.label: (timing, row)
            for path in paths
            for timing, row in each.timings
            if timing.path == path and row in rows
        }
        if any(timing.path == paths[-1] for timing, _ in best.values()):
            return replace(each, timings=list(best.values()))
    return None


@styled
def accuracy_by_latency(timed: Timed, metric: str, styles: Styles) -> Chart:
    figure, (axes,) = canvas()
    points = [(timing, row) for timing, row in timed.timings if row]
    legend = []
    for timing, row in points:
        (point,) = axes.plot(timing.median_ms, fmean(row.values(metric)), **styles[row.label])
        point.set(linestyle="", markersize=5.5, fillstyle="none" if timing.noisy else "full")
        legend.append((row.label, point))
    noisy = "; hollow: noisy" if any(timing.noisy for timing, _ in points) else ""
    path = "stock path" if points[0][0].path == "stock" else "deployed"
    axes.set_xlabel(f"Batch-one latency [ms], {path}{noisy}")
    axes.set_ylabel(f"Test {METRICS[metric].title} (standardised)")
    axes.margins(0.08)
    logarithmic(axes, "x")
    logarithmic(axes, "y")
    rows = [row for _, row in points]
    unexported = ", ".join(timing.label for timing, _ in points if timing.path == "fused")
    caption = sentences(
        f"Median latency on {hardware(timed.latency)}{', in ONNX Runtime' * (path == 'deployed')}.",
        f"Timed in Python, since they do not export: {unexported}." if unexported else "",
        conditions(rows),
    )
    return finish(figure, *names_for("latency", "Error and latency", rows), caption, legend)
