"""What is absent from a report, what produced it, and what else its folders hold."""

from collections.abc import Iterable, Iterator, Sequence

from ...protocols.record import Plan, Planned, Record, Results
from ..captions import budget, data_name, listed
from ..rows import Row
from ..selection import DEFAULT, SHORT_ID, plans_of
from ..table import Cell, Table


def problem_table(results: Results, rows: Sequence[Row]) -> Table:
    """The selected runs that have no result, and damage that belongs to no plan."""
    planned = {each.run for plan in results.plans for each in plan.runs}
    lines = [
        (row.label, _place(each), *problem)
        for row in rows
        for each, problem in row.problems.items()
    ]
    lines += [
        ("", name, "damaged", why) for name, why in results.damaged.items() if name not in planned
    ]
    caption = "None of these enters a mean, nor do the other folds of its seed."
    header = ("Model", "Run", "Status", "Cause")
    return _table("problems", f"Runs without a result{_on(rows)}", caption, header, lines)


def machine_table(rows: Sequence[Row]) -> Table:
    machines = (run.record.machine for row in rows for run in row.runs)
    lines = [
        (
            f"{each.processor} ({each.device})",
            each.system,
            str(each.threads),
            listed(f"{name} {version}" for name, version in each.libraries.items()),
        )
        for each in machines
    ]
    header = ("Processor", "System", "Threads", "Libraries")
    return _table("machines", f"Machines{_on(rows)}", "Where the runs trained.", header, lines)


def variant_table(results: Results, rows: Sequence[Row]) -> Table:
    """Every benchmark setup and variant in the folders, with the ids that select them."""
    shown = {(run.record.setup, run.record.variant) for row in rows for run in row.runs}
    finished = {(found[1].setup, found[1].variant): found for found in _finished(results)}
    lines = [
        (
            planned.setup[:SHORT_ID],
            f"{data_name(plan.data)}, {plan.protocol}",
            planned.label,
            planned.variant[:SHORT_ID],
            "yes" if key in shown else "no",
            _settings(record),
        )
        for key, (plan, planned, record) in finished.items()
    ]
    caption = (
        "A setup is a data set, split and training budget; a variant is a model's code and "
        "settings. The options --setup and --variants of bench report select others."
    )
    header = ("Setup", "Data, protocol", "Model", "Variant", "Shown", "Settings")
    return _table("variants", "Setups and variants", caption, header, lines)


def other_setups(results: Results, rows: Sequence[Row]) -> list[str]:
    """A line for each setup whose finished runs the rows leave out."""
    shown = {each.setup for each in rows}
    others = {record.setup: (plan, record) for plan, _, record in _finished(results)}
    return [
        f"Not shown: runs on {data_name(plan.data)}, protocol {plan.protocol}, "
        f"{budget(record.train)}. To see them: --setup {setup[:SHORT_ID]}"
        for setup, (plan, record) in others.items()
        if setup not in shown
    ]


def _finished(results: Results) -> Iterator[tuple[Plan, Planned, Record]]:
    for plan in plans_of(results, DEFAULT):
        for each in plan.runs:
            if run := results.runs.get(each.run):
                yield plan, each, run.record


def _place(planned: Planned) -> str:
    fold = "" if planned.fold is None else f", fold {planned.fold}"
    return f"{planned.task}, H = {planned.horizon}, seed {planned.seed}{fold}"


def _settings(record: Record) -> str:
    if record.fold and record.fold.settings:
        return "tuned within each fold"
    rate = "found for each run" if record.find_rate else record.train.learning_rate
    settings = record.hyperparameters | {"learning_rate": rate}
    return listed(f"{name}={value}" for name, value in settings.items() if value is not None)


def _on(rows: Sequence[Row]) -> str:
    return f": {data_name(rows[0].data)}" if rows else ""


def _table(
    name: str, title: str, caption: str, header: tuple[str, ...], lines: Iterable[tuple[str, ...]]
) -> Table:
    cells = tuple(tuple(map(Cell, line)) for line in dict.fromkeys(lines))
    return Table(name, title, caption, header, cells)
