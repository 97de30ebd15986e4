"""Dividing groups of episodes between training, validation and test: once, or for each fold."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NoReturn

from .episodes import Episodes, Split
from .errors import InputError, unknown
from .groups import Ids, chunks, in_blocks, joined, whole_recordings
from .partition import count_windows
from .schema import digest
from .settings import Protocol
from .tuned import allowed_folds

FOLDS = 5
ENOUGH_TEST_GROUPS = 30  # for `auto` to keep a single split


class Splitter:
    """Its `splits()` are the same for every model, task, horizon and seed.

    Episodes that cannot hold one history and one more sample are left out.
    """

    def __init__(self, episodes: Episodes, protocol: Protocol) -> None:
        self.episodes, self.protocol, self.settings = episodes, protocol, protocol.split
        self.usable = [e.id for e in episodes.items if count_windows(e, protocol.history + 1)]
        if not self.usable:
            longest = max(stop - start for each in episodes.items for start, stop in each.pieces)
            self._refuse(
                f"the episodes are too short. A window needs more than the history of "
                f"{protocol.history} samples, and the longest unbroken stretch has {longest}. "
                "Lower it with --set history=N."
            )
        self.allowed = allowed_folds(protocol.tuned, episodes)
        self.fixed = _with_copies(episodes)
        placed = {id for _, ids in self.fixed for id in ids}
        rest = [each.id for each in episodes.items if each.id not in placed]
        # Without other episodes, those listed for training also fill the partitions left out.
        if not set(rest) & set(self.usable) and not (self.fixed.validation and self.fixed.test):
            rest, self.fixed = [*self.fixed.train], self.fixed.model_copy(update={"train": ()})
        self.open = sum(not ids for _, ids in self.fixed)
        asked = self.settings.folds
        self.free, self.in_time_order = self._ranked(
            rest, max(self.open, 0 if asked == "auto" else asked)
        )

    def groups(self) -> tuple[Ids, ...]:
        """Those of more than one episode."""
        tested, _ = self._ranked(self.fixed.test, needed=2)
        return tuple(group for group in (*self.free, *tested) if len(group) > 1)

    def splits(self) -> tuple[Split, ...]:
        if len(self.free) < self.open:
            short = len(self.episodes.items) - len(self.usable)
            self._refuse(
                "too few episodes. Training, validation and test need one each, and there are "
                f"{len(self.free)} {'left ' * (self.open < 3)}that may be separated"
                + (f"; {short} more are too short for the history." if short else ".")
                + " `episode_samples` divides a long recording in time order."
            )
        tests = self._tests()
        splits = tuple(self._split(tests, fold) for fold in range(len(tests)))
        for fold, split in enumerate(splits):
            for id in split.test:
                if self.allowed.get(id, fold) != fold:
                    self._refuse_tuned(f"it would be tested on '{id}', which helped to choose it")
        return splits

    def _tests(self) -> list[list[Ids]]:
        """The free groups that each fold tests."""
        asked, hold_out = self.settings.folds, self.settings.hold_out
        if self.fixed.test:
            if hold_out or asked not in ("auto", 1):
                self._refuse("its `split` fixes the test episodes, so it cannot have folds.")
            return [[]]
        if hold_out:
            return self._held_out(hold_out)
        count = self._share(self.settings.test, spare=self.open - 1)
        if asked == "auto" and self.allowed and self.protocol.tuned:
            asked = self.protocol.tuned.folds
        elif asked == "auto":
            single = count >= ENOUGH_TEST_GROUPS or self.fixed.train
            asked = 1 if single else min(FOLDS, len(self.free))
        if self.allowed and self.protocol.tuned and asked != self.protocol.tuned.folds:
            self._refuse_tuned(f"it was tuned with --folds {self.protocol.tuned.folds}")
        if asked > 1:
            return self._folds(asked)
        if self.fixed.train:  # the other two partitions share all the rest
            share = self.settings.test / (self.settings.test + self.settings.validation)
            count = self._share(1 if self.fixed.validation else share, spare=self.open - 1)
        unseen = [group for group in self.free if self._allowed(group) <= {0}]
        return [unseen[:count] or self.free[:count]]

    def _folds(self, count: int) -> list[list[Ids]]:
        if len(self.free) < count:
            self._refuse(
                f"{count} folds need as many groups of episodes, and there are {len(self.free)}. "
                "Ask for fewer, or for --folds auto."
            )
        tags = {} if self.in_time_order else self.episodes.info.tags
        folds = _balanced(self.free, count, tags) if tags else chunks(self.free, count)
        fold_of = {group: {fold} for fold, groups in enumerate(folds) for group in groups}
        fold_of_tuned = {group: self._allowed(group) or fold_of[group] for group in self.free}
        return [[g for g in self.free if fold_of_tuned[g] == {fold}] for fold in range(count)]

    def _held_out(self, tag: str) -> list[list[Ids]]:
        info = self.episodes.info
        if tag not in info.tags:
            self._refuse(f"--hold-out: {unknown('tag', tag, info.tags)}")
        if any(each.tag == tag and each.value is not None for each in info.context):
            self._refuse(
                f"the text tag '{tag}' is a context channel, and a model cannot use a value that "
                "it never saw. Remove it from `context` to hold it out."
            )
        by_value: dict[str, list[Ids]] = {}
        for group in self.free:
            value, *others = {info.tags[tag].get(id, "") for id in group}
            if others or not value:
                cause = "must stay together but differ in it" if others else "has no value for it"
                self._refuse(f"cannot hold out '{tag}': {', '.join(group[:4])} {cause}.")
            by_value.setdefault(value, []).append(group)
        if len(by_value) < 2:
            self._refuse(f"cannot hold out '{tag}': every episode has the same value.")
        if self.settings.folds not in ("auto", 1, len(by_value)):
            self._refuse(f"'{tag}' has {len(by_value)} values, and each is a fold: omit --folds.")
        return [
            by_value[value] for value in dict.fromkeys(info.tags[tag].values()) if value in by_value
        ]

    def _split(self, tests: Sequence[Sequence[Ids]], fold: int) -> Split:
        tested = set(tests[fold])
        # Validation starts at the next fold, so that each fold has validation groups of its own.
        following = [] if self.settings.hold_out else tests[(fold + 1) % len(tests)]
        rest = [group for group in dict.fromkeys([*following, *self.free]) if group not in tested]
        count = min(self._share(self.settings.validation), len(rest) - 1)
        count = 0 if self.fixed.validation else len(rest) if self.fixed.train else count
        if not (tested or self.fixed.test) or not (count > 0 or self.fixed.validation):
            self._refuse(f"too few episodes: fold {fold} cannot fill its three partitions.")
        return Split(
            train=self.fixed.train or self._ids(rest[count:]),
            validation=self.fixed.validation or self._ids(rest[:count]),
            test=self.fixed.test or self._ids(tested),
        )

    def _ranked(self, ids: Iterable[str], needed: int) -> tuple[list[Ids], bool]:
        """Groups in the order in which they are tested, and whether they are blocks of time."""
        wanted, usable, links = set(ids), set(self.usable), self.episodes.keep_together
        items = [each for each in self.episodes.items if each.id in wanted]
        groups = [each for each in whole_recordings(items, links) if not usable.isdisjoint(each)]
        # A hash of the id depends neither on file order nor on the other recordings.
        groups.sort(key=lambda group: digest([self.settings.seed, min(group)]))
        if len(groups) >= needed:
            return groups, False
        return [each for each in in_blocks(groups, items, links) if usable.intersection(each)], True

    def _share(self, share: float, spare: int = 0) -> int:
        return min(max(1, round(share * len(self.free))), len(self.free) - spare)

    def _allowed(self, group: Ids) -> set[int | None]:
        return {self.allowed[id] for id in group if id in self.allowed}

    def _ids(self, groups: Iterable[Ids]) -> Ids:
        members = set[str]().union(*groups)
        return tuple(each for each in self.usable if each in members)

    def _refuse_tuned(self, cause: str) -> NoReturn:
        self._refuse(
            f"the tuned protocol '{self.protocol.name}' cannot be used with this split: {cause}. "
            "Keep the split that it was tuned with, or tune again."
        )

    def _refuse(self, cause: str) -> NoReturn:
        raise InputError(f"{self.episodes.info.name}: {cause}")


def _with_copies(episodes: Episodes) -> Split:
    """What the source fixes. Unless that is everything, linked episodes follow those it lists."""
    split = episodes.split or Split()
    if all(ids for _, ids in split):
        return split
    groups = joined((each.id for each in episodes.items), episodes.keep_together)
    group_of = {id: group for group in groups for id in group}
    return Split(
        **{
            partition: tuple(dict.fromkeys(each for id in ids for each in group_of[id]))
            for partition, ids in split
        }
    )


def _balanced(
    groups: Sequence[Ids], count: int, tags: Mapping[str, Mapping[str, str]]
) -> list[Sequence[Ids]]:
    """Folds of equal size. Each group goes to the one that has the fewest of its tags' values."""
    sizes = list(map(len, chunks(groups, count)))
    folds: list[list[Ids]] = [[] for _ in sizes]
    seen: Counter[tuple[int, str, str | None]] = Counter()
    coarsest = min(tags.values(), key=lambda values: (len(set(values.values())) - 1) or len(values))
    for group in sorted(groups, key=lambda group: coarsest.get(group[0], "")):
        own = [(tag, values.get(group[0])) for tag, values in tags.items()]
        *_, fold = min(
            (sum(seen[fold, *each] for each in own), len(folds[fold]), fold)
            for fold in range(count)
            if len(folds[fold]) < sizes[fold]
        )
        folds[fold].append(group)
        seen.update((fold, *each) for each in own)
    return list(folds)
