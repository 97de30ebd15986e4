"""Calling many kernels with one call from Python."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..core.compiler import Array, Batch, Part, kernel, loop
from ..core.compiler.program import current


def in_sequence(natives: Sequence[Any]) -> Callable[[], object]:
    table = torch.tensor([each.addresses for each in natives])
    call = _call_each.bound(Part(0, len(table), 0), table)
    return lambda: call.run()  # the call keeps the table alive


@kernel
def _call_each(part: Part, table: Batch[Array]) -> None:
    for row in loop(part.start, part.stop):
        function, words, scratch = (table[row, i].to("ptr", "inttoptr").names[0] for i in range(3))
        current.get().lines.append(f"call void {function}(ptr {words}, ptr {scratch})")
