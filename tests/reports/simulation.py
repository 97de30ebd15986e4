"""Experiments with a known answer. `python -m tests.reports.simulation` tabulates them."""

from itertools import combinations, product

import numpy as np
from scipy.special import erfc
from tabulate import tabulate

from flapbench.reports.stats.crossed import ALPHA, holm_for_the_best, mean_effect, with_pooled

SIZES = list(product([3, 5], [6, 55]))  # seeds, episodes
# Each is the standard deviation of a factor's logarithm: an episode's difficulty, which both
# models share, then each model's own luck with a seed, an episode, and the two together.
SCENARIOS = {
    "seeds dominate": {"difficulty": 0.5, "seed": 0.15, "episode": 0.02, "both": 0.02},
    "episodes dominate": {"difficulty": 0.5, "seed": 0.01, "episode": 0.3, "both": 0.02},
    "interaction dominates": {"difficulty": 0.5, "seed": 0.01, "episode": 0.02, "both": 0.3},
    "all three": {"difficulty": 0.5, "seed": 0.08, "episode": 0.15, "both": 0.15},
    "a few hard episodes": {"difficulty": 1.5, "seed": 0.02, "episode": 0.3, "both": 0.1},
    "one erratic model": {
        "difficulty": 1.0, "seed": 0.03, "episode": 0.5, "both": 0.1, "steady_baseline": True,
    },
    "one model's seeds vary": {
        "difficulty": 1.0, "seed": 0.25, "episode": 0.02, "both": 0.02, "steady_baseline": True,
    },
}  # fmt: skip


def experiments(trials, seeds, episodes, difficulty, seed, episode, both, steady_baseline=False):
    """Two models of equal expected MSE, each (trials, seeds, episodes), and the window counts."""
    random = np.random.default_rng([seeds, episodes])

    def factor(spread, *shape):
        return random.lognormal(-(spread**2) / 2, spread, (trials, *shape))

    def luck():
        return factor(seed, seeds, 1) * factor(episode, 1, episodes) * factor(both, seeds, episodes)

    shared = factor(difficulty, 1, episodes) * np.ones((seeds, 1))
    windows = random.integers(20, 400, (trials, episodes)).astype(float)
    return shared * (1 if steady_baseline else luck()), shared * luck(), windows


def pooled_p95(mse, windows):
    """Of errors that are normal within each episode, by bisection."""
    spread, weights = np.sqrt(2 * mse), (windows / windows.sum(-1, keepdims=True))[:, None]
    low, high = spread.min(-1), 2 * spread.max(-1)
    for _ in range(16):
        middle = (low + high) / 2
        too_low = (weights * erfc(middle[..., None] / spread)).sum(-1) > 0.05
        low, high = np.where(too_low, middle, low), np.where(too_low, high, middle)
    return (low + high) / 2


def rates(scenario, seeds, episodes, trials):
    """Coverage of a true 20% reduction, false findings among equals, and finding a 75% one."""
    baseline, candidate, windows = experiments(trials, seeds, episodes, **SCENARIOS[scenario])
    low, high = mean_effect(baseline, 0.8 * candidate, windows).interval()
    equal_low, equal_high = mean_effect(baseline, candidate, windows).interval()
    return {
        "coverage": np.mean((low <= 0.2) & (high >= 0.2)),
        "false findings": np.mean((equal_low > 0) | (equal_high < 0)),
        "finds 50%": np.mean(mean_effect(baseline, 0.5 * candidate, windows).interval()[0] > 0),
        "finds 75%": np.mean(mean_effect(baseline, 0.25 * candidate, windows).interval()[0] > 0),
    }


def p95_coverage(scenario, seeds, episodes, trials):
    """Both models vary alike here, so that the true reduction of the P95 is known: 20%."""
    factors = SCENARIOS[scenario] | {"steady_baseline": False}
    baseline, candidate, windows = experiments(trials, seeds, episodes, **factors)
    pair = (baseline, 0.8**2 * candidate)
    pooled = tuple(pooled_p95(each, windows) for each in pair)
    low, high = with_pooled(mean_effect(*pair, windows).rooted(), *pooled).interval()
    return np.mean((low <= 0.2) & (high >= 0.2))


def false_exclusions(models, seeds, trials):
    """How often any of several equal models loses its mark, when only the seeds vary."""
    factors = {"difficulty": 0, "seed": 0.15, "episode": 0, "both": 0}
    errors, _, windows = experiments(trials * models, seeds, 2, **factors)
    errors = errors.reshape(trials, models, seeds, -1)
    first, second = np.array(list(combinations(range(models), 2))).T
    effect = mean_effect(errors[:, first], errors[:, second], windows[:trials, None])
    ahead = effect.log_ratio > 0
    cases = effect.p_value(), np.where(ahead, first, second), np.where(ahead, second, first)
    return np.mean([holm_for_the_best(*each).min() < ALPHA for each in zip(*cases, strict=True)])


if __name__ == "__main__":
    rows = []
    for name in SCENARIOS:
        found = [
            rates(name, *size, 10_000) | {"P95 coverage": p95_coverage(name, *size, 2_000)}
            for size in SIZES
        ]
        shares = {key: " / ".join(f"{100 * each[key]:.1f}" for each in found) for key in found[0]}
        rows.append({"scenario": name} | shares)
    print(tabulate(rows, headers="keys", tablefmt="github"))
    for seeds in (3, 5):
        share = false_exclusions(13, seeds, 3_000)
        print(f"13 equal models, {seeds} seeds: one or more is told from the best in {share:.1%}")
