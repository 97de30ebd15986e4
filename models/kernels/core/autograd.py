"""Joining a kernel's forward and backward passes to autograd.

The kernels give first derivatives. When those are differentiated in turn, or batched, the backward
pass runs through the operator's reference instead, so derivatives of every order are right.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .dispatch import transforming

Gradients = Sequence[Tensor | None]


@dataclass(frozen=True)
class Operator:
    """Called with tensors by position and settings by name, as its three functions are.

    - `reference(*tensors, **settings)` gives the output in stock torch, with the same dropout.
    - `forward(taped, *tensors, **settings)` gives the output and, if `taped`, the tape: the
      tensors that the backward pass needs besides the inputs.
    - `backward(needed, tape, *d_outputs, *tensors, **settings)` gives each tensor's gradient. It
      may give None where `needed` is false.
    """

    reference: Callable[..., Any]
    forward: Callable[..., tuple[Any, Sequence[Tensor]]]
    backward: Callable[..., Gradients]

    def __call__(self, *tensors: Tensor, **settings: Any) -> Any:
        if torch.is_grad_enabled() and any(each.requires_grad for each in tensors):
            return FusedOperator.apply(self, settings, *tensors)  # type: ignore[no-untyped-call]
        return self.forward(False, *tensors, **settings)[0]


class FusedOperator(torch.autograd.Function):
    """The name under which a kernel shows in torch's profiler."""

    @staticmethod
    def forward(ctx: Any, operator: Operator, settings: dict[str, Any], *tensors: Tensor) -> Any:
        output, tape = operator.forward(True, *tensors, **settings)
        ctx.operator, ctx.settings = operator, settings
        ctx.save_for_backward(*tensors, *tape)
        return output

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor) -> Any:
        needed, saved = ctx.needs_input_grad[2:], ctx.saved_tensors
        tensors, tape = saved[: len(needed)], saved[len(needed) :]
        batched = not all(map(torch._C._has_storage, d_outputs))
        if torch.is_grad_enabled() or transforming() or batched:
            return None, None, *_differentiable_gradients(ctx, needed, tensors, d_outputs)
        return (
            None,
            None,
            *ctx.operator.backward(needed, tape, *d_outputs, *tensors, **ctx.settings),
        )


def _differentiable_gradients(
    ctx: Any, needed: Sequence[bool], tensors: Sequence[Tensor], d_outputs: Sequence[Tensor]
) -> Gradients:
    with torch.enable_grad():
        # Without these views, an input that another was computed from would be counted twice.
        inputs = [each.view_as(each) for each in tensors]
        output = ctx.operator.reference(*inputs, **ctx.settings)
    wanted = [each for each, need in zip(inputs, needed, strict=True) if need]
    graph = torch.is_grad_enabled()
    found = iter(
        torch.autograd.grad(output, wanted, d_outputs, create_graph=graph, allow_unused=True)
    )
    return [next(found) if need else None for need in needed]
