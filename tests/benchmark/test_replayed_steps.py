"""Training and forecasting by replay against doing so from Python."""

import gc
import multiprocessing
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn

from flapbench.benchmark.inference.forecast import forecast_with
from flapbench.models import PAPER_MODELS, Shape
from flapbench.models.kernels import Linear
from flapbench.models.registry import adapters
from tests.gpu.training import training_of

SHAPE = Shape(20, 2, 4, 3)
WINDOWS = np.random.default_rng(0).normal(size=(6, 20, 2)).astype(np.float32)


@pytest.mark.parametrize("name", [*PAPER_MODELS, "flapnet"])
def test_a_built_in_model_learns_the_same_either_way(name):
    cls = adapters[name].cls
    never_replayed = type(cls.__name__, (cls,), {"__module__": __name__})
    found = []
    for build in cls, never_replayed:
        training = training_of(build, "cpu", SHAPE, batch=8, samples=200)
        training.train_until(5)
        parameters = [*training.model.parameters()]
        means, squares = (training.optimiser.state()[each] for each in halves(len(parameters)))
        history, _ = next(iter(training.objective.validation))
        forecast = training.model.eval()(history)
        found.append([training.loss_sum, forecast, flat(means), flat(squares).sqrt()])
    for replayed, direct in zip(*found, strict=True):
        assert (replayed - direct).norm() < 1e-3 * direct.norm()


def halves(count):
    return slice(count), slice(count, 2 * count)


def flat(tensors):
    return torch.cat([each.flatten() for each in tensors])


class Counting(nn.Linear):
    calls = 0

    def __init__(self, shape):
        super().__init__(shape.inputs, shape.outputs)

    def forward(self, history):
        self.calls += 1
        return super().forward(history[:, -SHAPE.horizon :])


class Promising(Counting):
    replayable = True


class Heir(Promising):
    pass


def test_a_plugin_is_replayed_only_if_its_own_class_says_so():
    trainings = [training_of(cls, "cpu", SHAPE) for cls in (Counting, Promising, Heir)]
    for each in trainings:
        each.train_until(200)
    assert [each.model.calls for each in trainings] == [200, 2, 200]
    # Far enough for AdamW's corrections to fade.
    torch.testing.assert_close(trainings[1].model.weight, trainings[0].model.weight)


class Recurrent(nn.Module):
    replayable = True

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.lstm = nn.LSTM(2, 8, batch_first=True)
        self.norm, self.head = nn.BatchNorm1d(20, momentum=0), Linear(8, 3)
        self.eval()

    def forward(self, history):
        return self.head(self.norm(self.lstm(history)[0]))


def assert_forecasts_as_from_python(forecast, model):
    with torch.no_grad():
        expected = model(torch.from_numpy(WINDOWS[1:2]))
    np.testing.assert_allclose(forecast(WINDOWS[1:2]), expected, atol=1e-5)


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_one_window_of_a_plugin_is_forecast_as_from_python(mode):
    with mode():
        forecast = forecast_with(model := Recurrent())
        forecast(WINDOWS[:1])
        assert_forecasts_as_from_python(forecast, model)


def test_a_model_that_reads_values_is_forecast_from_python():
    class Reading(Recurrent):
        replayable = True

        def forward(self, history):
            return super().forward(history) * history.max().tolist()

    forecast = forecast_with(model := Reading())
    forecast(WINDOWS[:1])
    assert_forecasts_as_from_python(forecast, model)


def test_a_plugins_python_runs_twice_and_leaves_no_lower_precision_behind():
    forecast = forecast_with(model := Promising(SHAPE).eval())
    with torch.autocast("cpu"):
        forecast(WINDOWS[:1])
    assert_forecasts_as_from_python(forecast, model)
    assert model.calls == 2 + 1  # the last is the comparison's


def test_threads_can_share_a_forecast():
    forecast = forecast_with(Recurrent())
    with ThreadPoolExecutor(3) as pool:
        found = [*pool.map(forecast, [*WINDOWS[:, None]] * 20)]
    np.testing.assert_allclose(np.vstack(found), np.vstack([forecast(WINDOWS)] * 20), atol=1e-5)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_has_threads_of_its_own(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    forecast = forecast_with(Linear(2, 3))
    forecast(WINDOWS)
    child = multiprocessing.get_context("fork").Process(target=forecast, args=[WINDOWS])
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_a_recorded_forecast_is_freed_without_the_garbage_collector():
    forecast = forecast_with(model := Recurrent())
    gc.disable()
    try:
        forecast(WINDOWS[:1])
        weight = weakref.ref(model.head.weight.untyped_storage())
        del forecast, model
        assert weight() is None
    finally:
        gc.enable()
