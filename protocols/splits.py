"""Dividing groups of episodes between training, validation and test: once, or for each fold.

The partitions that a data set lists are *fixed*. All other groups are *free*, and are put in a
seeded order. Each fold first takes its test groups from these, then its validation groups, and
trains on the rest.
"""

from collections.abc import Iterable, Sequence
from typing import NoReturn

from .episodes import Episodes, Split
from .errors import InputError
from .folds import balanced_folds, held_out_folds
from .groups import Ids, in_blocks, joined, whole_recordings
from .partition import count_windows
from .schema import digest
from .settings import Protocol
from .tuned import allowed_folds

FOLDS = 5
ENOUGH_TEST_GROUPS = 30  # for `auto` to keep a single split


class Splitter:
    """Its `splits()` are the same for every model, task, horizon and seed."""

    def __init__(self, episodes: Episodes, protocol: Protocol) -> None:
        self.episodes, self.protocol, self.settings = episodes, protocol, protocol.split
        self.usable = _usable(episodes, protocol.history)
        self.fixed, rest = _fixed_and_rest(episodes, self.usable)
        self.unfilled = sum(not ids for _, ids in self.fixed)  # partitions
        folds = 0 if self.settings.folds == "auto" else self.settings.folds
        self.free, self.in_time_order = self._ordered(rest, needed=max(self.unfilled, folds))
        self.allowed = allowed_folds(protocol.tuned, episodes)  # empty unless tuned on this data

    def groups(self) -> tuple[Ids, ...]:
        """Those of more than one episode."""
        tested, _ = self._ordered(self.fixed.test, needed=2)
        return tuple(group for group in (*self.free, *tested) if len(group) > 1)

    def splits(self) -> tuple[Split, ...]:
        if len(self.free) < self.unfilled:
            self._refuse_too_few()
        tests = self._test_groups()
        splits = tuple(self._split(tests, fold) for fold in range(len(tests)))
        for fold, split in enumerate(splits):
            for id in split.test:
                if self.allowed.get(id, fold) != fold:
                    self._refuse_tuned(f"it would be tested on '{id}', which helped to choose it")
        return splits

    def _ordered(self, ids: Iterable[str], needed: int) -> tuple[list[Ids], bool]:
        """Groups in the order in which they are tested, and whether they are blocks of time."""
        wanted, usable, links = set(ids), set(self.usable), self.episodes.keep_together
        items = [each for each in self.episodes.items if each.id in wanted]
        groups = [each for each in whole_recordings(items, links) if usable.intersection(each)]
        # A hash of the id depends neither on file order nor on the other recordings.
        groups.sort(key=lambda group: digest([self.settings.seed, min(group)]))
        if len(groups) >= needed:
            return groups, False
        return [each for each in in_blocks(groups, items, links) if usable.intersection(each)], True

    def _test_groups(self) -> list[list[Ids]]:
        """The free groups that each fold tests."""
        asked, tag = self.settings.folds, self.settings.hold_out
        if self.fixed.test:
            if tag or asked not in ("auto", 1):
                self._refuse("its `split` fixes the test episodes, so it cannot have folds.")
            return [[]]
        if tag:
            folds = held_out_folds(self.free, tag, self.episodes.info)
            if asked not in ("auto", 1, len(folds)):
                self._refuse(f"'{tag}' has {len(folds)} values, and each is a fold: omit --folds.")
            return folds
        count = self._fold_count()
        return self._folds(count) if count > 1 else [self._single_test()]

    def _fold_count(self) -> int:
        asked, tuned = self.settings.folds, self.protocol.tuned
        if tuned and self.allowed:
            if asked not in ("auto", tuned.folds):
                self._refuse_tuned(f"it was tuned with --folds {tuned.folds}")
            return tuned.folds
        if asked != "auto":
            return asked
        if self.fixed.train or self._test_count() >= ENOUGH_TEST_GROUPS:
            return 1
        return min(FOLDS, len(self.free))

    def _test_count(self) -> int:
        """How many groups a single split tests. It leaves one for each other partition."""
        share = self.settings.test
        if self.fixed.train:  # the other two partitions share all the free groups
            share = 1 if self.fixed.validation else share / (share + self.settings.validation)
        return min(self._count(share), len(self.free) - (self.unfilled - 1))

    def _single_test(self) -> list[Ids]:
        """The first groups that a tuning did not use. If it used all, `splits` refuses."""
        unused = [group for group in self.free if self._allowed(group) <= {0}]
        return (unused or self.free)[: self._test_count()]

    def _folds(self, count: int) -> list[list[Ids]]:
        if len(self.free) < count:
            self._refuse(
                f"{count} folds need as many groups of episodes, and there are {len(self.free)}. "
                "Ask for fewer, or for --folds auto."
            )
        tags = {} if self.in_time_order else self.episodes.info.tags
        # A group that a tuning met stays in the fold that it had then.
        folds_of = {
            group: self._allowed(group) or {fold}
            for fold, groups in enumerate(balanced_folds(self.free, count, tags))
            for group in groups
        }
        return [[each for each in self.free if folds_of[each] == {fold}] for fold in range(count)]

    def _split(self, tests: Sequence[Sequence[Ids]], fold: int) -> Split:
        tested = set(tests[fold])
        # Validation starts at the next fold, so that each fold has validation groups of its own.
        following = [] if self.settings.hold_out else tests[(fold + 1) % len(tests)]
        rest = [group for group in dict.fromkeys([*following, *self.free]) if group not in tested]
        if self.fixed.validation:
            validating = 0
        elif self.fixed.train:
            validating = len(rest)
        else:
            validating = min(self._count(self.settings.validation), len(rest) - 1)
        split = Split(
            train=self.fixed.train or self._ids(rest[validating:]),
            validation=self.fixed.validation or self._ids(rest[:validating]),
            test=self.fixed.test or self._ids(tested),
        )
        if not all(ids for _, ids in split):
            self._refuse(f"too few episodes: fold {fold} cannot fill its three partitions.")
        return split

    def _count(self, share: float) -> int:
        """This share of the free groups, and at least one."""
        return max(1, round(share * len(self.free)))

    def _allowed(self, group: Ids) -> set[int | None]:
        """The folds that a tuning lets test the group's episodes, where None is no fold."""
        return {self.allowed[id] for id in group if id in self.allowed}

    def _ids(self, groups: Iterable[Ids]) -> Ids:
        members = set[str]().union(*groups)
        return tuple(each for each in self.usable if each in members)

    def _refuse_too_few(self) -> NoReturn:
        left = "left " if self.unfilled < 3 else ""
        short = len(self.episodes.items) - len(self.usable)
        too_short = f"; {short} more are too short for the history" if short else ""
        self._refuse(
            "too few episodes. Training, validation and test need one each, and there are "
            f"{len(self.free)} {left}that may be separated{too_short}. `episode_samples` divides a "
            "long recording in time order."
        )

    def _refuse_tuned(self, cause: str) -> NoReturn:
        self._refuse(
            f"the tuned protocol '{self.protocol.name}' cannot be used with this split: {cause}. "
            "Keep the split that it was tuned with, or tune again."
        )

    def _refuse(self, cause: str) -> NoReturn:
        raise InputError(f"{self.episodes.info.name}: {cause}")


