"""One GRU step for a few windows, forward and backward, for use inside kernels.

A window's row is `[state, 1, 1, input]`, so one product with the stacked weights gives a gate with
both its biases. `gates` is (4, windows, width): reset, update, the state's share of the candidate,
and the candidate.
"""

from ..core.compiler import Array, aligned, cells, loop
from ..core.functions import sigmoid, tanh
from ..core.matmul import add_matmul, add_outer, matmul, product, transposed


def fill_rows(rows: Array, state: Array, given: Array) -> None:
    """`given` is the start of the input, or all of it."""
    width = state.shape[1]
    rows[:, :width] = state
    rows[:, width : width + 2] = 1.0
    rows[:, width + 2 : width + 2 + given.shape[1]] = given


def forward_step(rows: Array, weights: Array, gates: Array, state: Array) -> None:
    """Fill `gates`, and put the next state in `state` (windows, width)."""
    split = state.shape[1] + 1
    for gate in loop(2):
        for i, j, total in product(rows, weights[gate]):
            gates[gate, i, j] = sigmoid(total)
    matmul(rows[:, :split], weights[2, :split], gates[2])
    for i, j, total in product(rows[:, split:], weights[2, split:]):
        gates[3, i, j] = candidate = tanh(total + gates[0, i, j] * gates[2, i, j])
        state[i, j] = candidate + gates[1, i, j] * (rows[i, j] - candidate)


def reverse_weights(weights: Array) -> tuple[Array, Array]:
    """Each gate's weights of the state and of the input, transposed for the backward pass."""
    _, row, width = weights.shape
    own, given = aligned(3, width, width), aligned(3, width, row - width - 2)
    for gate in loop(3):
        transposed(weights[gate, :width], own[gate])
        transposed(weights[gate, width + 2 :], given[gate])
    return own, given


def backward_step(rows: Array, gates: Array, own: Array, d_gates: Array, d_state: Array) -> None:
    """Move `d_state` one step back, and fill `d_gates` with the gradients of the four products."""
    for i, j in cells(d_state):
        reset, update, share, candidate = (gates[gate, i, j] for gate in range(4))
        kept = d_state[i, j] * update
        through = d_state[i, j] - kept
        d_gates[3, i, j] = d_candidate = through * (1.0 - candidate * candidate)
        d_gates[2, i, j] = d_share = d_candidate * reset
        d_gates[1, i, j] = through * update * (rows[i, j] - candidate)
        d_gates[0, i, j] = d_share * share * (1.0 - reset)
        d_state[i, j] = kept
    for gate in loop(3):  # one gate's weights fit in the first level of the cache
        add_matmul(d_gates[gate], own[gate], d_state)


def add_input_gradient(d_gates: Array, given: Array, d_input: Array) -> None:
    for gate in loop(3):
        add_matmul(d_gates[gate + gate // 2], given[gate], d_input)  # products 0, 1 and 3


def add_weight_gradient(rows: Array, d_gates: Array, d_weights: Array) -> None:
    """`rows` is (steps, windows, row) and `d_gates` is (4, steps, windows, width)."""
    split = d_gates.shape[-1] + 1
    for gate in loop(2):
        add_outer(rows, d_gates[gate], d_weights[gate])
    add_outer(rows[:, :, :split], d_gates[2], d_weights[2, :split])
    add_outer(rows[:, :, split:], d_gates[3], d_weights[2, split:])
