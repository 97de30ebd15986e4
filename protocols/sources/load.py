"""Which reader a source needs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..episodes import Channel, DataInfo, Episodes, Samples
from ..errors import InputError, unknown
from . import arrays
from .catalogue.entry import entries
from .description import YAML_SUFFIXES, Undescribed, folded
from .formats.array_files import ARRAY_SUFFIXES
from .function import SPEC, from_function, from_spec
from .recording import Recording, check_rate, only
from .wing import KINEMATICS

Source = str | Path | Mapping[str, Any] | Callable[[], Any]
_NEEDS = "recordings need a YAML description, and `bench data show` prints one to edit"


def load_data(source: Source) -> Episodes:
    """Episodes from a name, a path, a function, or a mapping of arrays."""
    if isinstance(source, Mapping):
        return arrays.from_mapping(source)
    if callable(source):
        title = getattr(source, "__name__", "function").strip("<>")
        return from_function(source, title, title)
    if not isinstance(source, str | Path):
        raise InputError("data: give a name, a path, a function, or {'kinematics': q, 'loads': f}")
    if spec := SPEC.fullmatch(str(source)):
        return from_spec(Path(spec[1]).expanduser(), spec[2])
    name = source.casefold() if isinstance(source, str) else None
    if name == "simulated":
        from ..simulator import simulated_episodes

        return simulated_episodes()
    if name and name in entries() and not Path(source, "dataset.yaml").is_file():
        from .catalogue.readers import read_entry

        return read_entry(name)
    path = Path(source).expanduser()
    if not path.exists():
        hint = (
            ""
            if path.suffix
            else f", and an {unknown('data set', str(source), ['simulated', *entries()])}"
        )
        raise InputError(f"{path}: no such file or folder{hint}")
    path = _entry(path) if path.is_dir() else path
    if path.suffix.lower() in YAML_SUFFIXES:
        from .user_data import from_description

        return from_description(path)
    if path.suffix.lower() in ARRAY_SUFFIXES:
        return arrays.from_file(path)
    raise Undescribed(f"{path}: {_NEEDS}")


def read_recording(
    path: Path,
    info: DataInfo,
    channels: Sequence[Channel],
    tags: Mapping[str, object] | None = None,
) -> Recording:
    """A column for each of `channels` from a new recording, read as the data of `info` was.

    `tags` gives context that stays constant, and takes precedence over what the files say.
    """
    tags = tags or {}
    channels = [
        c.model_copy(update={"tag": c.name})
        if c in info.context and c.name in tags and not c.tag
        else c
        for c in channels
    ]
    from .new_recording import read_like
    from .tags import arranged

    if path.suffix.lower() in ARRAY_SUFFIXES and (found := _arrays(path, info, channels)):
        return arranged(*found, channels, tags, str(path))
    return read_like(path, info, channels, tags)


def read_kinematics(path: Path) -> list[Samples]:
    """Episodes of stroke, deviation and pitch from an array file, without any NaN padding."""
    if path.suffix.lower() not in ARRAY_SUFFIXES:
        raise InputError(f"{path}: kinematics are read from {', '.join(ARRAY_SUFFIXES)} files")
    episodes, names = [], [channel.name for channel in KINEMATICS]
    for index, each in enumerate(arrays.read_group(path, "kinematics")[0]):
        origin = f"{path}, episode {index}"
        recording = arrays.as_recording(each, names, origin)
        if recording.cuts:
            raise InputError(f"{origin}: values are missing in the middle of the motion")
        episodes.append(recording.samples)
    return episodes


def _arrays(
    path: Path, info: DataInfo, channels: Sequence[Channel]
) -> tuple[Recording, list[str]] | None:
    """The groups that hold `channels`, and their names. None for a file of named columns."""
    described = (info.description or {}).get("files", ())
    if any(Path(pattern).suffix.lower() == path.suffix.lower() for pattern in described):
        return None
    groups, columns = [], []
    for group in arrays.PARTS:
        if not any(each in getattr(info, group) and not each.tag for each in channels):
            continue
        try:
            episodes, own, rate_hz = arrays.read_group(path, group)
        except Undescribed:
            return None
        check_rate(rate_hz, info.rate_hz, str(path))
        samples = only(episodes, path)
        names = [each.name for each in getattr(info, group) if not each.tag]
        # Names that have nothing in common are two people's labels, and only the order is left.
        if len(own) == samples.shape[1] and {*map(folded, own)} & {*map(folded, names)}:
            from .tables.names import position

            samples = samples[:, [position(name, own, path) for name in names]]
        groups.append(samples)
        columns += names
    if len({len(each) for each in groups}) > 1:
        raise InputError(f"{path}: the arrays differ in length")
    recording = arrays.as_recording(np.hstack(groups), columns, str(path))
    return replace(recording, recorded_hz=rate_hz), columns


def _entry(folder: Path) -> Path:
    """The file that stands for a folder."""
    for pattern in ("dataset.yaml", "dataset.yml", "kinematics*.pt", "flapping_wing*.mat"):
        # An empty dataset.yaml is one that the shell has just opened for a starter.
        found = sorted(each for each in folder.glob(pattern) if each.stat().st_size)
        if len(found) > 1:
            raise InputError(f"{folder}: give one of {', '.join(each.name for each in found)}")
        if found:
            return found[0]
    raise Undescribed(f"{folder}: {_NEEDS}")
