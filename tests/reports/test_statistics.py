import numpy as np
import pytest
from scipy import stats

from flapbench.reports.stats.crossed import holm, holm_for_the_best, mean_effect
from flapbench.reports.stats.paired import reduction, summarise_episodes
from flapbench.reports.stats.ranks import average_ranks, meetings, wins

from . import coverage
from .simulation import SCENARIOS, SIZES, experiments, false_exclusions, p95_coverage, rates


def one(scenario="all three", seeds=3, episodes=12):
    return (each[0] for each in experiments(1, seeds, episodes, **SCENARIOS[scenario]))


@pytest.mark.parametrize(("seeds", "episodes"), SIZES)
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_level_holds_and_large_differences_are_found(scenario, seeds, episodes):
    found = rates(scenario, seeds, episodes, trials=1500)
    assert found["coverage"] >= 0.93
    assert found["false findings"] <= 0.07
    # Six episodes, of which one or two hold most of the error, are weak evidence for anything.
    thin = episodes == 6 and scenario in ("a few hard episodes", "one erratic model")
    assert found["finds 75%"] >= (0.55 if thin else 0.9)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_level_holds_for_the_percentile(scenario):
    assert p95_coverage(scenario, 3, 6, trials=2000) >= 0.93


def test_the_level_holds_with_real_fits_in_folds():
    rig, random = coverage.RIGS["friction"], np.random.default_rng(0)
    found = coverage.replicates(rig, 12, 100, random, coverage.fresh_products(rig, random, 1000))
    _, covered, power = coverage.rates(coverage.PAIRS[0], *found)
    assert covered >= 0.93 and power >= 0.7


def test_a_fold_that_trained_badly_widens_the_interval():
    ones, fold_of = np.ones((1, 50)), np.arange(50) % 5
    candidate = np.where(fold_of == 0, 1.5, 0.6)[None]
    unlucky = mean_effect(ones, candidate, ones[0], fold_of)
    scattered = mean_effect(ones, np.sort(candidate), ones[0], fold_of)
    assert unlucky.p_value() > 0.05 > scattered.p_value()


def test_with_seed_variation_alone_it_is_the_paired_t_test():
    logs = np.array([-0.010, -0.013, -0.008, -0.012])
    baseline = np.ones((4, 9))
    effect = mean_effect(baseline, baseline * np.exp(logs)[:, None], np.ones(9))
    expected = stats.ttest_1samp(logs, 0)
    assert effect.p_value() == pytest.approx(expected.pvalue, rel=5e-3)
    bounds = sorted(-np.expm1(expected.confidence_interval()))
    assert effect.interval() == pytest.approx(bounds, rel=1e-3)


def test_the_interval_reaches_zero_at_the_p_value():
    baseline, candidate, windows = one()
    effect = mean_effect(baseline, 0.7 * candidate, windows)
    assert effect.margin(effect.p_value()) == pytest.approx(abs(effect.log_ratio), rel=1e-5)
    assert mean_effect(0.7 * candidate, baseline, windows).p_value() == pytest.approx(
        effect.p_value()
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("error", [0.0, 0.3])
def test_identical_models_do_not_differ(error):
    errors = np.full((3, 5), error)
    effect = mean_effect(errors, errors, np.ones(5))
    assert (effect.p_value(), effect.interval(), effect.seeds_needed()) == (1, (0, 0), None)


def test_seeds_needed_is_where_the_t_test_first_succeeds():
    logs = np.array([-0.03, 0.01, -0.01])
    effect = mean_effect(np.ones((3, 9)), np.exp(logs)[:, None] * np.ones(9), np.ones(9))
    size = abs(np.log(np.exp(logs).mean())) / logs.std(ddof=1)
    expected = next(n for n in range(4, 99) if size * n**0.5 > stats.t.ppf(0.975, n - 1))
    assert effect.seeds_needed() == expected


def test_seeds_cannot_make_up_for_episodes():
    candidate = np.ones((3, 1)) * [0.5, 1.4, 0.7, 1.2, 0.9]
    assert mean_effect(np.ones((3, 5)), candidate, np.ones(5)).seeds_needed() is None


def test_holm():
    adjusted = holm(np.array([0.01, 0.04, 0.03, 0.005, 0.6]))
    assert adjusted == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.6])
    assert holm(np.array([0.7, 0.6])).tolist() == [1, 1]


def test_a_model_that_is_out_takes_its_pairs_out_of_the_family():
    winners, losers = np.array([0, 0, 1, 3]), np.array([1, 2, 2, 4])
    adjusted = holm_for_the_best(np.array([0.02, 0.01, 0.002, 0.6]), winners, losers)
    assert adjusted == pytest.approx([0.04, 0.01, 0.008, 0.6])


def test_equal_models_are_seldom_told_from_the_best():
    assert 0.01 <= false_exclusions(models=5, seeds=3, trials=1000) <= 0.07


def test_the_papers_statistics_match_scipy():
    baseline, candidate, _ = one("episodes dominate", episodes=55)
    gains = baseline[0] - candidate[0]
    summary = summarise_episodes(baseline[0], candidate[0])
    expected = stats.bootstrap(
        (baseline[0], candidate[0]),
        lambda a, b, axis: (a - b).mean(axis),
        paired=True,
        method="percentile",
        n_resamples=30_000,
        random_state=np.random.default_rng(7),
    )
    assert (summary.wins, summary.episodes) == (sum(each > 0 for each in gains), 55)
    assert summary.mean == pytest.approx(stats.tmean(gains))
    assert summary.median == pytest.approx(stats.scoreatpercentile(gains, 50))
    assert summary.interval == pytest.approx(expected.confidence_interval, abs=stats.sem(gains) / 8)
    positive = (expected.bootstrap_distribution > 0).mean()
    assert 0.02 < positive < 0.98
    assert summary.probability_positive == pytest.approx(positive, abs=0.015)
    assert summary == summarise_episodes(baseline[0], candidate[0])
    assert reduction(0.08, 0.06) == pytest.approx(0.25)


def test_ranks_share_ties_and_skip_incomplete_contests():
    errors = np.array([[1, 2, 3, np.nan], [1, 1, 4, 1], [2, 3, 1, 2]])
    assert average_ranks(errors) == pytest.approx(stats.rankdata(errors[:, :3], axis=0).mean(1))
    assert wins(errors).tolist() == [[0, 1, 2], [1, 0, 3], [1, 1, 0]]
    assert meetings(errors).tolist() == [[3, 3, 3], [3, 4, 4], [3, 4, 4]]
    assert average_ranks(errors[:, 3:]) is None
