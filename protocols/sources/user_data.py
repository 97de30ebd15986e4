"""A data set from the files that a description names."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from unicodedata import normalize

import numpy as np

from ..episodes import Channel, DataInfo, Episode, Episodes, Split
from ..errors import InputError, unknown
from .collect import collect, listed
from .description import Description, read_description
from .patterns import FileSet, find_files, matching_ids, natural
from .read_files import Loaded, read_files
from .recording import SAME_RATE, check_episodes, check_rate, check_values
from .request import Request
from .tables.names import MissingColumn
from .tags import arranged, read_tags, tag_channels, tag_rows


def from_description(path: Path, described: Description | None = None) -> Episodes:
    """The data of the description at `path`, or of `described` as if it stood there."""
    described = described or read_description(path)
    file_sets = find_files(described, path)
    try:
        return _data_set(file_sets, described, path)
    except MissingColumn:
        # Files that are listed by name, and each lack a column, are one recording together.
        if len(file_sets) < 2 or not _is_listed(described, path):
            raise
    paths = {file: index for files in file_sets for file, index in files.paths.items()}
    return _data_set([FileSet(file_sets[0].id, paths)], described, path)


def _data_set(file_sets: list[FileSet], described: Description, path: Path) -> Episodes:
    found, tags = _read_all(file_sets, described, path)
    members = _members(found.values())
    rates = [each.recording.recorded_hz for each in found.values() if each.recording.recorded_hz]
    joined = [each.joined_hz for each in found.values() if each.joined_hz]
    rate_hz, notes = _rate(list(found.values()), rates, described)

    def channels(names: Iterable[str]) -> Iterator[Channel]:
        for name in names:
            unit = described.unit(name)
            if name in members:
                yield from (Channel(name=n, unit=described.unit(n) or unit) for n in members[name])
            else:
                yield from tag_channels(name, (t[name] for t in tags.values() if name in t), unit)

    info = DataInfo(
        name=described.name
        or (path.resolve().parent.name if path.stem == "dataset" else path.stem),
        fingerprint="",
        kind="simulated" if described.simulated else "recorded",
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


def _read_all(
    file_sets: list[FileSet], described: Description, path: Path
) -> tuple[dict[str, Loaded], dict[str, dict[str, str]]]:
    """Each recording and its tags, by id."""
    table, context = described.tags and path.parent / described.tags, described.context or ()
    tag_names = {tag for files in file_sets for tag in files.tags}
    by_file = read_tags(table, [files.id for files in file_sets], context) if table else {}
    if table:
        tag_names.update(*(row for _, row in tag_rows(table, context)))
    request = Request(described, described.channel_columns(tag_names))
    # Labels stand alone only where the description allows no second file.
    alone = described.episode and len(file_sets) == 1 and _is_listed(described, path)
    found, tags, unlisted, values = {}, {}, set(), 0
    for files in file_sets:
        files.tags |= by_file.get(files.id, {})
        for each in read_files(files, request):
            own = "" if alone and each.label else files.id
            id = normalize("NFC", "/".join(filter(None, [own, each.label])))
            found[id], tags[id] = each, dict(files.tags)
            unlisted |= set() if files.id in by_file else {id}
            check_values(values := values + each.recording.samples.size, str(path))
    request.marks.check()
    if table:  # its rows may name the runs within the files too
        by_run = read_tags(table, found, context)
        for id in sorted(unlisted - by_run.keys())[:1]:
            raise InputError(f"{table}: has no row for episode '{id}'")
        tags = {id: own | by_run.get(id, {}) for id, own in tags.items()}
    return found, tags


def _is_listed(described: Description, path: Path) -> bool:
    """Whether `files` names its files one by one."""
    return all((path.parent / each).is_file() for each in described.files)


def _members(found: Collection[Loaded]) -> dict[str, list[str]]:
    members = next(iter(found)).members
    for each in found:
        for name in (name for name in members if each.members[name] != members[name]):
            raise InputError(
                f"{each.path}: '{name}' stands for {listed(each.members[name])}, but in other "
                f"files for {listed(members[name])}"
            )
    return members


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


def _rate(
    found: Sequence[Loaded], rates: list[float], described: Description
) -> tuple[float | None, list[str]]:
    """The data set's rate, and what to tell the user about it."""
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
