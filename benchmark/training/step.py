"""One training step: eager, or replayed from a CUDA graph."""

import warnings
from collections.abc import Callable

import torch
from torch import Tensor

from ...models.kernels.core.dispatch import gpu_kernels_enabled
from .objective import Objective
from .optimiser import AdamW

# (window starts, learning rate) -> loss
Step = Callable[[Tensor, float | Tensor], Tensor]


def make_step(objective: Objective, optimiser: AdamW) -> Step:
    def step(starts: Tensor, rate: float | Tensor) -> Tensor:
        optimiser.drop_gradients()
        loss = objective.backward(starts)
        optimiser.step(rate)
        return loss

    return GraphedStep(step) if objective.train.starts.is_cuda and gpu_kernels_enabled() else step


class GraphedStep:
    """Replaces the hundreds of launches of a step with one. What cannot be captured stays eager."""

    WARM_UP = 3  # real steps, in which kernels compile and libraries allocate

    def __init__(self, eager: Step) -> None:
        self.eager = eager
        self.step: Step = self._warm_up
        self.warmed = 0

    def __call__(self, starts: Tensor, rate: float | Tensor) -> Tensor:
        return self.step(starts, rate)

    def _warm_up(self, starts: Tensor, rate: float | Tensor) -> Tensor:
        side, main = torch.cuda.Stream(), torch.cuda.current_stream()
        side.wait_stream(main)
        with torch.cuda.stream(side):
            loss = self.eager(starts, rate)
        main.wait_stream(side)
        self.warmed += 1
        if self.warmed == self.WARM_UP:
            self.step = self._capture(starts.clone(), loss.new_zeros(()))
        return loss

    def _capture(self, fixed_starts: Tensor, fixed_rate: Tensor) -> Step:
        graph = torch.cuda.CUDAGraph()
        try:
            # The outer context puts the stream back even if ending the capture fails.
            with torch.cuda.stream(torch.cuda.current_stream()), torch.cuda.graph(graph):
                loss = self.eager(fixed_starts, fixed_rate)
        except RuntimeError as error:
            warnings.warn(f"training without a CUDA graph: {error}", stacklevel=1)
            return self.eager

        def replay(starts: Tensor, rate: float | Tensor) -> Tensor:
            fixed_starts.copy_(starts)
            fixed_rate.fill_(rate)
            graph.replay()
            return loss

        return replay
