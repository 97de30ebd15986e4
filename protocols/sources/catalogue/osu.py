"""Ohio State University's pitching airfoils: an archive for each airfoil, and three runs a file."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...episodes import Channel, DataInfo, Episode, Episodes, Samples
from ..collect import collect
from ..tags import tag_channels, tag_samples

CONTEXT = "reduced_frequency", "reynolds", "airfoil", "surface"
_UNSTEADY = re.compile(r"(?P<surface>[CG])(?P<amplitude>5|10)(?P<frequency>[lmh])\d+")
_SPELT_OUT = {"C": "clean", "G": "grit", "5": "5.5", "l": "low", "m": "medium", "h": "high"}
_RUN = re.compile(
    r"^RUN +(?P<run>\d+) +(?P<mean_angle>\d+) degree"
    r".*?REYNOLDS NUMBER += +(?P<reynolds>[\d.]+)"
    r".*?REDUCED FREQUENCY += +(?P<reduced_frequency>[\d.]+)"
    r".*?Cdp, Cm\s+(?P<rows>[^U]+)Unsteady Pressure",
    re.DOTALL | re.MULTILINE,
)


def read_osu(name: str, archives: list[Path]) -> Episodes:
    """The rows stay as they are: each run's rate gives about 33 samples a cycle."""
    runs = [run for archive in archives for run in _runs(archive)]
    tags = {tag: {id: own[tag] for id, own, _ in runs} for tag in runs[0][1]}
    context = [
        channel
        for tag in CONTEXT
        for channel in tag_channels(tag, tags[tag].values(), "million" if tag == "reynolds" else "")
    ]
    episodes = [
        Episode(id, rows[:, 2:3], rows[:, 3:], context=tag_samples(context, own, len(rows), id))
        for id, own, rows in runs
    ]
    info = DataInfo(
        name=name,
        fingerprint="",
        kind="recorded",
        kinematics=(Channel(name="angle_of_attack", unit="deg"),),
        loads=tuple(Channel(name=each) for each in ("Cl", "Cdp", "Cm")),
        context=tuple(context),
        tags=tags,
    )
    return collect(info, episodes)


def _runs(path: Path) -> Iterator[tuple[str, dict[str, str], Samples]]:
    """Each run's id, its tags, and its rows of number, time, angle of attack, Cl, Cdp and Cm."""
    with zipfile.ZipFile(path) as archive:
        for file in filter(None, map(_UNSTEADY.match, sorted(archive.namelist()))):
            named = {tag: _SPELT_OUT.get(code, code) for tag, code in file.groupdict().items()}
            for run in _RUN.finditer(archive.read(file.string).decode("ascii")):
                tags = {"airfoil": path.stem, **named, **run.groupdict()}
                rows = np.loadtxt(tags.pop("rows").strip().splitlines(), delimiter=",")
                yield f"{path.stem}/{file[0]}/{tags.pop('run')}", tags, rows
