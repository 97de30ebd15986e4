"""TCN (Bai et al. 2018): residual blocks of two weight-normalised causal convolutions.

The dilation doubles from block to block, and a linear head maps the last step to the forecast.
Only that step's cone is computed: counted back from it, each block needs every second output of
the one below, so dilation becomes stride. Dropout acts on single elements, as in the authors' code.
"""

from torch import Tensor, nn
from torch.nn.utils.parametrizations import weight_norm

from ..contract import ModelError, Shape, require_positive, require_share
from ..kernels.tcn import causal_block
from ..registry import register


@register(
    "TCN",
    source="Bai et al. 2018, An Empirical Evaluation of Generic Convolutional and Recurrent "
    "Networks for Sequence Modeling",
    search={"width": [32, 48, 64], "kernel": [2, 3, 5], "dropout": (0.0, 0.3)},
    learning_rate=0.0078,
)
class TCN(nn.Module):
    """With `levels` at 0, there are as many blocks as it takes to see the whole history."""

    def __init__(
        self, shape: Shape, width: int = 48, kernel: int = 3, levels: int = 0, dropout: float = 0.1
    ) -> None:
        super().__init__()
        require_positive(width=width)
        if kernel < 2:
            raise ModelError(f"kernel must be at least 2, not {kernel}")
        if levels < 0:
            raise ModelError(f"levels must be positive, or 0 to cover the history, not {levels}")
        require_share(dropout=dropout)
        if levels == 0:
            levels = 1
            while receptive_field(kernel, levels) < shape.history:
                levels += 1
        self.shape = shape
        self.seen = min(shape.history, receptive_field(kernel, levels))
        inputs = [shape.inputs] + [width] * (levels - 1)
        self.blocks = nn.Sequential(
            *(ResidualBlock(each, width, kernel, dropout) for each in inputs)
        )
        self.head = nn.Linear(width, shape.horizon * shape.outputs)

    def forward(self, history: Tensor) -> Tensor:
        newest_first = history[:, -self.seen :].flip(1)
        forecast: Tensor = self.head(self.blocks(newest_first)[:, 0])
        return forecast.view(-1, self.shape.horizon, self.shape.outputs)


def receptive_field(kernel: int, levels: int) -> int:
    return 1 + 2 * (kernel - 1) * ((1 << levels) - 1)


class ResidualBlock(nn.Module):
    """From (batch, steps, inputs), newest first, to the `width` features of every second step."""

    def __init__(self, inputs: int, width: int, kernel: int, dropout: float) -> None:
        super().__init__()
        self.first = weight_norm(nn.Conv1d(inputs, width, kernel))
        self.second = weight_norm(nn.Conv1d(width, width, kernel))
        self.shortcut = nn.Conv1d(inputs, width, 1) if inputs != width else None
        self.dropout = dropout

    def forward(self, x: Tensor) -> Tensor:
        rate = self.dropout if self.training else 0.0
        return causal_block(x, self.first, self.second, self.shortcut, rate)
