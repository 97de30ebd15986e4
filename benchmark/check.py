"""The contract that every model must meet, as checks that say how to mend a failure."""

import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import inf
from pathlib import Path

import cloudpickle
import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from ..models import ModelError
from ..models.registry import Adapter
from ..protocols.task import Task
from .executors import Compute
from .sweep.jobs import Job
from .sweep.sweep import Sweep
from .sweep.variants import resolve
from .training.forecaster import Forecaster, Paused
from .training.loop import weights_of
from .training.network import Network
from .training.objective import Objective, forecast
from .training.setup import arithmetic, start

STEPS = 200


@dataclass(frozen=True)
class Subject:
    """A model on a small problem: three noisy oscillators, and five delayed mixtures of them."""

    name: str
    sweep: Sweep

    @classmethod
    def of(cls, adapter: Adapter, history: int) -> "Subject":
        random = np.random.default_rng(0)
        rate, phase = random.uniform([0.1, 0], [0.2, 2 * np.pi], (40, 1, 3, 2)).transpose(
            3, 0, 1, 2
        )
        waves = np.sin(rate * np.arange(history + 82)[:, None] + phase)
        clean = {"kinematics": waves[:, 2:], "loads": waves[:, :-2] @ random.normal(size=(3, 5))}
        sweep = Sweep(
            data=[
                {name: each + random.normal(0, 0.02, each.shape) for name, each in clean.items()}
            ],
            protocol="quick",
            overrides={
                "history": history,
                "train": {"max_steps": STEPS, "batch_size": 32, "validations": 2},
            },
            plugins=(),
            compute=Compute(),
            out=Path(),  # nothing is executed, so nothing is written
            command="",
        )
        return cls(adapter.name, sweep)

    def job(self, task: str = "forward", horizon: int = 4, seed: int = 1) -> Job:
        variants = resolve([self.name], self.sweep.protocol)
        return self.sweep.jobs(variants, [task], [horizon], [seed])[0]

    def started(self, job: Job) -> tuple[Forecaster, Objective]:
        return start(job, self.sweep.dataset.prepare(job.spec.split), "cpu")

    def trained(self, steps: int = 3, seed: int = 1) -> Objective:
        forecaster, objective = self.started(self.job(seed=seed))
        if isinstance(forecaster, Network):
            forecaster.begin(objective).training.train_until(steps)
        else:
            forecaster.fit(objective, None, inf)
        return objective

    @property
    def closed_form(self) -> bool:
        return self.job().adapter.closed_form


def shapes_for_both_tasks(subject: Subject) -> None:
    """Take every size from `shape`, and return (batch, shape.horizon, shape.outputs)."""
    for task in (Task.INVERSE, Task.FORWARD):
        for horizon, batch, mode in ((1, 1, False), (32, 3, False), (32, 3, True)):
            _, training = subject.started(subject.job(task, horizon))
            history, target = _batch(training, batch)
            output = forecast(training.model.train(mode), history, target)
            _require(output.dtype == torch.float32, f"the forecast is {output.dtype}, not float32")


def finite_gradients(subject: Subject) -> None:
    """Keep layers as attributes or in nn.ModuleList, stay in torch, and guard sqrt, log and /."""
    training = subject.trained(steps=0)
    if subject.closed_form:
        return
    _require(bool([*training.model.parameters()]), "the model has no parameters and no `fit`")
    training.backward(training.train.starts[:8])
    for name, parameter in training.model.named_parameters():
        finite = parameter.grad is None or bool(parameter.grad.isfinite().all())
        _require(finite, f"the gradient of {name} is not finite")


def batch_independence(subject: Subject) -> None:
    """In eval mode use no statistic over the batch, no batch slot and no state between calls."""
    training = subject.trained()
    history, _ = _batch(training, 7)
    together = _predict(training.model, history)
    alone = torch.cat([_predict(training.model, window[None]) for window in history])
    reordered = _predict(training.model, history.flip(0)).flip(0)
    gap = float(torch.stack([alone, reordered]).sub(together).abs().max())
    _require(gap <= 1e-4, f"a window's forecast moved by {gap:.2g} with its neighbours")


