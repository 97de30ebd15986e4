"""A data set made ready for a protocol: split, checked and standardised."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from .episodes import Channel, DataInfo, Episode, Episodes, Samples, Split
from .errors import InputError
from .partition import Partition, count_windows
from .scaling import Scaler, Scalers
from .settings import Protocol, check_horizons
from .splits import Splitter


@dataclass(frozen=True, eq=False)
class Prepared:
    """One split, standardised by its training episodes."""

    scalers: Scalers
    train: Partition
    validation: Partition
    test: Partition


@dataclass(frozen=True, eq=False)
class Dataset:
    episodes: Episodes
    info: DataInfo  # that of the episodes, with their groups
    history: int
    splits: tuple[Split, ...]  # one, or one for each fold

    @classmethod
    def of(cls, episodes: Episodes, protocol: Protocol) -> Self:
        if "history" not in protocol.model_fields_set and "history" in episodes.suggested:
            protocol = protocol.model_copy(update={"history": episodes.suggested["history"]})
        splitter = Splitter(episodes, protocol)
        info = episodes.info.model_copy(update={"groups": splitter.groups()})
        return cls(episodes, info, protocol.history, splitter.splits())

    @property
    def notes(self) -> tuple[str, ...]:
        short = [e.id for e in self.episodes.items if not count_windows(e, self.history + 1)]
        names = ", ".join(short[:5]) + (", …" if len(short) > 5 else "")
        note = f"too short for a window, and left out ({len(short)}): {names}"
        return *self.episodes.notes, *[note] * bool(short)

    @property
    def everything(self) -> Split:
        """All the episodes of the splits, for training."""
        used = {id for split in self.splits for _, ids in split for id in ids}
        return Split(train=tuple(each.id for each in self.episodes.items if each.id in used))

    @cached_property
    def score_scaler(self) -> Scaler:
        """The scale of the reported errors. Folds share one, which no model ever sees."""
        return self.scalers(self.everything if self.splits[1:] else self.splits[0]).joined

    def scalers(self, split: Split) -> Scalers:
        train, info = self._chosen(split.train), self.info
        context = [each.context for each in train if each.context is not None]
        return Scalers(
            kinematics=self._fit([each.kinematics for each in train], info.kinematics),
            loads=self._fit([each.loads for each in train], info.loads),
            context=self._fit(context, info.context) if context else Scaler(),
        )

    def prepare(self, split: Split) -> Prepared:
        """Without validation episodes, as in a refit, the training episodes stand in for them."""
        scalers = self.scalers(split)
        train, validation, test = (
            Partition.of(self._chosen(ids), scalers.joined) for _, ids in split
        )
        return Prepared(scalers, train, validation if split.validation else train, test)

    def require_windows(self, horizon: int) -> None:
        check_horizons(horizon)
        for fold, split in enumerate(self.splits):
            for partition, ids in split:
                samples, episode = max(
                    (stop - start, each.id)
                    for each in self._chosen(ids)
                    for start, stop in each.pieces
                )
                if samples < self.history + horizon:
                    where = f" of fold {fold}" if self.splits[1:] else ""
                    raise InputError(
                        f"{self.info.name}: the {partition} episodes{where} are too short. A "
                        f"window needs {self.history + horizon} samples (history {self.history} + "
                        f"horizon {horizon}), and the longest unbroken stretch, in episode "
                        f"'{episode}', has {samples}. Shorten the window, or leave out the "
                        "short episodes."
                    )

    @cached_property
    def _by_id(self) -> dict[str, Episode]:
        return {each.id: each for each in self.episodes.items}

    def _chosen(self, ids: Sequence[str]) -> list[Episode]:
        return [self._by_id[each] for each in ids]

    def _fit(self, train: Sequence[Samples], channels: Sequence[Channel]) -> Scaler:
        with np.errstate(over="ignore", invalid="ignore"):
            scaler = Scaler.fit(train)
        spreads = []
        for channel, mean, std in zip(channels, scaler.mean, scaler.std, strict=True):
            place = f"{self.info.name}: channel '{channel.name}'"
            constant = std <= 1e-13 * abs(mean)  # rounding alone
            if not np.isfinite(std):
                raise InputError(f"{place} has values too large to standardise.")
            # A condition may well have one value in the training episodes of a fold.
            if constant and channels is not self.info.context:
                raise InputError(
                    f"{place} is constant ({mean:g}) in the training episodes, so it cannot be "
                    "standardised. Leave it out."
                )
            spreads.append(max(abs(mean), 1.0) if constant else std)
        return Scaler(mean=scaler.mean, std=tuple(spreads))
