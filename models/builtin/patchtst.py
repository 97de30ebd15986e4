"""PatchTST (Nie et al. 2023): patches as tokens, and one encoder shared by independent channels.

The paper's flatten head forecasts each channel from itself. Our targets are other channels, so the
head yields features per channel, which a channel map takes to every step of every output. Windows
are not normalised one by one, since their level and amplitude carry the signal. The encoder has
LayerNorm where the paper has BatchNorm, so that no window depends on its batch neighbours.
"""

import math

import torch
from torch import Tensor, nn

from ..contract import ModelError, Shape, require_positive
from ..kernels import Dropout, Linear
from ..registry import register
from .encoder import encoder


@register(
    "PatchTST",
    source="Nie et al. 2023, A Time Series is Worth 64 Words: Long-term Forecasting with "
    "Transformers",
    search={
        "patch": [8, 16, 32],
        "layers": [1, 2, 3],
        "width": [16, 32, 64],
        "feedforward": [32, 64, 128],
        "dropout": (0.0, 0.3),
    },
    learning_rate=0.0057,
)
class PatchTST(nn.Module):
    def __init__(
        self,
        shape: Shape,
        patch: int = 16,
        stride: int = 8,
        layers: int = 2,
        width: int = 32,
        feedforward: int = 64,
        heads: int = 4,
        features: int = 64,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        require_positive(patch=patch, stride=stride, features=features)
        if stride > patch:
            raise ModelError(f"stride {stride} would skip samples between patches of {patch}")
        self.shape = shape
        self.samples = nn.Buffer(_patch_samples(shape.history, patch, stride), persistent=False)
        patches = len(self.samples)
        self.encoder = encoder(layers, width, feedforward, heads, dropout)
        self.embedding = Linear(patch, width)
        self.positions = nn.Parameter(torch.empty(patches, width).uniform_(-0.02, 0.02))
        self.dropout = Dropout(dropout)
        self.head = Linear(patches * width, features)
        self.channel_map = Linear(shape.inputs * features, shape.horizon * shape.outputs)

    def forward(self, history: Tensor) -> Tensor:
        batch, shape = history.shape[0], self.shape
        series = history.transpose(1, 2).reshape(batch * shape.inputs, shape.history)
        samples = series.index_select(1, self.samples.flatten())
        patches = samples.unflatten(1, self.samples.shape)  # (batch * inputs, patches, patch)
        tokens = self.encoder(self.dropout(self.embedding(patches) + self.positions))
        features = self.head(tokens.flatten(1))  # (batch * inputs, features)
        forecast: Tensor = self.channel_map(features.view(-1, self.channel_map.in_features))
        return forecast.view(batch, shape.horizon, shape.outputs)


def _patch_samples(history: int, patch: int, stride: int) -> Tensor:
    """The samples in each patch, oldest patch first.

    As in the paper, the last sample is repeated for one more stride. Patches are counted back from
    there, and the first sample is repeated to fill the oldest.
    """
    last = history + stride - patch
    patches = max(math.ceil(last / stride), 0) + 1
    starts = last - stride * torch.arange(patches).flip(0)
    return (starts[:, None] + torch.arange(patch)).clamp(0, history - 1)
