"""TimesNet (Wu et al. 2023): fold time by its strongest periods and convolve the grids in 2-D.

Periods are chosen per window. The authors' code averages the spectrum over the batch, through
which overlapping windows see each other's future. Windows are not normalised one by one, since
their level and amplitude carry the signal. The embedding and the head map the channels.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..contract import Shape, require_positive, require_share
from ..kernels import Dropout, LayerNorm, Linear, affine
from ..kernels.timesnet import Convolution, extend_steps, times_block
from ..registry import register


@register(
    "TimesNet",
    source="Wu et al. 2023, TimesNet: Temporal 2D-Variation Modeling for General Time Series "
    "Analysis",
    search={"width": [16, 32], "hidden": [16, 32], "top": [1, 2, 3, 5], "dropout": (0.0, 0.3)},
    learning_rate=0.02,
)
class TimesNet(nn.Module):
    def __init__(
        self,
        shape: Shape,
        width: int = 16,
        hidden: int = 16,
        blocks: int = 2,
        kernels: int = 3,
        top: int = 3,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        require_positive(width=width, hidden=hidden, blocks=blocks, kernels=kernels, top=top)
        require_share(dropout=dropout)
        steps = shape.history + shape.horizon
        top = min(top, steps // 2)  # a short series has no more frequencies
        self.embedding = nn.Conv1d(shape.inputs, width, 3, bias=False)
        self.positions = nn.Buffer(_sinusoids(shape.history, width), persistent=False)
        self.dropout = Dropout(dropout)
        self.extend = nn.Linear(shape.history, steps)
        # The head reads only the horizon, so the last block computes nothing before it.
        starts = [0] * (blocks - 1) + [shape.history]
        self.blocks = nn.ModuleList(
            TimesBlock(width, hidden, kernels, top, start) for start in starts
        )
        self.norm = LayerNorm(width)
        self.head = Linear(width, shape.outputs)

    def forward(self, history: Tensor) -> Tensor:
        neighbours = torch.cat([history.roll(1, 1), history, history.roll(-1, 1)], 2)  # circular
        taps = self.embedding.weight.mT.flatten(1)
        x = affine(neighbours, taps, taps.new_zeros(len(taps)))
        x = self.dropout(x + self.positions)  # (batch, history, width)
        x = extend_steps(x, self.extend.weight, self.extend.bias)  # history + horizon
        for block in self.blocks:
            x = self.norm(block(x))
        forecast: Tensor = self.head(x)
        return forecast


class TimesBlock(nn.Module):
    """From (batch, steps, width) to the same from step `start` on."""

    def __init__(self, width: int, hidden: int, kernels: int, top: int, start: int) -> None:
        super().__init__()
        self.top, self.start = top, start
        self.first = Inception(width, hidden, kernels)
        self.second = Inception(hidden, width, kernels)

    def forward(self, x: Tensor) -> Tensor:
        return times_block(x, self.first.merged(), self.second.merged(), self.top, self.start)


class Inception(nn.Module):
    """The mean of square convolutions of sizes 1, 3, 5, …"""

    def __init__(self, inputs: int, outputs: int, kernels: int) -> None:
        super().__init__()
        layers = [nn.Conv2d(inputs, outputs, 2 * reach + 1) for reach in range(kernels)]
        for layer in layers:
            nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
            nn.init.zeros_(layer.get_parameter("bias"))
        self.convolutions = nn.ModuleList(layers)

    def merged(self) -> Convolution:
        """The one convolution that does the same: its kernel is the mean of the padded kernels."""
        parameters: list[Tensor] = [*self.parameters()]
        weight, bias, *larger = parameters
        for next_weight, next_bias in zip(larger[::2], larger[1::2], strict=True):
            weight, bias = F.pad(weight, (1, 1, 1, 1)) + next_weight, bias + next_bias
        return Convolution(weight / len(self.convolutions), bias / len(self.convolutions))


def _sinusoids(steps: int, width: int) -> Tensor:
    """The Transformer's position code: sines in the even channels and cosines in the odd."""
    channel = torch.arange(width, dtype=torch.float64)
    angle = torch.arange(steps)[:, None] / 1e4 ** (channel // 2 * 2 / width)
    return torch.where(channel % 2 == 0, angle.sin(), angle.cos()).float()
