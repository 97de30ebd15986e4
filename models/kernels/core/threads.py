"""Spreading a kernel over threads, and joining what they return."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

import torch

Result = TypeVar("Result")


def across_threads(work: Callable[[slice], Result], count: int) -> list[Result]:
    """Call `work` on one contiguous share of `range(count)` per torch thread, in order."""
    threads = min(torch.get_num_threads(), count)
    if threads <= 1:
        return [work(slice(0, count))]
    edges = [count * thread // threads for thread in range(threads + 1)]
    first, *others = (slice(start, stop) for start, stop in pairwise(edges))
    futures = [_pool().submit(work, share) for share in others]
    return [work(first), *(future.result() for future in futures)]


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_name_prefix="kernel")


def summed(shares: Sequence[Sequence[Any]]) -> list[Any]:
    """The total of each array or tensor over the threads; a lone thread's are not copied."""
    return [sum(others, first) for first, *others in zip(*shares, strict=True)]
