"""An estimator as a closed-form torch model, so that all the rest need not know the difference."""

from inspect import isroutine
from typing import Any, Protocol, runtime_checkable

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

from ..contract import Batches, ModelError, Shape

# Overlapping windows repeat every sample many times, so a long recording's would not fit in memory.
MAX_VALUES = 2**25  # 256 MiB

Array = NDArray[np.float64]


@runtime_checkable
class Estimator(Protocol):
    """Histories are (n, history, inputs) and targets (n, horizon, outputs), in physical units."""

    def fit(self, history: Array, target: Array, /) -> object: ...

    def predict(self, history: Array, /) -> ArrayLike: ...


class Wrapped(nn.Module):
    """Its `state_dict` holds the estimator's attributes, as one tensor of bytes."""

    not_exportable = "it is a NumPy estimator, not a torch model"

    def __init__(self, estimator: Estimator, shape: Shape) -> None:
        super().__init__()
        self.estimator, self.shape = estimator, shape
        fitting = MAX_VALUES // (shape.history * shape.inputs + shape.horizon * shape.outputs)
        self.max_windows = getattr(estimator, "max_windows", max(1, fitting))
        # The constructor makes these again, so they are not stored.
        self.constants = {
            name: value
            for name, value in vars(estimator).items()
            if value is shape or isroutine(value)
        }

    def fit(self, train: Batches, validation: Batches) -> None:
        history, target = (torch.cat(each) for each in zip(*train, strict=True))
        shape = self.shape
        self.estimator.fit(
            _physical(history, shape.input_mean, shape.input_std),
            _physical(target, shape.output_mean, shape.output_std),
        )

    def forward(self, history: Tensor) -> Tensor:
        shape = self.shape
        answer = self.estimator.predict(_physical(history, shape.input_mean, shape.input_std))
        forecast, wanted = np.asarray(answer), (len(history), shape.horizon, shape.outputs)
        flat = len(history), shape.horizon * shape.outputs
        # scikit-learn answers with flat rows, or with one number a window if that is all.
        if forecast.shape != wanted and flat not in (forecast.shape, (*forecast.shape, 1)):
            raise ModelError(f"predict gave {forecast.shape}, not (n, horizon, outputs) = {wanted}")
        mean, std = shape.output_mean or 0.0, shape.output_std or 1.0
        scaled = (forecast.reshape(wanted) - np.array(mean)) / np.array(std)
        return torch.from_numpy(scaled).to(history)

    def get_extra_state(self) -> Tensor:
        from .storing import dump  # on demand, since it loads all of scikit-learn

        learned = {
            name: value
            for name, value in vars(self.estimator).items()
            if name not in self.constants or value is not self.constants[name]
        }
        return torch.frombuffer(bytearray(dump(learned, type(self.estimator))), dtype=torch.uint8)

    def set_extra_state(self, state: Any) -> None:
        from .storing import load

        vars(self.estimator).update(load(state.cpu().numpy().tobytes(), type(self.estimator)))


def _physical(scaled: Tensor, means: tuple[float, ...], stds: tuple[float, ...]) -> Array:
    values, mean, std = scaled.numpy(force=True), np.array(means or 0.0), np.array(stds or 1.0)
    physical: Array = values * std
    physical += mean
    # Rounding must not move a zero, since laws take the sign of a speed.
    physical[values == (-mean / std).astype(np.float32)] = 0
    return physical