def _usable(episodes: Episodes, history: int) -> list[str]:
    """The episodes that hold one history and one more sample. The others are left out."""
    if usable := [each.id for each in episodes.items if count_windows(each, history + 1)]:
        return usable
    longest = max(stop - start for each in episodes.items for start, stop in each.pieces)
    raise InputError(
        f"{episodes.info.name}: the episodes are too short. A window needs more than the history "
        f"of {history} samples, and the longest unbroken stretch has {longest}. Lower it with "
        "--set history=N."
    )


def _fixed_and_rest(episodes: Episodes, usable: Sequence[str]) -> tuple[Split, Sequence[str]]:
    """The partitions that the data set fixes, and the episodes that fill the others."""
    ids, fixed = [each.id for each in episodes.items], episodes.split or Split()
    if not all(listed for _, listed in fixed):  # copies follow the episodes that are listed
        group_of = {id: group for group in joined(ids, episodes.keep_together) for id in group}
        with_copies = {
            partition: tuple(dict.fromkeys(each for id in listed for each in group_of[id]))
            for partition, listed in fixed
        }
        fixed = Split(**with_copies)
    placed = {id for _, listed in fixed for id in listed}
    if placed.issuperset(usable) and not (fixed.validation and fixed.test):
        # Without other episodes, those listed for training also fill the partitions left out.
        return fixed.model_copy(update={"train": ()}), fixed.train
    return fixed, [id for id in ids if id not in placed]
