"""A data set from the files that a description names, and a new recording like those."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

import numpy as np

from ..episodes import Channel, DataInfo, Episode, Episodes, Split
from ..errors import InputError, unknown
from ..schema import validate
from .collect import collect, listed
from .description import Description, read_description
from .marks import Marks
from .patterns import FileSet, files_around, find_files, matching_ids, natural
from .read_files import Loaded, read_files
from .recording import SAME_RATE, Recording, check_episodes, check_rate, check_values, only
from .streams import Request
from .tables.names import MissingColumn
from .tags import read_tags, tag_channels, tag_rows, tag_samples


def from_description(path: Path, described: Description | None = None) -> Episodes:
    """The data of the description at `path`, or of `described` as if it stood there."""
    described = described or read_description(path)
    file_sets = find_files(described, path)
    try:
        return _data_set(file_sets, described, path)
    except MissingColumn:
        # Files that are listed by name, and each lack a column, are one recording together.
        if len(file_sets) < 2 or not all(
            (path.parent / each).is_file() for each in described.files
        ):
            raise
    paths = {file: index for files in file_sets for file, index in files.paths.items()}
    return _data_set([FileSet(file_sets[0].id, paths)], described, path)


def _data_set(file_sets: list[FileSet], described: Description, path: Path) -> Episodes:
    fields = {tag for files in file_sets for tag in files.tags}
    tag_names = set(fields)
    if described.tags:
        tag_names |= {tag for _, row in tag_rows(path.parent / described.tags) for tag in row}
        table = read_tags(path.parent / described.tags, [files.id for files in file_sets])
        for files in file_sets:
            files.tags |= table.get(files.id, {})
    request = Request(described, _columns(described, tag_names))

    found: dict[str, Loaded] = {}
    tags: dict[str, dict[str, str]] = {}
    values = 0
    # Labels stand alone only where the description allows no second file.
    alone = described.episode and (path.parent / described.files[0]) in file_sets[0].paths
    for files in file_sets:
        for each in read_files(files, request):
            own = "" if alone and each.label and len(file_sets) == 1 else files.id
            id = normalize("NFC", "/".join(filter(None, [own, each.label])))
            found[id], tags[id] = each, dict(files.tags)
            check_values(values := values + each.recording.samples.size, str(path))
    request.marks.check()
    members = next(iter(found.values())).members
    for each in found.values():
        for name in (name for name in members if each.members[name] != members[name]):
            raise InputError(
                f"{each.path}: '{name}' stands for {listed(each.members[name])}, but in other "
                f"files for {listed(members[name])}"
            )
    if described.tags:
        table = read_tags(path.parent / described.tags, found)
        for id in found:
            if id not in table and not tags[id].keys() - fields:
                raise InputError(f"{path.parent / described.tags}: has no row for episode '{id}'")
            tags[id] |= table.get(id, {})
    rate_hz, notes = _rate(list(found.values()), described)

    def channels(names: Iterable[str]) -> Iterator[Channel]:
        for name in names:
            unit = described.unit(name)
            if name in members:
                yield from (Channel(name=n, unit=described.unit(n) or unit) for n in members[name])
            else:
                yield from tag_channels(name, (t[name] for t in tags.values() if name in t), unit)

    rates = [each.recording.recorded_hz for each in found.values() if each.recording.recorded_hz]
    joined = [each.joined_hz for each in found.values() if each.joined_hz]
    info = DataInfo(
        name=described.name
        or (path.resolve().parent.name if path.stem == "dataset" else path.stem),
        fingerprint="",
        kind="recorded",
        kinematics=tuple(channels(described.kinematics)),
        loads=tuple(channels(described.loads)),
        context=tuple(channels(described.context or ())),
        rate_hz=rate_hz,
        recorded_hz=float(f"{min(rates):.4g}") if rates else None,
        joined_hz=float(np.median(joined)) if joined else None,
        description=described.model_dump(mode="json", exclude_defaults=True),
    )
    names = [each.name for each in info.channels]
    for name in (name for name in names if names.count(name) > 1):
        raise InputError(f"{path}: the column '{name}' is used twice")
    episodes: list[Episode] = []
    for id in sorted(found, key=natural):
        origin = f"{path}, episode {id}"
        whole = arranged(found[id].recording, found[id].columns, info.channels, tags[id], origin)
        parts = _cut_up(whole.episode(id, len(info.kinematics), len(info.loads)), described)
        if not parts:
            notes.append(f"Left out {id}, which is shorter than half of episode_samples.")
        episodes += parts
    if not episodes:
        raise InputError(f"{path}: every recording is shorter than half of episode_samples")

    by_tag: dict[str, dict[str, str]] = {}
    for episode in episodes:
        for tag, value in tags[episode.part_of or episode.id].items():
            by_tag.setdefault(tag, {})[episode.id] = value
    together = [_meant(ids, episodes, f"{path}: keep_together") for ids in described.keep_together]
    split = described.split and Split(
        **{name: _meant(ids, episodes, f"{path}: split.{name}") for name, ids in described.split}
    )
    return collect(info.model_copy(update={"tags": by_tag}), episodes, together, split, notes)


def read_like(
    path: Path, info: DataInfo, channels: Sequence[Channel], given: Mapping[str, object]
) -> Recording:
    """The `channels` of a new recording. Tags that are not `given` are looked up."""
    plain = {g: [each.name for each in getattr(info, g)] for g in ("kinematics", "loads")}
    described = validate(Description, info.description or plain | {"files": "*"}, info.name)
    files = files_around(path, described)
    files.tags = _known_tags(files, path, described, info) | {k: str(v) for k, v in given.items()}
    needed = list(dict.fromkeys(each.name for each in channels if not each.tag))
    every = _columns(described, {each.tag for each in info.context if each.tag})
    request = Request(described, every, needed, info.rate_hz, info.joined_hz)
    try:  # the other channels settle the clocks as they did in training, if the file has them
        found = read_files(files, request)
    except InputError:
        found = read_files(files, request := replace(request, wanted=needed, marks=Marks()))
    request.marks.check()
    loaded = only(found, path)
    if not described.rate_hz:
        check_rate(loaded.recording.recorded_hz, info.rate_hz, str(path))
    return arranged(loaded.recording, loaded.columns, channels, files.tags, str(path))


def _columns(described: Description, tags: Collection[str]) -> list[str]:
    context = [name for name in described.context or () if name not in tags]
    return [*described.kinematics, *described.loads, *context]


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
        tags |= read_tags(table, [files.id]).get(files.id, {})
    return tags | files.tags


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


def _meant(given: Iterable[str], episodes: Sequence[Episode], origin: str) -> tuple[str, ...]:
    """The episodes that ids or patterns mean. A recording's id stands for all of its parts."""
    parts: dict[str, list[str]] = {}
    for each in episodes:
        for id in {each.id, each.part_of or each.id}:
            parts.setdefault(id, []).append(each.id)
    meant = []
    for name in given:
        if not (ids := matching_ids(name, parts)):
            cause = f"nothing matches '{name}' among" if set(name) & set("*?") else ""
            cause = f"{cause} {listed(list(parts))}" if cause else unknown("episode", name, parts)
            raise InputError(f"{origin}: {cause[:500]}")
        meant += [part for id in ids for part in parts[id]]
    return tuple(dict.fromkeys(meant))


