"""From an entry's files to its episodes."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...episodes import Channel, DataInfo, Episode, Episodes, Split
from ...schema import validate
from ..arrays import from_file
from ..collect import collect
from ..description import Description
from ..formats.array_files import read_arrays
from ..formats.instruments import read_instrument
from .cache import fetched
from .entry import Entry, entries
from .osu import read_osu


def read_entry(name: str) -> Episodes:
    entry, files = entries()[name], fetched(name)
    match entry.reader:
        case "wing":
            episodes = from_file(files[0], name, entry.rate_hz)
        case "tables":
            episodes = _tables(name, entry, files)
        case "osu":
            episodes = read_osu(name, files)
        case "benchmark":
            episodes = _benchmark(name, entry, files)
    known = {"catalogue": name, "free_run_start": entry.free_run_start}
    info = episodes.info.model_copy(update=known)
    return replace(episodes, info=info, suggested=dict(entry.suggested or {}))


def _tables(name: str, entry: Entry, files: list[Path]) -> Episodes:
    from ..user_data import from_description

    # The files are listed, so that no other file in the folder joins them.
    keys = entry.description | {"name": name, "files": list(entry.files)}
    episodes = from_description(files[0], validate(Description, keys, name))
    tags: dict[str, dict[str, str]] = {}
    for each in episodes.items:
        if match := re.match(entry.tags, each.id):
            for tag, value in match.groupdict().items():
                tags.setdefault(tag, {})[each.id] = value
    description = {**(episodes.info.description or {}), "files": [f"*{files[0].suffix}"]}
    info = episodes.info.model_copy(update={"tags": tags, "description": description})
    return replace(episodes, info=info)


def _benchmark(name: str, entry: Entry, files: list[Path]) -> Episodes:
    parts = [read_arrays(p) if p.suffix == ".mat" else read_instrument(p) for p in files]
    inputs, outputs = (
        np.concatenate([np.ravel(part[signal]) for part in parts])[:, None]
        for signal in entry.signals
    )
    episodes = [
        Episode(id, inputs[start:stop], outputs[start:stop])
        for ranges in entry.ranges.values()
        for id, (start, stop) in ranges.items()
    ]
    kinematics, loads = ((Channel(name=signal, unit="V"),) for signal in entry.signals)
    info = DataInfo(
        name=name,
        fingerprint="",
        kind="recorded",
        kinematics=kinematics,
        loads=loads,
        rate_hz=entry.rate_hz,
    )
    split = Split(**{partition: tuple(ids) for partition, ids in entry.ranges.items()})
    return collect(info, episodes, split=split)
