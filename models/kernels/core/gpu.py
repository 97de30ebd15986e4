"""What the Triton kernels share. All their products are in float32, never in TF32.

Triton's sizes are powers of two, so vectors and matrices are padded with zeros.
"""
# mypy: allow-untyped-decorators

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor


def launch(kernel: Any, grid: tuple[int, ...], *arguments: Any, **options: int) -> None:
    """Start `kernel` on the GPU that holds its first argument.

    Inputs are made contiguous, and outputs must be so already.
    """
    dense = [each.contiguous() if isinstance(each, Tensor) else each for each in arguments]
    with torch.cuda.device_of(dense[0]):
        kernel[grid](*dense, enable_fp_fusion=True, **options)


def try_a_kernel(device: torch.device) -> None:
    launch(_clear, (1,), torch.empty(1, device=device))


@triton.jit
def _clear(pointer: tl.tensor) -> None:
    tl.store(pointer, 0.0)


def outer_sum(left: Tensor, right: Tensor) -> Tensor:
    """The sum of outer products over windows and steps, which is a linear map's gradient."""
    return left.flatten(0, 1).T @ right.flatten(0, 1)


@triton.jit
def tanh(x: tl.tensor) -> tl.tensor:
    return 2 * tl.sigmoid(2 * x) - 1


@triton.jit
def load_vector(pointer: tl.tensor, size: tl.constexpr) -> tl.tensor:
    index = tl.arange(0, triton.next_power_of_2(size))
    return tl.load(pointer + index, index < size, other=0.0)


@triton.jit
def store_vector(pointer: tl.tensor, size: tl.constexpr, vector: tl.tensor) -> None:
    index = tl.arange(0, vector.shape[0])
    tl.store(pointer + index, vector, index < size)


@triton.jit
def load_matrix(pointer: tl.tensor, rows: tl.constexpr, columns: tl.constexpr) -> tl.tensor:
    row = tl.arange(0, triton.next_power_of_2(rows))[:, None]
    column = tl.arange(0, triton.next_power_of_2(columns))[None, :]
    offset = row * columns + column
    return tl.load(pointer + offset, (row < rows) & (column < columns), other=0.0)
