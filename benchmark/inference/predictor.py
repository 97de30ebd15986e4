"""The one path from physical windows to physical forecasts."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import nn

from ...protocols.record import Record
from ..training.setup import shape_of
from ..training.windows import EVALUATION_BATCH
from .forecast import Scaled, forecast_with, from_python
from .free_run import hold_feedback
from .guard import Guard
from .inputs import Physical


class Predictor:
    def __init__(self, record: Record, model: nn.Module, guard: Guard) -> None:
        self.record, self.model, self.guard = record, model, guard
        self.shape = shape = shape_of(record, record.scalers)
        # Repeated for every step, since NumPy is slow to broadcast over a few channels.
        self.input_mean, self.input_std, self.output_mean, self.output_std = (
            np.tile(values, (1, steps, 1))
            for steps, values in [
                (shape.history, shape.input_mean),
                (shape.history, shape.input_std),
                (shape.horizon, shape.output_mean),
                (shape.horizon, shape.output_std),
            ]
        )
        self.scaler = record.scalers.joined
        self.forecast = forecast_with(model)  # on standardised values

    def release(self) -> nn.Module:
        """The model, for a caller who may change it. A replay would not follow, so none is used."""
        self.forecast = partial(from_python, self.model, "cpu")
        return self.model

    def standardised(
        self, samples: NDArray[Any], origin: str, columns: Sequence[int] | None = None
    ) -> Scaled:
        """Check and scale a sequence of the data's `columns`, by default a window's first ones."""
        columns = list(columns or self.guard.columns[: samples.shape[1]])
        scaler = self.scaler.of_columns(columns)
        scaled = (samples - np.array(scaler.mean)) / scaler.std
        self.guard.check_sequence(scaled, columns, origin)
        return np.asarray(scaled, np.float32)

    def __call__(self, windows: NDArray[Any], checked: bool = True) -> Physical:
        """(n, steps, inputs) -> (n, horizon, outputs)."""
        if len(windows) == 1:
            return self._batch(windows, 0, checked)
        forecasts = np.empty((len(windows), self.shape.horizon, self.shape.outputs))
        for first in range(0, len(windows), EVALUATION_BATCH):
            rows = slice(first, first + EVALUATION_BATCH)
            forecasts[rows] = self._batch(windows[rows], first, checked)
        return forecasts

    def _batch(self, windows: NDArray[Any], first: int, checked: bool) -> Physical:
        scaled = hold_feedback(windows - self.input_mean, self.shape)
        scaled /= self.input_std
        if checked:
            self.guard.check_windows(scaled, first)
        forecast: Physical = self.forecast(scaled.astype(np.float32, "C")) * self.output_std
        forecast += self.output_mean
        return forecast
