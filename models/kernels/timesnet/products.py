"""A matrix product whose rounding does not depend on the sizes of its operands.

BLAS picks its order of summation by shape, so a window's result there varies with the batch size.
"""

from typing import Any

import numpy as np
from numpy import float32 as f32
from torch import Tensor
from torch.autograd.function import once_differentiable

from ..core.dispatch import Fused, fused_on_cpu
from ..core.jit import Array, array, kernel
from ..core.matmul import add_matmul, matmul
from ..core.threads import across_threads, summed


def ordered_matmul(matrix: Tensor, stack: Tensor) -> Tensor:
    """(rows, depth) times each of (count, depth, columns)."""
    product: Tensor = _Product.apply(matrix, stack) if fused_on_cpu(stack) else matrix @ stack
    return product


class _Product(Fused):
    @staticmethod
    def forward(ctx: Any, matrix: Tensor, stack: Tensor) -> Tensor:
        ctx.save_for_backward(matrix, stack)
        return _product(matrix, False, stack)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor]:
        matrix, stack = ctx.saved_tensors

        def share(part: slice) -> list[Tensor]:
            total = matrix.new_zeros(matrix.shape)
            _add_outer_products(array(grad[part]), array(stack[part]), total.numpy())
            return [total]

        d_matrix = None
        if ctx.needs_input_grad[0]:
            (d_matrix,) = summed(across_threads(share, len(stack)))
        return d_matrix, _product(matrix, True, grad)


def _product(matrix: Tensor, transposed: bool, stack: Tensor) -> Tensor:
    out = stack.new_empty(len(stack), matrix.shape[transposed], stack.shape[2])
    left, right, result = array(matrix), array(stack), out.numpy()
    across_threads(lambda part: _multiply(left, transposed, right[part], result[part]), len(stack))
    return out


@kernel
def _multiply(matrix: Array, transposed: bool, stack: Array, out: Array) -> None:
    for i in range(len(stack)):
        matmul(matrix.T if transposed else matrix, stack[i], out[i])


@kernel
def _add_outer_products(grad: Array, stack: Array, total: Array) -> None:
    _, depth, columns = stack.shape
    transposed = np.empty((columns, depth), f32)
    for i in range(len(stack)):
        for row in range(depth):
            for column in range(columns):
                transposed[column, row] = stack[i, row, column]
        add_matmul(grad[i], transposed, total)
