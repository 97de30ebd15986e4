"""The Transformer encoder layer, fused on the CPU."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ..core.dispatch import Fused
from ..core.jit import Array, array, buffer
from ..core.threads import across_threads, summed
from .layers import Affine
from .tile import DROPOUTS, Seeds, Sizes, Weights, backward, forward, tape_length

_TILE_ROWS = 96  # tokens whose activations fit in a core's cache beside the weights


def encoder_layer(x: Tensor, heads: int, rate: float, *parameters: Tensor) -> Tensor:
    _, tokens, width = x.shape
    tile = tokens * math.ceil(_TILE_ROWS / tokens)
    sizes = Sizes(tile, tokens, heads, width, len(parameters[4]))
    if torch.is_grad_enabled():
        out: Tensor = _Layer.apply(x, sizes, rate, *parameters)
        return out
    return _forward(x, parameters, sizes, rate, _seeds(x, sizes, rate), None)


class _Layer(Fused):
    @staticmethod
    def forward(ctx: Any, x: Tensor, sizes: Sizes, rate: float, *parameters: Tensor) -> Tensor:
        seeds = _seeds(x, sizes, rate)
        tapes = buffer(len(seeds), tape_length(sizes))
        ctx.settings = sizes, rate, seeds
        ctx.save_for_backward(x, torch.from_numpy(tapes), *parameters)
        return _forward(x, parameters, sizes, rate, seeds, tapes)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        sizes, rate, seeds = ctx.settings
        x, saved, *parameters = ctx.saved_tensors
        d_x = x.new_empty(x.shape)
        grads, xs, d_xs, tapes = _rows(grad), _rows(x), _rows(d_x), array(saved)
        values = [array(parameter) for parameter in parameters]
        w = _weights(values)

        def work(tiles: slice) -> list[Array]:
            r = slice(tiles.start * sizes.tile, tiles.stop * sizes.tile)
            sums = [np.zeros(value.shape, np.float32) for value in values]
            backward(
                grads[r], xs[r], w, sizes, rate, seeds[tiles], tapes[tiles], _weights(sums), d_xs[r]
            )
            return sums

        return d_x, None, None, *map(torch.from_numpy, summed(across_threads(work, len(seeds))))


def _forward(
    x: Tensor,
    parameters: Sequence[Tensor],
    sizes: Sizes,
    rate: float,
    seeds: Seeds,
    tapes: Array | None,
) -> Tensor:
    out = x.new_empty(x.shape)
    xs, outs = _rows(x), _rows(out)
    # Going forward, `linear` multiplies by the transposes.
    w = _weights(np.ascontiguousarray(array(parameter).T) for parameter in parameters)

    def work(tiles: slice) -> None:
        r = slice(tiles.start * sizes.tile, tiles.stop * sizes.tile)
        tape = buffer(1, tape_length(sizes)) if tapes is None else tapes[tiles]
        forward(xs[r], w, sizes, rate, seeds[tiles], tape, outs[r])

    across_threads(work, len(seeds))
    return out


def _rows(x: Tensor) -> Array:
    return array(x).reshape(-1, x.shape[-1])


def _weights(arrays: Iterable[Array]) -> Weights:
    """From a weight, its bias, the next weight, and so on."""
    each = iter(arrays)
    return Weights(*map(Affine, each, each))


def _seeds(x: Tensor, sizes: Sizes, rate: float) -> Seeds:
    """A seed for each dropout of each tile. Without dropout, the generator is left alone."""
    shape = math.ceil(len(x) * sizes.tokens / sizes.tile), DROPOUTS
    return torch.randint(2**63 - 1, shape).numpy() if rate else np.zeros(shape, np.int64)
