"""How long a run trains, and at what learning rate: a fixed budget, or until it stops helping."""

import math
from abc import ABC, abstractmethod

from pydantic import BaseModel

from . import checkpoint
from .loop import DivergedError, Training

# A validation loss counts as an improvement if it is lower by this share.
IMPROVEMENT = 0.01
# The peak rates that `auto` tries for every model. The first also gives the first table.
RATES = (3e-3, 1e-2, 3e-2, 1e-3, 3e-4)
# Short trials favour rates that are too high, so the higher finalist must win by this share.
MARGIN = 0.1
RATE_CUT = 1 / 3


class State(BaseModel):
    """What a checkpoint holds of a schedule."""

    done: bool = False
    converged: bool = False  # it ended because training no longer helped
    rate: float | None = None  # the peak rate, once it is chosen
    rounds: int = 0  # of the search, finished
    queue: list[float] = []  # the rates that this round has yet to train, the current one first
    losses: dict[float, float] = {}
    search_steps: int = 0  # spent on the rates that lost
    search_seconds: float = 0.0
    last_cut: int = 0  # the step at which the rate was last cut


class Schedule(ABC):
    def __init__(self, training: Training) -> None:
        self.training = training
        self.state = State(rate=training.history.peak_rate)
        self.paused: dict[str, bytes] = {}  # by rate, the checkpoints of the other trials

    @abstractmethod
    def advance(self, deadline: float) -> bool:
        """Train to the next validation or the deadline. True if a provisional score is due."""

    @property
    def steps(self) -> int:
        """All that were taken, trials included."""
        return self.state.search_steps + self.training.history.step

    @property
    def most_steps(self) -> int:
        return self.training.total

    @property
    def still_improving(self) -> bool:
        """It has not converged, and its last third of validations brought an improvement."""
        curve = self.training.history.curve
        earlier = [point.validation_loss for point in curve[: len(curve) * 2 // 3]]
        needed = (1 - IMPROVEMENT) * min(earlier, default=math.inf)
        return not self.state.converged and self.training.history.best.validation_loss < needed

    def save(self) -> bytes:
        state = self.state.model_dump_json().encode()
        return checkpoint.save(self.training, {"state": state, **self.paused})

    def restore(self, saved: bytes) -> None:
        self.paused = checkpoint.restore(self.training, saved)
        self.state = State.model_validate_json(self.paused.pop("state"))


class Fixed(Schedule):
    """To the end of the budget, or until `patience` validations have brought no new best."""

    def advance(self, deadline: float) -> bool:
        training, history = self.training, self.training.history
        if training.advance(training.total, deadline):
            since_best = sum(point.step > history.best.step for point in history.curve)
            self.state.converged = since_best >= (training.settings.patience or math.inf)
            self.state.done = self.state.converged or history.step == training.total
        return False


class Auto(Schedule):
    """Find the rate by successive halving, then train until lowering it no longer helps.

    Each trial is the start of the real run, so the winner just carries on. Every rate trains for a
    48th of the budget, then the best and the next lower one for an eighth. When the validation loss
    has stalled for half of the steps so far, training returns to the best weights at a lower rate.
    If that brings nothing within another eighth of the budget, it stops.
    """

    def __init__(self, training: Training, find_rate: bool) -> None:
        super().__init__(training)
        self.trial_steps = max(1, training.total // 48), max(2, training.total // 8)
        self.find_rate = find_rate and training.total >= self.trial_steps[1]
        if self.find_rate:
            self.untrained = checkpoint.save(training)
            self.state = State(queue=list(RATES))
            training.history.peak_rate = RATES[0]

    @property
    def most_steps(self) -> int:
        first, second = self.trial_steps
        return self.training.total + self.find_rate * ((len(RATES) - 2) * first + second)

    def advance(self, deadline: float) -> bool:
        return self._search(deadline) if self.state.queue else self._converge(deadline)

    def _search(self, deadline: float) -> bool:
        training, state = self.training, self.state
        rate, limit = state.queue[0], self.trial_steps[state.rounds]
        try:
            if training.history.step < limit:
                validated = training.advance(limit, deadline)
                return validated and self.steps == self.trial_steps[0] == training.history.step
            state.losses[rate] = training.history.best.validation_loss
            self.paused[str(rate)] = checkpoint.save(training)
        except DivergedError:
            if state.queue == [rate] and not self.paused:  # no other rate is left in this round
                if rate == min(RATES):
                    raise
                state.queue.append(max(each for each in RATES if each < rate))
        state.search_steps += training.history.step
        state.search_seconds += training.history.seconds
        state.queue.pop(0)
        if not state.queue:
            self._end_round()
        following = state.rate or state.queue[0]
        checkpoint.restore(training, self.paused.pop(str(following), self.untrained))
        training.history.peak_rate = following
        state.search_steps -= training.history.step
        state.search_seconds -= training.history.seconds
        state.done = bool(state.rate) and training.history.step == training.total
        return bool(state.rate)

    def _end_round(self) -> None:
        state, losses = self.state, self.state.losses
        best = min(losses, key=losses.__getitem__)
        if state.rounds == 0:
            # The next lower rate, or the next higher one if there is none.
            others = sorted(losses.keys() - {best}, key=lambda r: (r > best, abs(r - best)))
            kept = state.queue = [best, *others[:1]]
        else:
            state.rate = min(rate for rate in losses if (1 - MARGIN) * losses[rate] <= losses[best])
            kept = [state.rate]
        self.paused = {str(rate): self.paused[str(rate)] for rate in kept}
        state.rounds, state.losses = state.rounds + 1, {}

    def _converge(self, deadline: float) -> bool:
        training, state, history = self.training, self.state, self.training.history
        tables = [*self.trial_steps, training.total // 4, training.total // 2, training.total]
        limit = min(step for step in tables if step > history.step)
        try:
            if not training.advance(limit, deadline):
                return False
            improved = self._last_improvement()
            eighth = self.trial_steps[1]
            stalled = history.step >= (
                2 * max(improved, eighth) if improved > state.last_cut else state.last_cut + eighth
            )
        except DivergedError:
            if not history.curve:
                raise
            improved, stalled = self._last_improvement(), True
        state.converged = stalled and improved <= state.last_cut
        state.done = state.converged or history.step == training.total
        if stalled and not state.done:
            training.return_to_best()
            history.peak_rate *= RATE_CUT
            state.last_cut = history.step
        return history.step == limit

    def _last_improvement(self) -> int:
        step, loss = 0, math.inf
        for point in self.training.history.curve:
            if point.validation_loss < (1 - IMPROVEMENT) * loss:
                step, loss = point.step, point.validation_loss
        return step
