"""Loops, branches and variables of a running kernel. Python runs each body once, to trace it."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from .program import current
from .values import Index, Value, convert, minimum


class Variable:
    """A value that changes within a loop or branch. It lives in registers."""

    def __init__(self, first: Value | float) -> None:
        program = current.get()
        kind = "float" if isinstance(first, float) else "i64"
        self._like = first if isinstance(first, Value) else convert(first, kind, False)
        self._places = [f"%{program.name()}" for _ in self._like.names]
        program.variables += (f"{each} = alloca {self._like.type}" for each in self._places)
        self.value = self._like

    @property
    def value(self) -> Value:
        like, read = self._like, current.get().read
        names = [read(f"load {like.type}, ptr {each}") for each in self._places]
        return Value(like.kind, like.vector, names)

    @value.setter
    def value(self, new: Value) -> None:
        pairs = zip(new.names, self._places, strict=True)
        current.get().lines += (f"store {self._like.type} {x}, ptr {at}" for x, at in pairs)


@dataclass(frozen=True)
class Span:
    """A slice whose size can be known while tracing, even if its start is not."""

    start: Any
    size: Any


def when(condition: Value) -> AbstractContextManager[None]:
    return current.get().branch(condition.names[0])


def loop(first: Any, stop: Any = None, step: Any = 1) -> Iterator[Any]:
    """`range`, with a positive step. A variable as `stop` is read anew on each turn."""
    first, stop = (0, first) if stop is None else (first, stop)
    if all(isinstance(each, int) for each in (first, stop, step)) and stop <= first + step:
        yield from range(first, stop, step)
        return
    program, counter = current.get(), Variable(first)
    top = program.name()
    program.lines.append(f"br label %{top}\n{top}:")
    index = counter.value
    running = index < (stop.value if isinstance(stop, Variable) else stop)
    with program.branch(running.names[0], then=top):
        yield index
        counter.value = index + step


def chunks(start: Index, stop: Index, size: Index) -> Iterator[Span]:
    """Cover `range(start, stop)` with spans of `size`, of which the last may be shorter."""
    for first in loop(start, stop, size):
        yield Span(first, minimum(stop - first, size))


def spans(count: Index, size: int) -> Iterator[Span]:
    """Cover `range(count)` with spans whose sizes are known. The body is traced for each size."""
    for start in loop(0, count - count % size, size):
        yield Span(start, size)
    yield from leftovers(count, size)


def leftovers(count: Index, size: int) -> Iterator[Span]:
    """The last of those spans, which are shorter than `size`."""
    whole = count - count % size
    if isinstance(count, int):
        yield from [Span(whole, count % size)] * (count % size > 0)
    elif size > 1:
        for rest in spans(count % size, min(size // 2, 4)):
            yield Span(whole + rest.start, rest.size)
