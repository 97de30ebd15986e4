"""What the scheduler needs from a set of workers."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from ...protocols.errors import InputError, unknown

Result = TypeVar("Result")
DEVICES = ("auto", "cpu", "cuda")


@dataclass(frozen=True)
class Seat:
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

    def seats(self, cores: int, cards: int) -> list[Seat]:
        """One per core, or as many as the cards hold. Apple's GPU is never picked."""
        from ...models.kernels.core.dispatch import gpu_kernels_enabled

        if self.device == "cuda" and not cards:
            raise InputError("--device cuda: no CUDA device is visible. Use --device cpu.")
        cards = 0 if self.device == "cpu" else cards
        count = max(1, cores // self.threads)
        if cards:
            count = min(count, cards * (3 if gpu_kernels_enabled() else 1))
        count = self.workers or count
        devices = [f"cuda:{index % cards}" if cards else "cpu" for index in range(count)]
        return [Seat(device, self.threads, count) for device in devices]


class Executor(Protocol):
    seats: list[Seat]
    slice_seconds: float  # how long a worker trains between reports

    def submit(self, seat: int, work: Callable[..., Result], *args: Any) -> Future[Result]:
        """Call `work(data, seat, *args)`. If the worker is lost, the future raises."""

    def recover(self, seat: int) -> None:
        """Call it after a failure: some CUDA errors fail every later call in their process."""

    def close(self) -> None:
        """Stop all workers now."""
