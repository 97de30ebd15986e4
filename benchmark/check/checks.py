"""The contract that every model must meet, as checks that say how to mend a failure."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from math import inf
from pathlib import Path

import cloudpickle
import torch
from torch import Tensor, nn

from ...models import ModelError
from ...models.estimators import Wrapped
from ...models.registry import Adapter
from ..inference.forecast import forecast_with
from ..training.forecaster import Paused
from ..training.network import Network
from ..training.objective import Objective, forecast
from ..training.setup import arithmetic, rebuild, seed_everything
from .devices import MixedDevices
from .problem import STEPS, SmallProblem


def shapes_for_every_task(problem: SmallProblem) -> None:
    """Take every size from `shape`, and return (batch, shape.horizon, shape.outputs)."""
    for task in problem.tasks:
        for horizon, batch in ((1, 1), (32, 3)):
            forecaster, objective = problem.started(problem.job(task, horizon))
            if isinstance(forecaster.model, Wrapped):  # it cannot predict before it is fitted
                forecaster.model.fit(objective.train.subsample(128), objective.validation)
            history, target = _batch(objective, batch)
            for training in {False, batch > 1}:
                dtype = forecast(forecaster.model.train(training), history, target).dtype
                _require(dtype == torch.float32, f"the forecast is {dtype}, not float32")


def finite_gradients(problem: SmallProblem) -> None:
    """Keep layers as attributes or in nn.ModuleList, stay in torch, and guard sqrt, log and /."""
    _, objective = problem.started(problem.job())
    _require(bool([*objective.model.parameters()]), "the model has no parameters and no `fit`")
    objective.initialise()
    objective.backward(objective.train.starts[:8])
    for name, parameter in objective.model.named_parameters():
        finite = parameter.grad is None or bool(parameter.grad.isfinite().all())
        _require(finite, f"the gradient of {name} is not finite")


def replaying(problem: SmallProblem) -> None:
    """Do the same operations in every call and read no tensor's values, or remove `replayable`."""
    replayed, _ = problem.trained(steps=6)
    direct, objective = problem.started(problem.job())
    assert isinstance(direct, Network)
    # A step that is made anew each time runs the model's Python.
    objective.begin_step = lambda step, total: True  # type: ignore[method-assign]
    direct.begin(objective).training.train_until(6)
    _require(replayed.save() == direct.save(), "replayed steps gave other weights than its Python")
    history, _ = _batch(objective, 3)
    found = torch.from_numpy(forecast_with(direct.model.eval())(history.numpy()))
    same = torch.allclose(found, direct.predict(history), rtol=0, atol=1e-4)
    _require(same, "replayed forecasts differ from those of its Python")


def batch_independence(problem: SmallProblem) -> None:
    """In eval mode use no statistic over the batch, no batch slot and no state between calls."""
    forecaster, objective = problem.trained()
    history, _ = _batch(objective, 7)
    together = forecaster.predict(history.clone())
    alone = torch.cat([forecaster.predict(window[None]) for window in history.clone()])
    reordered = forecaster.predict(history.flip(0)).flip(0)
    gap = float(torch.stack([alone, reordered]).sub(together).abs().max())
    _require(gap <= 1e-4, f"a window's forecast moved by {gap:.2g} with its neighbours")


def seeding(problem: SmallProblem) -> None:
    """Draw from the global generators, and never seed them or make others inside the model."""
    first, again = (problem.trained()[0] for _ in range(2))
    _require(first.save() == again.save(), "one seed gave two results")
    if not problem.adapter.closed_form:
        first, other = (problem.started(problem.job(seed=seed))[0] for seed in (1, 2))
        drawn = any(each.unique().numel() > 1 for each in first.model.parameters())
        _require(not (drawn and first.save() == other.save()), "two seeds gave the same weights")


def save_and_load(problem: SmallProblem) -> None:
    """Hold what was learned in parameters or `register_buffer`; in an estimator, in attributes."""
    trained, objective = problem.trained()
    job, (history, _) = cloudpickle.loads(problem.job().packed), _batch(objective, 3)
    files, expected = trained.save(), trained.predict(history.clone())
    seed_everything(2)
    loaded = rebuild(job.adapter, job.spec, problem.sweep.dataset.scalers(job.spec.split), files)
    same = torch.allclose(expected, loaded.predict(history), rtol=0, atol=1e-6)
    _require(same, "the loaded model forecasts differently")


def resuming(problem: SmallProblem) -> None:
    """Keep counters and running statistics in `register_buffer`, so that checkpoints hold them."""
    (whole, _), state = problem.trained(steps=4), None
    for _ in range(4):  # with no time, each call takes one step
        resumed, objective = problem.started(problem.job())
        paused = resumed.fit(objective, state, seconds=0)
        state = paused.checkpoint if isinstance(paused, Paused) else None
    _require(whole.save() == resumed.save(), "an interruption changed the weights")


def another_device(problem: SmallProblem) -> None:
    """Keep constant tensors in `register_buffer`, and make others with `device=history.device`."""
    forecaster, objective = problem.started(problem.job())
    history, target = (each.to("meta") for each in _batch(objective, 3))
    model, watcher = forecaster.model.to("meta"), MixedDevices()
    # The meta device holds no values, so a sound model may stop where it needs one.
    for training in (False, True):
        with suppress(Exception), watcher:
            torch.sub(model.train(training)(history), target)
            if callable(loss := getattr(model, "loss", None)):
                loss(history, target)
    if watcher.fault:
        raise watcher.fault


def learning(problem: SmallProblem) -> None:
    """Read the latest samples, leave the output unbounded, or set `learning_rate` in `register`."""
    forecaster, objective = problem.started(problem.job())
    forecaster.fit(objective, None, inf)
    loss = objective.validate()
    # A law need not suit the made-up rig, and users' data need not be easy. The mean scores 1.
    easy = problem.made_up and not isinstance(forecaster.model, Wrapped)
    limit = 0.6 if easy and problem.adapter.name not in ("mean", "persistence") else inf
    _require(loss < limit, f"MSE {loss:.2f} after {STEPS} steps; the mean scores 1")


def check_model(problem: SmallProblem) -> Iterator[tuple[str, str | None]]:
    """The name of each check that applies, and its fault if any. Some faults end the list."""
    network = not problem.adapter.closed_form
    checks: dict[Callable[[SmallProblem], None], bool] = {
        shapes_for_every_task: True,
        finite_gradients: network,
        replaying: network and bool(vars(problem.adapter.cls).get("replayable")),
        batch_independence: True,
        seeding: True,
        save_and_load: True,
        resuming: network,
        another_device: issubclass(problem.adapter.cls, nn.Module),
        learning: True,
    }
    for check in filter(checks.__getitem__, checks):
        fault = None
        try:
            with arithmetic("cpu", threads=1):
                check(problem)
        except Exception as error:
            fault = f"{_cause(error, problem.adapter)}\n        Fix: {check.__doc__}"
        yield check.__name__.replace("_", " "), fault
        if fault and check in (shapes_for_every_task, replaying):  # the rest would only echo these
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


def _batch(objective: Objective, size: int) -> tuple[Tensor, Tensor]:
    windows = objective.validation
    return windows.batch(windows.subsample(size).starts)
