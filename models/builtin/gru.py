"""A GRU (Cho et al. 2014) whose last state is mapped to the whole horizon at once.

This is exactly the temporal path of BCS-GRU. The head's hidden layer is our choice.
"""

from torch import Tensor, nn

from ..contract import Shape, require_positive, require_share
from ..kernels.gru import FusedGRU
from ..registry import register


def hidden_layer(features: int, width: int, dropout: float) -> nn.Sequential:
    require_share(dropout=dropout)
    return nn.Sequential(nn.Linear(features, width), nn.SiLU(), nn.Dropout(dropout))


def forecast_layer(features: int, shape: Shape) -> nn.Sequential:
    """(batch, features) -> (batch, horizon, outputs)."""
    sizes = shape.horizon, shape.outputs
    return nn.Sequential(nn.Linear(features, sizes[0] * sizes[1]), nn.Unflatten(-1, sizes))


def head(features: int, width: int, dropout: float, shape: Shape) -> nn.Sequential:
    return hidden_layer(features, width, dropout) + forecast_layer(width, shape)


@register(
    "GRU",
    source="Cho et al. 2014, arXiv:1406.1078",
    search={"width": [32, 48, 64, 96, 128], "dropout": (0.0, 0.3)},
    learning_rate=0.02,
)
class GRU(nn.Module):
    def __init__(
        self, shape: Shape, width: int = 64, layers: int = 1, dropout: float = 0.1
    ) -> None:
        super().__init__()
        require_positive(width=width, layers=layers)
        self.gru = FusedGRU(shape.inputs, width, layers, batch_first=True)
        self.head = head(width, width, dropout, shape)

    def encode(self, history: Tensor) -> Tensor:
        """The top layer's last state (batch, width), from a zero state."""
        return self.gru.last_state(history)[-1]

    def forward(self, history: Tensor) -> Tensor:
        forecast: Tensor = self.head(self.encode(history))
        return forecast
