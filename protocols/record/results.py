"""What was asked for, what failed, and a whole result folder."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, Self

from ..episodes import DataInfo
from ..schema import Frozen
from ..task import Task
from .latency import Latency
from .run import FORMAT, Run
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
    pairing: str
    setup: str
    variant: str

    @classmethod
    def of(cls, spec: RunSpec, label: str, study: Study) -> Self:
        shared = {name: getattr(spec, name) for name in cls.model_fields if hasattr(spec, name)}
        return cls.model_validate(shared | {"run": spec.name, "label": label, "study": study})


class Plan(Frozen):
    format: Literal[1] = FORMAT
    created: datetime
    command: str  # reproduces these runs
    data: DataInfo
    protocol: str
    runs: tuple[Planned, ...]


class Failure(Frozen):
    format: Literal[1] = FORMAT
    run: str
    failed: datetime
    cause: str  # one line
    traceback: str


@dataclass(frozen=True, eq=False)
class Results:
    """One or more result folders. A run copied in by hand is in `runs` but in no plan."""

    runs: Mapping[str, Run]
    plans: tuple[Plan, ...] = ()  # oldest first
    failures: Mapping[str, Failure] = field(default_factory=dict)  # of runs still unfinished
    damaged: Mapping[str, str] = field(default_factory=dict)  # what is wrong, by run or file
    latencies: tuple[Latency, ...] = ()  # oldest first
