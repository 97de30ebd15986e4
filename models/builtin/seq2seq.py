"""Seq2Seq (Sharvit et al., ICLR 2025): a GRU encoder and an attentive GRU decoder.

The decoder feeds on its own forecasts, in training too. Ours: the skip from the input is a linear
map added to the encoder's outputs, and the decoder starts from the encoder's last state.
"""

import torch
from torch import Tensor, nn

from ..contract import Shape, require_positive
from ..kernels.gru import FusedGRU, gru_layer, stack_weights
from ..kernels.seq2seq import Encoded, Weights, can_fuse, decode
from ..registry import SearchSpace, register

SOURCE = "Sharvit et al., ICLR 2025"
SEARCH: SearchSpace = {"embedding": [16, 32, 64], "width": [32, 48, 64, 96]}


class Encoder(nn.Module):
    def __init__(self, inputs: int, embedding: int, width: int) -> None:
        super().__init__()
        self.embed = nn.Linear(inputs, embedding)
        self.gru = FusedGRU(embedding, width, batch_first=True)
        self.skip = nn.Linear(inputs, width, bias=False)

    def forward(self, history: Tensor) -> tuple[Tensor, Tensor]:
        """The memory (batch, history, width) and the last state (batch, width)."""
        states, last = self.gru(self.embed(history))
        return states + self.skip(history), last[0]


class Decoder(nn.Module):
    def __init__(self, shape: Shape, embedding: int, width: int) -> None:
        super().__init__()
        self.horizon = shape.horizon
        self.embed = nn.Linear(shape.outputs, embedding)
        self.attend = nn.Linear(2 * width, width)  # of the state and one row of the memory
        self.score = nn.Linear(width, 1, bias=False)
        self.cell = nn.GRUCell(embedding + width, width)
        self.out = nn.Linear(width + embedding + width, shape.outputs)

    def forward(self, memory: Tensor, state: Tensor, sample: Tensor) -> Tensor:
        to_query, to_key = self.attend.weight.chunk(2, dim=1)
        keys = nn.functional.linear(memory, to_key, self.attend.bias)
        forecast = []
        for _ in range(self.horizon):
            energy = torch.tanh(keys + (state @ to_query.T).unsqueeze(1))
            context = (self.score(energy).mT.softmax(-1) @ memory).squeeze(1)
            given = torch.cat([self.embed(sample), context], -1)
            state = self.cell(given, state)
            sample = self.out(torch.cat([state, given], -1))
            forecast.append(sample)
        return torch.stack(forecast, 1)


@register("Seq2Seq", source=SOURCE, search=SEARCH, learning_rate=0.011)
class Seq2Seq(nn.Module):
    def __init__(self, shape: Shape, embedding: int = 32, width: int = 64) -> None:
        super().__init__()
        require_positive(embedding=embedding, width=width)
        self.spectrum: nn.Module = nn.Identity()  # the place of Seq2Seq+ASL's layer
        self.encoder = Encoder(shape.inputs, embedding, width)
        self.start = nn.Linear(shape.inputs, shape.outputs)
        self.decoder = Decoder(shape, embedding, width)

    def forward(self, history: Tensor) -> Tensor:
        sample, history = self.start(history[:, -1]), self.spectrum(history)
        if can_fuse(history):
            return _fused(self.encoder, self.decoder, history, sample)
        forecast: Tensor = self.decoder(*self.encoder(history), sample)
        return forecast


def _fused(encoder: Encoder, decoder: Decoder, history: Tensor, sample: Tensor) -> Tensor:
    """The same in two kernels, with each embedding folded into the maps that read it."""
    width = encoder.gru.hidden_size
    zero = history.new_zeros(len(history), width)
    states, state = gru_layer(history, zero, _fold_gru(encoder.embed, encoder.gru), outputs=True)
    to_query, to_key = decoder.attend.weight.chunk(2, dim=1)
    of_state, of_given = decoder.out.weight.tensor_split([width], dim=1)
    of_given, bias = _fold(decoder.embed, of_given, decoder.out.bias)
    weights = Weights(
        skip=encoder.skip.weight.T,
        to_key=to_key,
        to_query=torch.column_stack([to_query, decoder.attend.bias]).T,
        score=decoder.score.weight,
        cell=_fold_gru(decoder.embed, decoder.cell),
        out=torch.column_stack([of_state, bias, of_given]).T,
    )
    return decode(Encoded(history, states, state, sample), weights, decoder.horizon)


def _fold_gru(embed: nn.Linear, gru: nn.GRU | nn.GRUCell) -> Tensor:
    w_ih, w_hh, b_ih, b_hh = gru.parameters()
    weight, bias = _fold(embed, w_ih, b_ih)
    return stack_weights(weight, w_hh, bias, b_hh)


def _fold(embed: nn.Linear, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    """A linear map of `[embed(x), rest]` as a smaller one of `[x, rest]`."""
    embedded, rest = weight.tensor_split([embed.out_features], dim=1)
    return torch.cat([embedded @ embed.weight, rest], dim=1), bias + embedded @ embed.bias
