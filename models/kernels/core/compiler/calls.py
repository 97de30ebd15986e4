"""Calls that are bound to their memory, so that they can be recorded and made again."""

import ctypes
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple

from torch import Tensor


@dataclass(slots=True)
class Native:
    """A compiled function, its packed arguments, and the address of its scratch memory."""

    function: Any
    words: Any
    scratch: int

    def __call__(self) -> None:
        self.function(self.words, self.scratch)

    @property
    def addresses(self) -> list[int | None]:
        pointers = (ctypes.cast(each, ctypes.c_void_p) for each in (self.function, self.words))
        return [*(each.value for each in pointers), self.scratch]


class Call(NamedTuple):
    """It uses the memory of its `tensors`, and changes those that are `written`."""

    run: Callable[[], object]
    tensors: Sequence[Tensor]
    written: Sequence[Tensor]


# What is told of each call, while something is being recorded.
recording: ContextVar[Callable[[Call], None] | None] = ContextVar("recording", default=None)
