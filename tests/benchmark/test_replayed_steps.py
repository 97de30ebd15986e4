"""Training by replay against training from Python."""

import pytest
import torch
from torch import nn

from flapbench.models import PAPER_MODELS, Shape
from flapbench.models.registry import adapters
from tests.gpu.training import training_of

SHAPE = Shape(20, 2, 4, 3)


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
