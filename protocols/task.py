"""What a model sees, and what it predicts."""

from enum import StrEnum
from typing import NamedTuple

from .episodes import Channel, DataInfo, Group
from .errors import InputError, unknown


class Columns(NamedTuple):
    """Positions in `DataInfo.channels`. A window holds the first three, in this order."""

    inputs: tuple[int, ...]
    context: tuple[int, ...]
    feedback: tuple[int, ...]  # the targets again, if the task shows their past
    targets: tuple[int, ...]

    @property
    def window(self) -> tuple[int, ...]:
        return *self.inputs, *self.context, *self.feedback


class Task(StrEnum):
    """`+future` adds the inputs over the horizon, and `+feedback` the targets' own history.

    With both, a window has history + horizon steps, and the last target is held over the horizon.
    """

    INVERSE = "inverse"
    INVERSE_FUTURE = "inverse+future"
    INVERSE_FEEDBACK = "inverse+feedback"
    INVERSE_FUTURE_FEEDBACK = "inverse+future+feedback"
    FORWARD = "forward"
    FORWARD_FUTURE = "forward+future"
    FORWARD_FEEDBACK = "forward+feedback"
    FORWARD_FUTURE_FEEDBACK = "forward+future+feedback"

    @classmethod
    def named(cls, name: str) -> "Task":
        """The task that a user means, whatever the letter case and the order of the suffixes."""
        for task in cls:
            if sorted(task.split("+")) == sorted(name.casefold().split("+")):
                return task
        raise InputError(unknown("task", name, cls))

    @property
    def future(self) -> bool:
        return "+future" in self

    @property
    def feedback(self) -> bool:
        return "+feedback" in self

    @property
    def groups(self) -> tuple[Group, Group]:
        """The channels that it reads, and those that it predicts."""
        return ("loads", "kinematics") if self.startswith("inverse") else ("kinematics", "loads")

    def steps(self, history: int, horizon: int) -> int:
        """The length of the window that a model takes."""
        return history + horizon if self.future else history

    def columns(self, data: DataInfo) -> Columns:
        first, second = len(data.kinematics), len(data.kinematics) + len(data.loads)
        ranges = {"kinematics": range(first), "loads": range(first, second)}
        inputs, targets = (tuple(ranges[group]) for group in self.groups)
        context = tuple(range(second, len(data.channels)))
        return Columns(inputs, context, targets if self.feedback else (), targets)

    def inputs(self, data: DataInfo) -> tuple[Channel, ...]:
        """The channels of a window, context and feedback included."""
        return tuple(data.channels[column] for column in self.columns(data).window)

    def targets(self, data: DataInfo) -> tuple[Channel, ...]:
        return tuple(data.channels[column] for column in self.columns(data).targets)
