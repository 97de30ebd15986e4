"""Dividing whole episodes between training, validation and test."""

from .episodes import Episodes, Split
from .errors import InputError
from .partition import count_windows
from .schema import digest
from .settings import SplitSettings


def split_episodes(episodes: Episodes, settings: SplitSettings, history: int) -> Split:
    """The same split for every model, task, horizon and seed.

    Episodes that cannot hold one history and one more sample are left out.
    """
    usable = [each.id for each in episodes.items if count_windows(each, history + 1)]
    if not usable:
        longest = max(stop - start for each in episodes.items for start, stop in each.pieces)
        raise InputError(
            f"{episodes.info.name}: the episodes are too short. A window needs more than the "
            f"history of {history} samples, and the longest unbroken stretch has {longest}. "
            "Lower it with --set history=N."
        )
    if episodes.split:
        return episodes.split
    groups = _groups(usable, episodes.keep_together)
    if len(groups) < 3:
        short = len(episodes.items) - len(usable)
        raise InputError(
            f"{episodes.info.name}: too few episodes. Training, validation and test need one "
            f"each, and there are {len(groups)} that are distinct and may be separated"
            + (f"; {short} more are too short for the history of {history}." if short else ".")
        )
    # Ranking by a hash of the id depends neither on file order nor on a library's generator.
    groups.sort(key=lambda group: digest([settings.seed, min(group)]))
    test = min(max(1, round(settings.test * len(groups))), len(groups) - 2)
    held = min(test + max(1, round(settings.validation * len(groups))), len(groups) - 1)

    def ids(chosen: list[set[str]]) -> tuple[str, ...]:
        members = set[str]().union(*chosen)
        return tuple(each for each in usable if each in members)

    return Split(
        train=ids(groups[held:]), validation=ids(groups[test:held]), test=ids(groups[:test])
    )


def _groups(ids: list[str], keep_together: tuple[tuple[str, ...], ...]) -> list[set[str]]:
    """Episodes that go to one partition together; lists that overlap are joined."""
    joined: list[set[str]] = []
    for group in map(set, keep_together):
        touching = [other for other in joined if other & group]
        joined = [other for other in joined if not other & group] + [group.union(*touching)]
    alone = set(ids).difference(*joined)
    return [{each} for each in alone] + [group for group in joined if not group.isdisjoint(ids)]
