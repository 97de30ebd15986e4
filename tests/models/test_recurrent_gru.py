"""`FusedGRU` is a drop-in for `nn.GRU`."""

import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pack_sequence

from flapbench.models import FusedGRU, stock_torch
from flapbench.models.kernels.gru import cpu
from tests.models.recurrent import assert_same, gru_pair, results


def last_state(gru, *inputs):
    return gru.last_state(*inputs) if isinstance(gru, FusedGRU) else gru(*inputs)[1]


def outputs_only(gru, *inputs):
    return gru(*inputs)[0]


@pytest.mark.parametrize("call", [nn.Module.__call__, last_state, outputs_only])
@pytest.mark.parametrize(
    ("batch", "steps", "inputs", "width", "layers", "batch_first"),
    [(1, 1, 1, 1, 1, True), (70, 9, 12, 19, 2, False), (3, 150, 5, 80, 1, True)],
)
def test_matches_torch_from_any_state(call, batch, steps, inputs, width, layers, batch_first):
    ours, plain = gru_pair(inputs, width, layers, batch_first=batch_first)
    x, state = torch.randn(batch, steps, inputs), torch.randn(layers, batch, width)
    x, before = x if batch_first else x.transpose(0, 1), state.clone()
    assert_same(ours, plain, x, state, call=call)
    with torch.inference_mode():
        torch.testing.assert_close(ours(x, state), plain.float()(x, state))
    assert torch.equal(state, before)


@pytest.mark.parametrize("width", [19, 64])
def test_a_window_gives_the_same_alone_and_in_pieces(width):
    ours, _ = gru_pair(5, width, batch_first=True)
    x = torch.randn(39, 12, 5)
    together = ours.last_state(x)
    with torch.inference_mode():
        alone = [ours.last_state(each[:, 5:], ours.last_state(each[:, :5])) for each in x.split(1)]
    assert torch.equal(torch.cat(alone, 1), together)


def test_a_long_memory_keeps_its_gradient():
    ours, plain = gru_pair(2, 8, batch_first=True)
    with torch.no_grad():
        ours.bias_hh_l0[8:16] = 7  # the update gate
    x, state = torch.randn(2, 1000, 2), torch.randn(1, 2, 8)
    assert_same(ours, plain, x, state, call=last_state)
    assert results(last_state, ours, [x, state])[2].abs().max() > 0.1


def test_a_faded_gradient_is_zero_and_a_small_one_is_not():
    ours, _ = gru_pair(2, 8, batch_first=True)
    x = torch.randn(2, 400, 2, requires_grad=True)
    (unit,), (small,) = (torch.autograd.grad(ours.last_state(x).sum() * s, x) for s in (1, 2**-50))
    assert not unit[:, :100].any()
    assert unit[:, -30:].all()
    assert torch.equal(small * 2**50, unit)


def test_the_backward_pass_can_be_repeated():
    ours, _ = gru_pair(2, 8)
    x = torch.randn(5, 3, 2, requires_grad=True)
    total = ours(x)[0].sum()
    first, second = (torch.autograd.grad(total, x, retain_graph=True)[0] for _ in range(2))
    assert torch.equal(first, second)


def test_a_nan_shows_in_its_own_window_and_in_the_gradient():
    ours, _ = gru_pair(2, 8, batch_first=True)
    x = torch.randn(3, 20, 2)
    x[1, 4, 0] = torch.nan
    last = ours.last_state(x)[0]
    assert last.isnan().any(1).tolist() == [False, True, False]
    last.sum().backward()
    assert ours.weight_hh_l0.grad.isnan().any()


def test_the_kernel_runs_only_where_it_covers_the_call(monkeypatch):
    monkeypatch.setattr(cpu, "gru_layer", None)
    x = torch.randn(4, 3, 2)
    with pytest.raises(TypeError, match="not callable"):
        FusedGRU(2, 8)(x)
    for options, given in [
        ({"bidirectional": True}, x),
        ({"bias": False}, x),
        ({"num_layers": 2, "dropout": 1.0}, x),
        ({"dtype": torch.float64}, x.double()),
        ({}, x[:, 0]),
        ({}, x[:, :0]),
        ({}, pack_sequence([x[:, 0], x[:2, 1]])),
    ]:
        ours, plain = gru_pair(2, 8, **options)
        plain.load_state_dict(ours.state_dict())
        assert torch.equal(ours.last_state(given), plain(given)[1])
    with stock_torch():
        assert_same(*gru_pair(2, 8), x)


def test_tracing_records_the_recurrence_and_not_its_result():
    ours, _ = gru_pair(2, 8)
    x, other = torch.randn(2, 3, 3, 2)
    torch.testing.assert_close(torch.export.export(ours, (x,)).module()(other), ours(other))


@pytest.mark.parametrize(("inputs", "state"), [(3, (1, 4, 8)), (2, (1, 5, 8)), (2, (1, 4, 7))])
def test_wrong_sizes_never_reach_the_kernel(inputs, state):
    with pytest.raises(RuntimeError, match="Expected"):
        FusedGRU(2, 8)(torch.zeros(6, 4, inputs), torch.zeros(state))
