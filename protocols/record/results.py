"""What was asked for, what failed, and a whole result folder."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, Self

from ..episodes import DataInfo
from ..schema import Frozen
from ..task import Task
from .latency import Latency
from .migrations import FORMAT
from .run import Run
from .spec import RunSpec, Study


class Planned(Frozen):
    """A run as a command asked for it, whether or not it has finished."""

    run: str
    label: str  # as tables show it
    study: Study
    model: str
    task: Task
    horizon: int
    seed: int
    fold: int | None = None  # None for a single split
    pairing: str
    setup: str
    variant: str

    @classmethod
    def of(cls, spec: RunSpec, label: str, study: Study) -> Self:
        shared = {name: getattr(spec, name) for name in cls.model_fields if hasattr(spec, name)}
        fold = spec.fold.index if spec.fold else None
        own = {"run": spec.name, "label": label, "study": study, "fold": fold}
        return cls.model_validate(shared | own)


class Plan(Frozen):
    """What one command asked of one data set."""

    format: Literal[2] = FORMAT
    number: int = 0  # the folder counts its plans, since the clocks of two machines may disagree
    created: datetime
    command: str  # reproduces these runs
    data: DataInfo
    protocol: str
    runs: tuple[Planned, ...]


class Failure(Frozen):
    format: Literal[2] = FORMAT
    run: str
    failed: datetime
    cause: str  # one line
    traceback: str


@dataclass(frozen=True, eq=False)
class Results:
    """One or more result folders. A run copied in by hand is in `runs` but in no plan."""

    runs: Mapping[str, Run]
    plans: tuple[Plan, ...] = ()  # in the order in which they were asked for
    failures: Mapping[str, Failure] = field(default_factory=dict)  # of runs still unfinished
    damaged: Mapping[str, str] = field(default_factory=dict)  # what is wrong, by run or file
    latencies: tuple[Latency, ...] = ()  # oldest first
    newer: Mapping[str, str] = field(default_factory=dict)  # skipped for their format, and why
