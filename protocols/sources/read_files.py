"""From the files of one recording to its evenly spaced samples."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..errors import InputError, unknown
from .clocks.join import join, needs_filter, on_one_axis
from .clocks.resample import SampledChannels, resample
from .description import Unsettled
from .patterns import FileSet, kind_of, natural
from .recording import Recording
from .request import Request
from .streams import read_streams
from .tables.cells import RawTable
from .tables.names import EPISODE, MissingColumn, find, full_names
from .tables.read import read_tables
from .tables.select import RUN, ChosenColumn, select


@dataclass(frozen=True, eq=False)
class Loaded:
    """The files' recording, or one of several runs in them."""

    path: Path
    label: str  # '' if it is the only run
    members: dict[str, list[str]]  # the channels that each wanted name stands for
    recording: Recording
    columns: list[str]  # the channels of `recording`
    joined_hz: float | None  # the slowest clock, if all channels were filtered to match it
    notes: list[str]


def read_files(files: FileSet, request: Request) -> list[Loaded]:
    """Each run that the files hold."""
    runs: dict[str, list[SampledChannels]] = {}
    members: dict[str, list[str]] = {}
    holders: dict[str, RawTable] = {}
    tables = []
    for table, own, sides in _chosen(files, request):
        tables.append(table)
        for side, choices in sides.items():
            for name in {each.wanted for each in choices}:
                members.setdefault(name, [each.channel for each in choices if each.wanted == name])
                if (other := holders.setdefault(name, table)) is not table:
                    kind = kind_of(own.described.files[files.paths[table.path]])
                    raise InputError(
                        f"{other.path} and {table.path} are one episode, and both have '{name}'. "
                        f"Say which is meant, as in '{kind}/{name}'"
                    )
            if own.described.time and any(
                c.clock is None and c.column not in table.clocks for c in choices
            ):
                raise _missing(own.described.clocks[0], [table])
            for label, stream in read_streams(table, choices, own, files.tags):
                runs.setdefault("/".join(filter(None, [side, label])), []).append(stream)
    channels = [each for name in request.wanted for each in members.get(name, ())]
    for name in request.wanted if request.needed is None else request.needed:
        if name not in members and name not in channels:
            raise _missing(name, tables)
    if episode := request.described.episode:
        if request.needed is None and not any(find(episode, each.headings) for each in tables):
            raise _missing(episode, tables)
        if len(runs) > 1 and (unlabelled := runs.pop("", None)):
            runs = {label: [*streams, *unlabelled] for label, streams in runs.items()}

    path, loaded = next(iter(files.paths)), []
    if {*request.described.kinematics, *request.described.loads} <= members.keys():
        request = replace(request, joined_hz=None)  # the files show it themselves
    for label in sorted(runs, key=natural):
        present = [name for stream in runs[label] for name in stream.names]
        for name in (name for name in channels if name not in present and request.needs(name)):
            raise InputError(
                f"{path}: the run '{label or 1}' has no '{name}'. Channels that are joined must "
                "be divided into the same runs"
            )
        recording, names, joined_hz, notes = _on_one_clock(runs[label], request)
        notes += _other_runs(holders)
        loaded.append(Loaded(path, label, members, recording, names, joined_hz, notes))
    return loaded


def _chosen(
    files: FileSet, request: Request
) -> Iterator[tuple[RawTable, Request, dict[str, list[ChosenColumn]]]]:
    """Each table of the files, the request as it applies there, and the columns of each run."""
    for path, pattern in files.paths.items():
        own = replace(request, described=request.described.for_pattern(pattern))
        # Among paired files, `force/x` is the column `x` of the file `{episode}_force.csv`.
        prefixes = [f"{kind_of(each)}/" for each in request.described.files]
        prefix = prefixes[pattern]
        names = {
            name.removeprefix(prefix): name
            for name in request.wanted
            if name.startswith(prefix) or not name.startswith(tuple(prefixes))
        }
        remaining = list(names)
        for table in read_tables(path, remaining, own.described) if names else ():
            sides = select(table, remaining, own.described)
            remaining = [name for name in remaining if not find(name, table.headings)]
            yield (
                table,
                own,
                {
                    side: [
                        c._replace(
                            wanted=names[c.wanted],
                            channel=names[c.wanted].removesuffix(c.wanted) + c.channel,
                        )
                        for c in choices
                    ]
                    for side, choices in sides.items()
                },
            )


