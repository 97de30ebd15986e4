import pytest
import torch

from flapbench.models import Shape, stock_torch
from flapbench.models.builtin.timesnet import TimesBlock, TimesNet
from tests.plain import timesnet as plain


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def waves(frequencies, steps, width):
    """One window for each frequency, in cycles per window, with a random phase per channel."""
    angle = 2 * torch.pi * frequencies[:, None, None] * torch.arange(steps)[:, None] / steps
    return (angle + 6 * torch.rand(len(frequencies), 1, width)).cos()


def output_and_gradients(block, forward, x, grad):
    out = forward(x)
    return out, *torch.autograd.grad(out, [x, *block.parameters()], grad)


@pytest.mark.parametrize(
    ("steps", "start", "kernels", "strength"),
    [(45, 0, 3, 0.5), (45, 44, 3, 0.5), (72, 61, 3, 0.5), (72, 61, 3, 9.0)]
    + [(31, 24, kernels, 0.5) for kernels in (1, 2, 4, 5)],
)
def test_a_block_matches_the_textbook_at_every_period(steps, start, kernels, strength):
    """At strength 9 one branch has all the weight, and the kernel leaves the others out."""
    block, oracle = TimesBlock(9, 5, kernels, 2, start), plain.Block(9, 5, kernels, 2)
    block.load_state_dict(oracle.state_dict())
    x = strength * waves(torch.arange(1, steps // 2 + 1), steps, 9)
    x = (x + 0.3 * torch.randn_like(x)).requires_grad_()
    grad = torch.randn_like(x[:, start:])

    def one_by_one(x):
        return torch.cat([oracle(window) for window in x.split(1)])[:, start:]

    expected = output_and_gradients(oracle, one_by_one, x, grad)
    fused = output_and_gradients(block, block, x, grad)
    with stock_torch():
        stock = output_and_gradients(block, block, x, grad)
    for results in (fused, stock):
        for ours, theirs in zip(results, expected, strict=True):
            assert (ours - theirs).abs().max() < 3e-5 * theirs.abs().max()


@torch.no_grad()
def test_tied_periods_are_settled_the_same_way_in_any_batch():
    block = TimesBlock(16, 16, 3, 1, 0)
    x = sum(waves(torch.full((20,), frequency), 60, 16) for frequency in (4, 7, 11))
    assert torch.equal(block(x), torch.cat([block(window) for window in x.split(1)]))


@torch.no_grad()
def test_what_the_last_block_chooses_from_is_bit_identical_in_any_batch():
    model, history = TimesNet(Shape(100, 5, 8, 3)).eval(), torch.randn(23, 100, 5)
    seen = []
    model.blocks[-1].register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    for batch in (history, *history.split([1, 2, 7, 13])):
        model(batch)
    assert torch.equal(seen[0], torch.cat(seen[1:]))


@torch.no_grad()
def test_the_authors_form_does_depend_on_the_batch():
    oracle, history = plain.Plain(Shape(32, 2, 4, 1)).eval(), torch.randn(4, 32, 2)
    per_window = oracle(history)
    oracle.batch_periods = True
    assert (oracle(history) - per_window).abs().max() > 1e-3


@pytest.mark.parametrize(
    "setting", [{"hidden": 0}, {"blocks": 0}, {"kernels": 0}, {"top": 0}, {"dropout": -1}], ids=str
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        TimesNet(Shape(16, 2, 1, 1), **setting)
