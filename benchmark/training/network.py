"""The forecaster that learns by gradient steps."""

from functools import partial
from time import perf_counter
from timeit import timeit

from .forecaster import Fit, Forecaster, Paused, weight_files
from .loop import Training
from .objective import Objective
from .schedules import Auto, Fixed, Schedule


class Network(Forecaster):
    schedule: Schedule | None = None  # from the first call of `fit`

    def fit(self, objective: Objective, checkpoint: bytes | None, seconds: float) -> Fit | Paused:
        if not self.schedule:
            self.schedule = self.begin(objective)
            if checkpoint:
                self.schedule.restore(checkpoint)
        schedule, deadline = self.schedule, perf_counter() + seconds
        while True:
            table_due = schedule.advance(deadline)
            best = schedule.training.best_weights
            if schedule.state.done:
                self.model.load_state_dict(best)
                return self._fit(schedule)
            if table_due or perf_counter() > deadline:
                provisional = (self._fit(schedule), weight_files(best)) if table_due else None
                share = min(1, schedule.steps / schedule.most_steps)
                return Paused(schedule.save(), share, provisional)

    def begin(self, objective: Objective) -> Schedule:
        """The schedule before its first step."""
        objective.initialise()
        training = Training(objective, self.spec.train, self.spec.random_seed)
        if self.spec.train.schedule == "auto":
            return Auto(training, self.spec.find_rate)
        return Fixed(training)

    def estimate_seconds(self, objective: Objective) -> float:
        """By the quickest of a few steps: the first ones compile, and then collect the garbage."""
        schedule = self.begin(objective)
        training = schedule.training
        step = min(timeit(partial(training.train_until, stop), number=1) for stop in range(1, 7))
        # A window takes about a third as long to validate as to train on.
        validated = len(objective.validation) * (2 if training.average else 1)
        validating = validated / training.batch_size / 3 / training.interval
        return step * schedule.most_steps * (1 + validating)

    def _fit(self, schedule: Schedule) -> Fit:
        history, state = schedule.training.history, schedule.state
        return Fit(
            curve=tuple(history.curve),
            windows=schedule.steps * schedule.training.batch_size,
            seconds=history.seconds + state.search_seconds,
            steps=history.step,
            still_improving=schedule.still_improving,
            found={"learning_rate": state.rate or history.peak_rate} if self.spec.find_rate else {},
        )
