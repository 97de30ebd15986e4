"""Recording a function of tensors once, and repeating its arithmetic without its Python.

This is to a CPU what a CUDA graph is to a GPU. Modules, autograd, views and allocations leave no
trace in a recording, and in a small model they take most of the time.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby

from torch import Tensor

from ...contract import ModelError
from ..core.compiler.calls import Native
from .recorder import Noted, Recorder, storages
from .sequence import in_sequence

__all__ = ["Replay"]


class Replay:
    """Calls `work`, which reads tensors that stay in place. The next call overwrites its result.

    The first call lets `work` set itself up, the second records it, and later ones replay that. All
    three give the same bits. If only some tensors are `changing`, what doesn't depend on them is
    not computed again.
    """

    def __init__(self, work: Callable[[], Tensor], changing: Sequence[Tensor] = ()) -> None:
        self._work, self._changing, self._set_up = work, changing, False
        self._runs: list[Callable[[], object]] | None = None

    def __call__(self) -> Tensor:
        if self._runs is None:
            self._record()
        else:
            for run in self._runs:
                run()
        return self._result

    def _record(self) -> None:
        self._recorder = recorder = Recorder(reuse=not self._changing)  # it owns the memory
        self._result, calls = recorder.record(self._work), recorder.calls
        if self._set_up:
            if recorder.obstacle:
                raise ModelError(f"the model is not replayable: {recorder.obstacle}")
            needed = _depending_on(self._changing, calls) if self._changing else calls
            self._runs = [*_joined(each.run for each in needed)]
        self._set_up = True


def _depending_on(changing: Sequence[Tensor], calls: list[Noted]) -> list[Noted]:
    """The calls that touch memory whose content may differ from one replay to the next."""
    by_torch = (each.written for each in calls if not isinstance(each.run, Native))
    varying, count = storages(changing).union(*by_torch), -1  # torch may draw random numbers
    while count < len(varying):
        count, needed, read = len(varying), [], set[int]()
        for call in calls:
            if call.touched & varying or call.written & read:
                needed.append(call)
                varying |= call.written
                read |= call.touched
    return needed


def _joined(runs: Iterable[Callable[[], object]]) -> Iterator[Callable[[], object]]:
    """Neighbouring kernels as one call."""
    for native, group in groupby(runs, lambda run: isinstance(run, Native)):
        neighbours = [*group]
        yield from [in_sequence(neighbours)] if native else neighbours
