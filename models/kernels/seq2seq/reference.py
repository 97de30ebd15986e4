"""The attentive GRU decoder in stock torch, on the weights that the kernels take."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..gru.reference import gru_step


class Encoded(NamedTuple):
    """What each window brings: tensors, their arrays, or their gradients."""

    history: Any  # (batch, history, inputs)
    states: Any  # (batch, history, width)
    state: Any  # (batch, width), the decoder's first
    sample: Any  # (batch, outputs), the decoder's first


class Weights(NamedTuple):
    skip: Any  # (inputs, width)
    to_key: Any  # (units, width)
    to_query: Any  # (width + 1, units), for [state, 1]
    score: Any  # (1, units)
    cell: Any  # from `stack_weights`, for the input [sample, context]
    out: Any  # (row - 1, outputs), for [new state, 1, sample, context]


def decode(x: Encoded, w: Weights, horizon: int) -> Tensor:
    memory = x.states + x.history @ w.skip
    keys, state, sample = memory @ w.to_key.T, x.state, x.sample
    one, forecast = state.new_ones(len(state), 1), []
    for _ in range(horizon):
        query = torch.cat([state, one], 1) @ w.to_query
        attention = (w.score @ (keys + query[:, None]).tanh().mT).softmax(2)
        given = torch.cat([sample, (attention @ memory)[:, 0]], 1)
        state = gru_step(given, state, w.cell)
        sample = torch.cat([state, one, given], 1) @ w.out
        forecast.append(sample)
    return torch.stack(forecast, 1)
