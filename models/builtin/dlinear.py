"""DLinear (Zeng et al. 2023): one linear map over time for the trend and one for the remainder.

The trend is a moving average whose ends repeat the first and last samples. The paper stops at a
forecast of each input channel; our targets are other channels, so a learned channel map follows.
"""

from torch import Tensor, nn

from ..contract import ModelError, Shape
from ..kernels.linear import TrendAndRemainder, folded_forecast
from ..registry import register


@register(
    "DLinear",
    source="Zeng et al. 2023, Are Transformers Effective for Time Series Forecasting?",
    search={"moving_average": [5, 13, 25, 49]},
    learning_rate=0.039,
)
class DLinear(nn.Module):
    def __init__(self, shape: Shape, moving_average: int = 25) -> None:
        super().__init__()
        if moving_average < 1 or moving_average % 2 == 0:
            raise ModelError(f"moving_average must be odd and positive, not {moving_average}")
        self.reach = moving_average // 2
        self.trend = nn.Linear(shape.history, shape.horizon)
        self.remainder = nn.Linear(shape.history, shape.horizon)
        self.channels = nn.Linear(shape.inputs, shape.outputs)

    def forward(self, history: Tensor) -> Tensor:
        layers = self.trend, self.remainder, self.channels
        return folded_forecast(history, TrendAndRemainder(self.reach), *layers)
