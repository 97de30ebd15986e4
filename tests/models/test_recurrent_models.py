"""What is particular to GRU, BCS-GRU and the two Seq2Seq models."""

import pytest
import torch

from flapbench.models import Shape
from flapbench.models.builtin.bcs_gru import BCSGRU
from flapbench.models.builtin.fourier import FourierBins
from flapbench.models.builtin.gru import GRU
from flapbench.models.builtin.seq2seq import Seq2Seq
from flapbench.models.builtin.seq2seq_asl import Seq2SeqASL
from tests.models.recurrent import assert_same
from tests.plain import bcs_gru, seq2seq

SHAPE = Shape(history=43, inputs=2, horizon=5, outputs=3)
ABLATIONS = [
    {"fusion": True},
    {"bound": False, "scale": "none", "gate": False},
    {"bands": 3},
    {"layers": 2},
    {"bound": False},
    {"scale": "step"},
    {"scale": "channel"},
    {"gate": False},
]


@pytest.fixture
def history():
    torch.manual_seed(0)
    return torch.randn(4, SHAPE.history, SHAPE.inputs)


@pytest.mark.parametrize("settings", [{}, *ABLATIONS], ids=str)
def test_each_bcs_gru_matches_its_oracle_and_its_parts(history, settings):
    ours, target = BCSGRU(SHAPE, **settings), torch.randn(4, 5, 3)
    assert_same(
        ours,
        bcs_gru.Plain(SHAPE, **settings),
        history,
        target,
        call=BCSGRU.forecast_and_loss,
        plain_call=lambda plain, x, y: (plain(x), plain.loss(x, y)),
    )
    base, correction, scale, gate = ours.decompose(history)
    assert torch.equal(base + correction, ours(history))
    assert (scale.shape, gate.shape) == ((5, 3), (4, 5, 3))


@pytest.mark.parametrize(("scale", "size"), [("step", (5, 1)), ("channel", (1, 3))])
def test_the_scale_varies_with_what_it_names(scale, size):
    assert BCSGRU(SHAPE, scale=scale).corrector.scale.shape == size


@pytest.mark.parametrize("bound", [True, False])
def test_only_the_bound_keeps_a_huge_input_within_the_scale(history, bound):
    parts = BCSGRU(SHAPE, bound=bound).decompose(1e4 * history)
    assert (parts.correction.abs() <= parts.scale * parts.gate).all() == bound


def test_gru_is_the_temporal_path_of_the_same_seed(history):
    models = []
    for cls in GRU, BCSGRU:
        torch.manual_seed(7)
        models.append(cls(SHAPE).eval())
    assert torch.equal(models[0](history), models[1].decompose(history).base)


def test_the_spectral_parameters_are_those_the_base_ignores(history):
    model = BCSGRU(SHAPE)
    model.decompose(history).base.sum().backward()
    unused = {each for each in model.parameters() if each.grad is None}
    assert set(model.spectral_parameters()) == unused


def test_gru_can_go_on_from_a_state(history):
    model = GRU(SHAPE).eval()
    state = model.gru.last_state(history[:, -1:], model.gru.last_state(history[:, :-1]))
    torch.testing.assert_close(model.head(state[-1]), model(history))


@pytest.mark.parametrize(("length", "count"), [(1, 4), (6, 4), (8, 4), (33, 5)])
def test_fourier_bins_are_those_of_the_fft(history, length, count):
    x, padded = history[:, :length], max(length, 2 * count)
    spectrum = torch.fft.rfft(x.mT, padded, norm="ortho")
    spectrum[..., 0] = spectrum[..., count + 1 :] = 0
    fourier = FourierBins(length, first=1, count=count)
    real, imaginary, _ = fourier(x)
    torch.testing.assert_close(torch.complex(real, imaginary), spectrum[..., 1 : count + 1])
    filtered = torch.fft.irfft(spectrum, padded, norm="ortho").mT[:, :length]
    torch.testing.assert_close(fourier.inverse(real, imaginary), filtered)


@pytest.mark.parametrize("size", [25, 100])
def test_attention_is_exact_where_huge_keys_and_queries_cancel(history, size):
    ours = Seq2Seq(SHAPE, embedding=3, width=9)
    history[..., 0] = 1
    with torch.no_grad():
        ours.encoder.skip.weight[0, 0] = size  # memory[..., 0] is near `size`
        ours.decoder.attend.weight[:, 9] = 0
        ours.decoder.attend.weight[:4, 9] = torch.tensor([1, -1, 1, 9])
        ours.decoder.attend.bias[:2] = torch.tensor([-size, size])
    assert_same(ours, seq2seq.Plain(SHAPE, embedding=3, width=9), history, tolerance=3e-4)


def test_sharp_attention_matches(history):
    ours = Seq2Seq(SHAPE, width=16)
    with torch.no_grad():
        ours.decoder.score.weight *= 100
    assert_same(ours, seq2seq.Plain(SHAPE, width=16), history, tolerance=3e-4)


@pytest.mark.parametrize("name", ["attend.weight", "attend.bias", "score.weight"])
def test_a_nan_in_the_attention_reaches_the_forecast(history, name):
    model = Seq2Seq(SHAPE, width=8)
    with torch.no_grad():
        model.decoder.get_parameter(name).view(-1)[-1] = torch.nan
        assert model(history).isnan().all()


def test_seq2seq_forecasts_the_same_without_a_tape(history):
    model = Seq2SeqASL(SHAPE, width=8)
    with torch.inference_mode():
        untaped = model(history)
    assert torch.equal(untaped, model(history))


@pytest.mark.parametrize(
    ("cls", "settings", "message"),
    [
        (GRU, {"width": 0}, "width must be at least 1"),
        (GRU, {"dropout": 1.0}, "dropout must be"),
        (BCSGRU, {"bands": 17}, "must not exceed bins"),
        (BCSGRU, {"scale": "both"}, "scale must be one of"),
        (BCSGRU, {"mae_weight": -1.0}, "must be at least 0"),
        (BCSGRU, {"fusion": True, "gate": False}, "fusion has no correction"),
        (Seq2Seq, {"embedding": 0}, "embedding must be at least 1"),
        (Seq2SeqASL, {"bins": 0}, "bins must be at least 1"),
    ],
)
def test_bad_settings_are_refused(cls, settings, message):
    with pytest.raises(ValueError, match=message):
        cls(SHAPE, **settings)
