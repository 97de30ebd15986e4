"""Latency, beside the accuracy of the same variants."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...protocols.record import Latency, Results, Task, Timing
from ..captions import conditions, count, sentences, subject
from ..rows import Row
from ..scores import METRICS
from ..selection import DEFAULT, TASKS, Selection, select
from ..table import Cell, Table, format_for, mean_cells, number, span

PATHS = {
    "stock": "Plain PyTorch modules, on which architectures are compared.",
    "fused": "Only some models have fused kernels, so nothing is ranked.",
    "deployed": "ONNX Runtime on the exported models, scaling included. A model that does not "
    "export is left out.",
}
HEADER = ("H", "Model", "Params", "Median", "P95", "P99", "Ratio", "Interval", "Windows/s", "MiB")


@dataclass(frozen=True, eq=False)
class Timed:
    """One measurement's timings of one task, each with the runs of its variant, if any."""

    latency: Latency
    task: Task
    timings: Sequence[tuple[Timing, Row | None]]


def timed(latencies: Sequence[Latency], rows: Sequence[Row]) -> list[Timed]:
    """A task and horizon's latest measurement on each device: two measurements are never mixed."""

    def cell(latency: Latency, timing: Timing) -> tuple[object, ...]:
        return latency.machine.device, latency.machine.processor, timing.task, timing.horizon

    latest = {cell(latency, each): latency for latency in latencies for each in latency.timings}
    return [
        Timed(latency, task, [(each, _runs_of(each, latency, rows)) for each in timings])
        for task in TASKS
        for latency in latencies
        if (
            timings := [
                each
                for each in sorted(latency.timings, key=lambda each: each.horizon)
                if each.task == task and latest[cell(latency, each)] is latency
            ]
        )
    ]


def latency_tables(results: Results, selection: Selection = DEFAULT) -> list[Table]:
    """One for each task, measurement and path."""
    narrowed = selection.labels or selection.tasks or selection.horizons
    parts = [
        replace(each, timings=timings)
        for each in timed(results.latencies, select(results, selection))
        for path in PATHS
        if (timings := [(t, g) for t, g in each.timings if t.path == path and (g or not narrowed)])
    ]
    return [_table(f"latency-{index}", each, selection) for index, each in enumerate(parts, 1)]


def hardware(latency: Latency) -> str:
    machine = latency.machine
    device = count(machine.threads, "CPU thread") if machine.device == "cpu" else machine.device
    return f"{machine.processor}, {device}"


def _runs_of(timing: Timing, latency: Latency, rows: Sequence[Row]) -> Row | None:
    """The runs of the same variant at the same input and output sizes."""
    shape = (latency.history, latency.kinematics, latency.loads, latency.context)
    for row in rows:
        if (row.task, row.horizon) == (timing.task, timing.horizon):
            for record in (run.record for run in row.runs):
                data = record.data
                own = (record.history, *map(len, (data.kinematics, data.loads, data.context)))
                if (record.variant, own) == (timing.variant, shape):
                    return row
    return None


def _table(name: str, part: Timed, selection: Selection) -> Table:
    latency, path, metric = part.latency, part.timings[0][0].path, selection.metrics[0]
    rows = [row for _, row in part.timings if row]
    lines = []
    for horizon in dict.fromkeys(timing.horizon for timing, _ in part.timings):
        rivals = [pair for pair in part.timings if pair[0].horizon == horizon]
        steady = [[] if timing.noisy else [timing.median_ms] for timing, _ in rivals]
        ranks = mean_cells(steady, ranked=path != "fused")
        samples = [row.values(metric) if row else [] for _, row in rivals]
        errors = mean_cells(samples, selection.digits, ranked=False)
        for (timing, _), ranked, error in zip(rivals, ranks, errors, strict=True):
            lines.append((*_cells(timing, ranked), *([error] if rows else [])))
    header: tuple[str, ...] = HEADER
    title = f"Latency on the {path} path: {subject(rows) if rows else f'{part.task} task'}"
    context = f", and {latency.context} of context" if latency.context else ""
    caption = sentences(
        PATHS[path],
        f"{hardware(latency)};",
        "" if rows else f"history {latency.history};",  # otherwise the conditions give it
        f"{latency.kinematics} kinematic and",
        f"{latency.loads} load channels{context}.",
        "Milliseconds at batch one, with the median's ratio to",
        f"{latency.baseline} and its {Timing.CONFIDENCE:.0%} interval;",
        "throughput and peak memory at batch 512.",
        "‡ Too noisy to rank." if any(timing.noisy for timing, _ in part.timings) else "",
    )
    if rows:
        header += (f"Test {METRICS[metric].title}",)
        caption = sentences(caption, conditions(rows))
    return Table(name, title, caption, header, tuple(lines), grouped=True)


def _cells(timing: Timing, ranked: Cell) -> tuple[Cell, ...]:
    median = number(timing.median_ms, ".3f")
    ratio = format_for([timing.ratio / 10], digits=2)  # at least two significant digits
    return (
        number(timing.horizon, "d"),
        Cell(timing.label, mark="‡" if timing.noisy else ""),
        number(timing.parameters or None),
        replace(median, rank=ranked.rank),
        number(timing.p95_ms, ".3f"),
        number(timing.p99_ms, ".3f"),
        number(timing.ratio, ratio),
        span(*(number(each, ratio) for each in timing.interval)),
        number(timing.windows_per_second, ",.0f"),
        number(timing.peak_mib, ",.1f"),
    )
