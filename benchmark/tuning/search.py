"""Which settings to try next: the current ones, an even spread, then ones near the best."""

import math
from collections.abc import Mapping
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from scipy.stats.qmc import LatinHypercube

from ...models.registry import SearchSpace

Settings = Mapping[str, Any]


class Search:
    """The same losses always lead to the same proposals, so a search needs no state on disk.

    Optuna sees a choice as its index and a range as the interval from 0 to 1.
    """

    def __init__(self, space: SearchSpace, current: Settings) -> None:
        self.space, self.current = space, current
        self.distributions: dict[str, BaseDistribution] = {
            name: CategoricalDistribution(range(len(axis)))
            if isinstance(axis, list)
            else FloatDistribution(0, 1)
            for name, axis in space.items()
        }
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        sampler = optuna.samplers.TPESampler(seed=0, n_startup_trials=0, constant_liar=False)
        self.study = optuna.create_study(sampler=sampler)
        self._asked, self._start = 0, 4 if len(space) == 1 else 8
        for point in self._spread(self._start):
            self.study.enqueue_trial(point)

    def ask(self) -> tuple[int, Settings]:
        """The trial's number and its settings."""
        (name, axis), *others = self.space.items()
        if not others and isinstance(axis, tuple) and self._asked >= self._start:
            self.study.enqueue_trial({name: self._beside_the_best(name)})
        trial = self.study.ask(self.distributions)
        self._asked += 1
        if trial.number == 0:
            return 0, {}
        return trial.number, {name: self._value(name, at) for name, at in trial.params.items()}

    def tell(self, number: int, loss: float) -> None:
        """A failed trial has an infinite loss, which steers later ones away from it."""
        self.study.tell(number, loss)

    def _spread(self, count: int) -> list[dict[str, Any]]:
        """A Latin hypercube that starts at the current settings: each axis in equal steps."""
        cube = LatinHypercube(len(self.space), scramble=False, seed=0).random(count)
        shifted = (cube - cube[0] + [min(self._place(name), 1 - 1e-9) for name in self.space]) % 1
        return [
            {
                name: int(share * len(axis)) if isinstance(axis, list) else share
                for (name, axis), share in zip(self.space.items(), point, strict=True)
            }
            for point in shifted.tolist()
        ]

    def _beside_the_best(self, name: str) -> float:
        """Halve the wider gap next to the best. On one range, it comes far closer than TPE."""
        best = self.study.best_params[name]
        tried = [trial.params[name] for trial in self.study.trials]
        below = max((at for at in tried if at < best), default=0)
        above = min((at for at in tried if at > best), default=1)
        return float(best + max(above, below, key=lambda at: abs(at - best))) / 2

    def _place(self, name: str) -> float:
        """Where the current value lies on its axis, from 0 to 1."""
        axis, value = self.space[name], self.current.get(name)
        if isinstance(axis, list):
            return (axis.index(value) + 0.5) / len(axis) if value in axis else 0.5
        if not isinstance(value, int | float):
            return 0.5
        scale = math.log if axis[0] > 0 else float
        low, here, high = map(scale, sorted([*axis, min(max(value, axis[0]), axis[1])]))
        return (here - low) / (high - low)

    def _value(self, name: str, at: Any) -> Any:
        axis = self.space[name]
        if isinstance(axis, list):
            return axis[at]
        low, high = axis
        value = low * (high / low) ** at if low > 0 else low + (high - low) * at
        whole = all(isinstance(each, int) for each in (low, high, self.current.get(name, 0)))
        return round(value) if whole else min(max(float(f"{value:.2g}"), low), high)
