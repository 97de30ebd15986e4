"""The sections that compare architectures: all models, more seeds, ablations and efficiency."""

from collections.abc import Sequence
from dataclasses import replace

from ...protocols.record import Task
from ..captions import conditions, subject
from ..comparison import compare_pairs, ranking
from ..figures import Styles, charts, episodes
from ..pair import Pair
from ..rows import Row, by_horizon, by_task
from ..scores import STANDARDISED
from ..selection import Selection
from ..table import EMPTY, Cell, Table, mean_cells, number, percent
from ..tables.accuracy import accuracy_table
from ..tables.latency import latency_tables
from ..tables.paired import comparison_table, episode_table, seed_table
from .document import Section
from .findings import BCS, GRU, Findings, find

ASL = "Seq2Seq+ASL"
PAPERS_METRICS = Selection(metrics=STANDARDISED)


def benchmark_section(findings: Findings, styles: Styles) -> Section:
    tasks = by_task(findings.rows("benchmark"))
    tables = [accuracy_table(rows, PAPERS_METRICS) for rows in tasks.values()]
    horizons = by_horizon(tasks[Task.INVERSE])
    longest = ranking(horizons[max(horizons)], "mse")
    drawn = [charts.error_by_step(longest, "mse", styles)] if longest and max(horizons) > 1 else []
    if pairs := against_bcs(longest):
        tables += [
            _longest_table(longest),
            comparison_table("longest-paired", compare_pairs(pairs)),
        ]
        if principal := [p for label in (GRU, ASL) for p in pairs if p.baseline.label == label]:
            tables.append(seed_table("longest-seeds", principal))
            first = principal[0]
            drawn.append(
                episodes.trajectories([first.baseline, first.candidate], first.seeds[0], styles)
            )
    text = (
        "The inverse task predicts kinematics from a history of loads, the forward task loads from "
        "kinematics. Every model gets the same episodes, batches and budget."
    )
    return Section("All models", text, tables, drawn)


def seeds_section(findings: Findings, styles: Styles) -> Section:
    rows = findings.rows("seeds")
    tables, drawn = [_errors("seeds", "GRU and BCS-GRU over more seeds", rows)], []
    if pairs := against_bcs(rows):
        longest = max(pairs, key=lambda each: each.baseline.horizon)
        tables += [
            comparison_table("seeds-paired", compare_pairs(pairs)),
            seed_table("seeds-each", pairs),
            episode_table("episodes-mse", [longest]),
            episode_table("episodes-mae", [replace(longest, metric="mae")]),
        ]
        drawn = [
            episodes.episode_differences(longest, styles),
            charts.learning_curves([longest.baseline, longest.candidate], styles),
        ]
    text = (
        "For each seed, both models start their temporal paths from the same weights and see the "
        "same batches, so they are compared in pairs: by seed and by test episode."
    )
    return Section("GRU against BCS-GRU", text, tables, drawn)


def ablation_section(findings: Findings, _: Styles) -> Section:
    rows = findings.rows("ablation")
    tables = [_errors("ablation", "Ablations", rows)]
    if pairs := against_bcs(rows):
        tables.append(comparison_table("ablation-paired", compare_pairs(pairs)))
    text = (
        "Unrestricted fusion joins the spectral features to the GRU state before one head. The "
        "unbounded residual has no bound, scale or gate. Multi-band has a bounded residual each "
        "for low, middle and high bins. These and the second layer are the paper’s variants, in "
        "forms of our choosing. Each “No” row removes one part; at H = 1 there is only one step, "
        "so removing the step scale changes nothing."
    )
    return Section("Ablations", text, tables)


def efficiency_section(findings: Findings, _: Styles) -> Section:
    results = replace(findings.results, latencies=tuple(findings.latencies))
    selection = replace(findings.selection("efficiency"), tasks=["inverse"])
    text = "Inference time and memory. Ratios hold for this hardware alone."
    return Section("Efficiency", text, latency_tables(results, selection))


def against_bcs(rows: Sequence[Row]) -> list[Pair]:
    """Each other row as the baseline of the BCS-GRU at its horizon, if they share a seed."""
    pairs = [
        Pair(other, own, "mse")
        for own in rows
        for other in rows
        if own.label == BCS and other is not own and other.horizon == own.horizon
    ]
    return [each for each in pairs if each.seeds]


def error_columns(
    rows: Sequence[Row], digits: int | None = None, ranked: bool = True
) -> list[list[Cell]]:
    """MSE, MAE and P95, each with a cell for each row."""
    return [mean_cells([each.values(m) for each in rows], digits, ranked) for m in STANDARDISED]


def _errors(name: str, title: str, rows: Sequence[Row]) -> Table:
    return replace(
        accuracy_table(rows, PAPERS_METRICS), name=name, title=f"{title}: {subject(rows)}"
    )


def _longest_table(ranked: Sequence[Row]) -> Table:
    own, lines = find(ranked, BCS), []
    for each, *errors in zip(ranked, *error_columns(ranked), strict=True):
        pairs = [Pair(each, own, metric) for metric in STANDARDISED]
        gains = [percent(p.reduction) if p.seeds and each is not own else EMPTY for p in pairs]
        parameters = each.runs[0].record.parameters
        lines.append((Cell(each.label), number(parameters or None), *errors, *gains))
    names = [each.upper() for each in STANDARDISED]
    caption = "Δ is the reduction by BCS-GRU, positive where it is better."
    header = ("Model", "Params", *names, *(f"Δ {each}" for each in names))
    title = f"The models at H = {own.horizon}: {subject(ranked)}"
    return Table("longest", title, caption, header, tuple(lines), note=conditions(ranked))
