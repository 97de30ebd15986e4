"""Figures. Importing this loads matplotlib, which tables never need."""

from collections.abc import Sequence

from ..comparison import ranking
from ..pair import Pair
from ..rows import Row
from ..tables.latency import Timed
from . import charts, episodes, latency
from .style import Chart, Styles, styles_for

__all__ = ["Chart", "Styles", "styles_for", "task_charts"]


def task_charts(
    rows: Sequence[Row],
    pairs: Sequence[Pair],
    measurements: Sequence[Timed],
    metric: str,
    styles: Styles,
) -> list[Chart]:
    """Those that one task's runs allow, at its longest horizon with a result."""
    horizon = max((each.horizon for each in rows if each.runs), default=None)
    shown = [each for each in rows if each.runs and each.horizon == horizon]
    if not shown:
        return []
    drawn = [charts.error_by_step(shown, metric, styles)] if shown[0].horizon > 1 else []
    pair = next((each for each in pairs if each.baseline in shown), None)
    if pair and len(pair.episode_ids) > 1:
        drawn.append(episodes.episode_differences(pair, styles))
    if plotted := latency.to_plot(measurements, shown):
        drawn.append(latency.accuracy_by_latency(plotted, metric, styles))
    if any(each.runs[0].record.steps for each in shown):
        drawn.append(charts.learning_curves(shown, styles))
    leaders = [pair.baseline, pair.candidate] if pair else ranking(shown, metric)[:1]
    if len(leaders[0].scores.fold_of) > 1:
        drawn.append(episodes.worst(leaders, metric, styles))
    seed = pair.seeds[0] if pair else leaders[0].seeds[0]
    if leaders[0].by_seed[seed][0].details.example:
        drawn.append(episodes.trajectories(leaders, seed, styles))
    return drawn + episodes.free_run(leaders, seed, styles)
