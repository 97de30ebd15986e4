"""What to read from the files of a recording."""

from collections.abc import Collection
from dataclasses import dataclass, field

from .description import Description
from .marks import Marks


@dataclass(frozen=True)
class Request:
    """What to read. Channels that are not `needed` only help to settle the clocks."""

    described: Description
    wanted: list[str]
    needed: Collection[str] | None = None  # None: all
    expected_hz: float | None = None  # the data set's rate and its `joined_hz`, where known
    joined_hz: float | None = None
    marks: Marks = field(default_factory=Marks)

    def needs(self, channel: str) -> bool:
        return self.needed is None or channel in self.needed
