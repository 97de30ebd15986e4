"""A finished run."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import Field

from ..metrics import ChannelErrors, EpisodeErrors, Quantiles, Scores
from ..scaling import Scalers
from ..schema import Frozen
from .migrations import FORMAT
from .motion import MotionPrior
from .ranges import Ranges
from .spec import RunSpec, Study


class Machine(Frozen):
    device: str  # "cpu" or "cuda"
    processor: str  # the CPU's or the GPU's name
    system: str
    threads: int
    workers: int
    libraries: dict[str, str]


class Record(RunSpec):
    """`record.json`: the spec, and what came of it."""

    format: Literal[2] = FORMAT
    # How it was first asked for; a later plan may give it another label or study.
    label: str
    study: Study
    protocol: str
    plugin: str | None  # the file or module that defines a model that is not built in
    scalers: Scalers
    ranges: Ranges | None = None  # format 1 has none
    motion: MotionPrior | None = None  # for a run that can be inverted
    parameters: int
    steps: int  # 0 for a closed-form model
    selected_step: int
    found: dict[str, float] = Field(default_factory=dict)  # settings chosen on validation data
    still_improving: bool  # the budget ended while the validation error was still falling
    train_windows: int  # both include the search for a learning rate
    train_seconds: float
    validation_loss: float  # at the selected step: MSE, or a study's own objective
    # On the test episodes, if `tested`. The folds of one split are standardised on a common scale.
    metrics: Scores | None
    # A run that is still training, scored on a sample of the test windows. It is never stored.
    provisional: bool = False
    machine: Machine
    finished: datetime
    files: dict[str, str]  # SHA-256 by file name


class CurvePoint(Frozen):
    step: int
    train_loss: float | None  # the mean since the point before
    validation_loss: float


class Example(Frozen):
    """Forecasts along one test episode, (samples, channels) in physical units.

    The episode and the samples are the same for every run of a split, task and horizon.
    """

    episode: str
    start: int
    stride: int = 1  # a long episode is thinned
    measured: tuple[tuple[float, ...], ...]
    predicted: tuple[tuple[float, ...], ...]


class FreeRunErrors(Frozen):
    """One test episode, after the first targets that the model was given."""

    episode: str
    samples: int
    channels: tuple[ChannelErrors, ...]  # empty if it blew up
    blew_up_at: int | None = None  # the sample


class FreeRun(Frozen):
    """A `+future` model fed whole test episodes' inputs, and then only its own forecasts."""

    initial: int  # the measured targets that start each unbroken stretch
    episodes: tuple[FreeRunErrors, ...]
    example: Example  # it ends where it blows up


class Details(Frozen):
    """The rest of a run folder: each field is the JSON file of its name."""

    curve: tuple[CurvePoint, ...]
    episodes: tuple[EpisodeErrors, ...] = ()
    example: Example | None = None  # forecasts joined end to end
    quantiles: Quantiles | None = None  # for folds
    free_run: FreeRun | None = None


@dataclass(frozen=True, eq=False)
class Run:
    """A run folder whose checksums all hold."""

    folder: Path
    record: Record
    details: Details
