"""The forward-consistency section: kinematic and force errors apart, under several judges."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..captions import conditions, data_name, seeds_of, sentences, shortfall
from ..comparison import Pair, judge
from ..figures import Styles
from ..rows import Row
from ..scores import STANDARDISED
from ..table import Cell, Table, mean_cells, number, span
from ..tables.paired import comparison_table, seed_table
from .charts import force_sweep
from .comparisons import error_columns
from .document import Section
from .findings import GRU, ORACLE, PRETRAINED, Findings, Forces, find

JUDGES = {
    "surrogate": "Own surrogate",
    "other-seeds": "Other seeds’ GRUs",
    "tcn": "Forward TCN",
    "physics": "Simulator",
}
DIGITS = 4  # fine-tuning moves errors little
SPREAD = "Standardised units; mean ± sample standard deviation over seeds."
TEXT = (
    "The inverse BCS-GRU predicts the state q[s+L]. A frozen forward GRU of the same seed reads "
    "the true q[s+1:s+L] and then that prediction, and the force error is its distance from "
    "f[s+L+1]. Fine-tuning adds λF times that error to the loss, and λS times the squared second "
    "difference. The control, λF = 0, is the same in all else. A model can learn its surrogate’s "
    "faults, so judges that no training saw score it too; the learned ones may share those faults. "
    "Beside fine-tuned models, a caption gives the budget of fine-tuning."
)

Keyed = Sequence[tuple[str, Pair]]  # each pair with what it measures


def consistency_section(findings: Findings, _: Styles) -> Section:
    forces, kinematics = findings.forces, findings.groups("kinematics")
    assert forces
    judged = {title: groups for name, title in JUDGES.items() if (groups := findings.groups(name))}
    if not (force := findings.groups("surrogate")):
        return Section("Forward consistency", f"{TEXT} No surrogate finished training.")
    sweep = [
        (title, Pair(find(groups, forces.control), each, "mse"))
        for title, groups in {"Kinematics": kinematics, **judged}.items()
        for each in groups
        if each.label not in (PRETRAINED, forces.control, ORACLE)
    ]
    sweep = [(title, pair) for title, pair in sweep if pair.seeds]
    tables = [
        _errors_table(kinematics, force[:-1]),
        *_principal_tables(forces, {"Kinematic": kinematics, "Force": force}),
        _judges_table(judged),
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
    caption = sentences(
        SPREAD, "Force errors are under each run’s own surrogate.", conditions(kinematics[1:])
    )
    rows = tuple(zip(*columns, strict=True))
    return Table("consistency", "Kinematic and force errors", caption, tuple(header), rows)


def _principal_tables(forces: Forces, kinds: Mapping[str, Sequence[Row]]) -> list[Table]:
    steps = (forces.control, forces.principal), (PRETRAINED, forces.control)
    pairs = [
        (f"{kind} {metric.upper()}", Pair(find(groups, before), find(groups, after), metric))
        for kind, groups in kinds.items()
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
    table = comparison_table(name, judge([pair for _, pair in pairs]))
    return [_keyed(table, title, heading, [key for key, _ in pairs])]


def _keyed(table: Table, title: str, heading: str, keys: Sequence[str]) -> Table:
    """The horizon is always 1 here, so its column says what is measured instead."""
    keyed = zip(keys, table.rows, strict=True)
    rows = tuple((Cell(key), *map(_finer, row[1:])) for key, row in keyed)
    return replace(table, title=title, header=(heading, *table.header[1:]), rows=rows)


def _finer(cell: Cell) -> Cell:
    """A percentage, or an interval of them, with a second decimal."""
    if "%" not in cell.text:
        return cell
    low, high = (number(each, ".2%") for each in (cell.value, cell.upper))
    return low if cell.upper is None else span(low, high)


def _judges_table(judged: Mapping[str, Sequence[Row]]) -> Table:
    first = next(iter(judged.values()))
    columns = [[Cell(each.label) for each in first]]
    for groups in judged.values():
        samples = [each.values("mse") for each in groups]
        ranks = [cell.rank for cell in mean_cells(samples[:-1])] + [None]  # the oracle is no rival
        cells = zip(mean_cells(samples, DIGITS), ranks, strict=True)
        columns.append([replace(cell, rank=rank) for cell, rank in cells])
    simulator = (
        "The simulator also reads the true motion after the state, so its level is not a "
        "surrogate’s; its oracle scores the sensor noise."
    )
    caption = sentences(
        SPREAD,
        "Compare within a column only. The oracle puts the true state in place of the prediction.",
        simulator if JUDGES["physics"] in judged else "",
        conditions(first[1:-1]),
    )
    rows = tuple(zip(*columns, strict=True))
    title = "Force MSE under each judge"
    return Table("consistency-judges", title, caption, ("Condition", *judged), rows)


def _oracle_table(findings: Findings, oracle: Row) -> Table:
    forward = findings.groups("consistency")
    groups = {
        "Oracle, through the consistency pipeline": oracle,
        "Forward GRU, the same windows": find(findings.groups("standalone"), ORACLE),
        "Forward GRU, all test windows": find(forward, GRU),
        "Forward TCN, all test windows": find(forward, "TCN"),
    }
    windows = [
        int(each.scores.seeds["weight"][0]) if each.runs else None for each in groups.values()
    ]
    columns = error_columns(list(groups.values()), DIGITS, ranked=False)
    rows = tuple(zip(map(Cell, groups), map(number, windows), *columns, strict=True))
    caption = sentences(
        SPREAD,
        "The first two rows are equal if the pipeline is aligned. This is no inverse result.",
        conditions([find(forward, GRU), find(forward, "TCN")]),
    )
    header = ("Loads from", "Windows", *(each.upper() for each in STANDARDISED))
    return Table("oracle", "Oracle check", caption, header, rows)
