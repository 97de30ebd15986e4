"""Torch's operations in terms of the strided kernels. Any other is left to torch."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from operator import add, mul, neg, truediv
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from ..core.compiler import maximum, where
from ..core.functions import exp, gelu, sigmoid, tanh
from . import adamw
from .strided import Formula, assign, flip, identity, multiply, select_rows, total

# Each takes the operation's arguments, in the order of its schema.
_FORMULAS: dict[str, Formula] = {
    "abs": abs,
    "add": lambda a, b, alpha: a + alpha * b,
    "addcmul": lambda a, b, c, value: a + value * b * c,
    "clamp_min": maximum,
    "div": truediv,
    "mul": mul,
    "neg": neg,
    "relu": lambda x: maximum(x, 0.0),
    "sgn": lambda x: where(x > 0.0, 1.0, where(x < 0.0, -1.0, 0.0 * x)),
    "sigmoid": sigmoid,
    "sigmoid_backward": lambda d, y: d * y * (1.0 - y),
    "silu": lambda x: x * sigmoid(x),
    "silu_backward": lambda d, x: d * sigmoid(x) * (1.0 + x * (1.0 - sigmoid(x))),
    "sqrt": lambda x: x.sqrt(),
    "sub": lambda a, b, alpha: a - alpha * b,
    "tanh": tanh,
    "tanh_backward": lambda d, y: d * (1.0 - y * y),
    "threshold_backward": lambda d, x, threshold: where(x <= threshold, 0.0, d),
}
# Each takes the result and then the arguments, and applies if its condition holds for those.
_OTHERS: dict[str, tuple[Callable[..., None], Callable[..., bool]]] = {}
_VARIANTS = "default", "Tensor", "Scalar", "Tensor_Scalar", "dim", "dim_IntList", "tensor_lr"
_MEAN = 1  # torch's number for that reduction of a loss


def implementation(op: Any, values: Sequence[Any]) -> Callable[[Any], None] | None:
    """What fills the operation's result, if we have a kernel for these arguments."""
    name, variant = op.overloadpacket.__name__, op._overloadname
    # The rows to select are the only tensor that is not of floats.
    operands = values[:1] if name == "index_select" else values
    if op.namespace != "aten" or variant not in _VARIANTS or not covered(operands):
        return None
    if formula := _FORMULAS.get(name.removesuffix("_")):
        return lambda out: assign(out, formula, *values)
    fill, applies = _OTHERS.get(name, (None, None))
    return (lambda out: fill(out, *values)) if fill and applies and applies(*values) else None


def covered(values: Any) -> bool:
    """Whether the kernels can read and write every tensor among these."""
    return all(map(_plain, tensors_in(values)))


def _plain(x: Tensor) -> bool:
    floats = x.dtype == torch.float32 and x.is_cpu and x.layout == torch.strided
    return floats and x.numel() > 0 and not x.is_neg()  # such a view negates what its memory holds


def tensors_in(values: Any) -> list[Tensor]:
    return [each for each in tree_leaves(values) if isinstance(each, Tensor)]


