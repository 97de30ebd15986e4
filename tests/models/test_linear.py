import pytest
import torch

from flapbench.models import Shape
from flapbench.models.builtin.dlinear import DLinear
from flapbench.models.builtin.least_squares import PENALTIES
from flapbench.models.builtin.mean import Mean
from flapbench.models.builtin.nlinear import NLinear
from flapbench.models.builtin.ridge import Ridge
from tests.plain import dlinear, nlinear


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def batches(history, target, size=37):
    return list(zip(history.split(size), target.split(size), strict=True))


@pytest.mark.parametrize("history", [1, 2, 12, 13, 25, 70])
@pytest.mark.parametrize(("ours", "theirs"), [(DLinear, dlinear.Plain), (NLinear, nlinear.Plain)])
def test_folded_weights_match_the_textbook_also_where_the_ends_meet(ours, theirs, history):
    shape = Shape(history, 3, 19, 4)
    model, oracle = ours(shape), theirs(shape).double()
    oracle.load_state_dict(model.state_dict())
    x, grad = torch.randn(53, history, 3), torch.randn(53, 19, 4)

    def output_and_gradients(model, x):
        out = model(x)
        return out, *torch.autograd.grad(out, list(model.parameters()), grad)

    results = output_and_gradients(model, x), output_and_gradients(oracle, x.double())
    torch.testing.assert_close(*results, rtol=1e-5, atol=1e-4, check_dtype=False)


@pytest.mark.parametrize("size", [-1, 0, 24])
def test_a_moving_average_without_a_centre_is_refused(size):
    with pytest.raises(ValueError, match="moving_average"):
        DLinear(Shape(32, 1, 1, 1), moving_average=size)


def test_mean_weighs_every_training_window_alike():
    history, target = torch.randn(40, 5, 2), torch.randn(40, 4, 3) + torch.arange(3)
    model = Mean(Shape(5, 2, 4, 3))
    model.fit(batches(history, target), batches(history, target + 9))
    torch.testing.assert_close(model(history[:2]), target.mean((0, 1)).expand(2, 4, 3))


def test_ridge_is_the_least_squares_solution_that_is_best_on_validation():
    history = torch.randn(400, 50, 3) + 2
    target = (history[:, -2:, :2] + torch.randn(400, 2, 2) - 5).float()
    model = Ridge(Shape(50, 3, 2, 2))
    model.fit(batches(history[:250], target[:250]), batches(history[250:], target[250:]))

    x, y = history.flatten(1).double(), target.flatten(1).double()
    x, level = x - x[:250].mean(0), y[:250].mean(0)

    def forecast(penalty):
        rows = torch.cat([x[:250], (250 * penalty) ** 0.5 * torch.eye(150).double()])
        wanted = torch.cat([y[:250] - level, y.new_zeros(150, 4)])
        return x[250:] @ torch.linalg.lstsq(rows, wanted).solution + level

    forecasts = torch.stack([forecast(penalty) for penalty in PENALTIES])
    best = (forecasts - y[250:]).square().mean((1, 2)).argmin()
    assert 0 < best < len(PENALTIES) - 1
    torch.testing.assert_close(model(history[250:]).flatten(1), forecasts[best].float())


def test_ridge_extrapolates_smooth_signals_from_duplicate_and_constant_channels():
    rate = 0.02 + 0.02 * torch.rand(900, 1, dtype=torch.float64)
    signal = (rate * torch.arange(136) + 7 * torch.rand(900, 1)).sin().float()
    history = torch.stack([signal, signal, torch.ones_like(signal)], 2)[:, :128]
    target = signal[:, 128:, None]
    model = Ridge(Shape(128, 3, 8, 1))
    model.fit(batches(history[:700], target[:700]), batches(history[700:800], target[700:800]))
    assert (model(history[800:]) - target[800:]).square().mean() < 1e-8


def test_ridge_refuses_a_window_too_large_to_solve():
    with pytest.raises(ValueError, match="2000 × 12"):
        Ridge(Shape(2000, 12, 1, 1))
