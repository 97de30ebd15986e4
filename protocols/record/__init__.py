"""Everything that a result folder holds, as immutable values. Reports work from these alone."""

from ..episodes import Channel, DataInfo, Split
from ..errors import InputError, unknown
from ..metrics import ChannelErrors, EpisodeErrors, Errors, Quantiles, Scores
from ..settings import TrainSettings
from ..task import Task
from ..writing import write_atomically
from .latency import Latency, Timing
from .migrations import FORMAT
from .results import Failure, Plan, Planned, Results
from .run import CurvePoint, Details, Example, FreeRun, FreeRunErrors, Machine, Record, Run
from .spec import Fold, RunSpec, Study

__all__ = [
    "FORMAT",
    "Channel",
    "ChannelErrors",
    "CurvePoint",
    "DataInfo",
    "Details",
    "EpisodeErrors",
    "Errors",
    "Example",
    "Failure",
    "Fold",
    "FreeRun",
    "FreeRunErrors",
    "InputError",
    "Latency",
    "Machine",
    "Plan",
    "Planned",
    "Quantiles",
    "Record",
    "Results",
    "Run",
    "RunSpec",
    "Scores",
    "Split",
    "Study",
    "Task",
    "Timing",
    "TrainSettings",
    "unknown",
    "write_atomically",
]
