"""Groups: the episodes that must stay together. They are the units of splits and statistics."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import TypeVar

from .episodes import Episode

Ids = tuple[str, ...]
Item = TypeVar("Item")
BLOCKS = 10  # into which a recording is divided when there are too few


def joined(ids: Iterable[str], links: Iterable[Iterable[str]]) -> list[Ids]:
    """The ids in groups, where each link puts its members into one. Order is kept."""
    group_of = {each: {each} for each in ids}
    for link in links:
        touched = {id(group): group for each in link if (group := group_of.get(each))}
        if len(touched) > 1:
            merged = set[str]().union(*touched.values())
            group_of.update(dict.fromkeys(merged, merged))
    groups: dict[int, list[str]] = {}
    for each, group in group_of.items():
        groups.setdefault(id(group), []).append(each)
    return list(map(tuple, groups.values()))


def whole_recordings(episodes: Sequence[Episode], links: Sequence[Ids]) -> list[Ids]:
    """Groups that also keep the parts of each recording together."""
    parts: dict[str, list[str]] = {}
    for each in episodes:
        parts.setdefault(recording_of(each), []).append(each.id)
    return joined((each.id for each in episodes), [*links, *parts.values()])


def in_blocks(
    groups: Sequence[Ids], episodes: Sequence[Episode], links: Sequence[Ids]
) -> list[Ids]:
    """Each group that is a single recording as contiguous blocks, the latest first.

    A group of several recordings stays whole, since a copy may repeat any stretch of another.
    """
    recordings = {each.id: recording_of(each) for each in episodes}
    divided: list[Ids] = []
    whole: list[Ids] = []
    for group in groups:
        if len({recordings[each] for each in group}) > 1 or len(group) == 1:
            whole.append(group)
        else:
            divided += reversed(joined(group, [*links, *chunks(group, min(BLOCKS, len(group)))]))
    return divided + whole


def chunks(items: Sequence[Item], count: int) -> list[Sequence[Item]]:
    """Contiguous runs whose lengths differ by at most one."""
    edges = (len(items) * index // count for index in range(count + 1))
    return [items[start:stop] for start, stop in pairwise(edges)]


def recording_of(episode: Episode) -> str:
    return episode.part_of or episode.id
