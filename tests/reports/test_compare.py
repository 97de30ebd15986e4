import json

import pytest

from flapbench.benchmark.cli import main
from flapbench.protocols.record import InputError
from flapbench.reports import Selection, main_tables
from flapbench.reports.two_models import compare_models
from flapbench.reports.verdicts import as_json

from .factory import DATA, results_of, save, sweep

MSE = Selection(metrics=["mse"])


def rows(results, first="gru", second="tcn", selection=MSE):
    return [as_json(each) for each in compare_models(results, first, second, selection).comparisons]


def test_reductions_agree_with_the_main_table():
    results = results_of(sweep(["TCN", "GRU"]))
    baseline, candidate = (row[2:5] for row in main_tables(results)[0].rows)
    found = rows(results, "tcn", "gru", Selection(metrics=["mse", "mae", "p95"]))
    for row, a, b in zip(found, baseline, candidate, strict=True):
        assert row["reduction"] == pytest.approx(1 - b.value / a.value)
        low, high = row["interval"]
        assert (1 - low) * (1 - high) == pytest.approx((1 - row["reduction"]) ** 2)
        assert (row["outcome"], row["wins"], row["episodes"]) == ("better", 8, 8)
        assert row["p_unadjusted"] <= row["p_value"] < 0.05
    assert min(found, key=lambda row: row["p_unadjusted"])["p_value"] == pytest.approx(
        3 * min(row["p_unadjusted"] for row in found)
    )
    assert rows(results)[0]["outcome"] == "worse"


def test_an_open_comparison_says_what_would_settle_it():
    (row,) = rows(results_of(sweep(["GRU", "BCS-GRU"], episodes=55)), "gru", "bcs-gru")
    assert row["outcome"] == "undecided"
    assert f"About {row['seeds_needed']} seeds" in row["verdict"]


@pytest.mark.parametrize(
    ("options", "words"), [({"seeds": [1]}, "One seed"), ({"episodes": 1}, "One test episode")]
)
def test_too_little_evidence_gives_no_test(options, words):
    (row,) = rows(results_of(sweep(**options)))
    assert (row["interval"], row["p_value"], row["outcome"]) == (None, None, "untested")
    assert words in row["verdict"] and "cannot be concluded" in row["verdict"]


def test_only_shared_seeds_and_test_windows_are_paired():
    rig = DATA.model_copy(update={"name": "rig", "fingerprint": "r", "kind": "recorded"})
    tcn = sweep(["TCN"], seeds=[2, 3, 4])
    sweeps = sweep(["GRU"], horizons=[1, 32]), tcn, sweep(["TCN"], data=rig)
    compared = compare_models(results_of(*sweeps, failed=tcn[:1]), "gru", "tcn", MSE)
    assert [each.pair.seeds for each in compared.comparisons] == [[3]]
    left = " ".join(compared.unpaired)
    for part in ("GRU, inverse, H = 1", "seed 2 (failed), seed 4 (no partner)", "rig data"):
        assert part in left
    with pytest.raises(InputError, match="differ in data, split or history"):
        rows(results_of(sweeps[0], sweeps[2]))


def test_a_model_whose_runs_all_failed_is_named_as_the_cause():
    runs = sweep()
    with pytest.raises(InputError, match=r"TCN, inverse, H = 32: seed 1 \(failed\)"):
        rows(results_of(runs, failed=runs[3:]))


def test_one_model_can_be_compared_across_protocols_and_variants():
    narrow = sweep(["GRU"], width=8)
    results = results_of(narrow, sweep(["GRU"]), sweep(["GRU"], steps=60, level=0.5))
    (row,) = rows(results, "gru@long", "gru@quick")
    assert row["outcome"] == "better" and "different protocols" in row["verdict"]
    (row,) = rows(results, f"gru@{narrow[0].record.variant[:6]}", "gru")
    assert row["baseline_by_seed"] == [run.record.metrics.overall.mse for run in narrow]
    assert "different protocols" not in row["verdict"]
    with pytest.raises(InputError, match="the same runs"):
        rows(results, "gru", "GRU")


def test_the_command_reads_several_folders(tmp_path, capsys):
    a, b = (save(results_of(sweep([name])), tmp_path / name) for name in ("GRU", "TCN"))
    command = ["compare", "tcn", "gru", "--out", str(a), "--out", str(b)]
    assert main([*command, "--json"]) == 0
    (row,) = json.loads(capsys.readouterr().out)
    assert (row["task"], row["horizon"], row["metric"]) == ("inverse", 32, "mse")
    assert row["data_kind"] == "simulated" and "simulated" in row["verdict"]
    assert main(command) == 0
    assert "simulated data, H = 32: GRU is better than TCN in MSE." in capsys.readouterr().out
    assert main([*command, "--metrics", "mze"]) == 2
    assert "Did you mean 'mse'" in capsys.readouterr().err
