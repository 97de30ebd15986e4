"""A table's columns, sorted into runs, channels and the clock that each channel follows."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise, takewhile
from operator import eq
from typing import NamedTuple

from ...errors import InputError
from ..description import Description
from .cells import RawTable, tidy
from .names import EPISODE, ambiguous, depth, episode_in, find, words

RUN = r"(?i)\b(?:run|trial|test|rep|episode|specimen|data set)[ _#-]*(\d+)\b"
NANOSECONDS = r"(?i)(?<![a-z])n(?:ano)?(secs?)$"
Found = dict[str, list[int]]  # the columns that each name means


class ChosenColumn(NamedTuple):
    wanted: str  # as the description names it
    channel: str  # the same, unless that name stands for several columns
    column: int
    clock: int | None

    def is_in(self, names: Sequence[str] | None) -> bool:
        return self.wanted in (names or ()) or self.channel in (names or ())


def select(
    table: RawTable, wanted: Sequence[str], described: Description
) -> dict[str, list[ChosenColumn]]:
    """The wanted columns that the table has, by run. A single run has the label ''."""
    found = {name: columns for name in wanted if (columns := find(name, table.headings))}
    clocks = list(dict.fromkeys(i for name in described.clocks for i in find(name, table.headings)))
    # A date or the nanoseconds in a column of their own are part of the clock beside them.
    partial = rf"{NANOSECONDS}|^dat(e|um)$"
    clocks = [i for i in clocks if not re.search(partial, table.headings[i].name)] or clocks
    runs = _runs(table, found, clocks, described) if found else {}
    return {
        label: [
            ChosenColumn(
                name, channel, column, _clock(table, column, times, name in described.loads)
            )
            for name, columns in own.items()
            for channel, column in _channels(table, name, columns).items()
        ]
        for label, (own, times) in runs.items()
    }


def _runs(
    table: RawTable, found: Found, clocks: list[int], described: Description
) -> dict[str, tuple[Found, list[int]]]:
    """Runs lie side by side where every name comes again under each label."""
    headings = table.headings
    templates = [name for name in (*found, *described.clocks) if EPISODE in name]

    def by_template(column: int) -> str:
        fits = filter(None, (episode_in(name, headings[column]) for name in templates))
        return next(fits, ("",))[0]

    def by_part(column: int) -> str:
        fits = (re.fullmatch(rf"{RUN}|#(\d+)", part) for part in headings[column].parts)
        return next((match[1] or match[2] for match in fits if match), "")

    def by_clock(column: int) -> str:
        own = _nearest(table, column, clocks)
        return str(clocks.index(own[0]) + 1) if len(own) == 1 else ""

    # Programs that save repeated names number them: t, x, t.1, x.1.
    def repeats(column: int) -> dict[int, str]:
        pattern = re.escape(headings[column].name) + (r"[._ ]\(?(\d+)\)?" if clocks else r"\.(\d+)")
        fits = (re.fullmatch(pattern, each.name) for each in headings)
        return {column: "0"} | {index: match[1] for index, match in enumerate(fits) if match}

    numbered = {name: repeats(columns[0]) for name, columns in found.items()}
    times = repeats(clocks[0]) if clocks else {}
    suffixes = {index: label for own in (times, *numbered.values()) for index, label in own.items()}
    ways: list[tuple[Callable[[int], str], Found, list[int]]] = [
        (by_template, found, clocks),
        (by_part, found, clocks),
        (by_clock, found, clocks),
        *(
            [(suffixes.__getitem__, {n: [*own] for n, own in numbered.items()}, [*times])]
            if len(times) != 1
            else []
        ),
    ]
    for label_of, named, stamps in ways[:1] if templates else ways[1:]:
        labels = {i: label_of(i) for columns in (*named.values(), stamps) for i in columns}
        sets = [{labels[i] for i in columns} for columns in named.values()]
        every = sorted(set().union(*sets) - {""})
        if templates or (len(every) > 1 and all(each == {*every} for each in sets)):
            return {
                label: (
                    {n: [i for i in own if labels[i] in (label, "")] for n, own in named.items()},
                    [i for i in stamps if labels[i] in (label, "")],
                )
                for label in every
            }
    return {"": (found, clocks)}


def _channels(table: RawTable, name: str, columns: list[int]) -> dict[str, int]:
    """A name that heads several columns, as a marker's does X, Y and Z, means all of them."""
    shown = (
        " ".join(name.replace(EPISODE, " ").split()).strip("._:/# ") if EPISODE in name else name
    )
    if len(columns) < 2:
        return dict(zip([shown], columns, strict=False))
    headings = [table.headings[index] for index in columns]
    reach = (
        (episode_in(name, headings[0]) or ("", 0))[1]
        if EPISODE in name
        else depth(name, headings[0])
    )
    tails = [each.parts[reach:] for each in headings]
    if len({each.parts[:reach] for each in headings}) > 1 or len(set(tails)) < len(tails):
        raise ambiguous(name, columns, table.headings, table.path)
    shared = set(tails[0]).intersection(*tails)
    own = [[part.lstrip("#") for part in tail if part not in shared] for tail in tails]
    if all(part.isdigit() for tail in tails for part in tail if part[0] != "#"):
        first = 0 if own[0] == ["0"] else 1
        return {f"{shown}_{number}": index for number, index in enumerate(columns, first)}
    return {" ".join([shown, *parts]): index for parts, index in zip(own, columns, strict=True)}


def _clock(table: RawTable, column: int, clocks: list[int], is_load: bool) -> int | None:
    own = _nearest(table, column, clocks)
    if len(own) == 2:  # nothing in the file tells, so the first is the kinematics' clock
        return own[is_load]
    if len(own) > 2:
        raise InputError(
            f"{table.path}: '{table.headings[column].name}' could follow any of {len(own)} clocks. "
            "List two under `time`: that of the kinematics, and that of the loads"
        )
    return own[0] if own else None


def _nearest(table: RawTable, column: int, clocks: list[int]) -> list[int]:
    """The clocks that suit a column best, by its length, its place and then its name."""
    if len(clocks) < 2:
        return clocks
    ordered = sorted(clocks)
    if table.rows is not None and all(b - a > 1 for a, b in pairwise(ordered)):
        if ordered[-1] == len(table.headings) - 1:  # each clock stands after its channels
            return [min(clock for clock in ordered if clock >= column)]
        return [max((clock for clock in ordered if clock <= column), default=ordered[0])]
    own, length = table.headings[column], _length(table, column)

    def likeness(clock: int) -> tuple[bool, int, int]:
        other = table.headings[clock]
        names = (set(re.findall(r"[^\W\d]+", words(each.name))) for each in (own, other))
        return (
            abs(_length(table, clock) - length) <= (0 if table.rows is None else length / 10),
            len(list(takewhile(bool, map(eq, own.parts, other.parts)))),
            len(set.intersection(*names)),
        )

    scores = {clock: likeness(clock) for clock in clocks}
    return [clock for clock in clocks if scores[clock] == max(scores.values())]


def _length(table: RawTable, column: int) -> int:
    """In text, a short column is padded with blanks."""
    cells = table.cells(column)
    return len(cells if table.rows is None else tidy(cells).drop_null())
