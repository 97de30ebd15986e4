"""Verdicts on the published claims, from synthetic results whose truth is known."""

import re
from dataclasses import replace

import pytest

from flapbench.reports.paper import Findings, ForceErrors, Forces, paper_document
from flapbench.reports.paper.claims import claims_table
from flapbench.reports.paper.direct_claims import CHECKS
from flapbench.reports.paper.published import figures_table, published

from ..factory import DATA, LEVELS, MACHINE, latency_of, make_run, results_of, sweep, texts

ADDED = ("TCN", "TimesNet", "iTransformer", "PatchTST", "DLinear", "NLinear")
FAILS = "doesn’t hold"


def findings_of(runs, study="benchmark", latencies=(), mean=1.0, **absent):
    results = results_of(runs, **absent)
    means = {(run.record.task, run.record.horizon): mean for run in runs}
    return Findings(results, {study: results.plans[0]}, means, latencies=latencies)


def verdicts(*arguments, **options):
    return {row[1]: row[-1] for row in texts(claims_table(findings_of(*arguments, **options)))}


def rivals(ratio, seeds=(42, 1024, 2048), **options):
    """BCS-GRU has `ratio` times the MSE of GRU."""
    options = {"seeds": seeds, "episodes": 30, "noise": 0.01} | options
    return sweep(["GRU"], level=0.1, **options) + sweep(["BCS-GRU"], level=0.1 * ratio, **options)


@pytest.mark.parametrize(
    ("ratio", "options", "verdict"),
    [
        (0.7, {}, "holds"),
        (1.4, {}, FAILS),
        (0.98, {"noise": 0.1}, "undecided"),
        (0.7, {"seeds": [42]}, "undecided"),
        (0.7, {"episodes": 1}, "undecided"),
        (0.7, {"horizons": [16]}, "not tested"),
    ],
)
def test_a_paired_claim(ratio, options, verdict):
    assert verdicts(rivals(ratio, **options))["H = 32: MSE below GRU’s"] == verdict


@pytest.mark.parametrize("ratio", [0.7, 1.4])
@pytest.mark.parametrize("mean", [0.05, 0.1])
def test_nothing_is_decided_by_a_model_that_is_no_better_than_the_mean(ratio, mean):
    assert set(verdicts(rivals(ratio), mean=mean).values()) == {"undecided", "not tested"}


@pytest.mark.parametrize(("surrogate", "verdict"), [(0.1, "holds"), (4.0, "undecided")])
def test_nothing_is_decided_under_a_surrogate_that_is_no_better(surrogate, verdict):
    options = {"horizons": [1], "seeds": range(3), "episodes": 30, "noise": 0.01}
    levels = {"λF = 0": 0.2, "λF = 0.05": 0.1}
    runs = [run for label in levels for run in sweep([label], level=levels[label], **options)]
    runs += sweep(["GRU"], level=surrogate, tasks=["forward"], **options)
    scored = {
        run.record.name: ForceErrors(scores=run.record.metrics, episodes=run.details.episodes)
        for run in runs
    }
    forces = Forces({"surrogate": scored, "standalone": scored}, "λF = 0.05", "λF = 0")
    findings = replace(findings_of(runs, "consistency"), forces=forces)
    found = {row[1]: row[-1] for row in texts(claims_table(findings))}
    assert found["λF = 0.05: force MSE below the control’s"] == verdict
    assert found["λF = 0.05: kinematic MSE below the control’s"] == verdict


def test_the_document_opens_with_its_findings():
    runs = rivals(0.7, data=DATA.model_copy(update={"kind": "unverified"}))
    findings, standing, _ = paper_document(findings_of(runs)).paragraphs
    assert "BCS-GRU has the lowest inverse MSE at H = 32." in findings
    assert float(re.search(r"inverse MSE is (.+?)%", findings)[1]) == pytest.approx(30, abs=2)
    assert "not a reproduction" in standing


def test_failed_runs_decide_nothing():
    runs = rivals(0.7)
    assert verdicts(runs, failed=runs[:3])["H = 32: MSE below GRU’s"] == "undecided"


@pytest.mark.parametrize(
    ("ratio", "noise", "verdict"), [(1, 0.005, "holds"), (0.7, 0.005, FAILS), (1, 0.2, "undecided")]
)
def test_close_takes_evidence_and_not_just_the_lack_of_it(ratio, noise, verdict):
    found = verdicts(rivals(ratio, noise=noise), "seeds")
    assert found["More seeds, H = 32: MSE close to GRU’s"] == verdict


