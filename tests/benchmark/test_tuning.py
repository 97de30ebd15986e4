import math

import pytest

from flapbench.benchmark.store import read_results
from flapbench.benchmark.tuning.search import Search
from flapbench.protocols.settings import load_protocol
from tests.support import HERE, ONE_CELL

TUNE = ["tune", *ONE_CELL, *HERE]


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


def test_the_written_protocol_trains_the_best_trial_again(bench, folder):
    bench(*TUNE, "--models", "gru", "--trials", 4)
    best = min(trials(folder), key=lambda each: each.validation_loss)
    tuned = ["--data", "rig.npz", "--protocol", "tuned.yaml", "--workers", 0, "--device", "cpu"]
    assert bench("run", "--models", "gru", *ONE_CELL, "--seeds", 42, *tuned).code == 0
    (final,) = (each for each in trials(folder) if each.metrics)
    assert final.files["weights.safetensors"] == best.files["weights.safetensors"]


def test_more_trials_continue_the_search_and_end_as_one_go_would(bench, folder):
    dlinear = [*TUNE, "--models", "dlinear"]
    bench(*dlinear, "--trials", 3)
    bench(*dlinear, "--trials", 10)
    bench(*dlinear, "--trials", 10, "--out", "again", "--write", "again.yaml")
    names = [
        {each.name for each in (folder / out / "runs").iterdir()} for out in ("results", "again")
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
