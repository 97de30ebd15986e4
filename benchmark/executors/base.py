"""What the scheduler needs from a set of workers."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from ...protocols.dataset import Dataset
from ...protocols.errors import InputError, unknown

Result = TypeVar("Result")
Datasets = Mapping[str, Dataset]  # by name; every worker holds them all
DEVICES = ("auto", "cpu", "cuda")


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

    def slots(self, cores: int, gpus: int) -> list[Slot]:
        """One per core, or as many as the GPUs hold. Apple's GPU is never picked."""
        from ...models.kernels.core.dispatch import gpu_kernels_enabled

        if self.device == "cuda" and not gpus:
            raise InputError("--device cuda: no CUDA device is visible. Use --device cpu.")
        gpus = 0 if self.device == "cpu" else gpus
        count = max(1, cores // self.threads)
        if gpus:
            count = min(count, gpus * (3 if gpu_kernels_enabled() else 1))
        count = self.workers or count
        devices = [f"cuda:{index % gpus}" if gpus else "cpu" for index in range(count)]
        return [Slot(device, self.threads, count) for device in devices]


class Executor(Protocol):
    slots: list[Slot]
    slice_seconds: float  # how long a worker trains between reports

    def submit(self, slot: int, work: Callable[..., Result], *args: Any) -> Future[Result]:
        """Call `work(data, slot, *args)`. If the worker is lost, the future raises."""

    def recover(self, slot: int) -> None:
        """Call it after a failure: some CUDA errors fail every later call in their process."""

    def close(self) -> None:
        """Stop all workers now."""
