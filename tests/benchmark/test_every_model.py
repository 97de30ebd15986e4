"""What must hold for each registered model, including the faults that other harnesses have had."""

from dataclasses import replace

import numpy as np
import pytest

from flapbench.benchmark import load
from flapbench.benchmark.check import SmallProblem, check_model
from flapbench.benchmark.training.objective import Objective, errors
from flapbench.benchmark.training.windows import Windows
from flapbench.models import Shape
from flapbench.models.registry import adapters
from flapbench.protocols.dataset import Dataset
from flapbench.protocols.settings import load_protocol
from flapbench.protocols.sources import load_data
from tests.support import BUILT_IN, ONE_CELL, TINY, outcome, rig_arrays, run_tiny, write_plugin

TRAINED = [name for name in BUILT_IN if not hasattr(adapters[name].cls, "fit")]
every_model = pytest.mark.parametrize("name", BUILT_IN)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """One run of each model, trained one after another in this process."""
    runs = run_tiny(tmp_path_factory.mktemp("results"), BUILT_IN)
    return {each.record.model: each for each in runs}


def windows_by_hand(record):
    """Every test window in physical units, cut without the harness."""
    arrays = rig_arrays()
    places = [(int(episode), start) for episode in record.split.test for start in range(60 - 27)]
    history = np.stack([arrays["loads"][e, s : s + 24] for e, s in places])
    return history, np.stack([arrays["kinematics"][e, s + 24 : s + 28] for e, s in places])


@every_model
def test_it_meets_the_contract_and_learns(name):
    """Shapes, gradients, batch neighbours and slots, seeding, saving, resuming and learning."""
    problem = SmallProblem(adapters[name], overrides={"history": 40})
    assert [each for each in check_model(problem) if each[1]] == []


@every_model
def test_its_default_size_is_under_the_limit(name):
    for shape in (Shape(256, 5, 32, 3), Shape(256, 3, 32, 5)):
        assert sum(each.numel() for each in adapters[name].build(shape, {}).parameters()) < 200_000


@every_model
def test_it_loads_again_and_unscales_to_the_stored_scores(name, stored):
    """With three inputs and two outputs, and every window counted."""
    record = stored[name].record
    history, measured = windows_by_hand(record)
    missed = load(stored[name].folder).predict(history) - measured
    train = rig_arrays()["kinematics"][[int(each) for each in record.split.train]]
    scaled = missed / train.std(axis=(0, 1))
    assert record.metrics.windows == len(history)
    assert record.metrics.overall.mse == pytest.approx(np.mean(scaled**2), rel=1e-4)
    assert record.metrics.overall.mae == pytest.approx(np.mean(abs(scaled)), rel=1e-4)
    assert record.metrics.overall.p95 == pytest.approx(np.percentile(abs(scaled), 95), rel=1e-4)
    physical = [each.mae for each in record.metrics.per_channel_physical]
    assert physical == pytest.approx(abs(missed).mean(axis=(0, 1)), rel=1e-4)
    steps = [each.mse for each in record.metrics.per_step]
    assert steps == pytest.approx(np.mean(scaled**2, axis=(0, 2)), rel=1e-4)


@every_model
def test_scores_do_not_change_with_the_evaluation_batch(name, stored):
    record = stored[name].record
    data = Dataset.of(load_data(rig_arrays()), load_protocol("quick", {"history": 24}))
    windows = Windows.of(data.prepare(record.split).test, record, "cpu")
    model = load(stored[name].folder).model
    whole = errors(model, windows)
    for size in (1, 7):
        np.testing.assert_allclose(
            errors(model, replace(windows, evaluation_batch=size)), whole, atol=2e-5
        )


@every_model
def test_test_episodes_never_reach_the_scaler_or_the_weights(name, stored, tmp_path):
    before, arrays = stored[name].record, rig_arrays()
    for array in arrays.values():
        for episode in map(int, before.split.test):
            array[episode] = 3 * array[episode, ::-1] + 1
    (after,) = (each.record for each in run_tiny(tmp_path, name, data=arrays))
    assert after.files["weights.safetensors"] == before.files["weights.safetensors"]
    assert (after.scalers, after.selected_step) == (before.scalers, before.selected_step)
    assert after.metrics != before.metrics


def test_results_are_bit_identical_in_another_order_and_in_spawned_workers(stored, tmp_path):
    again = run_tiny(tmp_path, BUILT_IN[::-1], workers=2)
    assert {each.record.model: outcome(each) for each in again} == {
        name: outcome(each) for name, each in stored.items()
    }


@pytest.mark.parametrize("name", TRAINED)
def test_another_seed_or_setting_gives_another_run_and_overwrites_nothing(name, tmp_path):
    runs = run_tiny(tmp_path, name, seeds=[1, 2])
    runs += run_tiny(tmp_path, name, {f"models.{name}.learning_rate": 1.23e-4})
    assert len({each.record.files["weights.safetensors"] for each in runs}) == 3
    assert sorted((tmp_path / "runs").iterdir()) == sorted(each.folder for each in runs)


@every_model
def test_a_nan_validation_loss_is_never_saved_as_the_best(name, bench, folder, monkeypatch):
    monkeypatch.setattr(Objective, "validate", lambda _: float("nan"))
    result = bench("run", "--models", name, *ONE_CELL, "--seeds", 1, *TINY, "--workers", 0)
    assert result.code == 1
    assert "the validation loss was nan" in result.err
    assert not list(folder.glob("results/runs/*"))


def test_a_custom_model_loads_again(folder):
    (stored,) = run_tiny("results", "mine", plugins=write_plugin("mine.py"))
    del adapters["mine"]
    history, measured = windows_by_hand(stored.record)
    missed = load(stored.folder, plugins="mine.py").predict(history) - measured
    expected = [each.mae for each in stored.record.metrics.per_channel_physical]
    assert abs(missed).mean(axis=(0, 1)) == pytest.approx(expected, rel=1e-4)


def test_data_that_would_give_nan_losses_is_named_by_file_and_channel(bench, folder):
    arrays = rig_arrays()
    arrays["loads"][3, 17, 2] = np.inf
    np.savez("rig.npz", **arrays)
    result = bench("run", "--models", *BUILT_IN, *TINY)
    assert result.code == 2
    assert all(part in result.err for part in ("rig.npz", "episode 3", "channel", "infinite"))