def _on_one_clock(
    streams: list[SampledChannels], request: Request
) -> tuple[Recording, list[str], float | None, list[str]]:
    """The recording, its channels, its `joined_hz`, and notes for the user."""
    described, timed = request.described, streams[0].rows is None
    streams = on_one_axis(streams, described.rate_hz, described.offset_s == "start")
    slowest = max(streams, key=lambda each: each.step)
    shortest = min(np.ptp(each.times) for each in streams)
    if "time_unit" not in described.model_fields_set and np.ptp(slowest.times) > 200 * shortest > 0:
        raise InputError(
            f"{slowest.origin}: the clock of '{slowest.names[0]}' spans {np.ptp(slowest.times):.4g}"
            f" s, and another only {shortest:.4g} s. Give the unit of each, as in "
            "`time_unit: [s, ms]`"
        )
    slowest_hz = min(1 / slowest.step, request.joined_hz or math.inf)
    rate_hz = described.rate_hz or (slowest_hz if timed else 1)
    if slowest.spacing == "uneven" and timed and not described.rate_hz:
        raise Unsettled(
            f"{slowest.origin}: the rows are unevenly spaced in time, at {slowest_hz:.4g} Hz on "
            "average. Set `rate_hz` to resample them",
            rate_hz=_rounded(slowest_hz),
        )
    notes = []
    if timed and any(each.spacing == "lost frames" for each in streams):
        notes.append("Lost frames repeat the sample before them, up to a pause of max_gap.")
    filtered = bool(request.joined_hz) or (len(streams) > 1 and needs_filter(streams, rate_hz))
    if len(streams) > 1 or filtered:
        start = max(each.times[0] for each in streams)
        streams = [each for each in streams if request.needs(each.names[0])]
        recording = join(streams, rate_hz, 1 / slowest_hz if filtered else None, start)
        notes += _overlap(streams, recording, rate_hz)
    elif timed and len(slowest.times) > 1 and (described.rate_hz or notes):
        recording = resample(slowest, rate_hz)
    else:
        recording = Recording(slowest.samples, slowest.cuts, slowest.times)
    recording = replace(
        recording,
        times=recording.times if timed else None,
        recorded_hz=slowest_hz if timed and len(slowest.times) > 1 else None,
    )
    names = [name for each in streams for name in each.names]
    return recording, names, slowest_hz if filtered else None, notes


def _rounded(rate_hz: float) -> float:
    return float(f"{rate_hz:.2g}")


def _overlap(streams: list[SampledChannels], joined: Recording, rate_hz: float) -> list[str]:
    clocks = " and ".join(f"{s.names[0]} (about {_rounded(1 / s.step):g} Hz)" for s in streams)
    notes = [f"Joined the clocks of {clocks}. `bench data show --png FILE` draws how they line up."]
    if len(joined.samples) / rate_hz < min(np.ptp(each.times) for each in streams) / 2:
        notes.append(f"{streams[0].origin}: the clocks share under half their time; see offset_s.")
    return notes


def _other_runs(holders: Mapping[str, RawTable]) -> list[str]:
    """A note if the description names the columns of one run, and the table has further ones."""
    for name, table in holders.items():
        if (match := re.search(RUN, name)) and EPISODE not in name:
            template = name[: match.start(1)] + EPISODE + name[match.end(1) :]
            if len(find(template, table.headings)) > len(find(name, table.headings)):
                return [
                    f"Read only one of the runs in a file. For all, name columns like '{template}'."
                ]
    return []


def _missing(name: str, tables: list[RawTable]) -> MissingColumn:
    paths = " and ".join(dict.fromkeys(str(each.path) for each in tables))
    names = [each for table in tables for each in full_names(table.headings)[:100] if each]
    hints = dict.fromkeys(each.hint for each in tables if each.hint)
    return MissingColumn(
        " ".join([f"{paths}: {unknown('column', name, dict.fromkeys(names))}", *hints])
    )
