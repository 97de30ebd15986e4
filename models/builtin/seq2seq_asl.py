"""Seq2Seq+ASL (Sharvit et al., ICLR 2025): Seq2Seq behind an adaptive spectrum layer.

Ours: the cut is a number of bins, so no sampling rate is assumed; each bin has its own projection,
so there is no position code; and the gate has one hidden layer.
"""

import torch
from torch import Tensor, nn

from ..contract import Shape, require_positive
from ..registry import register
from .fourier import FourierBins
from .seq2seq import SEARCH, SOURCE, Seq2Seq


class AdaptiveSpectrum(nn.Module):
    """Keeps the lowest bins of a history, each channel's weighed by a gate that sees them all."""

    def __init__(self, shape: Shape, bins: int, bin_width: int, width: int) -> None:
        super().__init__()
        self.fourier = FourierBins(shape.history, first=0, count=bins)
        features = 3 * shape.inputs
        limit = features**-0.5  # as nn.Linear starts
        self.weight = nn.Parameter(torch.empty(bins, features, bin_width).uniform_(-limit, limit))
        self.bias = nn.Parameter(torch.zeros(bins, 1, bin_width))
        self.gate = nn.Sequential(
            nn.Linear(bins * bin_width, width),
            nn.ReLU(),
            nn.Linear(width, shape.inputs * bins),
            nn.Sigmoid(),
        )

    def forward(self, history: Tensor) -> Tensor:
        real, imaginary, magnitude = self.fourier(history)  # each (batch, inputs, bins)
        features = torch.cat([magnitude, imaginary / magnitude, real / magnitude], dim=1)
        by_bin = features.permute(2, 0, 1).contiguous()  # (bins, batch, 3 * inputs)
        projected = torch.baddbmm(self.bias, by_bin, self.weight).relu()
        gate = self.gate(projected.transpose(0, 1).flatten(1)).view_as(real)
        return self.fourier.inverse(gate * real, gate * imaginary)


@register(
    "Seq2Seq+ASL", source=SOURCE, search={**SEARCH, "bins": [16, 32, 64, 128]}, learning_rate=0.011
)
class Seq2SeqASL(Seq2Seq):
    def __init__(
        self, shape: Shape, embedding: int = 32, width: int = 64, bins: int = 64, bin_width: int = 8
    ) -> None:
        super().__init__(shape, embedding, width)
        require_positive(bins=bins, bin_width=bin_width)
        self.spectrum = AdaptiveSpectrum(shape, bins, bin_width, width)
