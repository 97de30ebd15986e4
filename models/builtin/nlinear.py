"""NLinear (Zeng et al. 2023): subtract the last sample, map linearly over time, add it back.

The paper stops at a forecast of each input channel; our targets are other channels, so a learned
channel map follows.
"""

from torch import Tensor, nn

from ..contract import Shape
from ..kernels.linear import LastSample, folded_forecast
from ..registry import register


@register(
    "NLinear",
    source="Zeng et al. 2023, Are Transformers Effective for Time Series Forecasting?",
    learning_rate=0.044,
)
class NLinear(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.time = nn.Linear(shape.history, shape.horizon)
        self.channels = nn.Linear(shape.inputs, shape.outputs)

    def forward(self, history: Tensor) -> Tensor:
        return folded_forecast(history, LastSample(), self.time, self.channels)
