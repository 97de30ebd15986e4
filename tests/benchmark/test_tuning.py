import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from flapbench.benchmark.store import read_results
from flapbench.benchmark.tuning.search import Search
from flapbench.protocols.dataset import Dataset
from flapbench.protocols.episodes import Episode
from flapbench.protocols.settings import load_protocol
from flapbench.protocols.sources import load_data
from flapbench.protocols.tuned import allowed_folds, remember
from tests.support import HERE, ONE_CELL, rig_arrays

TUNE = ["tune", *ONE_CELL, *HERE]


TUNED = ["--data", "rig.npz", "--protocol", "tuned.yaml", "--workers", 0, "--device", "cpu"]
SHRINK = """
import numpy as np
from flapbench.models import register

@register("shrink", search={"penalty": (0.01, 1e4), "lags": [1, 2, 4]})
class Shrink:
    def __init__(self, shape, penalty: float = 1e4, lags: int = 1):
        self.penalty, self.lags = penalty, lags

    def fit(self, history, target):
        x, y = history[:, -self.lags :].reshape(len(history), -1), target.reshape(len(target), -1)
        self.weight = np.linalg.solve(x.T @ x + self.penalty * np.eye(len(x.T)), x.T @ y)

    def predict(self, history):
        return history[:, -self.lags :].reshape(len(history), -1) @ self.weight
"""


def trials(folder):
    return [each.record for each in read_results(folder / "results").runs.values()]


def search(space, current, loss, count):
    proposer, tried = Search(space, current), []
    for _ in range(count):
        number, changes = proposer.ask()
        tried.append(current | changes)
        proposer.tell(number, loss(tried[-1]))
    return tried


def test_each_model_gets_the_same_trials_and_none_sees_the_test_episodes(bench, folder):
    assert bench(*TUNE, "--models", "gru,dlinear", "--trials", 4).code == 0
    records = trials(folder)
    assert sorted(each.model for each in records) == ["dlinear"] * 4 + ["gru"] * 4
    assert all(each.metrics is None for each in records)
    assert len(pd.read_csv("results/results.csv")) == len([*folder.glob("results/trials/*")]) == 8


def test_the_written_protocol_trains_the_best_trial_again(bench, folder):
    bench(*TUNE, "--models", "gru", "--trials", 4)
    best = min(trials(folder), key=lambda each: each.validation_loss)
    assert bench("run", "--models", "gru", *ONE_CELL, "--seeds", 42, *TUNED).code == 0
    (final,) = (each for each in trials(folder) if each.metrics)
    assert final.files["weights.safetensors"] == best.files["weights.safetensors"]


def test_more_trials_continue_the_search_and_end_as_one_go_would(bench, folder):
    dlinear = [*TUNE, "--models", "dlinear"]
    bench(*dlinear, "--trials", 3)
    bench(*dlinear, "--trials", 10)
    bench(*dlinear, "--trials", 10, "--out", "again", "--write", "again.yaml")
    names = [
        {each.name for each in (folder / out / "trials").iterdir()} for out in ("results", "again")
    ]
    assert names[0] == names[1]
    assert load_protocol("tuned.yaml").models == load_protocol("again.yaml").models


def test_a_setting_that_the_user_fixed_is_not_searched(bench, folder):
    bench(*TUNE, "--models", "gru", "--trials", 4, "--set", "models.gru.width=8")
    assert {each.hyperparameters["width"] for each in trials(folder)} == {8}
    assert load_protocol("tuned.yaml").models["gru"]["width"] == 8


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--models", "gru", "--write", "tiny.yaml"], "tiny.yaml exists"),
        (["--models", "gru", "--only", "widht"], "'width'"),
        (["--models", "ridge"], "nothing to tune"),
        (["--models", "gru", "--trials", 0], "--trials"),
    ],
)
def test_bad_input_is_refused_before_training(bench, folder, arguments, cause):
    before = (folder / "tiny.yaml").read_text()
    result = bench(*TUNE, *arguments)
    assert (result.code, cause in result.err) == (2, True)
    assert (folder / "tiny.yaml").read_text() == before
    assert not (folder / "results").exists()


@pytest.mark.parametrize("best", [5e-4, 4e-3, 3e-2])
def test_a_lone_range_is_narrowed_to_its_optimum(best):
    def distance(settings):
        return abs(math.log(settings["rate"] / best))

    tried = search({"rate": (3e-4, 5e-2)}, {"rate": 1e-3}, distance, 12)
    assert tried[0] == {"rate": 1e-3}
    assert min(map(distance, tried)) < 0.1


