"""The most memory that a call holds at once.

Allocations are counted, since the size of the process also reflects whatever ran before.
"""

import os
import sys
import tracemalloc
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate

import torch

from .rounds import Call

RESOLUTION = 16 << 10  # bytes; the interpreter's own objects come and go below it


def peak_bytes(call: Call, device: str) -> int:
    """Beyond what was allocated before the call."""
    if device != "cpu":
        before = torch.cuda.memory_allocated(device)
        torch.cuda.reset_peak_memory_stats(device)
        call()
        return torch.cuda.max_memory_allocated(device) - before
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # or the profiler logs each start and stop
    with torch.autograd.profiler.profile(profile_memory=True) as profile, _shadowing_arrays():
        call()
    assert profile.kineto_results is not None
    events = [each for each in profile.kineto_results.events() if each.name() == "[memory]"]
    events.sort(key=lambda each: each.start_ns())
    return max(accumulate((each.nbytes() for each in events), initial=0))


@contextmanager
def _shadowing_arrays() -> Iterator[None]:
    """Keep an untouched tensor as large as all that NumPy holds.

    torch's profiler sees only tensors, and tracemalloc all but tensors. Adding their two peaks
    would overstate; the shadow puts both on one timeline.
    """
    shadow = torch.empty(0, dtype=torch.uint8)

    def follow(*_: object) -> None:
        nonlocal shadow
        current, peak = tracemalloc.get_traced_memory()
        for size in (peak - before, current - before):
            if abs(size - shadow.numel()) > RESOLUTION:
                del shadow
                shadow = torch.empty(max(0, size), dtype=torch.uint8)
        tracemalloc.reset_peak()

    tracing, profiler = tracemalloc.is_tracing(), sys.getprofile()
    tracemalloc.start()
    tracemalloc.reset_peak()
    before = tracemalloc.get_traced_memory()[0]
    sys.setprofile(follow)
    try:
        yield
    finally:
        sys.setprofile(profiler)
        if not tracing:
            tracemalloc.stop()
