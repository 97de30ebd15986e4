"""The Transformer encoder layer on the CPU, for `LANES` sequences at a time."""

from collections.abc import Sequence

from torch import Tensor, nn

from ..core.autograd import Gradients, Operator
from ..core.compiler import LANES
from ..core.memory import buffer, slots, zeros
from . import reference
from .layers import padded
from .masks import Masks
from .tile import Tape, backward, forward


def encoder_layer(x: Tensor, heads: int, rate: float, *parameters: Tensor) -> Tensor:
    out: Tensor = _layer(x, *parameters, heads=heads, masks=Masks.draw(x, rate))
    return out


def _sizes(x: Tensor, parameters: Sequence[Tensor], heads: int) -> tuple[int, int, int, int]:
    return x.shape[1], heads, x.shape[2], len(parameters[4])


def _whole_tiles(x: Tensor) -> Tensor:
    """Sequences of zeros fill the last tile. With no gradient, they add nothing to any sum."""
    return nn.functional.pad(x, (0, 0, 0, 0, 0, -len(x) % LANES)) if len(x) % LANES else x


def _reference(x: Tensor, *parameters: Tensor, heads: int, masks: Masks) -> Tensor:
    tensors = iter(masks.tensors(*_sizes(x, parameters, heads)))
    return reference.encoder_layer(x, heads, lambda y: y * next(tensors), *parameters)


def _run(
    taped: bool, x: Tensor, *parameters: Tensor, heads: int, masks: Masks
) -> tuple[Tensor, list[Tensor]]:
    xs, features = _whole_tiles(x), Tape.features(*_sizes(x, parameters, heads))
    count, out = len(xs) // LANES, buffer(*xs.shape)
    memory = buffer(slots(count, taped), x.shape[1] * sum(map(padded, features)), LANES)
    forward(count, xs, parameters, heads, masks, memory, out)
    return out if xs is x else out[: len(x)].clone(), [memory]


def _gradients(
    needed: Sequence[bool],
    tape: Sequence[Tensor],
    d_out: Tensor,
    x: Tensor,
    *parameters: Tensor,
    heads: int,
    masks: Masks,
) -> Gradients:
    xs, d_outs = _whole_tiles(x), _whole_tiles(d_out)
    d_x, sums = buffer(*xs.shape), zeros(*parameters)
    backward(len(tape[0]), xs, parameters, heads, masks, *tape, d_outs, d_x, sums, any(needed[1:]))
    return d_x[: len(x)], *sums


_layer = Operator(_reference, _run, _gradients)
