"""The kernels of an encoder layer, which take one tile of sequences through all of it."""

from typing import Any, NamedTuple

from ..core.compiler import (
    LANES,
    Array,
    Batch,
    Block,
    Constant,
    Part,
    Span,
    Sum,
    Value,
    cells,
    indices,
    kernel,
    prefetch,
    when,
)
from ..core.dropout import Mask
from ..core.functions import gelu
from ..core.matmul import add_matmul, matmul
from ..core.memory import tiles
from .attention import attend, attend_backward
from .layers import (
    Affine,
    add_linear_gradients,
    as_sequences,
    linear,
    normalise,
    normalise_backward,
    padded,
    read,
    tile,
    write,
)
from .masks import Masks


class LayerWeights(NamedTuple):
    """A layer's parameters, or their gradients."""

    qkv: Affine
    merge: Affine
    expand: Affine
    contract: Affine
    norm1: Affine
    norm2: Affine

    @classmethod
    def of(cls, arrays: tuple[Array, ...]) -> "LayerWeights":
        return cls(*map(Affine, arrays[::2], arrays[1::2]))


class Tape(NamedTuple):
    """The tiles that the backward pass needs of the forward pass."""

    qkv: Any
    attention: Any  # each head's keys
    context: Any
    standard1: Any
    hidden: Any
    slopes: Any  # of GELU and dropout together
    standard2: Any
    scales: Any  # of the two norms

    @classmethod
    def features(cls, tokens: int, heads: int, width: int, hidden: int) -> "Tape":
        return cls(3 * width, heads * tokens, width, width, hidden, hidden, width, 2)

    @classmethod
    def within(cls, memory: Array, tokens: int, heads: int, w: LayerWeights) -> "Tape":
        """From (rows, LANES). Each tile is contiguous, as is each head's attention."""
        parts, start = [], 0
        for size in cls.features(tokens, heads, *w.contract.weight.shape):
            parts.append(memory[start:].vectors.unflatten(tokens, padded(size))[:, :size])
            start += tokens * padded(size)
        tape = cls(*parts)
        attention = tape.attention.reshape(heads, tokens, tokens, LANES).vectors
        return tape._replace(attention=attention)


def _kept(mask: Mask, row: Value, features: int, block: Block) -> Any:
    return mask.at(row * features + block.indices)


@kernel
def forward(
    part: Part,
    xs: Batch[Array],
    parameters: tuple[Array, ...],
    heads: Constant[int],
    masks: Batch[Masks],
    memory: Batch[Array],
    outs: Batch[Array],
) -> None:
    w, (_, tokens, width) = LayerWeights.of(parameters), xs.shape
    x, hidden = tile(tokens, width), w.expand.bias.shape[0]
    for sequences, slot in tiles(part, LANES, xs.shape[0], memory):
        t, own = Tape.within(memory[slot], tokens, heads, w), Span(sequences.start, LANES)
        mask, first, rows = masks.of_tile(own.start, tokens)

        read(xs[own], x)
        linear(x, w.qkv, t.qkv)
        attend(t.qkv, mask[0], first, rows, t.attention, t.context)
        linear(t.context, w.merge, t.standard1)
        for i, j in cells(x):
            t.standard1[i, j] = x[i, j] + t.standard1[i, j] * _kept(mask[1], first + i, width, j)
        normalise(t.standard1, w.norm1, t.scales[:, 0], x)

        linear(x, w.expand, t.hidden)
        for i, j in cells(t.hidden):
            kept, (value, slope) = _kept(mask[2], first + i, hidden, j), gelu(t.hidden[i, j])
            t.hidden[i, j], t.slopes[i, j] = value * kept, slope * kept
        linear(t.hidden, w.contract, t.standard2)
        for i, j in cells(x):
            t.standard2[i, j] = x[i, j] + t.standard2[i, j] * _kept(mask[3], first + i, width, j)
        normalise(t.standard2, w.norm2, t.scales[:, 1], x)
        write(x, outs[own])


@kernel
def backward(
    part: Part,
    xs: Batch[Array],
    parameters: tuple[Array, ...],
    heads: Constant[int],
    masks: Batch[Masks],
    memory: Batch[Array],
    d_outs: Batch[Array],
    d_xs: Batch[Array],
    sums: Sum[tuple[Array, ...]],
    learning: Value,
) -> None:
    w, d_w, (_, tokens, width) = LayerWeights.of(parameters), LayerWeights.of(sums), xs.shape
    d, d_branch, other = (tile(tokens, width) for _ in range(3))
    d_hidden, d_qkv = tile(tokens, w.expand.bias.shape[0]), tile(tokens, 3 * width)
    for sequences, slot in tiles(part, LANES, xs.shape[0], memory):
        t, own = Tape.within(memory[slot], tokens, heads, w), Span(sequences.start, LANES)
        mask, first, _ = masks.of_tile(own.start, tokens)

        read(d_outs[own], d)
        prefetch(t.slopes)
        normalise_backward(d, t.standard2, t.scales[:, 1], w.norm2, d_w.norm2)
        for i, j in cells(d):
            d_branch[i, j] = d[i, j] * _kept(mask[3], first + i, width, j)
        matmul(w.contract.weight.T, d_branch.T, d_hidden.T)
        for cell in cells(d_hidden):
            d_hidden[cell] *= t.slopes[cell]
        prefetch(t.hidden)
        add_matmul(w.expand.weight.T, d_hidden.T, d.T)
        with when(learning > 0):
            prefetch(t.standard1)
            add_linear_gradients(d_branch, as_sequences(t.hidden), d_w.contract)
            for i, j in indices(d.shape):
                other[i, j] = t.standard1[i, j] * w.norm1.weight[j] + w.norm1.bias[j]
            prefetch(t.qkv)
            add_linear_gradients(d_hidden, as_sequences(other), d_w.expand)

        normalise_backward(d, t.standard1, t.scales[:, 0], w.norm1, d_w.norm1)
        for i, j in cells(d):
            d_branch[i, j] = d[i, j] * _kept(mask[1], first + i, width, j)
        prefetch(t.attention[0])
        matmul(w.merge.weight.T, d_branch.T, other.T)
        attend_backward(other, t.qkv, mask[0], t.attention, d_qkv)
        prefetch(xs[own])
        add_matmul(w.qkv.weight.T, d_qkv.T, d.T)
        with when(learning > 0):
            prefetch(Tape.within(memory[slot + 1], tokens, heads, w).standard2)
            add_linear_gradients(d_branch, as_sequences(t.context), d_w.merge)
            prefetch(d_outs[Span(own.start + LANES, LANES)])
            add_linear_gradients(d_qkv, xs[own], d_w.qkv)
        write(d, d_xs[own])
