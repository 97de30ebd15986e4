"""`predict` on one window, against ONNX Runtime's bare call on our own export."""

import pytest

from flapbench.benchmark import load
from flapbench.benchmark.inference.export import onnx_session, to_onnx
from flapbench.models import PAPER_MODELS
from flapbench.models.registry import adapters
from tests.support import run_tiny

from . import sheet
from .rivals import race, repeated, wing


@pytest.mark.parametrize("model", [*PAPER_MODELS, "flapnet"])
def test_one_window(benchmark, model, tmp_path):
    data, settings = wing(episodes=10), {"history": 256, "train.max_steps": 1}
    (run,) = run_tiny(tmp_path, model, settings, data=data, horizons=32)
    trained, window = load(run.folder), data["loads"][:1, :256]
    bare = repeated(onnx_session(to_onnx(trained)).run, None, {"history": window})
    ours, theirs = race(benchmark, repeated(trained.predict, window), bare)
    row = {"Model": adapters[model].title, "Ours, µs": 1e6 * ours, "ONNX Runtime, µs": 1e6 * theirs}
    floor = None if model.endswith("linear") else 0.8
    sheet.record("One window", row | {"Ratio": theirs / ours}, floor)
