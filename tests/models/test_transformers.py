import pytest
import torch
from torch.nn import functional as F

from flapbench.models import Shape, stock_torch
from flapbench.models.builtin.itransformer import ITransformer
from flapbench.models.builtin.patchtst import PatchTST
from flapbench.models.kernels.core.dropout import Mask
from flapbench.models.kernels.transformer import EncoderLayer


def make_layer(width, feedforward, heads, dropout):
    torch.manual_seed(0)
    layer = EncoderLayer(width, feedforward, heads, dropout)
    for parameter in layer.parameters():  # off the initial zeros and ones, which hide mistakes
        parameter.data += 0.1 * torch.randn_like(parameter)
    return layer


def with_gradients(layer, out, x):
    upstream = torch.randn(out.shape, generator=torch.Generator().manual_seed(1))
    return [out, *torch.autograd.grad(out, [x, *layer.parameters()], upstream)]


def assert_all_close(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        torch.testing.assert_close(ours, theirs, rtol=0, atol=2e-5 * theirs.abs().max().item())


@pytest.mark.parametrize(
    ("sequences", "tokens", "width", "feedforward", "heads"),
    [(7, 32, 32, 64, 4), (45, 5, 64, 128, 4), (100, 1, 6, 1, 6), (2, 101, 21, 11, 3)],
)
def test_the_layer_matches_torchs(sequences, tokens, width, feedforward, heads):
    layer = make_layer(width, feedforward, heads, 0.5).eval()
    x = torch.randn(sequences, tokens, width, requires_grad=True)
    with stock_torch():
        expected = with_gradients(layer, layer(x), x)
    assert_all_close(with_gradients(layer, layer(x), x), expected)
    with torch.no_grad():
        assert_all_close([layer(x)], expected[:1])


def textbook(layer, x, seeds, rate):
    """The layer in torch operations, with the masks of these four seeds."""

    def drop(values, site):
        return values * Mask(seeds[site, None].view(torch.int32), int(rate * 2**24)).tensor(
            *values.shape
        )

    attention = layer.self_attn
    qkv = F.linear(x, attention.in_proj_weight, attention.in_proj_bias)
    q, k, v = qkv.unflatten(2, (3, attention.num_heads, -1)).unbind(2)
    weights = (torch.einsum("sqhd,skhd->hksq", q, k) / attention.head_dim**0.5).softmax(1)
    context = torch.einsum("hksq,skhd->sqhd", drop(weights, 0), v).flatten(2)
    x = layer.norm1(x + drop(attention.out_proj(context), 1))
    return layer.norm2(x + drop(layer.linear2(drop(F.gelu(layer.linear1(x)), 2)), 3))


@pytest.mark.parametrize("threads", [1, 2])
def test_outputs_and_gradients_are_right_with_dropout_on(threads, monkeypatch):
    """Fourteen sequences of seven tokens share their seeds."""
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    layer = make_layer(12, 20, 3, 0.3)
    x = torch.randn(33, 7, 12, requires_grad=True)
    torch.manual_seed(2)
    seeds = torch.randint(2**63 - 1, (3, 4))
    groups = [textbook(layer, *each, 0.3) for each in zip(x.split(14), seeds, strict=True)]
    torch.manual_seed(2)
    assert_all_close(
        with_gradients(layer, layer(x), x), with_gradients(layer, torch.cat(groups), x)
    )


def test_dropout_spreads_the_outputs_as_torchs_does():
    layer = make_layer(8, 16, 2, 0.3)
    x = torch.randn(1, 3, 8).expand(20_000, -1, -1)
    with torch.no_grad():
        ours = torch.std_mean(layer(x), 0)
        with stock_torch():
            theirs = torch.std_mean(layer(x), 0)
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0.03)


def test_sharp_attention_does_not_overflow():
    layer = make_layer(8, 16, 2, 0.0)
    x = 100 * torch.randn(3, 9, 8)
    with stock_torch():
        expected = layer(x)
    assert_all_close([layer(x)], [expected])


def test_a_nan_shows_in_its_own_sequence_and_no_other():
    layer = make_layer(8, 16, 2, 0.1)
    x = torch.randn(3, 5, 8)
    x[1, 2, 3] = torch.nan
    out = layer(x)
    assert out[1].isnan().all()
    assert out[[0, 2]].isfinite().all()


@pytest.mark.parametrize("history", [1, 7, 16, 21, 100])
def test_patches_cover_every_sample(history):
    torch.manual_seed(0)
    x = torch.randn(1, history, 2, requires_grad=True)
    PatchTST(Shape(history, 2, 3, 1)).eval()(x).sum().backward()
    assert x.grad.all()


@pytest.mark.parametrize("model", [ITransformer, PatchTST])
def test_a_windows_level_and_amplitude_matter(model):
    torch.manual_seed(0)
    x = torch.randn(1, 40, 2)
    x -= x.mean(1, keepdim=True)
    base, *others = model(Shape(40, 2, 3, 2)).eval()(torch.cat([x, x + 1, 2 * x]))
    assert all((other - base).abs().max() > 0.01 for other in others)


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        (ITransformer, {"layers": 0}, "layers must be at least 1"),
        (ITransformer, {"heads": 5}, "multiple of heads"),
        (ITransformer, {"dropout": 1.0}, "dropout must be"),
        (PatchTST, {"stride": 0}, "stride must be at least 1"),
        (PatchTST, {"stride": 17}, "skip samples"),
    ],
)
def test_bad_hyperparameters_are_named(model, settings, message):
    with pytest.raises(ValueError, match=message):
        model(Shape(40, 2, 3, 2), **settings)
