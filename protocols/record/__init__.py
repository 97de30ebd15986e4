"""Everything that a result folder holds, as immutable values. Reports work from these alone."""

from ..episodes import Channel, DataInfo, Split
from ..errors import InputError, unknown
from ..metrics import EpisodeErrors, Errors, Scores
from ..settings import TrainSettings
from ..task import Task
from .latency import Latency, Timing
from .results import Failure, Plan, Planned, Results
from .run import FORMAT, CurvePoint, Details, Example, Machine, Record, Run
from .spec import FineTune, RunSpec, Study
from .studies import Diagnosis, ForceErrors, Judge

__all__ = [
    "FORMAT",
    "Channel",
    "CurvePoint",
    "DataInfo",
    "Details",
    "Diagnosis",
    "EpisodeErrors",
    "Errors",
    "Example",
    "Failure",
    "FineTune",
    "ForceErrors",
    "InputError",
    "Judge",
    "Latency",
    "Machine",
    "Plan",
    "Planned",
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
]
