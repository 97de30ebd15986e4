"""Episodes' conditions: reading them from a table, and turning them into context channels."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from ..episodes import Channel, Samples
from ..errors import InputError, unknown
from ..files import reading
from .description import DELIMITERS, folded
from .patterns import matching_ids, natural
from .tables.header import rows_of, split
from .tables.read import texts


def read_tags(path: Path, ids: Collection[str]) -> dict[str, dict[str, str]]:
    """The tags of each of `ids` that the table lists. A row may also name a file or a pattern."""
    tags: dict[str, dict[str, str]] = {}
    for number, row in tag_rows(path):
        name = row.pop("episode", "")
        for id in matching_ids(name, ids) or matching_ids(name.rpartition(".")[0], ids):
            for tag, value in row.items():
                if tags.setdefault(id, {}).setdefault(tag, value) != value:
                    raise InputError(f"{path}, row {number}: gives '{id}' a second '{tag}'")
    return tags


def tag_channels(tag: str, values: Iterable[str], unit: str = "") -> list[Channel]:
    """One channel for a tag of numbers, and one for each value of a tag of text."""
    distinct = sorted(set(values), key=natural)
    if all(_number(value) is not None for value in distinct):
        return [Channel(name=tag, unit=unit, tag=tag)]
    return [Channel(name=f"{tag}={value}", tag=tag, value=value) for value in distinct]


def tag_samples(
    channels: Sequence[Channel], tags: Mapping[str, object], count: int, origin: str
) -> Samples:
    """`count` samples of the channels that hold `tags`."""
    row = []
    for channel in channels:
        if (tag := channel.tag or channel.name) not in tags:
            raise InputError(f"{origin}: needs a value for the tag '{tag}'")
        value = str(tags[tag])
        known = [each.value for each in channels if each.tag == tag and each.value is not None]
        if known and value not in known:
            raise InputError(f"{origin}: {unknown(tag, value, known)}")
        if (number := float(value == channel.value) if known else _number(value)) is None:
            raise InputError(f"{origin}: the tag '{tag}' must be a number (got '{value}')")
        row.append(number)
    return np.tile(np.array(row, np.float64), (count, 1))


def _number(text: str) -> float | None:
    try:
        value = float(text.replace(",", ".").replace("−", "-").replace("_", " "))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def tag_rows(path: Path) -> list[tuple[int, dict[str, str]]]:
    """Each row's number and its filled cells by column."""
    with reading(path, "a table of tags"):
        for text in texts(path):
            lines = text.split("\n")
            for start, line in enumerate(lines, 1):
                for delimiter in DELIMITERS.values():
                    names = [
                        "episode" if folded(n) == "episode" else n for n in split(line, delimiter)
                    ]
                    if "episode" in names and len(names) > 1:
                        rows = enumerate(rows_of(lines[start:], delimiter), start + 1)
                        return [(n, _named(names, cells, f"{path}, row {n}")) for n, cells in rows]
    raise InputError(f"{path}: a table of tags needs a column 'episode' and one for each tag")


def _named(names: list[str], cells: list[str], origin: str) -> dict[str, str]:
    if any(cells[len(names) :]):
        raise InputError(f"{origin}: {len(cells)} cells for {len(names)} columns")
    return {
        name: cell.strip()
        for name, cell in zip(names, cells, strict=False)
        if name and cell.strip()
    }
