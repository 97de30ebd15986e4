"""Calling a kernel: tracing it once for each set of sizes, and spreading it over threads."""

import os
import struct
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from functools import cache, partial
from itertools import chain, count
from typing import Annotated, Any, NamedTuple, TypeVar, get_type_hints

import torch
from torch import Tensor

from . import machine
from .arrays import Array
from .calls import Call, Native, recording
from .program import Program, current
from .values import Value

# A kernel is compiled anew for other sizes of its arrays, but for the axes that these leave free.
T = TypeVar("T")
Batch = Annotated[T, 1]  # the first axis
Series = Annotated[T, 2]  # the first two
Sum = Annotated[T, 0]  # none, and each thread adds to a copy of its own
Constant = Annotated[T, -1]  # any hashable object, for each of which there is another kernel

_BYTES = torch.empty(0, dtype=torch.uint8, device="cpu")
_KINDS = {torch.float32: "float", torch.int32: "i32", torch.int64: "i64"}

# For work so small that handing it to other threads would take longer than doing it.
one_thread = ContextVar("one_thread", default=False)


class Part(NamedTuple):
    """One thread's share of the work: `range(start, stop)`."""

    start: Any
    stop: Any
    thread: Any


class _Compiled(NamedTuple):
    function: Callable[[bytes, int], None]
    scratch: int  # bytes
    written: set[int]  # the places of those tensors among the arguments that it stores to


class kernel:
    """Decorates `f(part, ...)`, which is then called as `f(count, ...)` to do `range(count)`.

    Tensors arrive as arrays, and must be contiguous if they are written to. Integers arrive as
    values. Tuples may hold either.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        self.function = function
        *hints, _ = get_type_hints(function, include_extras=True).values()
        self.free = [getattr(each, "__metadata__", [None])[0] for each in hints]
        self.compiled: dict[tuple[Any, ...], _Compiled] = {}

    def __call__(self, count: int, *arguments: Any) -> None:
        threads = min(torch.get_num_threads(), count)
        if threads <= 1 or one_thread.get():
            return _make(self.bound(Part(0, count, 0), *arguments))
        parts = [Part(count * i // threads, count * (i + 1) // threads, i) for i in range(threads)]
        summed = [free == 0 for free in self.free[1:]]
        copies = [[*map(_own_copy, arguments, summed)] for _ in parts[1:]]
        calls = map(lambda part, own: self.bound(part, *own), parts, [arguments, *copies])
        runs, tensors, written = zip(*calls, strict=True)
        _make(Call(partial(_side_by_side, *runs), [*chain(*tensors)], [*chain(*written)]))
        for own in copies:
            for total, share, add in zip(arguments, own, summed, strict=True):
                if add:
                    torch._foreach_add_(_items(total), _items(share))
        return None

    def bound(self, *arguments: Any) -> Call:
        key: list[Any] = []
        words, tensors = [], []
        for argument, free in zip(arguments, self.free, strict=True):
            for item in _items(argument):
                if free == -1:
                    key.append(item)
                elif isinstance(item, int):
                    words.append(item)
                else:
                    tensors.append(item := item.contiguous())
                    shape = (*item.shape,)
                    words += item.data_ptr(), *shape[: free or 0]
                    key += item.is_cpu, item.dtype, shape[free:]
        if not (compiled := self.compiled.get(signature := tuple(key))):
            compiled = self.compiled[signature] = self._compile(arguments)
        packed, scratch = struct.pack(f"{len(words)}q", *words), _BYTES.new_empty(compiled.scratch)
        written = [tensors[each] for each in compiled.written]
        return Call(
            Native(compiled.function, packed, scratch.data_ptr()), [*tensors, scratch], written
        )

    def _compile(self, arguments: Sequence[Any]) -> _Compiled:
        program = Program()
        token = current.set(program)
        try:
            self.function(*self._traced(arguments, program))
        finally:
            current.reset(token)
        return _Compiled(machine.load(str(program)), program.scratch, program.written)

    def _traced(self, arguments: Sequence[Any], program: Program) -> Iterator[Any]:
        """What the function sees: code that reads the words as `bound` lays them out."""
        positions, tensors = count(), count()

        def word(kind: str) -> str:
            place = program.compute(f"getelementptr i64, ptr %arguments, i64 {next(positions)}")
            return program.read(f"load {kind}, ptr {place}")

        def trace(item: Any, free: int) -> Any:
            if not isinstance(item, Tensor):
                return Value("i64", False, [word("i64")])
            if not item.is_cpu or item.dtype not in _KINDS:
                raise RuntimeError(
                    f"Expected float32 on the CPU, not {item.dtype} on {item.device}"
                )
            pointer, sizes = word("ptr"), [trace(size, 0) for size in item.shape[:free]]
            program.owners[pointer] = next(tensors)
            return Array.contiguous(pointer, _KINDS[item.dtype], (*sizes, *item.shape[free:]))

        for argument, free in zip(arguments, self.free, strict=True):
            items = (each if free == -1 else trace(each, free or 0) for each in _items(argument))
            yield _rebuilt(argument, [*items])


def _make(call: Call) -> None:
    call.run()
    if note := recording.get():
        note(call)


def _side_by_side(own: Callable[[], None], *others: Callable[[], None]) -> None:
    running = [_pool(os.getpid()).submit(each) for each in others]
    own()
    for each in running:
        each.result()


def _items(argument: Any) -> tuple[Any, ...]:
    return argument if isinstance(argument, tuple) else (argument,)


def _rebuilt(argument: Any, items: list[Any]) -> Any:
    """The reverse of `_items`."""
    return getattr(argument, "_make", tuple)(items) if isinstance(argument, tuple) else items[0]


def _own_copy(argument: Any, summed: bool) -> Any:
    return _rebuilt(argument, [*map(torch.zeros_like, _items(argument))]) if summed else argument


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since a fork inherits no threads."""
    return ThreadPoolExecutor(thread_name_prefix="kernel")
