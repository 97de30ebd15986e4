"""A model with a little data to try it on."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from math import inf
from pathlib import Path
from typing import Any

import numpy as np

from ...models import ModelError
from ...models.registry import Adapter
from ...protocols.errors import InputError
from ...protocols.settings import MAX_HISTORY
from ...protocols.task import Task
from ..executors import Compute
from ..sweep.jobs import Job
from ..sweep.sweep import Sweep
from ..sweep.variants import resolve
from ..training.forecaster import Forecaster
from ..training.network import Network
from ..training.objective import Objective
from ..training.setup import build, start

STEPS = 200
WINDOWS = 1024  # that a closed-form model is fitted to


class SmallProblem:
    """`tasks` are those that the model accepts. For each other, `refused` has its reason."""

    def __init__(
        self,
        adapter: Adapter,
        data: str | None = None,
        tasks: Sequence[str] = (),
        overrides: Mapping[str, Any] | None = None,
    ) -> None:
        settings = {"train": {"max_steps": STEPS, "batch_size": 32, "validations": 2}}
        self.adapter, self.made_up = adapter, data is None
        self.sweep = Sweep(
            data=[data or _oscillators((overrides or {}).get("history", 256))],
            protocol="quick",
            overrides={**settings, **(overrides or {})},
            plugins=(),
            compute=Compute(),
            out=Path(),  # nothing is executed, so nothing is written
            command="",
        )
        (self.variant,) = resolve([adapter.name], self.sweep.protocol)
        # Forward first, since the later checks use the first task, and that one is easy to learn.
        asked = [*map(Task.named, tasks)] or sorted(Task)
        self.refused = {task: reason for task in asked if (reason := self._refusal(task))}
        self.tasks = [task for task in asked if task not in self.refused]
        if not self.tasks:
            raise InputError(f"{adapter.title} refuses every task: {self.refused[asked[0]]}")

    def job(self, task: Task | None = None, horizon: int = 4, seed: int = 1) -> Job:
        cell = [task or self.tasks[0]], [horizon], [seed]
        return self.sweep.jobs([self.variant], *cell, study="check")[0]

    def started(self, job: Job) -> tuple[Forecaster, Objective]:
        forecaster, objective = start(job, self.sweep.dataset.prepare(job.spec.split), "cpu")
        if self.adapter.closed_form:
            objective.train = objective.train.subsample(WINDOWS)
        return forecaster, objective

    def trained(self, steps: int = 3, **cell: Any) -> tuple[Forecaster, Objective]:
        forecaster, objective = self.started(self.job(**cell))
        if isinstance(forecaster, Network):
            forecaster.begin(objective).training.train_until(steps)
        else:
            forecaster.fit(objective, None, inf)
        return forecaster, objective

    def _refusal(self, task: Task) -> str | None:
        """Any other error is a fault, which the first check reports."""
        try:
            spec = self.job(task).spec
        except InputError as error:
            if isinstance(error.__cause__, ModelError):
                return str(error.__cause__)
            raise
        with suppress(Exception):
            try:
                build(self.adapter, spec, self.sweep.dataset.scalers(spec.split))
            except ModelError as error:
                return str(error)
        return None


def _oscillators(history: Any) -> dict[str, Any]:
    """Three noisy ones, and five delayed mixtures of them."""
    random, samples = np.random.default_rng(0), 82 + (history if isinstance(history, int) else 0)
    rate, phase = random.uniform([0.1, 0], [0.2, 2 * np.pi], (40, 1, 3, 2)).transpose(3, 0, 1, 2)
    waves = np.sin(rate * np.arange(min(samples, 82 + MAX_HISTORY))[:, None] + phase)
    clean = {"kinematics": waves[:, 2:], "loads": waves[:, :-2] @ random.normal(size=(3, 5))}
    noisy = {name: each + random.normal(0, 0.02, each.shape) for name, each in clean.items()}
    return {**noisy, "rate_hz": 100.0}
