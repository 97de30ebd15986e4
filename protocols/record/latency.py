"""One `bench latency` measurement."""

from datetime import datetime
from typing import ClassVar, Literal

from ..schema import Frozen
from ..task import Task
from .migrations import FORMAT
from .run import Machine

# Plain torch modules, flapbench's kernels, and ONNX Runtime on the exported model.
ExecutionPath = Literal["stock", "fused", "deployed"]


class Timing(Frozen):
    """One model on one path. Ratios compare batch-one latency with the baseline's on that path.

    If the baseline does not export, those of the deployed path refer to its fused path.
    """

    CONFIDENCE: ClassVar[float] = 0.99  # of `interval`

    label: str
    variant: str
    task: Task
    horizon: int
    path: ExecutionPath
    parameters: int
    median_ms: float
    p95_ms: float
    p99_ms: float
    windows_per_second: float  # at batch 512
    peak_mib: float | None  # at batch 512; ONNX Runtime's memory cannot be counted
    ratio: float
    interval: tuple[float, float]
    noisy: bool  # too unsteady to rank on


class Latency(Frozen):
    format: Literal[2] = FORMAT
    measured: datetime
    machine: Machine
    history: int
    kinematics: int  # channel counts
    loads: int
    context: int = 0
    baseline: str
    timings: tuple[Timing, ...]
