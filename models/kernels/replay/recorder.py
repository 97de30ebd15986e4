"""Running a function while every operation that torch dispatches is noted as a call."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tag, Tensor, UntypedStorage
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from ..core.compiler.calls import Call, recording
from ..core.memory import Pool
from .operations import covered, implementation, tensors_in

_SMALL = 256  # bytes, which are not worth lending


class Noted(NamedTuple):
    """A call, with the addresses of the storages that it touches and of those that it writes."""

    run: Callable[[], object]
    touched: set[int]
    written: set[int]


def storages(tensors: Sequence[Tensor]) -> set[int]:
    return {each.untyped_storage().data_ptr() for each in tensors}


class _Memory(Pool):
    """All that a replay touches. What the work has finished with is lent again, while in cache."""

    def __init__(self) -> None:
        super().__init__()
        self.owners: dict[int, Any] = {}  # by address

    def allocate(self, size: int) -> Any:
        block = super().allocate(size)
        self.owners[block.ctypes.data] = block
        return block

    def like(self, tensor: Tensor) -> Tensor:
        size = tensor.untyped_storage().nbytes()
        if size < _SMALL or not tensor.is_cpu:
            return tensor
        return self.lend(size).view(tensor.dtype).as_strided(tensor.shape, tensor.stride())

    def keep(self, tensor: Tensor) -> None:
        self.owners.setdefault(tensor.untyped_storage().data_ptr(), tensor.untyped_storage())

    def moved(self) -> bool:
        """Whether a storage has given up memory that a call points to."""
        kept = ((at, each) for at, each in self.owners.items() if isinstance(each, UntypedStorage))
        return any(at and at != each.data_ptr() for at, each in kept)


class _Exports(TorchFunctionMode):
    """Notes the ways out of torch that dispatch no operation."""

    obstacle: str | None = None

    def __torch_function__(self, call: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if call in (Tensor.tolist, Tensor.numpy, Tensor.__array__):
            self.obstacle = f"`{call.__name__}` reads a tensor's values"
        return call(*args, **kwargs or {})


class Recorder(TorchDispatchMode):
    """Unless it may `reuse` memory, every result stays where it was put."""

    def __init__(self, reuse: bool) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.calls: list[Noted] = []
        self.obstacle: str | None = None  # why the calls cannot be made again
        self._memory, self._reuse = _Memory(), reuse

    def record(self, work: Callable[[], Tensor]) -> Tensor:
        token = recording.set(self._note)
        try:
            with self, _Exports() as exports:
                result = work()
        finally:
            recording.reset(token)
        self.obstacle = self.obstacle or exports.obstacle
        if self._memory.moved():
            self.obstacle = "it enlarges a tensor that it has used"
        return result

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or torch would import its compiler, which takes a second

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if op is torch.ops.aten.lift_fresh.default:
            op = torch.ops.aten.clone.default  # `torch.tensor` must start from its numbers again
        kwargs, name = kwargs or {}, op.overloadpacket.__name__
        if op.is_view or Tag.inplace_view in op.tags or name in ("_unsafe_view", "unsafe_split"):
            return op(*args, **kwargs)
        if name.startswith(("empty", "new_empty")):
            return self._placed(op(*args, **kwargs))
        if _depends_on_values(op, args):
            self.obstacle = self.obstacle or f"{op} reads a tensor's values"
        schema = op._schema.arguments
        defaults = (kwargs.get(each.name, each.default_value) for each in schema[len(args) :])
        values = [*args, *defaults]
        own = implementation(op, values)
        if own and op._schema.is_mutable:
            own(args[0])
            return args[0] if op._schema.returns else None
        result = op(*args, **kwargs)
        if own and covered(result):
            # Torch has only checked the arguments and laid out the result, which ours now fills.
            own(result := self._placed(result))
            return result
        changed = [value for value, each in zip(values, schema, strict=True) if each.is_write]
        written = tensors_in([result, changed])
        again = partial(_again, op, *tree_map_only(Tensor, Tensor.detach, (args, kwargs, result)))
        self._note(Call(again, [*tensors_in(values), *written], written))
        return result

    def _placed(self, result: Any) -> Any:
        return tree_map_only(Tensor, self._memory.like, result) if self._reuse else result

    def _note(self, call: Call) -> None:
        for each in call.tensors:
            self._memory.keep(each)
        self.calls.append(Noted(call.run, storages(call.tensors), storages(call.written)))


def _depends_on_values(op: Any, args: Any) -> bool:
    if op is torch.ops.aten.index.Tensor:  # only a mask decides the size
        return any(each.dtype == torch.bool for each in tensors_in(args[1]))
    return Tag.data_dependent_output in op.tags or Tag.dynamic_output_shape in op.tags


def _again(op: Any, args: Any, kwargs: Any, result: Any) -> None:
    """An operation that has no kernel of ours. Its results must land where they first did."""
    new = op(*args, **kwargs)
    if isinstance(new, Tensor):
        result.copy_(new)
        return
    for place, each in zip(tree_leaves(result), tree_leaves(new), strict=True):
        if isinstance(place, Tensor):  # without gradients, an LSTM gave None for its tape
            place.copy_(each)
