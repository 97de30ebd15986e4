"""One GRU step for a few windows, forward and backward, for use inside kernels.

A window's row is `[state, 1, 1, input]`, so one product with the stacked weights gives a gate with
both its biases. `gates` is (4, windows, width): reset, update, the state's share of the candidate,
and the candidate.
"""

from numpy import float32 as f32

from ..core.jit import Array, helper
from ..core.matmul import add_matmul, matmul
from ..core.scalar import sigmoid, tanh


@helper
def copy_rows(source: Array, target: Array, width: int) -> None:
    """`target[:, :width] = source[:, :width]`, which numba would not vectorise."""
    for i in range(len(source)):
        for j in range(width):
            target[i, j] = source[i, j]


@helper
def forward_step(rows: Array, weights: Array, gates: Array, state: Array) -> None:
    """Fill `gates` and move `state` (windows, width) one step on; `rows` must hold that state."""
    split = state.shape[1] + 1
    matmul(rows, weights[0], gates[0])
    matmul(rows, weights[1], gates[1])
    matmul(rows[:, :split], weights[2, :split], gates[2])
    matmul(rows[:, split:], weights[2, split:], gates[3])
    flat, h = gates.reshape(4, state.size), state.reshape(state.size)
    for gate in range(2):
        for i in range(len(h)):
            flat[gate, i] = sigmoid(flat[gate, i])
    for i in range(len(h)):
        candidate = tanh(flat[3, i] + flat[0, i] * flat[2, i])
        flat[3, i] = candidate
        h[i] = candidate + flat[1, i] * (h[i] - candidate)


@helper
def backward_step(
    rows: Array, gates: Array, transposed: Array, d_gates: Array, d_state: Array
) -> None:
    """Move `d_state` one step back, and fill `d_gates` with the gradients of the four products.

    `transposed` is the stacked weights as (3, width, row).
    """
    width = d_state.shape[1]
    copy_rows(rows, d_gates[1], width)
    flat, d_flat = gates.reshape(4, d_state.size), d_gates.reshape(4, d_state.size)
    dh, one = d_state.reshape(d_state.size), f32(1)
    for i in range(len(dh)):
        reset, update, share, candidate = flat[0, i], flat[1, i], flat[2, i], flat[3, i]
        through = dh[i] * (one - update)
        d_candidate = through * (one - candidate * candidate)
        d_flat[0, i] = d_candidate * reset * share * (one - reset)
        d_flat[1, i] = through * update * (d_flat[1, i] - candidate)
        d_flat[2, i] = d_candidate * reset
        d_flat[3, i] = d_candidate
        dh[i] *= update
    for gate in range(3):
        add_matmul(d_gates[gate], transposed[gate, :, :width], d_state)


@helper
def add_input_gradient(d_gates: Array, transposed: Array, d_input: Array) -> None:
    start = d_gates.shape[2] + 2
    for gate, product in enumerate((0, 1, 3)):
        add_matmul(d_gates[product], transposed[gate, :, start:], d_input)


@helper
def add_weight_gradient(rows: Array, d_gates: Array, d_weights: Array) -> None:
    split = d_gates.shape[2] + 1
    add_matmul(rows.T, d_gates[0], d_weights[0])
    add_matmul(rows.T, d_gates[1], d_weights[1])
    add_matmul(rows.T[:split], d_gates[2], d_weights[2, :split])
    add_matmul(rows.T[split:], d_gates[3], d_weights[2, split:])
