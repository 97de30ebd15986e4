"""Repeating a training step on a GPU with one launch."""

import gc
import warnings
from collections.abc import Callable
from functools import cache, partial

import torch
from torch import Tensor


class CudaGraph:
    """Replaces the hundreds of launches of `work` with one, and gives the same bits.

    The first call runs from Python, so that kernels compile and the model can set itself up.
    """

    def __init__(self, work: Callable[[], Tensor]) -> None:
        self.work, self.set_up = work, False
        self.replay: Callable[[], Tensor] | None = None

    def __call__(self) -> Tensor:
        if not self.set_up:
            self.set_up = True
            return self.work()
        self.replay = self.replay or _captured(self.work)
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
