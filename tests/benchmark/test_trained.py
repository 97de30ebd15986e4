"""`load`, `bench predict` and `bench export`."""

import io
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from flapbench.benchmark import load
from flapbench.benchmark.store import read_results
from tests.support import BUILT_IN, HERE, ONE_CELL, rig_arrays, run_tiny, write_plugin


@pytest.fixture
def described(folder):
    """A run trained on semicolon-separated logs with their own column order and a clock in ms."""
    arrays = rig_arrays()
    for index, (angles, loads) in enumerate(zip(*arrays.values(), strict=True)):
        table = pd.DataFrame(np.c_[loads, 20.0 * np.arange(60), angles], columns=[*"xyztab"])
        table.to_csv(f"log{index}.csv", sep=";", decimal=",", index=False)
    Path("rig.yaml").write_text(
        "files: log*.csv\ntime: t\ntime_unit: ms\nrate_hz: 50\n"
        "kinematics: [a, b]\nloads: [x, y, z]\n"
    )
    return run_tiny("results", "ridge", data="rig.yaml")[0].folder


def test_predict_reads_a_recording_like_the_training_files(bench, described):
    loads = rig_arrays(seed=1)["loads"][0, :35]
    table = pd.DataFrame(loads, columns=[*"xyz"]).assign(t=20.0 * np.arange(35))
    table.to_csv("new.csv", sep=";", decimal=",", index=False)
    found = pd.read_csv(io.StringIO(bench("predict", described, "new.csv").out))
    expected = load(described).predict([loads[3:27], loads[7:31], loads[11:35]])
    np.testing.assert_allclose(found[["a", "b"]], expected.reshape(12, 2), atol=1e-6)
    assert list(found["sample"]) == list(range(27, 39))
    np.testing.assert_allclose(found["time_s"], found["sample"] / 50)

    table[:10].to_csv("short.csv", index=False)
    result = bench("predict", described, "short.csv")
    assert result.code == 2 and "needs 24 unbroken samples" in result.err


def test_predict_refuses_a_wrong_shape_or_a_nan(described):
    trained, windows = load(described), np.ones((2, 24, 3))
    with pytest.raises(ValueError, match=r"\(n, 24, 3\) with the channels x, y, z"):
        trained.predict(windows[..., :2])
    windows[1, 5, 2] = np.nan
    with pytest.raises(ValueError, match="window 1, sample 5, channel 'z'"):
        trained.predict(windows)


@pytest.mark.parametrize(("name", "offset"), [*((name, 0) for name in BUILT_IN), ("ridge", 1e6)])
def test_onnx_matches_predict_at_any_batch_size(bench, folder, name, offset):
    onnxruntime = pytest.importorskip("onnxruntime")
    arrays = {group: each + offset for group, each in rig_arrays().items()}
    (stored,) = run_tiny("results", name, data=arrays, horizons=2)
    result = bench("export", stored.folder, "--onnx", "model.onnx")
    assert result.code == 0, result.err
    session, trained = onnxruntime.InferenceSession("model.onnx"), load(stored.folder)
    for batch in (1, 9):
        history = arrays["loads"][:batch, 5:29]
        (found,) = session.run(None, {"history": history.astype("f8" if offset else "f4")})
        assert (
            abs(found - trained.predict(history)) / arrays["kinematics"].std((0, 1))
        ).max() < 1e-4


@pytest.mark.parametrize("name", BUILT_IN)
def test_one_window_is_forecast_as_in_a_batch(tmp_path, name):
    """A single window is replayed, and a batch is not."""
    stored = run_tiny(tmp_path, name, tasks="inverse+feedback")
    trained = load(next(each.folder for each in stored if each.record.model == name))
    angles, loads = (each[:6, 5:29] for each in rig_arrays().values())
    expected = trained.predict(loads, targets=angles)
    with torch.no_grad():
        found = [trained.predict(loads[[n]], targets=angles[[n]])[0] for n in range(6)]
    assert (abs(found - expected) / angles.std((0, 1))).max() < 1e-4


def test_one_window_follows_a_change_of_the_model(described):
    trained, windows = load(described), rig_arrays()["loads"][:6, :24]
    before = trained.predict(windows[:1])
    for weight in trained.model.parameters():
        weight.data.mul_(0.5)
    after = trained.predict(windows[:1])
    np.testing.assert_allclose(after[0], trained.predict(windows)[0], rtol=1e-4, atol=1e-5)
    assert not np.allclose(before, after)


def test_a_loaded_model_can_be_sent_to_another_process(described):
    trained, window = load(described), rig_arrays()["loads"][:1, :24]
    expected = trained.predict(window)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(trained)).predict(window), expected)


def test_loading_a_tuning_trial_says_so(bench, folder):
    pytest.importorskip("optuna")
    bench("tune", "--models", "nlinear", "--trials", "1", *HERE, *ONE_CELL)
    trial = next(r for r in read_results(folder / "results").runs.values() if not r.record.tested)
    with pytest.warns(UserWarning, match="a trial of `bench tune`"):
        load(trial.folder)


def test_a_model_that_cannot_be_exported_is_refused(bench, folder):
    pytest.importorskip("onnxruntime")
    plugin = write_plugin("mine.py", "out = out if history.sum() > 0 else -out")
    (stored,) = run_tiny("results", "mine", plugins=plugin)
    result = bench("export", stored.folder, "--onnx", "model.onnx", "--plugin", plugin)
    assert result.code == 2 and "cannot be exported" in result.err
    assert not Path("model.onnx").exists()