@pytest.mark.parametrize(
    ("ratio", "episodes", "verdict"), [(0.7, 30, "holds"), (1.4, 30, FAILS), (0.7, 3, "undecided")]
)
def test_one_seeds_claim_reads_that_seed_alone(ratio, episodes, verdict):
    runs = rivals(ratio, [42], episodes=episodes) + rivals(ratio**-3, [1, 2], episodes=episodes)
    assert verdicts(runs, "seeds")["Seed 42, H = 32: MSE below GRU’s"] == verdict


def test_a_lead_that_more_training_could_overturn_decides_nothing():
    def falling(run):
        curve = [p.model_copy(update={"validation_loss": 100 / p.step}) for p in run.details.curve]
        return replace(run, details=run.details.model_copy(update={"curve": curve}))

    runs = [falling(run) if run.record.label == "GRU" else run for run in rivals(0.9)]
    for study, lead in {"benchmark": "H = 32", "seeds": "Seed 42, H = 32"}.items():
        found = (verdicts(each, study)[f"{lead}: MSE below GRU’s"] for each in (rivals(0.9), runs))
        assert [*found] == ["holds", "undecided"]


def test_counts_of_seeds():
    claim = "H = 32: beats GRU in some seeds, not all"
    assert verdicts(rivals(0.7, [1, 2]) + rivals(1.4, [3]))[claim] == "holds"
    assert verdicts(rivals(0.7))[claim] == verdicts(rivals(1.4))[claim] == FAILS


@pytest.mark.parametrize(("times_net", "verdict"), [(0.17, "holds"), (0.05, FAILS), (0.3, FAILS)])
def test_second_is_neither_first_nor_third(times_net, verdict):
    levels = LEVELS | {"TimesNet": times_net}
    options = {"horizons": (1, 16, 32), "seeds": range(4), "noise": 0.005}
    runs = [run for label in ADDED for run in sweep([label], level=levels[label], **options)]
    assert verdicts(runs)["Added models: TimesNet second in MSE"] == verdict


def test_a_claim_of_many_parts_holds_if_each_does_at_its_own_level():
    def with_errors(label, levels):
        return [make_run(label, seed=s, level=each, noise=1e-4) for s, each in enumerate(levels)]

    # Each p is near 0.03, which Holm's correction for five would leave undecided.
    others = [each for each in ADDED if each != "TimesNet"]
    runs = with_errors("TimesNet", [0.06, 0.07, 0.075])
    runs += [run for label in others for run in with_errors(label, [0.1] * 3)]
    assert verdicts(runs)["Added models: TimesNet lowest in MAE"] == "holds"


@pytest.mark.parametrize(
    ("device", "noisy", "verdict"),
    [("cuda", (), FAILS), ("cuda", ["GRU"], "undecided"), ("cpu", (), "undecided")],
)
def test_only_a_quiet_gpu_decides_a_timing(device, noisy, verdict):
    runs = rivals(1, [42])
    timed = latency_of(runs, noisy)  # BCS-GRU takes 40% longer
    timed = timed.model_copy(update={"machine": MACHINE.model_copy(update={"device": device})})
    found = verdicts(runs, "efficiency", [timed])
    assert found["GPU, batch one: latency near GRU’s"] == verdict
    assert found["GPU, batch 512: throughput near GRU’s"] == verdict


@pytest.mark.parametrize("kind", ["paper", "simulated", "unverified", "recorded"])
def test_absolute_figures_are_compared_on_the_papers_data_alone(kind):
    findings = findings_of(rivals(0.9, data=DATA.model_copy(update={"kind": kind})))
    figures = figures_table(findings)
    for table in (figures, claims_table(findings)):
        assert ("not a reproduction" in table.caption) == (kind != "paper")
    _, paper, *ours = figures.rows[0]
    assert paper.text == "0.072 ± 0.011"
    errors = findings.rows("benchmark")[1].values("mse")
    expected = [sum(errors) / 3, sum(errors) / 3 - 0.072] if kind == "paper" else []
    assert [each.value for each in ours] == pytest.approx(expected)


def test_every_check_is_claimed_and_every_claim_says_what_to_compare():
    claims = [each for study in published().claims.values() for each in study]
    assert {each.check for each in claims} - {None} == set(CHECKS)
    assert all(bool(each.check) != bool(each.than) for each in claims)
