"""Verdicts over groups and folds, and under a budget that ended too soon."""

import numpy as np
import pytest

from flapbench.protocols.record import InputError
from flapbench.reports import Selection, main_tables

from .factory import DATA, fold_runs, results_of, sweep
from .test_compare import rows


def marked(runs):
    return {line[1].text for line in main_tables(results_of(runs))[0].rows if line[1].mark}


def errors(count, level, seed, spread=0.3):
    difficulty = np.random.default_rng(0).lognormal(0, 1, count)
    return level * difficulty * np.random.default_rng(seed).lognormal(0, spread, count)


def test_one_seed_of_folds_gives_an_interval_and_a_verdict():
    runs = fold_runs("a", errors(9, 1, 1)) + fold_runs("b", errors(9, 0.3, 2))
    (row,) = rows(results_of(runs), "a", "b")
    assert (row["outcome"], row["episodes"], row["seeds"]) == ("better", 9, [1])
    assert 0 < row["interval"][0] < row["reduction"] < row["interval"][1] < 1


def test_copies_within_a_group_add_no_evidence():
    def interval(copies, grouped):
        groups = [tuple(f"e{at}" for at in range(first, 10 * copies, 10)) for first in range(10)]
        data = DATA.model_copy(update={"groups": tuple(groups) if grouped else ()})
        both = {"a": errors(10, 1, 1), "b": errors(10, 0.8, 2)}
        runs = [r for n, e in both.items() for r in fold_runs(n, np.tile(e, copies), data=data)]
        (row,) = rows(results_of(runs), "a", "b")
        assert (row["episodes"], row["groups"]) == (10 * copies, 10 if grouped else 10 * copies)
        return row["interval"]

    assert interval(4, True) == pytest.approx(interval(1, True))
    assert interval(4, False) != pytest.approx(interval(1, True), rel=0.01)


@pytest.mark.parametrize(("groups", "folds"), [(51, 5), (9, 5), (4, 2)])
@pytest.mark.parametrize("rivals", [0, 8])
def test_a_model_far_behind_loses_its_mark_whatever_else_is_in_the_table(groups, folds, rivals):
    dominated = errors(groups, 0.2, 99, spread=1) * np.where(np.arange(groups) < 2, 300, 1)
    runs = fold_runs("far", dominated, folds)
    for seed in range(1, rivals + 3):
        runs += fold_runs(f"m{seed}", errors(groups, 0.005, seed), folds)
    assert "far" not in marked(runs) and marked(runs)


def test_one_bad_recording_does_not_put_a_model_far_behind():
    spoiled = errors(9, 1, 2) * np.where(np.arange(9) == 0, 100, 1)
    assert marked(fold_runs("a", errors(9, 1, 1)) + fold_runs("b", spoiled)) == {"b"}


@pytest.mark.parametrize(
    ("level", "gain", "outcome"), [(0.2, 1.5, "undecided"), (0.2, 1.05, "better"), (2, 9, "better")]
)
def test_a_verdict_is_undecided_if_more_training_could_overturn_it(level, gain, outcome):
    runs = sweep(["TCN"], level=level, gain=gain) + sweep(["DLinear"], level=0.1)
    (row,) = rows(results_of(runs), "tcn", "dlinear")
    assert row["outcome"] == outcome and row["p_value"] < 0.05
    assert "budget ended (up to 600 steps at batch size 64): TCN" in row["verdict"]
    assert marked(runs) == ({"TCN"} if outcome == "undecided" else set())


def test_a_leader_that_still_improves_keeps_its_verdict():
    runs = sweep(["TCN"], level=0.1, gain=2) + sweep(["DLinear"], level=0.2)
    assert rows(results_of(runs), "dlinear", "tcn")[0]["outcome"] == "better"


def test_every_metric_can_be_compared():
    runs = fold_runs("a", errors(12, 0.4, 1)) + fold_runs("b", errors(12, 0.1, 2))
    found = rows(results_of(runs), "a", "b", Selection(metrics=["mse", "r2", "rmse", "nrmse"]))
    left = np.array([[1 - each for each in (row["reduction"], *row["interval"])] for row in found])
    assert left == pytest.approx(left[0] ** np.array([[1], [1], [0.5], [0.5]]), rel=1e-4)
    with pytest.raises(InputError, match="channels differ in unit"):
        rows(results_of(sweep(tasks=["forward"])), selection=Selection(metrics=["rmse"]))


def test_a_wide_gap_on_too_few_groups_is_called_wide():
    runs = fold_runs("a", [1, 50], folds=2) + fold_runs("b", [0.05, 0.02], folds=2)
    (row,) = rows(results_of(runs), "a", "b")
    assert row["outcome"] == "undecided" and "b is far ahead of a" in row["verdict"]
    assert marked(runs) == set()
