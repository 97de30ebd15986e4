"""Compiling kernels with numba, and the arrays that they take."""

import math
import re
import weakref
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.registry import cpu_target
from numpy.typing import NDArray
from torch import Tensor

Array = NDArray[np.float32]
Function = TypeVar("Function", bound=Callable[..., Any])

# All of fastmath but its promise of finite values: a diverged run must still show its NaNs.
_OPTIONS = {
    "fastmath": {"reassoc", "contract", "arcp", "nsz", "afn"},
    "error_model": "numpy",
    "nogil": True,
    "no_cfunc_wrapper": True,
}

# The instruction set, the name of the CPU and its features.
CPU: tuple[str, str, str] = cpu_target.target_context.codegen().magic_tuple()
_NEVER_COMPILED = ("__init__", "autograd", "dispatch", "gpu", "reference")
_LARGE = 2**18
_spares: dict[int, list[Array]] = {}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep the machine code on disk."""
    # numba files the code under this name. By itself it would miss a change to a helper in another
    # module, and two kinds of CPU that compile at once could overwrite each other's file.
    function.__qualname__ += f"_{cache_key(Path(function.__code__.co_filename).parent):x}"
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # neither the install nor the user's cache folder is writable
        return cast(Function, numba.njit(**_OPTIONS)(function))


@cache
def cache_key(folder: Path) -> int:
    """A checksum of this CPU's kind, a folder's sources and the folders that they import from."""
    paths = sorted(folder.glob("*.py"))
    source = b"".join(p.read_bytes() for p in paths if not p.name.startswith(_NEVER_COMPILED))
    imported = sorted(set(re.findall(rb"^from \.\.(\w+)", source, re.MULTILINE)))
    keys = [cache_key(folder.with_name(name.decode())) for name in imported]
    return zlib.crc32(source + repr((CPU, keys)).encode())


def helper(function: Function, inline: bool = True) -> Function:
    """Compile a function that only kernels call.

    Inlined, it lets its callers' loops vectorise. It also leaves one copy: of two, a fresh compile
    and the cache would call different ones, whose sums may run in different orders.
    """
    options = {"no_cpython_wrapper": True, "forceinline": inline, **_OPTIONS}
    return cast(Function, numba.njit(**options)(function))


def array(tensor: Tensor) -> Array:
    """A contiguous NumPy view (or copy) of a tensor, so that each kernel has one signature."""
    return tensor.detach().contiguous().numpy()


def buffer(*shape: int) -> Array:
    """An uninitialised array that starts on a cache line. Large ones are recycled."""
    size = math.prod(shape)
    padded = np.empty(size + 16, np.float32) if size < _LARGE else _recycled(size + 16)
    start = -padded.ctypes.data % 64 // 4
    return padded[start : start + size].reshape(shape)


def _recycled(size: int) -> Array:
    """Every training step asks for the same sizes, and fresh pages cost it up to a fifth."""
    try:
        block = _spares[size].pop()
    except (KeyError, IndexError):
        _spares.clear()  # so that spares never raise the peak of memory
        block = np.empty(size, np.float32)
    # Every view and tensor of the loan keeps it alive, so the block returns after the last one.
    loan = np.frombuffer(block.data, np.float32)
    weakref.finalize(loan, lambda: _spares.setdefault(size, []).append(block))
    return loan
