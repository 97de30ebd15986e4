"""Which of a table's columns a name in the description means."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ...errors import InputError, unknown
from ..description import folded

EPISODE = "{episode}"
_SEPARATORS = r"[\s._:/#\[\]]+"


class Heading(NamedTuple):
    """A column's name, and all the cells above it or all the levels of its variable."""

    name: str
    parts: tuple[str, ...]


class MissingColumn(InputError):
    """A file lacks a column that was asked for."""


def heading(name: str, parts: Iterable[str] | None = None) -> Heading:
    """An index in brackets is a level of its own, so that `xyz` means `xyz[0]`, `xyz[1]`, …"""
    levels = (re.split(r"\[(\d+)\]$", part) for part in ([name] if parts is None else parts))
    return Heading(name, tuple(level for each in levels for level in each if level))


@lru_cache(maxsize=4096)
def words(name: str) -> str:
    return re.sub(_SEPARATORS, " ", folded(name)).strip()


def find(name: str, headings: Sequence[Heading]) -> list[int]:
    """The columns of exactly that name, or else in another case, or else with those parts."""
    if EPISODE in name:
        return [i for i, each in enumerate(headings) if episode_in(name, each)]
    return (
        [i for i, each in enumerate(headings) if each.name == name]
        or [i for i, each in enumerate(headings) if folded(each.name) == folded(name)]
        or [i for i, each in enumerate(headings) if depth(name, each)]
    )


def position(name: str, names: Sequence[str], path: Path) -> int:
    """The one among plain `names` that `name` means."""
    headings = [heading(each) for each in names]
    if not (found := find(name, headings)):
        raise MissingColumn(f"{path}: {unknown('column', name, names)}")
    if len(found) > 1:
        raise ambiguous(name, found, headings, path)
    return found[0]


def depth(name: str, column: Heading) -> int:
    """How far down the column's parts `name` reaches, skipping any; 0 if it doesn't fit."""
    rest = words(name) + " "
    for index, part in enumerate(column.parts, 1):
        if not (rest := rest.removeprefix(words(part) + " ")):
            return index
    return 0


def episode_in(template: str, column: Heading) -> tuple[str, int] | None:
    """What stands for {episode} in the column's leading parts, and how many parts those are."""
    before, after = (
        _SEPARATORS.join(map(re.escape, re.split(_SEPARATORS, each)))
        for each in template.split(EPISODE, 1)
    )
    for count in range(1, len(column.parts) + 1):
        for first in range(count):
            text = " ".join(column.parts[first:count]) + " "
            if match := re.fullmatch(f"{before}(.+?){after} ?", text, re.IGNORECASE):
                return match[1].strip("# "), count
    return None


def full_names(headings: Sequence[Heading]) -> list[str]:
    """Each column's name, with the parts that tell it from others of that name."""
    same: dict[str, list[Heading]] = {}
    for each in headings:
        same.setdefault(each.name, []).append(each)
    names = []
    for each in headings:
        shared = set(each.parts).intersection(*(other.parts for other in same[each.name]))
        own = [part for part in each.parts if part not in shared or part == each.name]
        names.append(" ".join(own) if own and len(same[each.name]) > 1 else each.name)
    return names


def ambiguous(name: str, found: list[int], headings: Sequence[Heading], path: Path) -> InputError:
    names = full_names(headings)
    choices = list(dict.fromkeys(names[index] for index in found))
    advice = (
        f"Choose from: {', '.join(choices[:12])}. If these are runs, write {EPISODE} in place of "
        "the part that differs"
        if len(choices) > 1
        else "Give all columns names of your own under `columns`, with `header_row`"
    )
    return InputError(
        f"{path}: columns {found[0] + 1} and {found[1] + 1} are both '{name}'. {advice}"
    )
