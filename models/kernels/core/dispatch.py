"""Which implementation runs: a fused kernel or stock torch on the same weights."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

import torch
from torch import Tensor
from torch.autograd import forward_ad

_stock = ContextVar("stock", default=False)


@contextmanager
def stock_torch() -> Iterator[None]:
    """Run every module on stock torch operations, as for export or like-for-like timing."""
    token = _stock.set(True)
    try:
        yield
    finally:
        _stock.reset(token)


def fused_on_cpu(tensor: Tensor) -> bool:
    return tensor.is_cpu and _fusable(tensor)


def gpu_kernels_enabled() -> bool:
    """Whether the user has opted in to the GPU fast paths, which have never run on a GPU."""
    return os.environ.get("FLAPBENCH_GPU_KERNELS") == "1"


def fused_on_gpu(tensor: Tensor) -> bool:
    """If so, import the operator's `gpu` module, and not before: Triton may not be installed."""
    wanted = tensor.is_cuda and gpu_kernels_enabled()
    return wanted and _fusable(tensor) and _triton_runs(tensor.device)


@cache
def _triton_runs(device: torch.device) -> bool:
    """It needs Linux, a C compiler, Python's headers and a recent GPU. A trial covers them all."""
    try:
        from .gpu import try_a_kernel

        try_a_kernel(device)
    except Exception as error:
        warnings.warn(f"Triton cannot run here, so stock torch will: {error}", stacklevel=1)
        return False
    return True


def transforming() -> bool:
    """Whether forward-mode differentiation or a `torch.func` transform is under way."""
    return forward_ad._current_level >= 0 or torch._C._are_functorch_transforms_active()


def _fusable(tensor: Tensor) -> bool:
    # A tracer cannot see into a kernel, and would record its result as a constant.
    traced = torch.compiler.is_compiling() or torch.jit.is_tracing()  # type: ignore[attr-defined,no-untyped-call]
    return tensor.dtype == torch.float32 and not (traced or _stock.get() or transforming())
