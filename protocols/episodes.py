"""What every data source yields: episodes of named channels."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from .schema import Frozen

Samples = NDArray[np.floating[Any]]  # (samples, channels), physical units
Group = Literal["kinematics", "loads"]


class Channel(Frozen):
    name: str
    unit: str = ""
    # A context channel may hold an episode's tag: its number, or 1 where its text is `value`.
    tag: str | None = None
    value: str | None = None


class Split(Frozen):
    """Episode ids by partition."""

    train: tuple[str, ...] = ()
    validation: tuple[str, ...] = ()
    test: tuple[str, ...] = ()


class DataInfo(Frozen):
    """What a run records about its data."""

    name: str
    # Decides run identity: a digest of ids, samples and cuts, or of the simulator's settings.
    fingerprint: str
    # "paper" is the measured wing data that the published figures refer to, and "unverified" has
    # that wing's kinematics with loads that are not known to be the measured ones.
    kind: Literal["simulated", "paper", "unverified", "recorded"]
    kinematics: tuple[Channel, ...]
    loads: tuple[Channel, ...]
    context: tuple[Channel, ...] = ()  # inputs of every task, and never targets
    rate_hz: float | None = None
    # The slowest of the files' clocks, and of those that were filtered to be joined with another.
    recorded_hz: float | None = None
    joined_hz: float | None = None
    # The YAML description, if any, so that a new recording can be read as these were.
    description: dict[str, Any] | None = None
    # The catalogue's name for this data, if its files passed the catalogue's checksums.
    catalogue: str | None = None
    # The first targets that a free run is given, if an official score fixes their number.
    free_run_start: int | None = None
    # Each episode's conditions, as `tags[tag][episode]`.
    tags: dict[str, dict[str, str]] = Field(default_factory=dict)
    # The episodes that stay together in splits and statistics. Any other is a group by itself.
    groups: tuple[tuple[str, ...], ...] = ()

    @property
    def clocks(self) -> list[str]:
        """The time columns that the description names."""
        return [*map(str, np.ravel((self.description or {}).get("time") or []))]

    @property
    def channels(self) -> tuple[Channel, ...]:
        """All of them, in the order of the columns of `Episode.samples`."""
        return *self.kinematics, *self.loads, *self.context


@dataclass(frozen=True, eq=False)
class Episode:
    """One recording or a part of one, all finite. `cuts` are the first samples after dropouts."""

    id: str
    kinematics: Samples
    loads: Samples
    cuts: tuple[int, ...] = ()
    context: Samples | None = None
    part_of: str | None = None  # the recording that `episode_samples` cut it from

    @property
    def samples(self) -> Samples:
        """Every channel side by side, as a new array."""
        context = [] if self.context is None else [self.context]
        return np.hstack([self.kinematics, self.loads, *context])

    @property
    def pieces(self) -> list[tuple[int, int]]:
        """(start, stop) of each unbroken stretch; no window reaches across two."""
        return list(zip((0, *self.cuts), (*self.cuts, len(self.loads)), strict=True))


@dataclass(frozen=True, eq=False)
class Episodes:
    """A data set. Ids are unique, identical recordings appear once, and parts are in time order."""

    info: DataInfo
    items: tuple[Episode, ...]
    # The user's own lists, and copies of one recording.
    keep_together: tuple[tuple[str, ...], ...] = ()
    # The partitions that the source fixes. Those left empty are filled from the other episodes.
    split: Split | None = None
    # Things the user should be told once, such as which duplicates were left out.
    notes: tuple[str, ...] = ()
    # Defaults that suit this data: any of `history`, `horizons` and `tasks`.
    suggested: Mapping[str, Any] = field(default_factory=dict)
