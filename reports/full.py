"""The whole report: every table, the figures and the page."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from ..protocols.record import Results
from .captions import conditions, count, data_name, sentences, stem
from .comparison import Comparison, against_baseline, against_the_best
from .files import replace_report, table_files, write_tables
from .rows import Row, by_task
from .selection import DEFAULT, Selection, find_label, plans_of, select
from .table import Table
from .tables.accuracy import accuracy_table, channel_tables, tested_metric
from .tables.latency import latency_tables, timed
from .tables.paired import comparison_table, episode_table, seed_table
from .tables.provenance import machine_table, other_setups, problem_table, variant_table
from .tables.standings import standings_table
from .verdicts import verdict


def write_report(
    results: Results, out: Path, selection: Selection = DEFAULT, command: str = "bench report"
) -> None:
    """All that `write_tables` writes, and the rest of `report/`. The page quotes `command`."""
    # Imported here, since a finished sweep writes its tables without waiting for these.
    from .figures import styles_for, task_charts
    from .render.html import TEMPLATES

    rows = select(results, selection)
    planned = [each for row in rows for each in row.planned]
    baseline = selection.baseline and find_label(planned, selection.baseline)
    # From all models, so that a narrower report keeps the colours.
    everything = select(results, replace(selection, labels=(), tasks=(), horizons=(), seeds=()))
    styles = styles_for(each.label for each in everything)
    measurements = timed(results.latencies, rows)
    verdicts, charts = [], []
    sections: dict[str, list[Table]] = {"comparisons": [], "standings": [], "channels": []}
    for rivals in by_task(rows).values():
        metric = tested_metric(rivals, selection)
        family = (
            against_baseline(rivals, baseline, metric)
            if baseline
            else against_the_best(rivals, metric)
        )
        leading = _leading(family)
        verdicts += [verdict(each) for each in leading]
        pairs = [each.pair for each in leading if each.pair.seeds]
        charts.append(task_charts(rivals, pairs, measurements, metric, styles))
        task = stem(rivals[0].task)
        if pairs:
            sections["comparisons"] += [
                comparison_table(f"{task}-comparisons", family),
                seed_table(f"{task}-seeds", pairs, selection.digits),
                episode_table(f"{task}-episodes", pairs),
            ]
            sections["standings"].append(standings_table(rivals, metric))
        sections["channels"] += channel_tables(rivals, selection)

    problems = problem_table(results, rows)
    provenance = [problems, machine_table(rows), variant_table(results, rows)]
    provenance = [each for each in provenance if each.rows]
    files: dict[str, str | bytes] = {}
    for chart in chain(*charts):
        files |= chart.files()
    page = TEMPLATES.get_template("index.html").render(
        **_introduction(rows, baseline, command),
        files=files,
        verdicts=verdicts,
        tables=[accuracy_table(rivals, selection) for rivals in by_task(rows).values()],
        charts=charts,
        sections=sections | {"latency": latency_tables(results, selection)},
        problems=problems,
        others=other_setups(results, rows),
        provenance=provenance,
    )
    files["index.html"] = page
    for table in chain(provenance, *sections.values()):
        files |= table_files(f"tables/{table.name}", [table])
    write_tables(results, out, selection)
    replace_report(Path(out, "report"), rows[0].setup if rows else "", files)


def _leading(family: Sequence[Comparison]) -> list[Comparison]:
    """Each horizon's first: the two best models, or the baseline and the best of the others."""
    firsts: dict[int, Comparison] = {}
    for each in family:
        firsts.setdefault(each.pair.baseline.horizon, each)
    return list(firsts.values())


def _introduction(rows: Sequence[Row], baseline: str | None, command: str) -> dict[str, object]:
    shown = {each.run for row in rows for each in row.planned}
    plans = (
        [p for p in plans_of(rows[0].results, DEFAULT) if shown & {e.run for e in p.runs}]
        if rows
        else []
    )
    commands = dict.fromkeys(each.command for each in plans if each.command)
    text: dict[str, object] = {"commands": "\n".join([*commands, command])}
    if not rows:
        return text | {"title": "Latency", "summary": "No runs.", "simulated": False, "origin": ""}
    data, copied = rows[0].data, sum(not each.command for each in plans)
    models, finished = len({each.label for each in rows}), sum(len(each.runs) for each in rows)
    return text | {
        "title": f"Forecasters on {data_name(data)}",
        "summary": f"{count(models, 'model')}, {count(finished, 'run')}. {conditions(rows)}",
        "simulated": data.kind == "simulated",
        "opponents": f"The best other model of each task and horizon against {baseline}."
        if baseline
        else "The best model of each task and horizon against the second best.",
        "origin": sentences(
            f"Setup {rows[0].setup}; data fingerprint {data.fingerprint[:16]}.",
            f"No command is known for {count(copied, 'run')} copied in." if copied else "",
        ),
    }
