"""A new recording, read as the files of a data set were."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..episodes import Channel, DataInfo
from ..errors import InputError
from ..schema import validate
from .description import Description
from .marks import Marks
from .patterns import FileSet, files_around, matching_ids
from .read_files import read_files
from .recording import Recording, check_rate, only
from .request import Request
from .tags import arranged, read_tags


def read_like(
    path: Path, info: DataInfo, channels: Sequence[Channel], given: Mapping[str, object]
) -> Recording:
    """The `channels` of a new recording. Tags that are not `given` are looked up."""
    plain = {g: [each.name for each in getattr(info, g)] for g in ("kinematics", "loads")}
    described = validate(Description, info.description or plain | {"files": "*"}, info.name)
    files = files_around(path, described)
    files.tags = _known_tags(files, path, described, info) | {k: str(v) for k, v in given.items()}
    needed = list(dict.fromkeys(each.name for each in channels if not each.tag))
    every = described.channel_columns({each.tag for each in info.context if each.tag})
    request = Request(described, every, needed, info.rate_hz, info.joined_hz, Marks(whole=False))
    try:  # the other channels settle the clocks as they did in training, if the file has them
        found = read_files(files, request)
    except InputError:
        found = read_files(
            files, request := replace(request, wanted=needed, marks=Marks(whole=False))
        )
    request.marks.check()
    loaded = only(found, path)
    if not described.rate_hz:
        check_rate(loaded.recording.recorded_hz, info.rate_hz, str(path))
    return arranged(loaded.recording, loaded.columns, channels, files.tags, str(path))


def _known_tags(
    files: FileSet, path: Path, described: Description, info: DataInfo
) -> dict[str, str]:
    """From the file's name, a table of tags near it, or the training episode of its name."""
    tags = {
        tag: values[id]
        for tag, values in info.tags.items()
        for id in matching_ids(files.id, values) or matching_ids(f"{files.id}/0", values)
    }
    tables = [folder / described.tags for folder in path.absolute().parents if described.tags]
    for table in [each for each in tables if each.is_file()][:1]:
        tags |= read_tags(table, [files.id], described.context or ()).get(files.id, {})
    return tags | files.tags
