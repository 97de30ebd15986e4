"""One training step: called from Python, or on a GPU replayed from a CUDA graph."""

import gc
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from ...models import builtin
from ...models.kernels.core.dispatch import gpu_kernels_enabled
from ...models.skip import Skip
from .objective import Objective
from .optimiser import AdamW

# (window starts, learning rate) -> loss. The next step may overwrite the loss.
Step = Callable[[Tensor, float | Tensor], Tensor]


def make_step(objective: Objective, optimiser: AdamW) -> Step:
    def step(starts: Tensor, rate: float | Tensor) -> Tensor:
        optimiser.drop_gradients()
        loss = objective.backward(starts)
        optimiser.step(rate)
        return loss

    if not (objective.train.starts.is_cuda and gpu_kernels_enabled()):
        return step
    model = objective.model
    cls = type(model.model if isinstance(model, Skip) else model)
    built_in = cls.__module__.startswith(builtin.__name__)
    repeatable = _sums_in_order()(step)
    # A replay skips the model's Python, and only its author knows whether that is safe. The promise
    # is never inherited, since a subclass may keep a counter or draw with NumPy.
    return ReplayedStep(repeatable) if vars(cls).get("cuda_graph", built_in) else repeatable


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


class ReplayedStep:
    """Replaces the hundreds of launches of a step with one, and gives the same bits.

    The first step runs from Python, so that kernels compile and the model can set itself up.
    """

    def __init__(self, step: Step) -> None:
        self.step = step
        self.inputs: tuple[Tensor, Tensor] | None = None
        self.replay: Callable[[], Tensor] | None = None

    def __call__(self, starts: Tensor, rate: float | Tensor) -> Tensor:
        if self.inputs is None:
            self.inputs = starts.clone(), starts.new_empty((), dtype=torch.float32).fill_(rate)
            return self.step(*self.inputs)
        self.inputs[0].copy_(starts)
        self.inputs[1].fill_(rate)
        self.replay = self.replay or _captured(partial(self.step, *self.inputs))
        return self.replay()


def _captured(work: Callable[[], Tensor]) -> Callable[[], Tensor]:
    """`work` as a graph, or as it is if it makes the CPU wait for the GPU."""
    graph = torch.cuda.CUDAGraph()
    try:
        result = _record(graph, work)
    except RuntimeError as error:
        cause = str(error.__context__ or error).splitlines()[0]
        warnings.warn(f"training without a CUDA graph: {cause}", stacklevel=1)
        # A failed capture leaves the random generator unusable until one succeeds.
        _record(torch.cuda.CUDAGraph(), partial(torch.zeros, 1, device="cuda"))
        return work

    def replay() -> Tensor:
        graph.replay()
        return result

    return replay


def _record(graph: torch.cuda.CUDAGraph, work: Callable[[], Tensor]) -> Tensor:
    stream = _capture_stream(torch.cuda.current_device())
    gc.disable()  # freeing an earlier run's graph would spoil the recording
    try:
        # The outer context puts the stream back even if ending the recording fails.
        with torch.cuda.stream(torch.cuda.current_stream()), torch.cuda.graph(graph, stream=stream):
            return work()
    finally:
        gc.enable()


@cache
def _capture_stream(device: int) -> torch.cuda.Stream:
    """One for each GPU, because cuBLAS keeps a workspace for every stream that it meets."""
    return torch.cuda.Stream(device)
