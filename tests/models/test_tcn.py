import pytest
import torch
import torch.nn.functional as F

from flapbench.models import Shape
from flapbench.models.builtin.tcn import TCN, ResidualBlock
from flapbench.models.kernels.core import dropout


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(("history", "levels"), [(1, 1), (253, 6), (254, 7), (256, 7), (3000, 10)])
def test_levels_grow_to_cover_the_history(history, levels):
    assert len(TCN(Shape(history, 2, 1, 1), width=4).blocks) == levels


def test_the_forecast_depends_on_exactly_the_receptive_field():
    history = torch.randn(8, 40, 2, requires_grad=True)
    TCN(Shape(40, 2, 3, 1), levels=3).eval()(history).sum().backward()
    assert history.grad.abs().sum((0, 2)).nonzero().flatten().tolist() == list(range(40 - 29, 40))


@pytest.mark.parametrize("inputs", [3, 19])
def test_a_block_with_dropout_matches_autograd_under_the_same_masks(inputs):
    batch, steps, halved, width, rate = 5, 11, 6, 19, 0.3
    block, x = (
        ResidualBlock(inputs, width, 3, rate),
        torch.randn(batch, steps, inputs, requires_grad=True),
    )
    torch.manual_seed(1)
    fused = block(x)
    torch.manual_seed(1)
    masks = dropout.Dropout(rate)(torch.ones(batch, steps + halved, width)).mT
    assert 0.2 < (masks == 0).float().mean() < 0.4

    def causal(layer, newest_first):
        return layer(F.pad(newest_first.flip(2), (layer.kernel_size[0] - 1, 0))).flip(2)

    hidden = causal(block.first, x.mT).relu() * masks[..., :steps]
    branch = causal(block.second, hidden)[..., ::2].relu() * masks[..., steps:]
    shortcut = block.shortcut(x.mT) if block.shortcut else x.mT
    expected = (branch + shortcut[..., ::2]).relu().mT

    torch.testing.assert_close(fused, expected)
    leaves, grad = [x, *block.parameters()], torch.randn_like(fused)
    ours, theirs = (torch.autograd.grad(out, leaves, grad) for out in (fused, expected))
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    "setting", [{"width": 0}, {"kernel": 1}, {"levels": -1}, {"dropout": 1.0}], ids=str
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        TCN(Shape(16, 2, 1, 1), **setting)