def seeding(subject: Subject) -> None:
    """Draw from torch's global generator, and never seed it or make another inside the model."""
    first, again, other = (subject.trained(seed=seed) for seed in (1, 1, 2))
    _require(_same_weights(first, again), "one seed gave two results")
    if not subject.closed_form:
        first, other = (subject.trained(steps=0, seed=seed) for seed in (1, 2))
        drawn = any(each.unique().numel() > 1 for each in first.model.parameters())
        _require(not (drawn and _same_weights(first, other)), "two seeds gave the same weights")


def save_and_load(subject: Subject) -> None:
    """Hold all that the forecast depends on in parameters or in `register_buffer`."""
    training = subject.trained()
    fresh = subject.started(cloudpickle.loads(subject.job(seed=2).packed))[1].model
    fresh.load_state_dict(
        safetensors.torch.load(safetensors.torch.save(weights_of(training.model)))
    )
    history, _ = _batch(training, 3)
    same = torch.equal(_predict(training.model, history), _predict(fresh, history))
    _require(same, "the loaded model forecasts differently")


def resuming(subject: Subject) -> None:
    """Keep counters and running statistics in `register_buffer`, so that checkpoints hold them."""
    if subject.closed_form:
        return
    whole, state = subject.trained(steps=4), None
    for _ in range(4):  # with no time, each call takes one step
        forecaster, resumed = subject.started(subject.job())
        paused = forecaster.fit(resumed, state, seconds=0)
        assert isinstance(paused, Paused)
        state = paused.checkpoint
    _require(_same_weights(whole, resumed), "an interruption changed the weights")


def learning(subject: Subject) -> None:
    """Read the latest samples, leave the output unbounded, or set `learning_rate` in `register`."""
    forecaster, objective = subject.started(subject.job())
    forecaster.fit(objective, None, inf)
    loss = objective.validate()
    # The training mean scores about 1, and is the one model that is meant to.
    _require(
        loss < 0.6 or subject.name == "mean",
        f"MSE {loss:.2f} after {STEPS} steps; the mean scores 1",
    )


CHECKS: tuple[Callable[[Subject], None], ...] = (
    shapes_for_both_tasks,
    finite_gradients,
    batch_independence,
    seeding,
    save_and_load,
    resuming,
    learning,
)


def check_model(adapter: Adapter, history: int = 256) -> Iterator[tuple[str, str | None]]:
    """Each check's name, and what is wrong if it failed. Wrong shapes end the list."""
    subject = Subject.of(adapter, history)
    for check in CHECKS:
        problem = None
        try:
            with arithmetic("cpu", threads=1):
                check(subject)
        except Exception as error:
            problem = f"{_cause(error, adapter)}\n        Fix: {check.__doc__}"
        yield check.__name__.replace("_", " "), problem
        if problem and check is shapes_for_both_tasks:
            return


def _cause(error: Exception, adapter: Adapter) -> str:
    own = {Path(name).name for name in adapter.code.files} if adapter.code else set()
    frames = [
        each
        for each in traceback.extract_tb(error.__traceback__)
        if Path(each.filename).name in own
    ]
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return (
        f"{error}{place}"
        if isinstance(error, ModelError)
        else f"{type(error).__name__}: {error}{place}"
    )


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise ModelError(problem)


def _batch(training: Objective, size: int) -> tuple[Tensor, Tensor]:
    windows = training.validation
    return windows.batch(windows.subsample(size).starts)


@torch.no_grad()
def _predict(model: nn.Module, history: Tensor) -> Tensor:
    output: Tensor = model.eval()(history.clone())
    return output


def _same_weights(one: Objective, other: Objective) -> bool:
    return all(map(torch.equal, one.model.state_dict().values(), other.model.state_dict().values()))
