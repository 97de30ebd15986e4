"""Training on a real GPU."""

import random
from functools import partial
from inspect import signature

import numpy as np
import pytest
import torch
from torch import nn

from flapbench.benchmark.training import checkpoint
from flapbench.benchmark.training.loop import weights_of
from flapbench.benchmark.training.setup import arithmetic
from flapbench.models import PAPER_MODELS
from flapbench.models.registry import adapters

from .training import SMALL, training_of

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
# This one is too wide for the kernel, so that stock torch is recorded in the graph.
STOCK = [("gru", {"width": 160})]
each_model = pytest.mark.parametrize(
    ("name", "settings"), [*((name, {}) for name in (*PAPER_MODELS, "flapnet")), *STOCK], ids=str
)


@pytest.fixture(autouse=True)
def as_in_a_worker(monkeypatch):
    monkeypatch.setenv("FLAPBENCH_GPU_KERNELS", "1")
    with arithmetic("cuda:0", threads=1):
        yield


def built_in(name, **settings):
    return partial(adapters[name].build, hyperparameters=settings)


def weights_after(steps, build, device="cuda"):
    training = training_of(build, device)
    training.train_until(steps)
    return weights_of(training.model)


@each_model
@pytest.mark.filterwarnings("error:training without a CUDA graph")
def test_pausing_changes_no_bit(name, settings):
    """The first step after a pause runs from Python, and the others from a graph."""
    expected, saved = weights_after(12, built_in(name, **settings)), None
    for stop in 1, 5, 7, 12:
        training = training_of(built_in(name, **settings), "cuda")
        if saved:
            checkpoint.restore(training, saved)
        training.train_until(stop)
        saved = checkpoint.save(training)
    torch.testing.assert_close(weights_of(training.model), expected, rtol=0, atol=0)


@each_model
def test_training_agrees_with_the_cpu(name, settings):
    """Without dropout, since each device draws its own masks."""
    if "dropout" in signature(adapters[name].cls).parameters:
        settings = settings | {"dropout": 0.0}
    found = []
    for device in "cpu", "cuda":
        training = training_of(built_in(name, **settings), device)
        training.train_until(8)
        found.append((training.loss_sum.item(), training.objective.validate()))
    assert found[1] == pytest.approx(found[0], rel=1e-4)


class Plugin(nn.Module):
    """A linear model, whose forecast is multiplied by what `gain` gives at each call."""

    def __init__(self, shape):
        super().__init__()
        self.layer = nn.Linear(shape.history * shape.inputs, shape.horizon * shape.outputs)
        self.calls = 0

    def forward(self, history):
        self.calls += 1
        out = self.layer(history.flatten(1)).view(-1, SMALL.horizon, SMALL.outputs)
        return out * self.gain(out)


def plugin(gain, base=Plugin, **declared):
    return type("Mine", (base,), {"gain": gain, **declared})


def assert_trains_as_on_the_cpu(cls):
    never_replayed = type(cls.__name__, (cls,), {})
    found, expected = weights_after(10, cls), weights_after(10, never_replayed, "cpu")
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    "gain",
    [
        lambda self, out: 1 if self.calls < 6 else 3,
        lambda self, out: random.uniform(0, 2),
        lambda self, out: np.random.uniform(0, 2),
    ],
)
def test_a_plugins_python_runs_at_every_step(gain):
    assert_trains_as_on_the_cpu(plugin(gain))
    assert_trains_as_on_the_cpu(plugin(gain, base=plugin(None, replayable=True)))


def test_a_plugin_that_scatters_its_gradients_is_repeatable():
    def gain(self, out):
        index = torch.arange(100_000, device=out.device)
        return (out.flatten().gather(0, index % 3) * index.sin()).sum().tanh() + 2

    first, second = (weights_after(10, plugin(gain)) for _ in range(2))
    torch.testing.assert_close(first, second, rtol=0, atol=0)


def test_a_plugin_can_ask_for_a_graph():
    cls = plugin(lambda self, out: out.abs().mean(), replayable=True)
    assert_trains_as_on_the_cpu(cls)
    training = training_of(cls, "cuda")
    training.train_until(10)
    assert training.model.calls == 2


@pytest.mark.parametrize(
    "gain",
    [
        lambda self, out: out.abs().mean().item(),
        lambda self, out: torch.tensor([2.0]).to(out.device),
        lambda self, out: out[out > 0].mean(),
    ],
)
def test_a_plugin_that_cannot_be_recorded_still_trains(gain):
    before = weights_after(5, built_in("gru"))
    with pytest.warns(UserWarning, match="training without a CUDA graph"):
        assert_trains_as_on_the_cpu(plugin(gain, replayable=True))
    torch.testing.assert_close(weights_after(5, built_in("gru")), before, rtol=0, atol=0)
