"""A data set made ready for a protocol: split, checked and standardised."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .episodes import DataInfo, Episode, Episodes, Group, Split
from .errors import InputError
from .partition import Partition, count_windows
from .scaling import Scaler, Scalers
from .settings import Protocol, check_horizons
from .splits import split_episodes


@dataclass(frozen=True, eq=False)
class Prepared:
    info: DataInfo
    history: int
    split: Split
    scalers: Scalers
    train: Partition
    validation: Partition
    test: Partition
    notes: tuple[str, ...]

    def require_windows(self, horizon: int) -> None:
        check_horizons(horizon)
        for name in Split.model_fields:
            longest = max(getattr(self, name).pieces, key=lambda piece: piece.samples)
            if not longest.windows(self.history + horizon):
                raise InputError(
                    f"{self.info.name}: the {name} episodes are too short. A window needs "
                    f"{self.history + horizon} samples (history {self.history} + horizon "
                    f"{horizon}), and the longest unbroken stretch, in episode "
                    f"'{longest.episode}', has {longest.samples}."
                )


def prepare(episodes: Episodes, protocol: Protocol) -> Prepared:
    split = split_episodes(episodes, protocol.split, protocol.history)
    by_id = {each.id: each for each in episodes.items}
    train, validation, test = ([by_id[each] for each in ids] for _, ids in split)
    scalers = Scalers(
        kinematics=_fit(train, "kinematics", episodes.info),
        loads=_fit(train, "loads", episodes.info),
    )
    notes = episodes.notes
    if short := [
        each.id for each in episodes.items if not count_windows(each, protocol.history + 1)
    ]:
        names = ", ".join(short[:5]) + (", …" if len(short) > 5 else "")
        notes += (f"{len(short)} episodes are too short for a window and give none: {names}",)
    return Prepared(
        episodes.info,
        protocol.history,
        split,
        scalers,
        Partition.of(train, scalers),
        Partition.of(validation, scalers),
        Partition.of(test, scalers),
        notes,
    )


def _fit(train: Sequence[Episode], group: Group, info: DataInfo) -> Scaler:
    with np.errstate(over="ignore", invalid="ignore"):
        scaler = Scaler.fit([getattr(each, group) for each in train])
    for channel, mean, std in zip(getattr(info, group), scaler.mean, scaler.std, strict=True):
        place = f"{info.name}: {group} channel '{channel.name}'"
        if not np.isfinite(std):
            raise InputError(f"{place} has values too large to standardise.")
        if std <= 1e-13 * abs(mean):  # rounding alone
            raise InputError(
                f"{place} is constant ({mean:g}) in the training episodes, so it cannot be "
                "standardised. Leave it out."
            )
    return scaler
