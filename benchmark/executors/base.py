"""What the scheduler needs from a set of workers."""

import re
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any, Protocol, TypeVar

from ...protocols.dataset import Dataset
from ...protocols.errors import InputError, unknown

Result = TypeVar("Result")
Datasets = Mapping[str, Dataset]  # by name; every worker holds them all
DEVICES = ("auto", "cpu", "cuda")
# They take turns on it, so that it is busy while one of them starts, validates or saves a run.
WORKERS_PER_GPU = 3


@dataclass(frozen=True)
class Slot:
    """Where one worker computes."""

    device: str  # "cpu", "cuda:0", …
    threads: int
    workers: int


@dataclass(frozen=True)
class Compute:
    """The hardware that the user asked for. It is recorded with a run but never hashed."""

    device: str = "auto"
    workers: int | None = None
    threads: int = 1
    ray: str | None = None

    def __post_init__(self) -> None:
        if self.device not in DEVICES:
            raise InputError(unknown("device", self.device, DEVICES))
        if not 1 <= self.threads <= 1024:
            raise InputError(f"--threads is from 1 to 1024 (got {self.threads})")
        if self.workers is not None and self.workers < 0:
            raise InputError(f"--workers cannot be negative (got {self.workers})")

    def usable_gpus(self) -> list[int]:
        """This machine's GPUs that torch can run on. Apple's is never among them."""
        from torch import cuda

        # The count alone includes GPUs whose driver is too old for this torch.
        if self.device == "cpu" or not cuda.is_available():
            return []
        built_for = re.findall(r"(?:sm|compute)_(\d+)(\d)", " ".join(cuda.get_arch_list()))
        oldest = min(((int(major), int(minor)) for major, minor in built_for), default=(0, 0))
        indices = range(cuda.device_count())
        return [index for index in indices if cuda.get_device_capability(index) >= oldest]

    def slots(self, cores: int, gpus: Sequence[int]) -> list[Slot]:
        """One for each core, or for each GPU."""
        from ...models.kernels.core.dispatch import gpu_kernels_enabled

        if self.device == "cuda" and not gpus:
            raise InputError("--device cuda: there is no GPU that torch can use. Use --device cpu.")
        devices = [f"cuda:{index}" for index in gpus if self.device != "cpu"]
        count = max(1, cores // self.threads)
        if devices:
            count = min(count, len(devices) * (WORKERS_PER_GPU if gpu_kernels_enabled() else 1))
        count = self.workers or count
        return [
            Slot(each, self.threads, count) for each in islice(cycle(devices or ["cpu"]), count)
        ]


class Executor(Protocol):
    slots: list[Slot]
    slice_seconds: float  # how long a worker trains between reports

    def submit(self, slot: int, work: Callable[..., Result], *args: Any) -> Future[Result]:
        """Call `work(data, slot, *args)`. If the worker is lost, the future raises."""

    def recover(self, slot: int) -> None:
        """Call it after a failure: some CUDA errors fail every later call in their process."""

    def close(self) -> None:
        """Stop all workers now."""
