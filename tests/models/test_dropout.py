import numpy as np
import pytest
import torch
from torch import nn

from flapbench.models import stock_torch
from flapbench.models.kernels.core.dropout import Dropout

SIZE = 2**20


def dropped(rate, seed=0):
    torch.manual_seed(seed)
    return (Dropout(rate)(torch.ones(SIZE)) == 0).numpy()


@pytest.mark.parametrize("rate", [0.01, 0.1, 0.5, 0.9])
def test_drops_its_share_and_scales_the_rest(rate):
    torch.manual_seed(0)
    out = Dropout(rate)(torch.ones(SIZE))
    assert out.unique().tolist() == pytest.approx([0, 1 / (1 - rate)])
    assert abs((out == 0).double().mean() - rate) < 4 * np.sqrt(rate * (1 - rate) / SIZE)


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_masks_are_uncorrelated_with_themselves_and_each_other_at_every_lag(rate):
    first, second = (
        np.fft.rfft((dropped(rate, seed) - rate) / np.sqrt(rate * (1 - rate))) for seed in (1, 2)
    )
    for other in first, second:
        deviations = np.fft.irfft(first * other.conj())[1:] / np.sqrt(SIZE)
        assert np.abs(deviations).max() < 6


def test_the_global_generator_decides_the_mask():
    first = dropped(0.5)
    following = (Dropout(0.5)(torch.ones(SIZE)) == 0).numpy()
    assert np.array_equal(first, dropped(0.5))
    assert not np.array_equal(first, following)


def test_the_thread_count_does_not(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    alone = dropped(0.5)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    assert np.array_equal(alone, dropped(0.5))


def test_the_gradient_has_the_same_mask_whatever_the_strides():
    torch.manual_seed(0)
    x = torch.randn(7, 5, 3).permute(2, 0, 1).requires_grad_()
    upstream = torch.randn(5, 3, 7).permute(1, 2, 0)
    out = Dropout(0.3)(x)
    out.backward(upstream)
    torch.testing.assert_close(out, x * (out != 0) / 0.7)
    torch.testing.assert_close(x.grad, upstream * (out != 0) / 0.7)


def test_keeps_all_in_evaluation_and_nothing_at_rate_one():
    x = torch.ones(100)
    assert torch.equal(Dropout(0.5).eval()(x), x)
    assert not Dropout(1.0)(x).any()


def test_the_stock_path_is_torchs_dropout():
    torch.manual_seed(0)
    expected = nn.Dropout(0.5)(torch.ones(100))
    torch.manual_seed(0)
    with stock_torch():
        assert torch.equal(Dropout(0.5)(torch.ones(100)), expected)
