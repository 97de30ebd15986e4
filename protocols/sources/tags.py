"""Episodes' conditions: reading them from a table, and turning them into context channels."""

import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from unicodedata import normalize

import numpy as np

from ..episodes import Channel, Samples
from ..errors import InputError, unknown
from ..files import reading
from .description import DELIMITERS, folded
from .patterns import matching_ids, natural
from .recording import Recording
from .tables.header import rows_of, split
from .tables.read import texts


def read_tags(
    path: Path, ids: Collection[str], names: Iterable[str] = ()
) -> dict[str, dict[str, str]]:
    """The tags of each of `ids` that the table lists. A row may also name a file or a pattern."""
    tags: dict[str, dict[str, str]] = {}
    spellings: dict[tuple[str, str], str] = {}  # PK and pk are one value, as first typed
    for number, row in tag_rows(path, names):
        name = row.pop("episode", "")
        for id in matching_ids(name, ids) or matching_ids(name.rpartition(".")[0], ids):
            for tag, typed in row.items():
                value = spellings.setdefault((tag, folded(typed)), typed)
                if tags.setdefault(id, {}).setdefault(tag, value) != value:
                    raise InputError(f"{path}, row {number}: gives '{id}' a second '{tag}'")
    return tags


def tag_channels(tag: str, values: Iterable[str], unit: str = "") -> list[Channel]:
    """One channel for a tag of numbers, and one for each value of a tag of text."""
    distinct = sorted(set(values), key=natural)
    words = [value for value in distinct if _number(value) is None]
    if not words:
        return [Channel(name=tag, unit=unit, tag=tag)]
    if 2 * len(words) < len(distinct):
        raise InputError(f"context: the tag '{tag}' holds numbers, but also '{words[0]}'")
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


def arranged(
    recording: Recording,
    columns: list[str],
    channels: Sequence[Channel],
    tags: Mapping[str, object],
    origin: str,
) -> Recording:
    """The recording, whose samples are `columns`, with `channels` in their place."""
    if [each.name for each in channels] == columns:
        return recording
    tagged = [each for each in channels if each.tag]
    constants = tag_samples(tagged, tags, len(recording.samples), origin)
    order = [*columns, *(each.name for each in tagged)]
    samples = np.hstack([recording.samples, constants])
    return replace(recording, samples=samples[:, [order.index(each.name) for each in channels]])


def _number(text: str) -> float | None:
    # The last mark is the decimal one, and any other stands between thousands.
    digits = re.sub(r"[.,](?=\d{3}[.,])|(?<=\d)[ '’](?=\d{3})", "", normalize("NFKC", text))
    try:
        value = float(digits.replace(",", ".").replace("−", "-").replace("_", " "))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def tag_rows(path: Path, names: Iterable[str]) -> list[tuple[int, dict[str, str]]]:
    """Each row's number and its filled cells by column. Columns take the spelling of `names`."""
    spelled = {folded(name): name for name in (*names, "episode")}
    with reading(path, "a table of tags"):
        for lines in (text.split("\n") for text in texts(path)):
            for (start, line), delimiter in product(enumerate(lines, 1), DELIMITERS.values()):
                header = [spelled.get(folded(cell), cell) for cell in split(line, delimiter)]
                if "episode" in header and len(header) > 1:
                    rows = enumerate(rows_of(lines[start:], delimiter), start + 1)
                    return [(n, _named(header, cells, f"{path}, row {n}")) for n, cells in rows]
    raise InputError(f"{path}: a table of tags needs a column 'episode' and one for each tag")


def _named(names: list[str], cells: list[str], origin: str) -> dict[str, str]:
    if any(cells[len(names) :]):
        raise InputError(f"{origin}: {len(cells)} cells for {len(names)} columns")
    pairs = zip(names, map(str.strip, cells), strict=False)
    return {name: cell for name, cell in pairs if name and cell}
