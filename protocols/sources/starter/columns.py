"""A guess at what each column of a file is: a clock, a channel, or of no use."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from ...files import reading
from ..clocks.stamps import clock_times, likely_unit
from ..description import Description
from ..recording import Times
from ..tables.cells import RawColumn, RawTable, numbers, tidy
from ..tables.delimited import lines_of, read_table, section_starts
from ..tables.header import guess_layout, split
from ..tables.names import EPISODE, Heading, full_names, heading, words
from ..tables.read import named_table, texts
from ..tables.rows import window
from ..tables.select import RUN

_TIME = (
    r"\b(t\d?|tout|(date|sim)?time(stamp|us)?s?|stamp|\w*zeit|clock|x value"
    r"|sec(ond)?s?|millis|micros)\b"
)
_COUNTER = (
    r"\b(date|sample|index|idx|frame|row|record|count|counter|seq|sequence|status"
    r"|(n|nano|m|milli)sec(ond)?)s?\b"
)
_EPISODE = r"episode|trial|run"
_LOAD = r"force|torque|moment|load|lift|drag|thrust|wrench|kraft|\b(tau|[fm][xyz]?|t[xyz])(\b|\d)"


@dataclass
class ProposedColumns:
    channels: list[str] = field(default_factory=list)
    clocks: dict[str, str] = field(default_factory=dict)  # each with its unit
    ends: list[float] = field(default_factory=list)  # each clock's last stamp
    unused: list[str] = field(default_factory=list)
    positional: list[str] = field(default_factory=list)  # names for a file that gives none
    keys: dict[str, Any] = field(default_factory=dict)
    is_tags: bool = False

    def number_as(self, number: int) -> None:
        """Keep the made-up names of paired files apart."""
        for names in (self.channels, self.positional) if self.positional else ():
            names[:] = [name.replace("column_", f"file{number}_") for name in names]


def is_load(name: str) -> bool:
    return bool(re.search(_LOAD, words(name)))


def guess_columns(path: Path) -> ProposedColumns:
    found = ProposedColumns()
    with reading(path, "a table"):
        tables = [table] if (table := named_table(path)) else list(_text_tables(path, found))
        for table in tables:
            if table is tables[0] or _can_join(table, tables[0], bool(found.clocks)):
                _sort_columns(table, found)
    if not found.channels:
        raise InputError(
            " ".join([f"{path}: found no table of numbers.", *(t.hint for t in tables)])
        )
    return found


def _can_join(section: RawTable, first: RawTable, timed: bool) -> bool:
    """A further section needs a clock too, or else a length that fits."""
    if timed:
        return any(re.search(_TIME, words(each.name)) for each in section.headings)
    short, long = sorted(len(each.cells(0)) for each in (first, section))
    return short > 3 and long % short == 0


def _text_tables(path: Path, found: ProposedColumns) -> Iterator[RawTable]:
    """Each section that has a header of its own; a table without one only if it comes first."""
    plain = Description.model_construct(files=(), kinematics=(), loads=())
    seen: list[set[str]] = []
    for lines in map(lines_of, texts(path)):
        starts = section_starts(lines)
        for first in starts:
            # A guess goes by the longest run of numbers, so the next section must stay out of it.
            count = next((each - first for each in starts if each > first + 8), 500)
            layout = guess_layout(window(lines, first, min(count, 500)))
            names = _names(layout.headings) if layout else []
            if not layout or (seen and not names) or any({*names} <= each for each in seen):
                continue
            if not names or not _distinct(layout.headings):
                if seen:
                    continue
                width = len(split(lines[first + layout.start].as_py(), layout.delimiter))
                found.positional = [f"column_{index + 1}" for index in range(width)]
                found.keys |= {"header_row": first + layout.start} if names else {}
                layout = layout.named(found.positional)
            seen.append({*names})
            try:
                yield read_table(
                    path, lines, first, layout, [*filter(None, found.positional or names)], plain
                )
            except InputError:  # the trial reading of the starter names the cause
                found.channels += filter(None, found.positional or names)
            if found.positional:
                return


def _distinct(headings: list[Heading]) -> bool:
    """Whether each channel can be named, if need be as one of several runs."""
    counts = Counter(name for name in full_names(headings) if name)
    clocks = {count for name, count in counts.items() if re.search(_TIME, words(name))}
    return all(count == 1 or count in clocks for count in counts.values())


def _sort_columns(table: RawTable, found: ProposedColumns) -> None:
    shapes = set()
    for index, name in enumerate(_names(table.headings)):
        if not name or name in (*found.channels, *found.unused):
            continue
        column = table.column(index)
        values, plain = _values(column), words(name.replace(EPISODE, ""))
        if not len(cells := tidy(column.cells).drop_null()):
            continue
        known = np.zeros(0) if values is None else values[np.isfinite(values)]
        steps = np.diff(known)
        rises = bool((steps > 0).any() and np.mean(steps < 0) < 0.1)
        if found.positional:  # only the first columns may be clocks, and a clock never rests
            is_clock = rises and index < 2 and not found.clocks and bool(np.mean(steps > 0) > 0.9)
            counts = is_clock and bool((steps == 1).all())
        else:
            is_clock = bool(re.search(_TIME, plain))
            counts = bool(re.search(_COUNTER, plain)) and bool((known % 1 == 0).all())
        # A further clock is one of another length, or in another struct.
        shape = len(cells), column.parts[:-1] * (table.rows is None)
        if re.fullmatch(_EPISODE, plain) and "episode" not in found.keys:
            found.keys["episode"] = name
            found.is_tags = len(cells.unique()) == len(cells)
        elif is_clock and rises and not counts and shape not in shapes:
            shapes.add(shape)
            found.ends.append(float(known[-1]))
            if found.positional:
                name = found.positional[index] = "time"
            found.clocks[name] = (
                "s" if clock_times(column) is not None else likely_unit(column, known)
            )
        elif values is None or counts or (is_clock and (rises or len(set(known[:99])) == 1)):
            found.unused += [name] * (name not in found.clocks)
        else:
            found.channels.append(name)


def _names(headings: list[Heading]) -> list[str]:
    """A name for each column, with {episode} or nothing in place of the number of a run."""
    lists = Counter(each.parts[:-1] for each in headings if each.parts[-1:] == ("#1",))
    numbered = {match[1] for each in headings for p in each.parts if (match := re.search(RUN, p))}
    names = [each.name for each in headings]
    repeats = [
        name
        for name in names
        if re.fullmatch(r".+\.\d+", name) and name.rpartition(".")[0] in names
    ]
    plain = []
    for each in headings:
        parts = tuple(part for part in each.parts if not re.fullmatch(rf"{RUN}|#\d+", part))
        in_list = len(lists) > 1 or any(part[0] == "#" for part in each.parts[:-1])
        if parts != each.parts and "values" not in parts and (in_list or len(numbered) > 1):
            each = Heading(each.name if each.name in parts else ".".join(parts), parts)
        elif len(numbered) > 1 and (match := re.search(RUN, each.name)):
            each = heading(each.name[: match.start(1)] + EPISODE + each.name[match.end(1) :])
        plain.append(
            heading("") if each.name in repeats and 2 * len(repeats) >= len(names) else each
        )
    # X alone would recur in another section of the file.
    return [
        f"{each.parts[each.parts.index(name) - 1]} {name}"
        if name in ("X", "Y", "Z", "W") and name in each.parts[1:]
        else name
        for each, name in zip(plain, full_names(plain), strict=True)
    ]


def _values(column: RawColumn) -> Times | None:
    """The column's numbers or clock times; None if it holds words."""
    for decimal in (".", ","):
        try:
            return numbers([column], decimal)[0]
        except InputError:
            continue
    try:
        if re.search(_TIME, words(column.name)) or column.name.startswith("column_"):
            return clock_times(column)
    except InputError:
        return None
    return None
