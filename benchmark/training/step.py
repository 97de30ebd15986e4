"""One training step: called from Python, or recorded once and replayed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from ...models import builtin
from ...models.kernels.core.dispatch import gpu_kernels_enabled
from ...models.kernels.replay import Replay
from ...models.skip import Skip
from .cuda_graph import CudaGraph
from .objective import Objective
from .optimiser import AdamW

# (window starts, learning rate) -> loss. The next step may overwrite the loss.
Step = Callable[[Tensor, float | Tensor], Tensor]
Work = Callable[[], Tensor]


def make_step(objective: Objective, optimiser: AdamW) -> Step:
    def step(starts: Tensor, rate: float | Tensor) -> Tensor:
        optimiser.drop_gradients()
        loss = objective.backward(starts)
        optimiser.step(rate)
        return loss

    starts, replayed = objective.train.starts, replayable(objective.model)
    if starts.is_cuda and gpu_kernels_enabled():
        repeatable = _sums_in_order()(step)
        return _ReplayedStep(repeatable, CudaGraph) if replayed else repeatable
    return _ReplayedStep(step, Replay) if starts.is_cpu and replayed else step


def replayable(model: nn.Module) -> bool:
    """A replay skips the model's Python, and only its author knows whether that is safe.

    The promise is never inherited, since a subclass may keep a counter or draw with NumPy.
    """
    cls = type(model.model if isinstance(model, Skip) else model)
    return bool(vars(cls).get("replayable", cls.__module__.startswith(builtin.__name__)))


@contextmanager
def _sums_in_order() -> Iterator[None]:
    """Some of torch's GPU kernels add in whatever order their threads finish."""
    before = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode(before or "warn")
    try:
        with sdpa_kernel(SDPBackend.MATH):
            yield
    finally:
        torch.set_deterministic_debug_mode(before)


class _ReplayedStep:
    """A recording reads fixed places, so each step's arguments are copied there."""

    def __init__(self, step: Step, recorded: Callable[[Work], Work]) -> None:
        self.step, self.recorded = step, recorded
        self.work: Work | None = None

    def __call__(self, starts: Tensor, rate: float | Tensor) -> Tensor:
        if not self.work:
            self.starts, self.rate = starts.clone(), starts.new_empty((), dtype=torch.float32)
            self.work = self.recorded(partial(self.step, self.starts, self.rate))
        self.starts.copy_(starts)
        self.rate.fill_(rate)
        return self.work()
