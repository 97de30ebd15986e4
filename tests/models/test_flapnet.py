import numpy as np
import pytest
import torch
from scipy.signal import lfilter

from flapbench.models import ModelError, Shape
from flapbench.models.builtin.flapnet import Components, FlapNet, LinearFit
from tests.plain.flapnet import Plain


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def fitted(rows, targets):
    fit = LinearFit(rows.shape[1], targets.shape[1])
    fit.initialise(rows, targets)
    return fit


def test_components_keep_the_signal_whiten_it_and_drop_the_noise():
    axes = torch.linalg.qr(torch.randn(6, 6)).Q
    patches = (torch.randn(100, 50, 6) * torch.tensor([9, 3, 0.1, 0.1, 0.1, 0.1])) @ axes.T
    components = Components(6, 2)
    components.initialise(patches)
    assert torch.allclose(components(patches).flatten(0, 1).T.cov(), torch.eye(2), atol=0.03)
    assert components(axes.T[2:]).abs().max() < 0.01


def test_the_linear_fit_finds_the_weights_and_the_noise():
    rows, weight = torch.randn(4000, 10), torch.randn(10, 2)
    fit = fitted(rows, rows @ weight + 3 + 0.01 * torch.randn(4000, 2))
    assert torch.allclose(fit.weight, weight, atol=1e-3)
    assert torch.allclose(fit.bias, torch.tensor(3.0), atol=1e-3)
    assert float(fit.error) == pytest.approx(0.01, rel=0.05)


def test_the_linear_fit_does_not_learn_recordings_by_heart():
    """Least squares alone would map each of these twelve windows to its unrelated target."""
    rows, targets = (torch.randn(12, size).repeat_interleave(20, 0) for size in (40, 8))
    assert fitted(rows, targets).error > 0.7


def test_an_input_that_never_varied_in_training_counts_for_nothing_in_the_linear_fit():
    rows = torch.randn(500, 4) * torch.tensor([1, 1, 1, 0])
    fit = fitted(rows, rows.sum(1, keepdim=True))
    torch.nn.init.normal_(fit.change)
    rest = torch.zeros(500, 1)
    assert torch.allclose(fit(rows + torch.eye(4)[3], rest), fit(rows, rest), atol=1e-5)


def test_it_starts_at_the_linear_fit_and_learns_a_rough_nonlinear_rig():
    """White noise through a filter, a diode and another filter."""
    drive = np.random.default_rng(0).normal(size=4000)
    response = lfilter([1], [1, -0.5], np.maximum(lfilter([1], [1, -0.4], drive), -0.3))
    history = torch.tensor(drive).float().unfold(0, 16, 1)[..., None]
    target = torch.tensor(response).float()[15:, None, None]
    model = FlapNet(Shape(16, 1, 1, 1, future=1), embedding=8, layers=1, width=8)
    model.initialise([(history[:3000], target[:3000])])

    @torch.no_grad()
    def error():
        return (model(history[3000:]) - target[3000:]).square().mean()

    linear = model.linear.error**2
    assert error() < 1.5 * linear < 0.5 * target.var()
    optimiser = torch.optim.Adam(model.parameters(), fused=True)
    for rate in np.linspace(0.03, 0, 120):
        optimiser.param_groups[0]["lr"], batch = rate, torch.randint(3000, (64,))
        optimiser.zero_grad()
        model.loss(history[batch], target[batch]).backward()
        optimiser.step()
    assert error() < 0.1 * linear


@pytest.mark.parametrize("shape", [Shape(37, 3, 5, 4), Shape(70, 8, 6, 2, future=6)])
def test_the_loss_and_its_gradients_match_the_plain_model(shape):
    history = torch.randn(300, shape.history, shape.inputs)
    target = history[:, -shape.horizon :, :1] + torch.randn(300, shape.horizon, shape.outputs)
    ours, plain = FlapNet(shape), Plain(shape)
    ours.initialise([(history, target)])
    for each in ours.parameters():
        each.data.add_(0.02 * torch.randn_like(each))
    plain.load_state_dict(ours.state_dict())
    losses = [model.loss(history[:4], target[:4]) for model in (ours, plain)]
    torch.testing.assert_close(*losses)
    sum(losses).backward()
    gradients = ({k: v.grad for k, v in model.named_parameters()} for model in (ours, plain))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


def test_an_outlier_moves_the_forecast_only_in_proportion():
    model, history = FlapNet(Shape(37, 3, 5, 4)), torch.randn(3, 37, 3)
    for each in model.loop.parameters():
        torch.nn.init.normal_(each, std=0.3)
    history[:, -10] = 1e4
    assert model(history).abs().max() < 1e3


@pytest.mark.parametrize("span", [0, 256])
@pytest.mark.parametrize("shape", [Shape(1, 1, 1, 1), Shape(101, 12, 1, 1)])
def test_any_size_trains_on_one_window_and_the_latest_sample_counts(shape, span):
    model, history = FlapNet(shape, span=span), torch.randn(1, shape.history, shape.inputs)
    target = torch.randn(1, shape.horizon, shape.outputs)
    model.initialise([(history, target)])
    model.loss(history, target).backward()
    assert all(each.grad.isfinite().all() for each in model.parameters())
    before = model(history)
    history[:, -1] += 1
    assert not torch.equal(model(history), before)


@pytest.mark.parametrize("shape", [Shape(256, 5, 32, 3), Shape(256, 3, 32, 5)])
def test_it_is_small_at_the_size_of_the_wing(shape):
    assert sum(each.numel() for each in FlapNet(shape).parameters()) < 200_000


@pytest.mark.parametrize("setting", ["patch", "span", "signals", "next_patch_weight"])
def test_a_negative_setting_is_named(setting):
    with pytest.raises(ModelError, match=setting):
        FlapNet(Shape(37, 3, 5, 4), **{setting: -1})
