"""One GRU step for a few windows, forward and backward, for use inside kernels.

A window's row is `[state, 1, 1, input]`, so products with the stacked weights include the biases.
`gates` is (windows, 4 * width): reset, update, the state's share of the candidate, and the
candidate.
"""

from ..core.compiler import Array, Index, Span, aligned, cells, loop, minimum
from ..core.functions import sigmoid, tanh
from ..core.matmul import add_matmul, add_outer, matmul, product, transposed


def fill_rows(rows: Array, state: Array, given: Array) -> None:
    """`given` is the start of the input, or all of it."""
    width = state.shape[1]
    rows[:, :width] = state
    rows[:, width : width + 2] = 1.0
    rows[:, width + 2 : width + 2 + given.shape[1]] = given


def _by_gate(gates: Array) -> Array:
    """(windows, 4 * width) as (4, windows, width)."""
    return gates.T.unflatten(4, gates.shape[1] // 4).permute(0, 2, 1)


def forward_weights(weights: Array) -> tuple[Array, Array]:
    """Those of `[state, 1]`, with the gates side by side, and each gate's of `[1, input]`."""
    width = weights.shape[2]
    own = aligned(width + 1, 3 * width)
    for gate in loop(3):
        own[:, Span(gate * width, width)] = weights[gate, : width + 1]
    return own, weights[:, width + 1 :]


def forward_step(
    step: Index, rows: Array, own: Array, given: Array, gates: Array, state: Array
) -> None:
    """Fill `gates`, and put the next state in `state` (windows, width)."""
    width = state.shape[1]
    # The weights may just overflow the first level of the cache. So a step starts on the half that
    # the last one ended with, which leaves the sum of the two as it is.
    for turn, multiply in enumerate((matmul, add_matmul)):
        start = ((turn + step) & 1) * (width // 2 + 1)
        half = Span(start, minimum(width + 1 - start, width // 2 + 1))
        multiply(rows[:, half], own[half], gates[:, : 3 * width])
    gates = _by_gate(gates)
    for gate in loop(2):
        for i, j, total in product(rows[:, width + 1 :], given[gate]):
            gates[gate, i, j] = sigmoid(total + gates[gate, i, j])
    for i, j, total in product(rows[:, width + 1 :], given[2]):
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
    """Move `d_state` one step back, and fill `d_gates` (4, windows, width) for the products."""
    gates = _by_gate(gates)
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
