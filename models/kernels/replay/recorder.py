"""Running a function while every operation that torch dispatches is noted as a call."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tag, Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from ..core.compiler.calls import Call, note, recording
from .operations import implementation


class Recording(NamedTuple):
    result: Tensor
    calls: list[Call]
    obstacles: list[str]  # operations that gave Python a value, or a size that values decide


def record(work: Callable[[], Tensor]) -> Recording:
    token, recorder = recording.set(calls := list[Call]()), _Recorder()
    try:
        with recorder:
            return Recording(work(), calls, recorder.obstacles)
    finally:
        recording.reset(token)


class _Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.obstacles: list[str] = []

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or torch would import its compiler, which takes a second

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if op.is_view or Tag.inplace_view in op.tags or _only_allocates(op):
            return op(*args, **kwargs)
        if _depends_on_values(op, args):
            self.obstacles.append(str(op))
        schema = op._schema.arguments
        values = [
            *args,
            *(kwargs.get(each.name, each.default_value) for each in schema[len(args) :]),
        ]
        if own := implementation(op, values):
            # Torch only checks the arguments and lays out the result, which is then overwritten.
            result = args[0] if op._schema.is_mutable else op(*args, **kwargs)
            own(result)
            return result if op._schema.returns else None
        result, given = op(*args, **kwargs), [*_tensors(values)]
        changed = [value for value, each in zip(values, schema, strict=True) if each.is_write]
        written = [*_tensors([result, changed])]
        again = partial(_again, op, *tree_map_only(Tensor, Tensor.detach, (args, kwargs, result)))
        note(Call(again, given + written, written))
        return result


def _only_allocates(op: Any) -> bool:
    name = op.overloadpacket.__name__
    return name.startswith(("empty", "new_empty")) or name in ("_unsafe_view", "unsafe_split")


def _depends_on_values(op: Any, args: Any) -> bool:
    if op is torch.ops.aten.index.Tensor:  # only a mask decides the size
        return any(each.dtype == torch.bool for each in _tensors(args[1]))
    return Tag.data_dependent_output in op.tags or Tag.dynamic_output_shape in op.tags


def _tensors(values: Any) -> Iterator[Tensor]:
    return (each for each in tree_leaves(values) if isinstance(each, Tensor))


def _again(op: Any, args: Any, kwargs: Any, result: Any) -> None:
    """An operation that has no kernel of ours. Its results must land where they first did."""
    new = op(*args, **kwargs)
    if isinstance(new, Tensor):
        result.copy_(new)
    elif new is not None:
        torch._foreach_copy_([*_tensors(result)], [*_tensors(new)])
