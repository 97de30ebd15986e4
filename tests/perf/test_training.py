"""Each model's training step against its rivals', on one thread."""

from statistics import geometric_mean

import pytest
import torch

from flapbench.benchmark.training.objective import errors
from flapbench.benchmark.training.setup import arithmetic
from flapbench.models import PAPER_MODELS
from flapbench.models.registry import adapters

from . import rivals, sheet
from .rivals import our_steps, plain_steps, race, repeated, wing

each_model = pytest.mark.parametrize("model", [*PAPER_MODELS, "flapnet"])
# `torch.compile` leaves `nn.GRU` as it is, and would compile TimesNet anew for every period.
NOT_COMPILED = ("gru", "bcs-gru", "timesnet")
JAX = "JAX", "JAX, recomputing"
# The horizon, the data and the settings.
DEFAULT = 32, {}, {}
SIZES = {
    "32 × 1": (8, {"inputs": 1, "outputs": 1}, {"history": 32}),
    "65 × 3": (1, {"inputs": 3, "outputs": 1}, {"history": 65}),
    "128 × 2": (16, {"inputs": 2, "outputs": 2}, {"history": 128}),
    "288 × 8": (32, {"inputs": 8, "outputs": 5}, {"history": 288}),
    "Batch 512": (32, {}, {"train.batch_size": 512}),
}
seconds = {}  # at the default size: by model, then by rival


def contenders(model, size):
    horizon, data, overrides = size
    training, plain = rivals.set_up(model, horizon, wing(**data), overrides)
    return training, plain, training.objective.train, training.batch_size


def compiled(model):
    """Of Seq2Seq the decoder's step, since unrolling the horizon takes minutes to compile."""
    getattr(model, "decoder", model).compile()
    return model


@each_model
def test_against_every_rival(benchmark, model, request):
    training, plain, windows, batch = contenders(model, DEFAULT)
    others = {"Plain": plain_steps(plain, windows, batch)}
    if model in ("gru", "bcs-gru"):  # BCS-GRU contains the GRU, so JAX can't be quicker at it
        sizes = batch, windows.history, windows.inputs.shape[1], 32 * windows.targets.shape[1]
        for name, server in zip(JAX, request.getfixturevalue("jax"), strict=True):
            others[name] = server
            server([*sizes, name == JAX[1]])
    if model not in NOT_COMPILED:
        torch.compiler.reset()
        twin = compiled(contenders(model, DEFAULT)[1])
        others["`torch.compile`"] = plain_steps(twin, windows, batch)
    if model in PAPER_MODELS:
        others["0.1.0"] = release = request.getfixturevalue("release")
        release([model, *DEFAULT])
    with arithmetic("cpu", threads=1):
        ours, *theirs = race(benchmark, our_steps(training), *others.values(), seconds=3)
    found = dict(zip(others, theirs, strict=True))
    seconds[model] = found | {"Ours": ours}
    row = {"Model": adapters[model].title, "Ours, ms": 1e3 * ours}
    for name in "0.1.0", "Plain", "`torch.compile`", *JAX:
        row[name] = found[name] / ours if name in found else ""
    row["Fastest rival"] = min(each for name, each in found.items() if name != "0.1.0") / ours
    sheet.record("A training step", row, floor=3, judged="Fastest rival")


@pytest.fixture
def the_ten():
    if not seconds.keys() >= set(PAPER_MODELS):
        pytest.skip("needs every model's step")
    return [seconds[model] for model in PAPER_MODELS]


def test_summed_against_the_release(the_ten):
    theirs, ours = (1e3 * sum(each[name] for each in the_ten) for name in ("0.1.0", "Ours"))
    detail = f"{theirs:.0f} and {ours:.0f} ms"
    sheet.check("Summed step, against 0.1.0", theirs / ours, detail, "The ten together", floor=1.3)


def test_on_average_against_plain(the_ten):
    mean = geometric_mean(each["Plain"] / each["Ours"] for each in the_ten)
    sheet.check("Against plain", mean, "geometric mean", "The ten together", floor=8)


@each_model
def test_other_sizes(benchmark, model):
    def ratios():
        for name, size in SIZES.items():
            training, *plain = contenders(model, size)
            ours, theirs = race(None, our_steps(training), plain_steps(*plain), seconds=0.5)
            yield name, theirs / ours

    training, plain, windows, _ = contenders(model, DEFAULT)
    windows = windows.subsample(256)
    both = repeated(errors, training.model, windows), repeated(rivals.plain_errors, plain, windows)
    with arithmetic("cpu", threads=1):
        ours, theirs = race(benchmark, *both, seconds=0.5)
        row = {"Model": adapters[model].title, **dict(ratios()), "Evaluation": theirs / ours}
    sheet.record("Other sizes, against plain", row)
