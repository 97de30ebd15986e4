"""Cross-validation, refits and several data sets, from `run` to the stored runs."""

import numpy as np
import pandas as pd
import pytest

from flapbench.benchmark import load, run
from tests.support import HERE, ONE_CELL, rig_arrays, run_tiny, write_plugin


def test_every_episode_is_tested_once_on_one_common_scale(tmp_path):
    arrays = rig_arrays()
    arrays["kinematics"][3] *= 5  # so that the folds' own scalers differ
    runs = run_tiny(tmp_path, "ridge", folds=5, seeds=None, data=arrays)
    assert [(each.record.fold.index, each.record.seed) for each in runs] == [
        (k, 42) for k in range(5)
    ]
    assert len({(each.record.setup, each.record.variant) for each in runs}) == 1
    assert sorted(e.episode for each in runs for e in each.details.episodes) == list("0123456789")
    for each in runs:
        for scored in each.details.episodes:
            loads, motion = (arrays[name][int(scored.episode)] for name in ("loads", "kinematics"))
            measured = np.stack([motion[s + 24 : s + 28] for s in range(33)])
            missed = load(each.folder).predict([loads[s : s + 24] for s in range(33)]) - measured
            common = arrays["kinematics"].std(axis=(0, 1))
            assert scored.mse == pytest.approx(np.mean((missed / common) ** 2), rel=1e-3)
            expected = missed**2, abs(missed), measured, (measured - measured.mean((0, 1))) ** 2
            found = [[c.mse, c.mae, c.mean, c.variance] for c in scored.channels]
            np.testing.assert_allclose(found, np.mean(expected, axis=(1, 2)).T, rtol=1e-3)


@pytest.mark.parametrize("protocol", ["quick", "auto"])
def test_changing_a_folds_test_episodes_leaves_its_weights_alone(tmp_path, protocol):
    options = {"models": ["dlinear", "ridge"], "folds": 3, "protocol": protocol}
    before, arrays = run_tiny(tmp_path / "a", **options), rig_arrays()
    for episode in map(int, before[1].record.split.test):
        arrays["loads"][episode] = 3 * arrays["loads"][episode, ::-1] + 1
    after = run_tiny(tmp_path / "b", **options, data=arrays)
    same = [
        one.record.files["weights.safetensors"] == other.record.files["weights.safetensors"]
        for one, other in zip(before, after, strict=True)
    ]
    assert same == [False, True, False] * 2


def test_a_refit_trains_on_everything_with_what_the_folds_found(tmp_path):
    runs = run_tiny(tmp_path, ["dlinear", "ridge"], protocol="auto", refit=True)
    for model, setting in (("dlinear", "learning_rate"), ("ridge", "penalty")):
        *folds, refit = (each.record for each in runs if each.record.model == model)
        assert (len(folds), refit.study, refit.metrics) == (5, "refit", None)
        assert (len(refit.split.train), refit.parents) == (10, tuple(each.name for each in folds))
        used = refit.hyperparameters.get(setting, refit.train.learning_rate)
        found = [each.found[setting] for each in folds]
        assert used == np.median(found)
        assert refit.steps == refit.selected_step == np.median([f.selected_step for f in folds])
    assert load(runs[-1].folder).predict(rig_arrays()["loads"][:2, :24]).shape == (2, 4, 2)


def test_a_refit_takes_found_settings_that_are_zero_or_whole_and_claims_no_validation(folder):
    plugin = write_plugin(folder / "mine.py")
    source = plugin.read_text().replace("= 1.0)", "= 1.0, lag: int = 1, floor: float = 1.0)")
    fit = "self.found = {'lag': 2 + int(train.inputs[0, 0] > 0), 'floor': 0.0}"
    plugin.write_text(f"{source}\n    def fit(self, train, validation):\n        {fit}\n")
    *folds, refit = run_tiny("out", "mine", plugins=plugin, folds=5, refit=True)
    lags = [each.record.found["lag"] for each in folds]
    assert refit.record.hyperparameters == {"gain": 1, "lag": np.median(lags), "floor": 0}
    assert list(pd.read_csv("out/results.csv")["validation_loss"].isna()) == [False] * 5 + [True]


def test_one_command_serves_several_data_sets(bench, folder):
    np.savez("other.npz", **rig_arrays(episodes=6, seed=1))
    command = "run", "--models", "ridge", *ONE_CELL, "--seeds", 1, *HERE
    result = bench(*command, "--data", "other.npz")
    assert result.code == 0 and "rig data" in result.out and "other data" in result.out
    assert "Nothing to train" in bench(*command).err
    twice = bench(*command, "--data", "rig.npz")
    assert twice.code == 2 and "two data sets are called 'rig'" in twice.err


def test_persistence_needs_feedback(tmp_path):
    with pytest.raises(ValueError, match=r"needs a \+feedback task"):
        run("persistence", 4, data=rig_arrays(), overrides={"history": 8}, out=tmp_path)


def test_a_corrected_description_reaches_the_stored_runs_without_training(bench, folder):
    command = "run", "--models", "dlinear", *ONE_CELL, "--seeds", 1, *HERE
    np.savez("rig.npz", **rig_arrays(), kinematics_names=["a", "b"], rate_hz=0.1)
    bench(*command)
    (stored,) = folder.glob("results/runs/*")
    before = load(stored).record
    np.savez("rig.npz", **rig_arrays(), kinematics_names=["b", "a"], rate_hz=100)
    assert "Nothing to train" in bench(*command).err
    after = load(stored).record
    assert ([each.name for each in after.data.kinematics], after.data.rate_hz) == (["b", "a"], 100)
    assert after.files == before.files
    (kept,) = folder.glob("results/replaced/*")
    assert load(kept).record == before
    assert "stored anew" not in bench(*command).err
