"""Recording a function of tensors once, and repeating its arithmetic without its Python.

This is to a CPU what a CUDA graph is to a GPU. Modules, autograd, views and allocations leave no
trace in a recording, and in a small model they take most of the time.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby

from torch import Tensor

from ...contract import ModelError
from ..core.compiler.calls import Call, Native
from .recorder import Recording, record
from .sequence import in_sequence

__all__ = ["Replay"]


class Replay:
    """Calls `work`, which reads tensors that stay in place. The next call overwrites its result.

    The first call lets `work` set itself up, the second records it, and later ones replay that. All
    three give the same bits. If only some tensors are `changing`, what doesn't depend on them is
    not computed again.
    """

    def __init__(self, work: Callable[[], Tensor], changing: Sequence[Tensor] | None = None):
        self._work, self._changing, self._set_up = work, changing, False
        self._recording: Recording | None = None  # it keeps the memory that a replay uses
        self._runs: list[Callable[[], object]] = []

    def __call__(self) -> Tensor:
        if self._recording:
            for run in self._runs:
                run()
            return self._recording.result
        result, calls, obstacles = recording = record(self._work)
        if self._set_up:
            if obstacles:
                raise ModelError(
                    f"the model is not replayable: it reads a tensor's values with {obstacles[0]}"
                )
            if self._changing:
                calls = _depending_on(self._changing, calls)
            self._recording, self._runs = recording, [*_joined(each.run for each in calls)]
        self._set_up = True
        return result


def _depending_on(changing: Sequence[Tensor], calls: list[Call]) -> list[Call]:
    """The calls that touch memory whose content may differ from one replay to the next."""
    by_torch = (each for call in calls if not isinstance(call.run, Native) for each in call.written)
    varying, count = {*map(_storage, [*changing, *by_torch])}, -1  # torch may draw random numbers
    while count < len(varying):
        count, needed, read = len(varying), [], set[int]()
        for call in calls:
            touched, written = {*map(_storage, call.tensors)}, {*map(_storage, call.written)}
            if touched & varying or written & read:
                needed.append(call)
                varying |= written
                read |= touched
    return needed


def _storage(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def _joined(runs: Iterable[Callable[[], object]]) -> Iterator[Callable[[], object]]:
    """Neighbouring kernels as one call."""
    for native, group in groupby(runs, lambda run: isinstance(run, Native)):
        neighbours = [*group]
        yield from [in_sequence(neighbours)] if native else neighbours
