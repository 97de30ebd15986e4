"""The training loop. It can pause after any step, and pausing changes no result."""

import math
from time import perf_counter

import torch
from pydantic import BaseModel
from torch import Tensor, nn

from ...protocols.record import CurvePoint, TrainSettings
from .objective import Objective
from .optimiser import AdamW, learning_rate
from .step import make_step
from .windows import Windows

# A run is "still improving" if its last third of validations gained this share.
IMPROVEMENT = 0.01


class DivergedError(ArithmeticError):
    """A loss or an error is NaN or infinite."""


class History(BaseModel):
    """How far training has come."""

    step: int = 0
    seconds: float = 0.0  # in steps alone
    curve: list[CurvePoint] = []

    @property
    def best(self) -> CurvePoint:
        return min(self.curve, key=lambda point: point.validation_loss)


class Training:
    def __init__(self, objective: Objective, settings: TrainSettings, seed: int) -> None:
        self.objective, self.settings, self.seed = objective, settings, seed
        self.model = objective.model
        self.closed_form = hasattr(self.model, "fit")
        self.batch_size = min(settings.batch_size, len(objective.train))
        self.epoch_steps = len(objective.train) // self.batch_size
        by_epochs = settings.max_epochs and settings.max_epochs * self.epoch_steps
        self.total = 0 if self.closed_form else min(filter(None, [settings.max_steps, by_epochs]))

        self.history = History()
        self.optimiser = AdamW(self.model, settings)
        self.loss_sum = objective.train.inputs.new_zeros((), dtype=torch.float64)
        self.best_weights = weights_of(self.model)
        self._step = make_step(objective, self.optimiser)
        self._epoch, self._order = -1, objective.train.starts

    @property
    def done(self) -> bool:
        return bool(self.history.curve) and (
            self.history.step == self.total or self._out_of_patience
        )

    @property
    def windows(self) -> int:
        return (
            len(self.objective.train) if self.closed_form else self.history.step * self.batch_size
        )

    @property
    def still_improving(self) -> bool:
        if self.closed_form or self._out_of_patience:
            return False
        earlier = self.history.curve[: len(self.history.curve) * 2 // 3]
        before = min((point.validation_loss for point in earlier), default=math.inf)
        return self.history.best.validation_loss < (1 - IMPROVEMENT) * before

    def advance(self, seconds: float = math.inf) -> None:
        """Train until done or for about `seconds`. When done, the model has its best weights."""
        deadline = perf_counter() + seconds
        while not self.done:
            stop = self._next_validation()
            self.train_until(stop, deadline)
            # Before any pause, or every retry would continue from a checkpoint of NaNs.
            if not math.isfinite(loss := self.loss_sum.item()):
                raise DivergedError(f"the training loss was {loss} by step {self.history.step}")
            if self.history.step < stop:
                return
            self._validate()
        self.model.load_state_dict(self.best_weights)

    def train_until(self, stop: int, deadline: float = math.inf) -> None:
        history, settings = self.history, self.settings
        assert settings.learning_rate is not None
        self.model.train()
        began = perf_counter()
        if self.closed_form:
            self.fit(self.objective.train)
        for step in range(history.step, stop):
            if self.objective.begin_step(step, self.total):
                self._step = make_step(self.objective, self.optimiser)
            rate = learning_rate(settings.learning_rate, step, self.total, settings.warmup)
            self.loss_sum += self._step(self._starts(step), rate)
            history.step = step + 1
            if perf_counter() > deadline:
                break
        self.loss_sum.item()  # waits for a GPU, so that the time is true
        history.seconds += perf_counter() - began

    def fit(self, train: Windows) -> None:
        self.model.fit(train, self.objective.validation)  # type: ignore[operator]

    def _starts(self, step: int) -> Tensor:
        epoch, batch = divmod(step, self.epoch_steps)
        if epoch != self._epoch:
            self._epoch, self._order = epoch, self.objective.train.shuffled(self.seed, epoch)
        return self._order[batch * self.batch_size : (batch + 1) * self.batch_size]

    def _next_validation(self) -> int:
        count = self.settings.validations
        interval = max(1, math.ceil(self.total / count)) if count else self.epoch_steps
        return min(self.total, (self.history.step // interval + 1) * interval)

    def _validate(self) -> None:
        step, curve = self.history.step, self.history.curve
        steps = step - (curve[-1].step if curve else 0)
        train_loss = self.loss_sum.item() / steps if steps else None
        self.loss_sum.zero_()
        if not math.isfinite(loss := self.objective.validate()):
            raise DivergedError(f"the validation loss was {loss} at step {step}")
        curve.append(CurvePoint(step=step, train_loss=train_loss, validation_loss=loss))
        if self.history.best.step == step:
            self.best_weights = weights_of(self.model)

    @property
    def _out_of_patience(self) -> bool:
        best = self.history.best.step
        since_best = sum(point.step > best for point in self.history.curve)
        return since_best >= (self.settings.patience or math.inf)


def weights_of(model: nn.Module) -> dict[str, Tensor]:
    """Separate copies on the CPU, as safetensors needs them even for tied weights."""
    return {
        name: tensor.to("cpu", copy=True).contiguous()
        for name, tensor in model.state_dict().items()
    }
