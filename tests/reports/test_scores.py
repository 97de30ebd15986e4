"""Metrics pooled from stored runs, against the same worked out from all the raw errors."""

from dataclasses import replace

import numpy as np
import pytest

from flapbench.reports import Selection, main_tables, results_frame, score_frame, select, to_text
from flapbench.reports.scores import Scored
from flapbench.reports.tables.episodes import fit_tables, tag_tables, worst_table
from flapbench.reports.tables.take_away import advice, runs_to_take_away

from .factory import DATA, fold_runs, results_of, scored_run, sweep, texts, with_copied

RANDOM = np.random.default_rng(0)
SIZES = dict(zip("abcdef", (300, 40, 150, 90, 500, 60), strict=True))
MEASURED = {id: RANDOM.normal(ord(id) % 3, [2, 0.5, 4], (n, 4, 3)) for id, n in SIZES.items()}
SPREADS = dict(zip(SIZES, (0.1, 3, 0.2, 0.4, 0.1, 0.6), strict=True))
MISSED = {id: RANDOM.normal(0, SPREADS[id], (n, 4, 3)) for id, n in SIZES.items()}
TAGGED = DATA.model_copy(
    update={"tags": {"bar": dict(zip(SIZES, ["10", "2", "2", "10", "2", "7"], strict=True))}}
)
RUNS = [
    scored_run({id: MISSED[id] for id in ids}, MEASURED, fold, 3, data=TAGGED)
    for fold, ids in enumerate(["fa", "bc", "de"])
]


def direct(ids, channel=None):
    missed, measured = (np.concatenate([each[id] for id in ids]) for each in (MISSED, MEASURED))
    own = missed / [2, 0.5, 4] if channel is None else missed[..., channel]
    picked = slice(None) if channel is None else channel
    squares = np.square(missed).mean((0, 1))[picked]
    unexplained = np.mean(squares / measured.var((0, 1))[picked])
    return {
        "mse": np.square(own).mean(),
        "mae": np.abs(own).mean(),
        "p95": np.percentile(np.abs(own), 95),
        "rmse": np.mean(squares) ** 0.5,
        "nrmse": unexplained**0.5,
        "r2": 1 - unexplained,
    }


@pytest.mark.parametrize("channel", [None, 0, 2])
def test_folds_pool_to_the_errors_of_all_their_windows(channel):
    (row,) = select(results_of(RUNS))
    for metric, expected in direct(SIZES, channel).items():
        tolerance = 0.01 if metric == "p95" else 1e-5
        assert row.values(metric, channel) == [pytest.approx(expected, rel=tolerance)], metric


def test_each_run_and_episode_has_every_metric():
    results = results_of(RUNS)
    frame, scores = results_frame(results), score_frame(results)
    assert frame.fold.tolist() == [0, 1, 2] and set(frame.learning_rate) == {1e-3}
    assert frame.iloc[1][list(direct("bc"))].to_dict() == pytest.approx(direct("bc"), rel=1e-5)
    for name, channel in [("", None), ("pitch", 2)]:
        own = scores[(scores.episode == "d") & (scores.channel == name)]
        expected = {m: v for m, v in direct("d", channel).items() if (m, name) != ("p95", "pitch")}
        assert dict(zip(own.metric, own.value, strict=True)) == pytest.approx(expected, rel=1e-5)
        assert set(own.fold) == {2}


def test_a_table_of_folds_says_what_the_spread_is_over_and_hides_no_negative_r2():
    (table,) = main_tables(results_of(RUNS))
    by_fold = [direct(ids)["mse"] for ids in ("fa", "bc", "de")]
    assert table.rows[0][2].spread == pytest.approx(np.std(by_fold, ddof=1), rel=1e-5)
    assert "between folds" in table.caption and "6 test episodes pooled over 3 folds" in table.note
    assert direct(SIZES)["r2"] > 0 > direct("b")["r2"]
    assert "negative R²: GRU at H = 4 in 1 of 6" in table.note
    rows = select(results_of(RUNS))
    assert texts(fit_tables(rows, None)[0])[0][-1] == "1 of 6"
    assert [line[2] for line in texts(worst_table(rows, "mse"))][:3] == ["b", "f", "d"]


def test_a_seed_counts_only_with_all_its_folds():
    (table,) = main_tables(results_of(RUNS, failed=RUNS[:1]))
    assert texts(table)[0][2:] == ["–"] * 4 + ["0 of 1 (1 fold failed)"]
    assert not select(with_copied(results_of(), RUNS[1:]))[0].runs


def test_errors_by_tag_are_pooled_and_in_numeric_order():
    (table,) = tag_tables(select(results_of(RUNS)), "r2", None)
    assert table.header[2:] == ("2 (3)", "7 (1)", "10 (2)")
    expected = [direct(ids)["r2"] for ids in ("bce", "f", "ad")]
    assert [cell.value for cell in table.rows[0][2:]] == pytest.approx(expected, rel=1e-5)


def test_a_tag_with_many_numbers_is_shown_by_quarters_and_one_of_names_not_at_all():
    ids = [f"e{at}" for at in range(20)]
    tags = {"speed": {id: id[1:] for id in ids}, "name": {id: id for id in ids}}
    runs = fold_runs("GRU", np.ones(20), data=DATA.model_copy(update={"tags": tags}))
    (table,) = tag_tables(select(results_of(runs)), "mse", None)
    assert table.header[2:] == ("0 to 4 (5)", "5 to 9 (5)", "10 to 14 (5)", "15 to 19 (5)")


def test_channels_of_different_units_never_share_an_rmse():
    results = results_of(sweep(["GRU"], ["inverse", "forward"]))
    inverse, forward = main_tables(results, Selection(metrics=["rmse"]))
    assert inverse.header[2:] == ("RMSE [rad]",)
    assert forward.header[3:5] == ("RMSE Fy [N]", "RMSE Mx [N·mm]")
    frame = results_frame(results)
    assert frame.rmse.isna().equals(frame.task == "forward")


def test_a_study_reports_other_errors_in_a_row():
    runs, others = sweep(["GRU"]), sweep(["TCN"], ["forward"])[:2]
    errors = {
        run.record.name: Scored(other.record.metrics, other.details.episodes)
        for run, other in zip(runs, others, strict=False)
    }
    row = replace(select(results_of(runs))[0], errors=errors)
    assert row.values("mse") == [each.record.metrics.overall.mse for each in others]
    assert [each.seed for each in row.problems] == [3]


def changed(run, **fields):
    return replace(run, record=run.record.model_copy(update=fields))


def test_provisional_scores_are_marked_everywhere():
    results = results_of([changed(RUNS[0], provisional=True), *RUNS[1:]])
    assert to_text(main_tables(results)[0]).startswith("Provisional")
    assert results_frame(results).status.tolist() == ["provisional", "ok", "ok"]
    assert advice(select(results)) == []


def test_the_run_to_take_away_is_chosen_without_test_scores():
    best_tested = sweep(["GRU"])
    best_validated = [
        changed(run, validation_loss=loss)
        for run, loss in zip(sweep(["TCN"]), (0.03, 0.01, 0.02), strict=True)
    ]
    results = results_of(best_tested + best_validated)
    (line,) = advice(select(results))
    assert "TCN" in line and best_validated[1].record.name in line

    parents = tuple(run.record.name for run in best_validated)
    record = best_validated[0].record.changed(study="refit", parents=parents, metrics=None)
    refit = replace(best_validated[0], record=record)
    rows = select(results_of(best_tested + best_validated, [refit]))
    assert runs_to_take_away(rows)[rows[1]] is refit and "unscored" in advice(rows)[0]
