"""Calls that are bound to their memory, so that they can be recorded and made again."""

import ctypes
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import NamedTuple

from torch import Tensor


class Native(NamedTuple):
    """A compiled function with its two arguments."""

    function: Callable[[bytes, int], None]
    words: bytes
    scratch: Tensor

    def __call__(self) -> None:
        self.function(self.words, self.scratch.data_ptr())

    @property
    def addresses(self) -> list[int | None]:
        pointers = (ctypes.cast(each, ctypes.c_void_p).value for each in self[:2])  # type: ignore[arg-type]
        return [*pointers, self.scratch.data_ptr()]


class Call(NamedTuple):
    """It keeps its `tensors` alive, of which it changes those that are `written`."""

    run: Callable[[], object]
    tensors: Sequence[Tensor]
    written: Sequence[Tensor]


# Where each call is noted, while something is being recorded.
recording: ContextVar[list[Call] | None] = ContextVar("recording", default=None)


def note(call: Call) -> None:
    if (calls := recording.get()) is not None:
        # Autograd takes over a gradient that nothing else refers to, and copies any other.
        tensors, written = ([each.detach() for each in group] for group in call[1:])
        calls.append(Call(call.run, tensors, written))
