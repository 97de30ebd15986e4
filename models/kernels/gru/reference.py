"""The GRU layer in stock torch, on the stacked weights that the kernels take."""

import torch
from torch import Tensor


def stack_weights(w_ih: Tensor, w_hh: Tensor, b_ih: Tensor, b_hh: Tensor) -> Tensor:
    """Torch's four GRU parameters as (3, row, width), for the row `[state, 1, 1, input]`."""
    stacked = torch.cat([w_hh, b_hh.unsqueeze(1), b_ih.unsqueeze(1), w_ih], dim=1)
    return stacked.view(3, -1, stacked.shape[1]).mT


def gru_step(x: Tensor, state: Tensor, weights: Tensor) -> Tensor:
    width = state.shape[1]
    own = state @ weights[:, :width] + weights[:, width, None]
    given = x @ weights[:, width + 2 :] + weights[:, width + 1, None]
    reset, update = (own[:2] + given[:2]).sigmoid()
    return torch.tanh(given[2] + reset * own[2]).lerp(state, update)


def gru_layer(x: Tensor, state: Tensor, weights: Tensor, outputs: bool) -> tuple[Tensor, Tensor]:
    states = torch.stack([state := gru_step(each, state, weights) for each in x.unbind(1)], 1)
    return states if outputs else states[:, :0], state