def _rate(found: Sequence[Loaded], described: Description) -> tuple[float | None, list[str]]:
    """The data set's rate, and what to tell the user about it."""
    rates = [each.recording.recorded_hz for each in found if each.recording.recorded_hz]
    notes = list(dict.fromkeys(note for each in found for note in each.notes))[:8]
    if not (rate_hz := described.rate_hz):
        rate_hz = float(f"{np.median(rates):.4g}") if rates else None
        for each in found:
            check_rate(each.recording.recorded_hz, rate_hz, str(each.path))
        return rate_hz, notes
    changes = {
        "Filtered and lowered": [each for each in rates if each >= rate_hz * SAME_RATE],
        "Repeated samples to raise": [each for each in rates if each <= rate_hz / SAME_RATE],
    }
    return rate_hz, notes + [
        f"{change} {len(some)} recordings from about {np.median(some):.4g} to {rate_hz:g} Hz."
        for change, some in changes.items()
        if some
    ]


def _cut_up(episode: Episode, described: Description) -> list[Episode]:
    """Episodes of `episode_samples`, `episode_gap` apart. The last is kept if half as long."""
    if not (length := described.episode_samples):
        return [episode]
    total, gap = len(episode.loads), described.episode_gap or -(-length // 10)
    starts = range(0, total - length // 2 + 1, length + gap)
    check_episodes(len(starts), f"{episode.id}, cut by episode_samples")
    return [
        Episode(
            f"{episode.id}/{index}",
            episode.kinematics[start : start + length],
            episode.loads[start : start + length],
            tuple(cut - start for cut in episode.cuts if start < cut < start + length),
            None if episode.context is None else episode.context[start : start + length],
            part_of=episode.id,
        )
        for index, start in enumerate(starts)
    ]
