"""AdamW with gradient clipping, the course of the learning rate, and averaged weights."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from ...protocols.settings import TrainSettings


def learning_rate(peak: float, step: int, total: int, warmup: float) -> float:
    """A linear rise over the share `warmup` of the steps, then half a cosine toward zero."""
    rise = max(1, round(warmup * total))
    if step < rise:
        return peak * (step + 1) / rise
    return peak * (1 + math.cos(math.pi * (step - rise + 1) / (total - rise + 1))) / 2


class AdamW:
    """`clip_grad_norm_` and then `torch.optim.AdamW`, as one call of torch's fused kernel.

    For the smaller models, the bookkeeping of those two takes longer than the backward pass.
    """

    def __init__(self, model: nn.Module, settings: TrainSettings) -> None:
        self.settings = settings
        self.parameters = list(model.parameters())
        self.means = [torch.zeros_like(_real(each)) for each in self.parameters]
        self.squares = [torch.zeros_like(each) for each in self.means]
        # The steps that each weight has taken are views of one tensor, which one call advances.
        self.steps = torch.zeros(
            len(self.means), device=self.means[0].device if self.means else None
        )
        self.counts = self.steps.unbind()

    @torch.no_grad()
    def step(self, rate: float | Tensor) -> None:
        """Update the weights that have gradients."""
        active = [
            (_real(parameter), _real(parameter.grad), *state)
            for parameter, *state in zip(
                self.parameters, self.means, self.squares, self.counts, strict=True
            )
            if parameter.grad is not None
        ]
        weights, gradients, means, squares, counts = zip(*active, strict=True)
        excess = None
        if limit := self.settings.clip_norm:
            norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients)))
            excess = norm.div_(limit).clamp_min_(1.0).float()
        torch._foreach_add_([self.steps] if len(counts) == len(self.counts) else counts, 1)
        torch._fused_adamw_(
            *(weights, gradients, means, squares, (), counts),
            lr=rate,
            beta1=0.9,
            beta2=0.999,
            weight_decay=self.settings.weight_decay,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
            grad_scale=excess,
        )

    def drop_gradients(self) -> None:
        for parameter in self.parameters:
            parameter.grad = None

    def state(self) -> list[Tensor]:
        """The live tensors: copy into them to restore."""
        return [*self.means, *self.squares, self.steps]


class MovingAverage:
    """The parameters averaged over about the last twentieth of the steps so far."""

    EVERY = 4  # steps; neighbouring ones differ too little to be worth the time

    def __init__(self, model: nn.Module) -> None:
        self.parameters: list[Tensor] = [each for each in model.parameters() if each.requires_grad]
        self.values = [each.detach().clone() for each in self.parameters]

    @torch.no_grad()
    def update(self, step: int) -> None:
        """At step 0, the average starts again."""
        if step == 0:
            torch._foreach_copy_(self.values, self.parameters)
        elif step % self.EVERY == 0:
            torch._foreach_lerp_(self.values, self.parameters, min(1, 20 * self.EVERY / step))

    @contextmanager
    def in_use(self) -> Iterator[None]:
        with torch.no_grad():
            own = [each.clone() for each in self.parameters]
            torch._foreach_copy_(self.parameters, self.values)
            yield
            torch._foreach_copy_(self.parameters, own)


def _real(tensor: Tensor) -> Tensor:
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor
