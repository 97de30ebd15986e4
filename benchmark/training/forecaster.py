"""A model of one run: it fits, predicts, saves and loads, all on standardised windows."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import isfinite
from time import perf_counter
from timeit import timeit

import safetensors.torch
import torch
from torch import Tensor, nn

from ...protocols.record import CurvePoint, RunSpec
from ..store import WEIGHTS
from .loop import DivergedError, weights_of
from .objective import Objective


@dataclass(frozen=True)
class Fit:
    """What fitting has come to."""

    curve: tuple[CurvePoint, ...]
    windows: int
    seconds: float
    steps: int = 0
    still_improving: bool = False
    found: Mapping[str, float] = field(default_factory=dict)  # settings chosen on validation data


@dataclass(frozen=True)
class Paused:
    checkpoint: bytes
    share: float  # of the most that is to be done
    # Set when it is time for a provisional table: the fit so far, and its best model's files.
    provisional: tuple[Fit, Mapping[str, bytes]] | None = None


class Forecaster(ABC):
    """`model` maps windows (batch, steps, inputs) to forecasts (batch, horizon, outputs)."""

    def __init__(self, model: nn.Module, spec: RunSpec) -> None:
        self.model, self.spec = model, spec

    @abstractmethod
    def fit(self, objective: Objective, checkpoint: bytes | None, seconds: float) -> Fit | Paused:
        """Carry on from `checkpoint` for about `seconds`. A `Fit` leaves the final model."""

    @abstractmethod
    def estimate_seconds(self, objective: Objective) -> float:
        """How long `fit` will take at most, from timing a little of it. It spoils the model."""

    @torch.no_grad()
    def predict(self, history: Tensor) -> Tensor:
        forecast: Tensor = self.model.eval()(history)
        return forecast

    def save(self) -> dict[str, bytes]:
        """The files of a run's folder that hold what was learned."""
        return weight_files(weights_of(self.model))

    def load(self, files: Mapping[str, bytes]) -> None:
        self.model.load_state_dict(safetensors.torch.load(files[WEIGHTS]))


class ClosedForm(Forecaster):
    """A model with a `fit` of its own. It may leave the settings that it chose in `found`.

    One that sets `max_windows` is fitted to an even sample of that many.
    """

    def fit(self, objective: Objective, checkpoint: bytes | None, seconds: float) -> Fit:
        began = perf_counter()
        self._solve(objective, self._windows(objective))
        seconds = perf_counter() - began
        if not isfinite(loss := objective.validate()):
            raise DivergedError(f"the validation loss was {loss}")
        point = CurvePoint(step=0, train_loss=None, validation_loss=loss)
        return Fit(
            (point,), self._windows(objective), seconds, found=getattr(self.model, "found", {})
        )

    def estimate_seconds(self, objective: Objective) -> float:
        """A fixed cost, and one that grows with the windows."""
        few, sixteenth = (
            timeit(lambda count=count: self._solve(objective, count), number=1)  # type: ignore[misc]
            for count in (64, 64 + self._windows(objective) // 16)
        )
        return few + 16 * max(0.0, sixteenth - few)

    def _windows(self, objective: Objective) -> int:
        return len(objective.train.subsample(getattr(self.model, "max_windows", None)))

    def _solve(self, objective: Objective, windows: int) -> None:
        self.model.train()
        self.model.fit(objective.train.subsample(windows), objective.validation)  # type: ignore[operator]


def weight_files(weights: dict[str, Tensor]) -> dict[str, bytes]:
    return {WEIGHTS: safetensors.torch.save(weights)}
