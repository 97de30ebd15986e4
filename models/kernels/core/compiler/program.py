"""The text of the LLVM function that is being written."""

from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count
from typing import Any


class Program:
    """One function, `run(arguments, scratch)`, to which tracing a kernel appends instructions."""

    def __init__(self) -> None:
        self.scratch = 0  # bytes
        self.upcoming: Any = None  # see `prefetch`
        self.owners: dict[str, int] = {}  # by pointer, the tensor that it points into
        self.written: set[int] = set()  # the tensors that are stored to
        self.variables: list[str] = []
        self.lines: list[str] = []
        self._intrinsics: set[str] = set()
        self._results: ChainMap[str, str] = ChainMap()
        self._numbers = count()

    def __str__(self) -> str:
        # With these attributes the code calls no library, not even to copy memory.
        start = 'define void @run(ptr %arguments, ptr %scratch) nounwind "no-builtins" {'
        lines = *sorted(self._intrinsics), start, *self.variables, *self.lines, "ret void }"
        return "\n".join(lines)

    def name(self) -> str:
        return f"v{next(self._numbers)}"

    def read(self, instruction: str) -> str:
        """Append an instruction whose result depends on memory, and name that result."""
        name = f"%{self.name()}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def compute(self, instruction: str) -> str:
        """The same for one that depends on its operands alone, and so is needed only once."""
        if not (name := self._results.get(instruction)):
            name = self._results[instruction] = self.read(instruction)
        return name

    def call(self, result: str, intrinsic: str, *arguments: tuple[str, object]) -> str:
        """The instruction that calls one of LLVM's functions with (type, value) arguments."""
        function = f"{result} @llvm.{intrinsic}"
        self._intrinsics.add(f"declare {function}({', '.join(kind for kind, _ in arguments)})")
        return f"call {function}({', '.join(f'{kind} {value}' for kind, value in arguments)})"

    @contextmanager
    def branch(self, condition: str, then: str | None = None) -> Iterator[None]:
        """Code that runs if `condition` holds, and goes on at the label `then` if there is one."""
        inside, after = self.name(), self.name()
        self.lines.append(f"br i1 {condition}, label %{inside}, label %{after}\n{inside}:")
        self._results = self._results.new_child()
        yield
        self._results = self._results.parents
        self.lines.append(f"br label %{then or after}\n{after}:")


current: ContextVar[Program] = ContextVar("program")
