"""The whole report: every table, the figures and the page."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from ..protocols.record import Results
from .captions import conditions, count, data_name, sentences, stem
from .comparison import Comparison, against_baseline, against_the_best
from .frames import episode_frame
from .render import LatexOptions
from .render.csv import frame_to_csv
from .report_folder import (
    FLOATS,
    Files,
    boards_of,
    folders_of,
    labelled,
    replace_report,
    table_files,
    write_main_files,
)
from .rows import Row, by_task
from .selection import (
    DEFAULT,
    Selection,
    baseline_among,
    each_data_set,
    find_label,
    latest_plans,
    plans_of,
    select,
)
from .table import Table
from .tables.accuracy import channel_tables, tested_metric
from .tables.episodes import fit_tables, tag_tables, worst_table
from .tables.latency import latency_tables, timed
from .tables.main import tables_of
from .tables.paired import comparison_table, episode_table, seed_table
from .tables.provenance import machine_table, other_setups, problem_table, variant_table
from .tables.standings import standings_table
from .tables.take_away import advice, take_away_table
from .verdicts import verdict

SECTIONS = ("comparisons", "standings", "fit", "tags", "channels", "runs")


def write_report(
    results: Results,
    out: Path,
    selection: Selection = DEFAULT,
    command: str = "bench report",
    latex: LatexOptions = FLOATS,
    titles: bool = True,
) -> list[Table]:
    """All that `write_tables` writes, and the rest of `report/`. Returns the main tables.

    The page quotes `command`. Without `titles`, figures have none.
    """
    # Imported here, since a finished sweep writes its tables without waiting for it.
    from .render.html import TEMPLATES

    data_sets, folders = each_data_set(results, selection), folders_of(results)
    boards = boards_of(results, selection, data_sets)
    everything = [row for _, rows in data_sets for row in rows]
    if selection.baseline:
        find_label([row.planned[0] for row in everything], selection.baseline)
    reports = [_report(results, *each, latex, titles) for each in data_sets or [(selection, [])]]
    tables = [page["tables"] for _, page in reports[: len(data_sets)]]
    write_main_files(results, Path(out), data_sets, tables, boards, latex)

    plans, top = latest_plans(plans_of(results, DEFAULT)), Path(out, "report")
    template = TEMPLATES.get_template("index.html")

    def with_page(files: Files, page: dict[str, Any], **place: Any) -> Files:
        others = other_setups(results, everything)
        text = template.render(**page, **place, files=files, others=others, command=command)
        return {**files, "index.html": text}

    for files, page in reports:
        if folder := folders.get(page["setup"]):
            own = with_page(files, page, boards=[], links={"..": "Leaderboard and all data sets"})
            replace_report(top / folder, page["setup"], labelled(own, folder))
    names = {folder: plans[setup].data.name for setup, folder in folders.items()}
    links = {folder: names[folder] for folder in names if (top / folder / "index.html").exists()}
    replace_report(top, page["setup"], with_page(files, page, boards=boards, links=links))
    return [*chain(*tables), *(boards if data_sets[1:] else ())]


def _report(
    results: Results, selection: Selection, rows: Sequence[Row], latex: LatexOptions, titles: bool
) -> tuple[Files, dict[str, Any]]:
    """One data set's figures and further tables, and the values that its page shows."""
    from .figures import styles_for, task_charts

    baseline = baseline_among(rows, selection)
    # From all models, so that a narrower report keeps the colours.
    everything = select(results, replace(selection, labels=(), tasks=(), horizons=(), seeds=()))
    styles = styles_for(each.label for each in everything)
    verdicts, charts, digits = [], [], selection.digits
    sections: dict[str, list[Table]] = {name: [] for name in SECTIONS}
    for task, rivals in by_task(rows).items():
        metric = tested_metric(rivals, selection)
        family = (
            against_baseline(rivals, baseline, metric)
            if baseline
            else against_the_best(rivals, metric)
        )
        leading = _leading(family)
        verdicts += [verdict(each) for each in leading]
        pairs = [each.pair for each in leading if each.pair.seeds]
        charts.append(task_charts(rivals, pairs, timed(results.latencies, rows), metric, styles))
        if pairs:
            sections["comparisons"] += [
                comparison_table(f"{stem(task)}-comparisons", family),
                seed_table(f"{stem(task)}-seeds", pairs, digits),
                episode_table(f"{stem(task)}-episodes", pairs),
            ]
            sections["standings"].append(standings_table(rivals, metric))
        if any(each.runs for each in rivals):
            sections["fit"] += [*fit_tables(rivals, digits), worst_table(rivals, metric)]
            sections["tags"] += tag_tables(rivals, metric, digits)
            sections["channels"] += channel_tables(rivals, selection)
            sections["runs"].append(take_away_table(rivals))

    problems = problem_table(results, rows)
    provenance = [problems, machine_table(rows), variant_table(results, rows)]
    provenance = [each for each in provenance if each.rows]
    files: dict[str, str | bytes] = {"tables/scores.csv": frame_to_csv(episode_frame(rows))}
    for table in chain(provenance, *sections.values()):
        files |= table_files(f"tables/{table.name}", [table], LatexOptions(bare=latex.bare))
    for chart in chain(*charts):
        # Even without a title, a figure says if its data is not known to be measured.
        kind = rows[0].data.kind
        warning = f"{kind.capitalize()} data" if kind in ("simulated", "unverified") else ""
        files |= chart.files(None if titles else warning)
    return files, _introduction(results, rows, baseline) | {
        "verdicts": verdicts,
        "advice": advice(rows),
        "tables": tables_of(rows, selection),
        "charts": charts,
        "sections": sections | {"latency": latency_tables(results, selection)},
        "problems": problems,
        "provenance": provenance,
    }


def _leading(family: Sequence[Comparison]) -> list[Comparison]:
    """Each horizon's first: the two best models, or the baseline and the best of the others."""
    firsts: dict[int, Comparison] = {}
    for each in family:
        firsts.setdefault(each.pair.baseline.horizon, each)
    return list(firsts.values())


def _introduction(results: Results, rows: Sequence[Row], baseline: str | None) -> dict[str, Any]:
    if not rows:
        empty = dict.fromkeys(["setup", "kind", "origin", "commands"], "")
        return empty | {"title": "Latency", "summary": "No runs."}
    shown = {each.run for row in rows for each in row.planned}
    plans = [plan for plan in plans_of(results, DEFAULT) if shown & {e.run for e in plan.runs}]
    data, copied = rows[0].data, sum(not each.command for each in plans)
    models, finished = len({each.label for each in rows}), sum(len(each.runs) for each in rows)
    return {
        "setup": rows[0].setup,
        "commands": "".join(dict.fromkeys(f"{e.command}\n" for e in plans if e.command)),
        "title": f"Forecasters on {data_name(data)}",
        "summary": f"{count(models, 'model')}, {count(finished, 'run')}. {conditions(rows)}",
        "kind": data.kind,
        "opponents": f"The best other model of each task and horizon against {baseline}."
        if baseline
        else "The best model of each task and horizon against the second best.",
        "origin": sentences(
            f"Setup {rows[0].setup}; data fingerprint {data.fingerprint[:16]}.",
            f"No command is known for {count(copied, 'run')} copied in." if copied else "",
        ),
    }
