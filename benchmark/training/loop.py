"""The gradient loop. It can pause after any step, and pausing changes no result."""

import math
from time import perf_counter

import torch
from pydantic import BaseModel
from torch import Tensor, nn

from ...protocols.record import CurvePoint, TrainSettings
from .objective import Objective
from .optimiser import AdamW, MovingAverage, learning_rate
from .step import make_step


class DivergedError(ArithmeticError):
    """A loss or an error is NaN or infinite."""


class History(BaseModel):
    """How far training has come."""

    peak_rate: float
    step: int = 0
    seconds: float = 0.0  # in steps alone
    curve: list[CurvePoint] = []

    @property
    def best(self) -> CurvePoint:
        return min(self.curve, key=lambda point: point.validation_loss)


class Training:
    """One model on its way through the budget. A `Schedule` decides how far it goes."""

    def __init__(self, objective: Objective, settings: TrainSettings, seed: int) -> None:
        assert settings.learning_rate is not None
        self.objective, self.settings, self.seed = objective, settings, seed
        self.model = objective.model
        self.batch_size = min(settings.batch_size, len(objective.train))
        self.epoch_steps = len(objective.train) // self.batch_size
        by_epochs = settings.max_epochs and settings.max_epochs * self.epoch_steps
        self.total = min(filter(None, [settings.max_steps, by_epochs]))
        count = settings.validations
        self.interval = math.ceil(self.total / count) if count else self.epoch_steps

        self.history = History(peak_rate=settings.learning_rate)
        self.optimiser = AdamW(self.model, settings)
        # It shows early what a run will reach once its learning rate has decayed.
        self.average = MovingAverage(self.model) if settings.schedule == "auto" else None
        self.loss_sum = objective.train.inputs.new_zeros((), dtype=torch.float64)
        self.best_weights = weights_of(self.model)
        self._step = make_step(objective, self.optimiser)
        self._epoch, self._order = -1, objective.train.starts

    def advance(self, limit: int, deadline: float) -> bool:
        """Train to the next validation or to step `limit`, and validate. False if it paused."""
        stop = min(limit, (self.history.step // self.interval + 1) * self.interval)
        self.train_until(stop, deadline)
        # Before any pause, or every retry would continue from a checkpoint of NaNs.
        if not math.isfinite(loss := self.loss_sum.item()):
            if self.settings.schedule == "auto":  # it carries on, from a step that no pause decides
                self.train_until(stop)
            raise DivergedError(f"the training loss was {loss} by step {self.history.step}")
        if self.history.step == stop:
            self._validate()
        return self.history.step == stop

    def train_until(self, stop: int, deadline: float = math.inf) -> None:
        history = self.history
        self.model.train()
        began = perf_counter()
        for step in range(history.step, stop):
            if self.objective.begin_step(step, self.total):
                self._step = make_step(self.objective, self.optimiser)
            rate = learning_rate(history.peak_rate, step, self.total, self.settings.warmup)
            self.loss_sum += self._step(self._starts(step), rate)
            history.step = step + 1
            if self.average:
                self.average.update(history.step)
            if perf_counter() > deadline:
                break
        self.loss_sum.item()  # waits for a GPU, so that the time is true
        history.seconds += perf_counter() - began

    def return_to_best(self) -> None:
        self.model.load_state_dict(self.best_weights)
        self.loss_sum.zero_()
        for moment in self.optimiser.state():
            moment.nan_to_num_(0, 0, 0)
        if self.average:
            self.average.update(step=0)

    def _starts(self, step: int) -> Tensor:
        epoch, batch = divmod(step, self.epoch_steps)
        if epoch != self._epoch:
            self._epoch, self._order = epoch, self.objective.train.shuffled(self.seed, epoch)
        return self._order[batch * self.batch_size : (batch + 1) * self.batch_size]

    def _validate(self) -> None:
        step, curve = self.history.step, self.history.curve
        train_loss = self.loss_sum.item() / (step - (curve[-1].step if curve else 0))
        self.loss_sum.zero_()
        if not math.isfinite(loss := self.objective.validate()):
            raise DivergedError(f"the validation loss was {loss} at step {step}")
        weights = weights_of(self.model)
        if self.average:
            with self.average.in_use():
                if (averaged := self.objective.validate()) < loss:
                    loss, weights = averaged, weights_of(self.model)
        curve.append(CurvePoint(step=step, train_loss=train_loss, validation_loss=loss))
        if self.history.best.step == step:
            self.best_weights = weights


def weights_of(model: nn.Module) -> dict[str, Tensor]:
    """Separate copies on the CPU, as safetensors needs them even for tied weights."""
    return {
        name: tensor.to("cpu", copy=True).contiguous()
        for name, tensor in model.state_dict().items()
    }
