"""The operator for a layer with a weight and a bias that treats each row of its input alone."""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor

from .autograd import Gradients, Operator
from .compiler import kernel
from .dispatch import fused_on_cpu
from .memory import buffer, zeros

Layer = Callable[[Tensor, Tensor, Tensor], Tensor]


def layer(
    reference: Layer, forward: Callable[..., None], backward: kernel, axis: int = -1
) -> Layer:
    """A row is the axes from `axis` on. In the output, that axis is as long as the bias."""

    def run(taped: bool, x: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, tuple[()]]:
        rows, out = (
            x.flatten(0, axis - 1),
            buffer(*x.shape[:axis], *bias.shape, *x.shape[axis:][1:]),
        )
        forward(rows.shape[0], rows, weight, bias, out.flatten(0, axis - 1))
        return out, ()

    def gradients(needed: Sequence[bool], tape: Any, d_out: Tensor, *inputs: Tensor) -> Gradients:
        x, weight, bias = inputs
        d_x, sums = buffer(*x.shape), zeros(weight, bias)
        rows = tuple(each.flatten(0, axis - 1) for each in (x, d_out, d_x))
        backward(rows[0].shape[0], rows, weight, sums, needed[0], any(needed[1:]))
        return d_x, *sums

    fused = Operator(reference, run, gradients)
    return lambda x, weight, bias: (fused if fused_on_cpu(x) else reference)(x, weight, bias)
