"""A drop-in for `nn.GRU` that runs each layer's whole sequence in one kernel."""

from typing import Any

import torch
from torch import Tensor, nn

from ..core.dispatch import fused_on_cpu, fused_on_gpu, transforming
from . import cpu, reference
from .reference import stack_weights

__all__ = ["FusedGRU", "gru_layer", "stack_weights"]


def _fits_on_gpu(x: Tensor, width: int) -> bool:
    """The weights of up to 128 units fit in the registers of one of a GPU's multiprocessors."""
    return width <= 128 and fused_on_gpu(x)


def gru_layer(x: Tensor, state: Tensor, weights: Tensor, outputs: bool) -> tuple[Tensor, Tensor]:
    """Every state (batch, steps, width), with no steps unless `outputs`, and the last one.

    `x` is (batch, steps, inputs), `state` (batch, width) and `weights` from `stack_weights`.
    """
    if fused_on_cpu(x):
        return cpu.gru_layer(x, state, weights, outputs)
    if _fits_on_gpu(x, state.shape[1]):
        from . import gpu

        return gpu.gru_layer(x, state, weights, outputs)
    return reference.gru_layer(x, state, weights, outputs)


class FusedGRU(nn.GRU):
    """`nn.GRU`, with the same arguments, parameters and results.

    The kernels cover batched float32 input to one-way layers with biases and no dropout between
    them. Everything else runs on stock torch, as do second and forward-mode derivatives.
    """

    def forward(self, input: Any, hx: Tensor | None = None) -> Any:
        if not self._covers(input, hx):
            return super().forward(input, hx)
        states, last = self._run(input, hx, outputs=True)
        return states if self.batch_first else states.transpose(0, 1).contiguous(), last

    def last_state(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        """`self(input, hx)[1]`, without the cost of keeping every step's output."""
        covered = self._covers(input, hx)
        return (self._run(input, hx, outputs=False) if covered else super().forward(input, hx))[1]

    def _covers(self, input: Any, hx: Tensor | None) -> bool:
        return (
            isinstance(input, Tensor)
            # Torch's own layer fails under `vmap`, so transforms get our reference.
            and (transforming() or fused_on_cpu(input) or _fits_on_gpu(input, self.hidden_size))
            and input.dim() == 3
            and input.numel() > 0
            and (hx is None or (hx.dtype, hx.device) == (input.dtype, input.device))
            and self.bias
            and not self.bidirectional
            and not (self.training and self.dropout)
        )

    def _run(self, input: Tensor, hx: Tensor | None, outputs: bool) -> tuple[Tensor, Tensor]:
        if hx is None:
            hx = input.new_zeros(self.get_expected_hidden_size(input, None))
        self.check_forward_args(input, hx, None)
        states = input if self.batch_first else input.transpose(0, 1)
        last = []
        for layer, parameters in enumerate(self.all_weights):
            needed = outputs or layer < self.num_layers - 1
            states, state = gru_layer(states, hx[layer], stack_weights(*parameters), needed)
            last.append(state)
        return states, torch.stack(last)