def test_each_fold_has_its_own_search_and_the_folds_are_pooled_as_one_model(bench, folder):
    Path("shrink.py").write_text(SHRINK)
    own = ["--plugin", "shrink.py", "--models", "mine=shrink", "--tasks", "inverse+feedback"]
    own += ["--horizons", 4]
    assert bench("tune", *own, *HERE, "--folds", 3, "--trials", 4).code == 0
    searched = trials(folder)
    done = bench("run", *own, *TUNED)
    assert (done.code, done.out.count(" mine ")) == (0, 1), done.out
    final = [each for each in trials(folder) if each.metrics and each.label == "mine"]
    assert len(final) == 3 and len({each.variant for each in final}) == 1
    for each in final:
        tried = [trial for trial in searched if trial.split == each.split]
        best = min(tried, key=lambda trial: trial.validation_loss)
        assert len(tried) == 4 and best.hyperparameters["penalty"] < 1e4
        assert best.files["weights.safetensors"] == each.files["weights.safetensors"]
    refused = bench("run", *own, *TUNED, "--folds", 2)
    assert (refused.code, "tuned with --folds 3" in refused.err) == (2, True)

    # Tuning another model from that file keeps the first one's settings.
    more = ["--models", "dlinear", *ONE_CELL, "--trials", 1, "--write", "more.yaml"]
    assert bench("tune", *more, *TUNED).code == 0
    before, after = (load_protocol(each).tuned for each in ("tuned.yaml", "more.yaml"))
    assert [{"mine": each["mine"]} for each in after.models] == list(before.models)
    assert all("dlinear" in each for each in after.models) and after.samples == before.samples


def test_under_auto_training_finds_the_rate_and_the_search_leaves_it(bench, folder):
    auto = [*TUNE, "--folds", 1, "--set", "train.schedule=auto", "--trials", 2]
    assert bench(*auto, "--models", "gru").code == 0
    assert all(each.find_rate for each in trials(folder))
    assert "learning_rate" not in load_protocol("tuned.yaml").models["gru"]
    refused = bench(*auto, "--models", "gru", "--only", "learning_rate")
    assert (refused.code, "training finds the learning rate" in refused.err) == (2, True)


def test_another_split_seed_never_tests_what_chose_the_settings(bench, folder):
    assert bench(*TUNE, "--models", "dlinear", "--trials", 1, "--set", "split.test=0.3").code == 0
    (trial,) = trials(folder)
    for seed in (1, 2):
        bench("run", "--models", "mean", *ONE_CELL, *TUNED, "--set", f"split.seed={seed}")
    assert {each.split.test for each in trials(folder)} == {trial.split.test}


def recordings(count, name="rig", prefix="r", first=0, decimals=15):
    arrays = rig_arrays(40)
    items = (
        Episode(f"{prefix}{n}", *(each[n].round(decimals) for each in arrays.values()))
        for n in range(first, first + count)
    )
    data = load_data(rig_arrays())
    return replace(data, info=data.info.model_copy(update={"name": name}), items=tuple(items))


def splits(episodes, tuned=None, **split):
    protocol = load_protocol("quick", {"history": 24, "split": {"test": 0.3, **split}})
    return Dataset.of(episodes, protocol.model_copy(update={"tuned": tuned})).splits


def numbers(ids):
    return {int(each[1:]) for each in ids}


@pytest.mark.parametrize("folds", [1, 4])
@pytest.mark.parametrize(
    "later",
    [
        {"count": 30},
        {"count": 20, "name": "other", "prefix": "s"},
        {"count": 25, "name": "other", "decimals": 5},
        {"count": 25, "first": 5},
    ],
    ids=["added", "renamed", "exported again", "some removed"],
)
def test_changed_data_is_never_tested_where_it_chose(later, folds):
    chose = splits(recordings(20), folds=folds)
    tuned = remember(recordings(20), chose)
    for seed in range(3):
        now = splits(recordings(**later), tuned, folds=folds, seed=seed)
        for old, new in zip(chose, now, strict=True):
            assert new.test and numbers(new.test).isdisjoint(numbers(old.train + old.validation))
    if later == {"count": 30}:
        assert max(numbers(id for each in now for id in each.test)) >= 20


def test_recordings_that_were_renamed_and_changed_are_not_taken_for_new_ones():
    tuned = remember(recordings(20), splits(recordings(20)))
    with pytest.raises(ValueError, match="helped to choose it"):
        splits(recordings(20, prefix="s", decimals=5), tuned)
    other = recordings(20, "other", "s", first=20)
    assert splits(other, tuned, folds=4) == splits(other, folds=4)
    # Tuning again on other data forgets nothing.
    again = remember(other, splits(other, tuned), earlier=tuned)
    assert splits(recordings(20), again, seed=1)[0].test == splits(recordings(20))[0].test


def test_more_episodes_than_a_file_can_list_are_still_never_tested(tmp_path):
    values = np.random.default_rng(0).normal(size=(15_000, 2, 1))
    many = replace(recordings(1), items=[Episode(f"r{n}", x, x) for n, x in enumerate(values)])
    ids = [each.id for each in many.items]
    chose = splits(recordings(20))[0].model_copy(
        update={"train": ids[1500:], "validation": (), "test": ids[:1500]}
    )
    written = remember(many, [chose]).model_dump(mode="json")
    (tmp_path / "tuned.yaml").write_text(yaml.safe_dump({"tuned": written}))
    allowed = allowed_folds(load_protocol(tmp_path / "tuned.yaml").tuned, many)
    assert allowed == dict.fromkeys(ids) | dict.fromkeys(ids[:1500], 0)
