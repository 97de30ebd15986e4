import pytest
import torch

from flapbench.models import Shape, stock_torch
from flapbench.models.builtin.flapnet import Components, FlapNet


def test_components_keep_the_signal_whiten_it_and_drop_the_noise():
    torch.manual_seed(0)
    axes = torch.linalg.qr(torch.randn(6, 6)).Q
    patches = (torch.randn(100, 50, 6) * torch.tensor([9, 3, 0.1, 0.1, 0.1, 0.1])) @ axes.T
    components = Components(6, 2)
    components.settle(patches)
    assert torch.allclose(components(patches).flatten(0, 1).T.cov(), torch.eye(2), atol=0.03)
    assert components(axes.T[2:]).abs().max() < 0.01


def test_a_loaded_model_keeps_its_components_when_it_trains_on():
    torch.manual_seed(0)
    first, loaded = (FlapNet(Shape(40, 2, 3, 1)) for _ in range(2))
    first.loss(torch.randn(4, 40, 2), torch.randn(4, 3, 1))
    loaded.load_state_dict(first.state_dict())
    loaded.loss(torch.randn(4, 40, 2), torch.randn(4, 3, 1))
    assert first.components.basis.any()
    assert torch.equal(first.components.basis, loaded.components.basis)


@pytest.mark.parametrize("shape", [Shape(1, 1, 1, 1), Shape(16, 2, 5, 3), Shape(101, 12, 7, 2)])
def test_any_size_trains_and_the_latest_sample_counts(shape):
    torch.manual_seed(0)
    model, history = FlapNet(shape), torch.randn(3, shape.history, shape.inputs)
    model.loss(history, torch.randn(3, shape.horizon, shape.outputs)).backward()
    assert all(each.grad.isfinite().all() for each in model.parameters())
    with stock_torch():
        stock = model(history)
    assert torch.allclose(model(history), stock, atol=1e-5)
    history[:, -1] += 1
    assert not torch.allclose(model(history), stock, atol=1e-5)
