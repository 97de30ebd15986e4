"""The forward-consistency section: kinematic and force errors apart, under several scorers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..captions import conditions, data_name, seeds_of, shortfall
from ..comparison import compare_pairs
from ..figures import Styles
from ..pair import Pair
from ..rows import Row
from ..scores import STANDARDISED
from ..table import Cell, Table, mean_cells, number, span
from ..tables.paired import comparison_table, seed_table
from .comparisons import error_columns
from .document import Section
from .findings import GRU, ORACLE, PRETRAINED, Findings, Forces, find
from .study_charts import force_sweep

SCORERS = {
    "surrogate": "Own surrogate",
    "other-seeds": "Other seeds’ GRUs",
    "tcn": "Forward TCN",
    "physics": "Simulator",
}
DIGITS = 4  # fine-tuning moves errors little
TEXT = (
    "The inverse BCS-GRU predicts the state q[s+L]. A frozen forward GRU of the same seed reads "
    "the true q[s+1:s+L] and then that prediction, and the force error is its distance from "
    "f[s+L+1]. Fine-tuning adds λF times that error to the loss, and λS times the squared second "
    "difference. The control, λF = 0, is the same in all else. A model can learn its surrogate’s "
    "faults, so other forward models, which no training saw, score it too; the "
    "learned ones may share those faults."
)

Keyed = Sequence[tuple[str, Pair]]  # each pair with what it measures


def consistency_section(findings: Findings, _: Styles) -> Section:
    forces, kinematics = findings.forces, findings.rows("kinematics")
    assert forces
    scored = {title: rows for name, title in SCORERS.items() if (rows := findings.rows(name))}
    if not (force := findings.rows("surrogate")):
        return Section("Forward consistency", f"{TEXT} No surrogate finished training.")
    sweep = [
        (title, Pair(find(rows, forces.control), each, "mse"))
        for title, rows in {"Kinematics": kinematics, **scored}.items()
        for each in rows
        if each.label not in (PRETRAINED, forces.control, ORACLE)
    ]
    sweep = [(title, pair) for title, pair in sweep if pair.seeds]
    tables = [
        _errors_table(kinematics, force[:-1]),
        *_principal_tables(forces, {"Kinematic": kinematics, "Force": force}),
        _scorers_table(scored),
        *_paired("consistency-sweep", "MSE reductions against the control", "MSE of", sweep),
        _oracle_table(findings, force[-1]),
    ]
    on = data_name(findings.plan.data)
    tables = [replace(each, title=f"{each.title}: {on}") for each in tables]
    return Section("Forward consistency", TEXT, tables, force_sweep(sweep, on))


def _errors_table(kinematics: Sequence[Row], force: Sequence[Row]) -> Table:
    columns = [
        [Cell(each.label) for each in force],
        *error_columns(kinematics, DIGITS),
        *error_columns(force, DIGITS),
    ]
    header = [
        "Condition",
        *(f"{kind} {m.upper()}" for kind in ("Kin.", "Force") for m in STANDARDISED),
    ]
    seeds = seeds_of(force)
    if any(len(each.seeds) < len(seeds) for each in force):
        columns.append([Cell(shortfall(each, seeds)) for each in force])
        header.append("Seeds")
    caption, note = "Force errors are under each run’s own surrogate.", conditions(kinematics[1:])
    lines = tuple(zip(*columns, strict=True))
    return Table(
        "consistency", "Kinematic and force errors", caption, tuple(header), lines, note=note
    )


def _principal_tables(forces: Forces, kinds: Mapping[str, Sequence[Row]]) -> list[Table]:
    steps = (forces.control, forces.principal), (PRETRAINED, forces.control)
    pairs = [
        (f"{kind} {metric.upper()}", Pair(find(rows, before), find(rows, after), metric))
        for kind, rows in kinds.items()
        for metric in STANDARDISED
        for before, after in steps
    ]
    pairs = [(key, pair) for key, pair in pairs if pair.seeds]
    tables = _paired("consistency-paired", "The matched control, paired", "Error", pairs)
    each_seed = [
        (key, pair)
        for key, pair in pairs
        if pair.metric == "mse" and pair.candidate.label == forces.principal
    ]
    if each_seed:
        table = seed_table("consistency-seeds", [pair for _, pair in each_seed], DIGITS + 1)
        # A pair has a row for each seed, and one for the mean of several.
        keys = [key for key, p in each_seed for _ in range(len(p.seeds) + (len(p.seeds) > 1))]
        tables.append(_keyed(table, "The matched control, by seed", "Error", keys))
    return tables


def _paired(name: str, title: str, heading: str, pairs: Keyed) -> list[Table]:
    if not pairs:
        return []
    table = comparison_table(name, compare_pairs([pair for _, pair in pairs]))
    return [_keyed(table, title, heading, [key for key, _ in pairs])]


def _keyed(table: Table, title: str, heading: str, keys: Sequence[str]) -> Table:
    """The horizon is always 1 here, so its column says what is measured instead."""
    keyed = zip(keys, table.rows, strict=True)
    lines = tuple((Cell(key), *map(_finer, row[1:])) for key, row in keyed)
    return replace(table, title=title, header=(heading, *table.header[1:]), rows=lines)


def _finer(cell: Cell) -> Cell:
    """A percentage, or an interval of them, with a second decimal."""
    if "%" not in cell.text:
        return cell
    low, high = (number(each, ".2%") for each in (cell.value, cell.upper))
    return low if cell.upper is None else span(low, high)


def _scorers_table(scored: Mapping[str, Sequence[Row]]) -> Table:
    first = next(iter(scored.values()))
    columns = [[Cell(each.label) for each in first]]
    for rows in scored.values():
        samples = [each.values("mse") for each in rows]
        ranks = [cell.rank for cell in mean_cells(samples[:-1])] + [None]  # the oracle is no rival
        cells = zip(mean_cells(samples, DIGITS), ranks, strict=True)
        columns.append([replace(cell, rank=rank) for cell, rank in cells])
    simulator = (
        "The simulator also reads the true motion after the state, so its level is not a "
        "surrogate’s; its oracle scores the sensor noise."
    )
    caption = "Compare within a column only. The oracle uses the true state, not a prediction."
    note = simulator if SCORERS["physics"] in scored else ""
    lines = tuple(zip(*columns, strict=True))
    title = "Force MSE under each scorer"
    return Table("consistency-scorers", title, caption, ("Condition", *scored), lines, note=note)


def _oracle_table(findings: Findings, oracle: Row) -> Table:
    forward = findings.rows("consistency")
    rows = {
        "Oracle, through the consistency pipeline": oracle,
        "Forward GRU, the same windows": find(findings.rows("standalone"), ORACLE),
        "Forward GRU, all test windows": find(forward, GRU),
        "Forward TCN, all test windows": find(forward, "TCN"),
    }
    windows = [int(each.scores.seeds["weight"][0]) if each.runs else None for each in rows.values()]
    columns = error_columns(list(rows.values()), DIGITS, ranked=False)
    lines = tuple(zip(map(Cell, rows), map(number, windows), *columns, strict=True))
    caption = "The first two rows are equal if the pipeline is aligned. This is no inverse result."
    note = conditions([find(forward, GRU), find(forward, "TCN")])
    header = ("Loads from", "Windows", *(each.upper() for each in STANDARDISED))
    return Table("oracle", "Oracle check", caption, header, lines, note=note)
