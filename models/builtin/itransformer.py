"""iTransformer (Liu et al. 2024): each channel's history is a token; attention spans channels.

The paper forecasts each channel from its own token. Our targets are other channels, so the
projection reads all tokens at once. Windows are not normalised one by one, since their level and
amplitude carry the signal.
"""

from torch import Tensor, nn

from ..contract import Shape
from ..kernels import Dropout, LayerNorm, Linear
from ..registry import register
from .encoder import encoder


@register(
    "iTransformer",
    source="Liu et al. 2024, iTransformer: Inverted Transformers Are Effective for Time Series "
    "Forecasting",
    search={
        "layers": [1, 2, 3],
        "width": [32, 64, 128],
        "feedforward": [64, 128, 256],
        "dropout": (0.0, 0.3),
    },
    learning_rate=0.0022,
)
class ITransformer(nn.Module):
    def __init__(
        self,
        shape: Shape,
        layers: int = 2,
        width: int = 64,
        feedforward: int = 128,
        heads: int = 4,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        self.shape = shape
        self.encoder = encoder(layers, width, feedforward, heads, dropout)
        self.embedding = Linear(shape.history, width)
        self.dropout = Dropout(dropout)
        self.norm = LayerNorm(width)
        self.projection = Linear(shape.inputs * width, shape.horizon * shape.outputs)

    def forward(self, history: Tensor) -> Tensor:
        series = history.transpose(1, 2).contiguous()  # (batch, inputs, history)
        tokens = self.dropout(self.embedding(series))  # (batch, inputs, width)
        tokens = self.norm(self.encoder(tokens))
        forecast: Tensor = self.projection(tokens.flatten(1))
        return forecast.view(-1, self.shape.horizon, self.shape.outputs)
