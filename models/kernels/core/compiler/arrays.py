"""Views of a running kernel's memory, indexed as NumPy's are. Nothing checks their bounds."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from .loops import Span, loop, spans
from .machine import LANES
from .program import current
from .values import ZERO, Value, convert, integers, join, where


@dataclass(frozen=True)
class Block(Span):
    """Neighbours along an array's last axis that are read or written at once, as a few vectors."""

    lanes: int  # elements in each vector

    @property
    def indices(self) -> Value:
        lane = integers(range(LANES)) if self.lanes > 1 else 0
        return join([convert(self.start + each, "i32", False) + lane for each in self.offsets])

    @property
    def offsets(self) -> range:
        return range(0, self.size, self.lanes)

    @property
    def zeros(self) -> Value:
        return join([ZERO] * len(self.offsets))

    def only(self, value: Value, otherwise: float) -> Any:
        """Replace what lies in the lanes past the block's end, before a sum or maximum."""
        ragged = self.size % self.lanes
        return where(self.indices < self.start + self.size, value, otherwise) if ragged else value


@dataclass(frozen=True)
class Array:
    """An index that leaves some axes gives a view. Any other reads or writes a `Value`."""

    pointer: str
    kind: str
    shape: tuple[Any, ...]
    strides: tuple[Any, ...]  # in numbers
    of_vectors: bool = False  # whether each element is a whole vector

    @classmethod
    def contiguous(cls, pointer: str, kind: str, shape: Sequence[Any]) -> "Array":
        strides = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
        return cls(pointer, kind, tuple(shape), strides)

    @property
    def T(self) -> "Array":
        return self.permute(*reversed(range(len(self.shape))))

    @property
    def vectors(self) -> "Array":
        """The last axis, which has `LANES` numbers, as one element."""
        return replace(self, shape=self.shape[:-1], strides=self.strides[:-1], of_vectors=True)

    @property
    def numbers(self) -> "Array":
        """The reverse of `vectors`."""
        return Array(self.pointer, self.kind, (*self.shape, LANES), (*self.strides, 1))

    @property
    def lanes(self) -> int:
        return 1 if self.of_vectors else LANES

    def permute(self, *axes: int) -> "Array":
        shape, strides = (tuple(each[axis] for axis in axes) for each in (self.shape, self.strides))
        return replace(self, shape=shape, strides=strides)

    def reshape(self, *shape: Any) -> "Array":
        """Only for a contiguous array."""
        return Array.contiguous(self.pointer, self.kind, shape)

    def unflatten(self, outer: Any, inner: Any) -> "Array":
        """The first axis as two."""
        shape, strides = (outer, inner, *self.shape[1:]), (inner * self.strides[0], *self.strides)
        return replace(self, shape=shape, strides=strides)

    def add(self, other: "Array") -> None:
        require_equal(self.shape, other.shape)
        for cell in cells(self):
            self[cell] += other[cell]

    def __getitem__(self, index: Any) -> Any:
        view, block = self._view(index)
        if block:
            return join([view._load(*each) for each in view._vectors(block)])
        return view if view.shape else view._load(view.pointer, LANES * self.of_vectors)

    def __setitem__(self, index: Any, new: Any) -> None:
        view, block = self._view(index)
        if view.shape and not block:
            if isinstance(new, Array):
                require_equal(view.shape, new.shape)
            for cell in cells(view):
                view[cell] = new[cell] if isinstance(new, Array) else new
            return
        places = view._vectors(block) if block else [(view.pointer, LANES * self.of_vectors)]
        value, program = convert(new, self.kind, places[0][1] > 0), current.get()
        if self.pointer in program.owners:
            program.written.add(program.owners[self.pointer])
        names = [*value.names] * (len(places) // len(value.names))
        for name, (pointer, count) in zip(names, places, strict=True):
            text = f"store {value.type} {name}, ptr {pointer}, align 4"
            if count % LANES:
                arguments = (value.type, name), *_masked(pointer, count)
                text = program.call("void", f"masked.store.v{LANES}f32.p0", *arguments)
            program.lines.append(text)

    def _view(self, index: Any) -> tuple["Array", Block | None]:
        index = index if isinstance(index, tuple) else (index,)
        pointer, shape, strides = self.pointer, [], []
        for axis, each in enumerate(index):
            if isinstance(each, slice):
                start, stop = each.start, each.stop
                start = 0 if start is None else start
                each = Span(start, (self.shape[axis] if stop is None else stop) - start)
            if isinstance(each, Span):
                shape.append(each.size)
                strides.append(self.strides[axis])
                each = each.start
            pointer = self._advance(pointer, each * self.strides[axis])
        rest = self.shape[len(index) :], self.strides[len(index) :]
        view = Array(pointer, self.kind, (*shape, *rest[0]), (*strides, *rest[1]), self.of_vectors)
        return view, index[-1] if isinstance(index[-1], Block) else None

    def _advance(self, pointer: str, numbers: Any) -> str:
        offset, program = convert(numbers, "i64", False).names[0], current.get()
        if offset == "0":
            return pointer
        advanced = program.compute(f"getelementptr {self.kind}, ptr {pointer}, i64 {offset}")
        if pointer in program.owners:
            program.owners[advanced] = program.owners[pointer]
        return advanced

    def _vectors(self, block: Block) -> list[tuple[str, int]]:
        """Where each vector of a block starts, and how many numbers it has."""
        (stride,) = self.strides
        assert self.of_vectors or stride == 1, "a vector's numbers must lie side by side"
        counts = (LANES if self.of_vectors else min(LANES, block.size - i) for i in block.offsets)
        pointers = (self._advance(self.pointer, each * stride) for each in block.offsets)
        return list(zip(pointers, counts, strict=True))

    def _load(self, pointer: str, count: int) -> Value:
        """A vector with `count` numbers and then zeros, or a scalar for a count of 0."""
        zero, program = convert(0, self.kind, count > 0), current.get()
        text = f"load {zero.type}, ptr {pointer}, align 4"
        if count % LANES:
            arguments = *_masked(pointer, count), (zero.type, zero.names[0])
            text = program.call(zero.type, f"masked.load.v{LANES}f32.p0", *arguments)
        return Value(self.kind, count > 0, [program.read(text)])


def _masked(pointer: str, count: int) -> tuple[tuple[str, object], ...]:
    lanes = ", ".join(f"i1 {int(lane < count)}" for lane in range(LANES))
    return ("ptr", pointer), ("i32", 4), (f"<{LANES} x i1>", f"<{lanes}>")


def require_equal(ours: Sequence[Any], theirs: Sequence[Any]) -> None:
    """Refuse sizes that differ, as far as tracing knows them."""
    for a, b in zip(ours, theirs, strict=True):
        if isinstance(a, int) and isinstance(b, int) and a != b:
            raise RuntimeError(f"Expected a size of {a}, but got {b}")


def empty(*shape: int, kind: str = "float") -> Array:
    """Scratch memory of this thread, for numbers of four bytes."""
    program = current.get()
    pointer = program.compute(f"getelementptr i8, ptr %scratch, i64 {program.scratch}")
    program.scratch += 64 * math.ceil(math.prod(shape) / 16)
    return Array.contiguous(pointer, kind, shape)


def aligned(*shape: int) -> Any:
    """Scratch memory in which each row starts with a whole vector."""
    padded = empty(*shape[:-1], LANES * math.ceil(shape[-1] / LANES))
    return replace(padded, shape=shape)


def blocks(array: Array, vectors: int = 4) -> Iterator[Block]:
    """Loop over the last axis, that many vectors at a time."""
    for span in spans(array.shape[-1], vectors * array.lanes):
        yield Block(span.start, span.size, array.lanes)


def indices(shape: Sequence[Any]) -> Iterator[tuple[Any, ...]]:
    """Nested loops, as `np.ndindex`."""
    if not shape:
        yield ()
        return
    for first in loop(shape[0]):
        for rest in indices(shape[1:]):
            yield first, *rest


def cells(array: Array) -> Iterator[tuple[Any, ...]]:
    """Loop over a whole array: an index for each axis but the last, and a block for that."""
    for row in indices(array.shape[:-1]):
        for block in blocks(array):
            yield *row, block
