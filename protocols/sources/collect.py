"""From episodes to a data set: identical recordings once, and a fingerprint of the content."""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np

from ..episodes import DataInfo, Episode, Episodes, Split
from ..errors import InputError
from ..groups import joined
from ..schema import digest
from .copies import find_copies


def collect(
    info: DataInfo,
    episodes: Sequence[Episode],
    keep_together: Iterable[Iterable[str]] = (),
    split: Split | None = None,
    notes: Iterable[str] = (),
) -> Episodes:
    """Fill in the fingerprint. The first of identical recordings stands for the others."""
    first: dict[str, Episode] = {}
    stands_for = {each.id: first.setdefault(_content(each), each).id for each in episodes}
    fingerprint = digest([[each.id, content] for content, each in first.items()])
    kept = tuple(first.values())
    groups = (tuple(dict.fromkeys(stands_for[id] for id in group)) for group in keep_together)
    together = tuple(group for group in groups if len(group) > 1)
    twins = [f"{id} (same as {twin})" for id, twin in stands_for.items() if id != twin]
    resampled = bool(info.joined_hz) or "rate_hz" in (info.description or {})
    copies = find_copies(kept, resampled)
    notes = [*notes]
    if twins:
        notes.append(f"Identical recordings count once. Left out: {listed(twins)}.")
    if copies:
        whole = {each.id: each.part_of or each.id for each in kept}
        pairs = sorted({" and ".join(sorted([whole[a], whole[b]])) for a, b in copies})
        notes.append(
            "Recordings that hold the same samples, as an export or an excerpt does, stay in one "
            f"partition: {listed([f'({pair})' for pair in pairs])}."
        )
    if broken := [each for each in kept if each.cuts]:
        notes.append(
            f"{len(broken)} of {len(kept)} episodes have dropouts or missing values "
            f"({sum(len(each.cuts) for each in broken)} in all). No window reaches across one."
        )
    if split:
        reasons = dict.fromkeys(together, "against keep_together")
        reasons |= dict.fromkeys(copies, "which hold the same samples")
        split = _checked(split, stands_for, reasons, f"{info.name}: split")
        placed = {id for _, ids in split for id in ids}
        unused = [each.id for each in kept if each.id not in placed]
        if unused and all(ids for _, ids in split):  # otherwise they fill the empty partitions
            notes.append(f"In no partition of the split, and so unused: {listed(unused)}.")
    tags = {
        tag: {each.id: values[each.id] for each in kept if each.id in values}
        for tag, values in info.tags.items()
    }
    info = info.model_copy(update={"fingerprint": fingerprint, "tags": tags})
    return Episodes(info, kept, (*together, *copies), split, tuple(notes))


def listed(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")


def _content(episode: Episode) -> str:
    shape = episode.kinematics.shape, episode.loads.shape, episode.cuts
    content = hashlib.sha256(repr(shape).encode())
    for samples in (episode.kinematics, episode.loads, episode.context):
        if samples is not None:
            content.update(np.add(samples, 0.0, dtype="<f8", order="C").data)  # -0.0 becomes 0.0
    return content.hexdigest()


def _checked(
    split: Split, stands_for: dict[str, str], together: dict[tuple[str, ...], str], origin: str
) -> Split:
    """The split in terms of the episodes that are kept, if nothing leaks between partitions."""
    seen: dict[str, tuple[str, str]] = {}
    for partition, ids in split:
        for id in ids:
            other, where = seen.setdefault(stands_for[id], (id, partition))
            if where != partition:
                what = f"'{id}' is" if id == other else f"'{other}' and '{id}' are one recording,"
                raise InputError(f"{origin}: {what} in both {where} and {partition}")
    # Groups that share an episode are one, even if the split does not list that episode.
    for group in joined(stands_for, together):
        placed = sorted(seen.keys() & group)
        if len({seen[id][1] for id in placed}) > 1:
            reason = next(reason for ids, reason in together.items() if ids[0] in group)
            raise InputError(f"{origin}: separates {listed(placed)}, {reason}")
    return Split(**{p: tuple(id for id in seen if seen[id][1] == p) for p in Split.model_fields})