def _implements(
    *names: str, when: Callable[..., bool] = lambda *values: True
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    def register(fill: Callable[..., None]) -> Callable[..., None]:
        _OTHERS.update(dict.fromkeys(names, (fill, when)))
        return fill

    return register


@_implements("clone", "_to_copy")
def _copy(out: Tensor, x: Tensor | float, *options: Any) -> None:
    assign(out, identity, x)


@_implements("copy_")
def _overwrite(out: Tensor, _: Tensor, x: Tensor, *options: Any) -> None:
    _copy(out, x)


@_implements("zeros", "new_zeros", "zeros_like", "zero_")
def _zero(out: Tensor, *options: Any) -> None:
    _copy(out, 0)


@_implements("ones_like")
def _one(out: Tensor, *options: Any) -> None:
    _copy(out, 1)


@_implements("pow", when=lambda x, exponent: isinstance(x, Tensor) and exponent in (1, 2))
def _power(out: Tensor, x: Tensor, exponent: float) -> None:
    assign(out, mul, x, x if exponent == 2 else 1)


@_implements("cat")
def _cat(out: Tensor, parts: Sequence[Tensor], axis: int) -> None:
    places = out.split([each.shape[axis] for each in parts], axis)
    for place, part in zip(places, parts, strict=True):
        _copy(place, part)


@_implements("stack")
def _stack(out: Tensor, parts: Sequence[Tensor], axis: int) -> None:
    _cat(out, [each.unsqueeze(axis) for each in parts], axis)


@_implements("flip", when=lambda x, axes: x.dim() > 0)
def _flip(out: Tensor, x: Tensor, axes: Sequence[int]) -> None:
    flip(out, x, axes)


@_implements("roll", when=lambda x, shifts, axes: len(axes) == 1)
def _roll(out: Tensor, x: Tensor, shifts: Sequence[int], axes: Sequence[int]) -> None:
    front, back = x.tensor_split([-shifts[0] % x.shape[axes[0]]], axes[0])
    _cat(out, [back, front], axes[0])


@_implements("constant_pad_nd")
def _pad(out: Tensor, x: Tensor, margins: Sequence[int], value: float) -> None:
    """A negative margin cuts."""
    _copy(out, value)
    for axis, (before, after) in enumerate(zip(margins[::2], margins[1::2], strict=True), 1):
        kept = x.shape[-axis] + min(before, 0) + min(after, 0)
        out, x = out.narrow(-axis, max(before, 0), kept), x.narrow(-axis, max(-before, 0), kept)
    _copy(out, x)


def _whole_rows(x: Tensor, axis: int, rows: Tensor) -> bool:
    return axis == 0 and x.dim() > 0 and x[0].is_contiguous() and rows.stride() == (1,)


@_implements("index_select", when=_whole_rows)
def _index_select(out: Tensor, x: Tensor, axis: int, rows: Tensor) -> None:
    select_rows(out, x, rows)


def _through_view(view: Any, out: Tensor, d_view: Tensor, sizes: Any, *arguments: Any) -> None:
    _zero(out)
    assign(view(out, *arguments), identity, d_view, combine=add)


for _view in "select", "slice", "unfold":
    _implements(f"{_view}_backward")(partial(_through_view, getattr(torch.ops.aten, _view)))


@_implements("sum")
def _sum(out: Tensor, x: Tensor, axes: Sequence[int] | None = None, *options: Any) -> None:
    total(_kept(out, x, axes), identity, x)


@_implements("mean")
def _mean(out: Tensor, x: Tensor, axes: Sequence[int] | None = None, *options: Any) -> None:
    total(_kept(out, x, axes), mul, x, out.numel() / x.numel())


def _kept(out: Tensor, x: Tensor, axes: Any) -> Tensor:
    """A reduction's result with the axes that it has lost. Without axes, it has lost all."""
    lost = axes if isinstance(axes, list) and axes else range(x.dim())
    return out.view([1 if {i, i - x.dim()} & {*lost} else size for i, size in enumerate(x.shape)])


def _square(x: Any) -> Any:
    return x * x


@_implements("_foreach_norm", when=lambda tensors, order, *options: order == 2)
def _norms(outs: Sequence[Tensor], tensors: Sequence[Tensor], *options: Any) -> None:
    for out, x in zip(outs, tensors, strict=True):
        total(out, _square, x)
        assign(out, _FORMULAS["sqrt"], out)


@_implements("linalg_vector_norm", when=lambda x, order, axes, *options: (order, axes) == (2, None))
def _norm(out: Tensor, x: Tensor, *options: Any) -> None:
    _norms([out], [x])


@_implements("gelu", when=lambda x, approximation: approximation == "none")
def _gelu(out: Tensor, x: Tensor, approximation: str) -> None:
    assign(out, _gelu_value, x)


def _gelu_value(x: Any) -> Any:
    return gelu(x)[0]


def _exp_below(x: Any, top: Any) -> Any:
    return where(x < top - 80.0, 0.0, exp(x - top))


@_implements("_softmax", when=lambda x, axis, to_float: x.dim() > 0)
def _softmax(out: Tensor, x: Tensor, axis: int, to_float: bool) -> None:
    each = torch.empty_like(x.narrow(axis, 0, 1))
    _copy(each, -math.inf)
    assign(each, identity, x, combine=maximum)
    assign(out, _exp_below, x, each)
    total(each, identity, out)
    assign(out, truediv, out, each)


def _inverse_root(variance: Any, epsilon: Any) -> Any:
    return 1.0 / (variance + epsilon).sqrt()


def _normalised(x: Any, mean: Any, scale: Any, weight: Any, bias: Any) -> Any:
    return (x - mean) * scale * weight + bias


@_implements("native_layer_norm", when=lambda *values: not any(each is None for each in values))
def _layer_norm(outs: Sequence[Tensor], x: Tensor, sizes: Any, *parameters: Any) -> None:
    (out, mean, scale), (weight, bias, epsilon) = outs, parameters
    total(mean, mul, x, 1 / weight.numel())
    total(scale, _squared_error, x, mean, 1 / weight.numel())
    assign(scale, _inverse_root, scale, epsilon)
    assign(out, _normalised, x, mean, scale, weight, bias)


def _squared_error(x: Any, target: Any, share: Any) -> Any:
    return _square(x - target) * share


@_implements("mse_loss", when=lambda x, target, reduction: reduction == _MEAN)
def _mse(out: Tensor, x: Tensor, target: Tensor, reduction: int) -> None:
    total(out, _squared_error, x, target, 1 / x.numel())


def _error_slope(d: Any, x: Any, target: Any, share: Any) -> Any:
    return (x - target) * share * d


@_implements("mse_loss_backward", when=lambda d, x, target, reduction: reduction == _MEAN)
def _mse_backward(out: Tensor, d: Tensor, x: Tensor, target: Tensor, reduction: int) -> None:
    assign(out, _error_slope, d, x, target, 2 / x.numel())


@_implements("dot")
def _dot(out: Tensor, a: Tensor, b: Tensor) -> None:
    total(out, mul, a, b)


@_implements("mv")
def _mv(out: Tensor, a: Tensor, b: Tensor) -> None:
    multiply(out[:, None], a, b[:, None])


@_implements("mm", "bmm")
def _mm(out: Tensor, a: Tensor, b: Tensor) -> None:
    multiply(out, a, b)


def _scaled_sum(a: Any, b: Any, beta: Any, alpha: Any) -> Any:
    return beta * a + alpha * b


@_implements("addmm", "baddbmm", when=lambda start, a, b, beta, alpha: beta != 0)
def _addmm(out: Tensor, start: Tensor, a: Tensor, b: Tensor, beta: float, alpha: float) -> None:
    multiply(out, a, b)
    assign(out, _scaled_sum, start, out, beta, alpha)


@_implements("_foreach_add_", when=lambda tensors, other, *options: type(other) in (int, float))
def _add_to_each(_: Any, tensors: Sequence[Tensor], number: float) -> None:
    for each in tensors:
        assign(each, identity, number, combine=add)


@_implements("_fused_adamw_", when=lambda *values: not any([values[11], values[12], values[14]]))
def _adamw(_: Any, *values: Any) -> None:
    """Without amsgrad, maximize or found_inf. The gradients are left unscaled."""
    *tensors, _, steps = values[:6]
    settings = adamw.Settings._make([*values[6:11], 1.0 if values[13] is None else values[13]])
    for weight, gradient, mean, square, step in zip(*tensors, steps, strict=True):
        adamw.update(weight, gradient, mean, square, step, settings)
