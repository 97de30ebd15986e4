"""The sentences that say what a table or figure rests on."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from zlib import crc32

from ..protocols.record import DataInfo, Task, TrainSettings
from .rows import Row


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))


def stem(task: Task) -> str:
    """A task in a file name or a LaTeX label."""
    return task.replace("+", "-")


def slug(name: str, taken: Container[str] = ()) -> str:
    """A user's name in a file name or a LaTeX label. Two names never get the same one."""
    words = "-".join(re.findall("[a-z0-9_]+", name.casefold()))[:40]
    if words == name.casefold() and words not in taken:
        return words
    return f"{words}-{crc32(name.casefold().encode(errors='replace')):08x}".lstrip("-")


def data_name(data: DataInfo) -> str:
    """Completes "on …", and says "simulated" or "unverified" whenever it is."""
    if data.kind in ("simulated", "unverified") and data.kind not in data.name:
        return f"{data.kind} {data.name} data"
    return f"{data.name} data"


def subject(rows: Sequence[Row]) -> str:
    """Such as "inverse task, simulated data"."""
    return f"{rows[0].task} task, {data_name(rows[0].data)}"


def what_it_saw(row: Row) -> str:
    """Such as "loads from past and future kinematics, past loads, and pressure"."""
    inputs, targets = row.task.groups
    first, *others = [
        f"past {'and future ' * row.task.future}{inputs}",
        *[f"past {targets}"] * row.task.feedback,
        *dict.fromkeys(each.tag or each.name for each in row.data.context),
    ]
    last = f"{',' * bool(others[1:] or row.task.future)} and {others[-1]}" if others else ""
    return f"{targets} from {listed([first, *others[:-1]])}{last}"


def budget(train: TrainSettings) -> str:
    limits = {"step": train.max_steps, "epoch": train.max_epochs}
    limit = " or ".join(count(number, noun) for noun, number in limits.items() if number)
    patience = f", patience {train.patience}" if train.patience else ""
    return f"up to {limit} at batch size {train.batch_size}{patience}"


def seeds_of(rows: Sequence[Row]) -> list[int]:
    return sorted({each.seed for row in rows for each in row.planned})


def conditions(rows: Sequence[Row]) -> str:
    """The protocol, budget, test episodes and seeds, and who had not converged."""
    protocol = f"Protocol {rows[0].protocol}"
    if row := next((each for each in rows if each.runs), None):
        record = row.runs[0].record
        episodes = count(len(row.scores.fold_of), "test episode")
        if fold := record.fold:
            held = f", each holding out one value of {fold.hold_out}" if fold.hold_out else ""
            episodes += f" pooled over {fold.count} folds{held}"
        protocol += f": {budget(record.train)}; history {record.history}; {episodes}"
    seeds = seeds_of(rows)
    improving = dict.fromkeys(
        row.label for row in rows if not row.provisional and still_improving(row)
    )
    return sentences(
        f"{protocol}; seed{'s' if len(seeds) > 1 else ''} {listed(seeds)}.",
        f"Not converged, still improving when the budget ended: {listed(improving)}."
        if improving
        else "",
    )


def still_improving(row: Row) -> bool:
    return any(run.record.still_improving for run in row.runs)


def shortfall(row: Row, seeds: Sequence[int]) -> str:
    """Such as "2 of 3 (1 failed)", given the seeds of the whole table."""
    statuses = Counter(each.status for each in row.problems.values())
    causes = listed(
        f"{count(number, 'fold') if row.has_folds else number} {status}"
        for status, number in statuses.items()
    )
    return f"{len(row.seeds)} of {len(seeds)}" + (f" ({causes})" if causes else "")
