"""The test's level and power with real fits. `python -m tests.reports.coverage` tabulates them.

Each replicate records a simulated rig afresh, fits cheap models in every fold and compares them.
A recording is kept as the products of its features, from which any linear fit and its error follow.
"""

import sys
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter
from tabulate import tabulate

from flapbench.protocols.episodes import DataInfo, Episode, Episodes
from flapbench.protocols.settings import load_protocol
from flapbench.protocols.splits import Splitter
from flapbench.reports.stats.crossed import mean_effect

SIZES = (6, 12, 50)
FRESH = 20_000  # recordings, on which the truth is measured
SAMPLES, LAGS = 240, 6
PENALTIES = (1e-5, 1e-3, 1e-1)
# The features are a constant, the input's lags, and fixed nonlinear functions of the latest two.
LINEAR, FEATURES = 1 + LAGS, 1 + LAGS + 12
UNITS = np.random.default_rng(0).normal(0, 1, (3, FEATURES - LINEAR)) * [[0.8], [0.8], [1]]
PAIRS = [("linear", "nonlinear"), ("short memory", "linear"), ("linear", "random units")]


@dataclass(frozen=True)
class Rig:
    """Each spread is the standard deviation of a logarithm, between recordings."""

    friction: float = 0.0
    stiffening: float = 0.0
    amplitude_spread: float = 0.3
    bounded: bool = False  # the amplitude is log-uniform, as within a rig's limits, not log-normal
    noise_spread: float = 0.3
    rough_share: float = 0.0  # of the recordings, which are three times as noisy


RIGS = {
    "friction": Rig(friction=0.6, amplitude_spread=0.4),
    "a few noisy recordings": Rig(friction=0.9, rough_share=0.15),
    "stiffening spring": Rig(stiffening=0.08, amplitude_spread=0.25, bounded=True),
    "the same, unbounded": Rig(stiffening=0.08, amplitude_spread=0.25),
}


def record(rig, count, random):
    """(count, features + 1, features + 1): each recording's sums of products, the target last."""

    def factor(spread):
        return random.lognormal(0, spread, (count, 1))

    white = random.normal(size=(count, SAMPLES + LAGS))
    slow, share = lfilter([0.44], [1, -0.9], white), random.uniform(0.4, 0.9, (count, 1))
    level = random.uniform(-(3**0.5), 3**0.5, (count, 1)) if rig.bounded else np.log(factor(1))
    u = np.exp(rig.amplitude_spread * level) * (share * slow + (1 - share) * white)
    lags = np.stack([u[:, LAGS - lag :][:, :SAMPLES] for lag in range(LAGS)], -1)
    y = lags @ [1, 0.6, 0.35, 0.2, 0.12, 0.08] + rig.stiffening * (1.6 * lags[..., 0]) ** 3
    y += rig.friction * factor(0.15) * np.tanh(2.5 * lags[..., 0])
    noise = (
        0.12 * factor(rig.noise_spread) * (1 + 2 * (random.random((count, 1)) < rig.rough_share))
    )
    y = factor(0.03) * y + noise * random.normal(size=y.shape)
    units = np.tanh((lags[..., :2] @ UNITS[:2] + UNITS[2]).astype(np.float32))
    lines = np.concatenate([np.ones_like(y)[..., None], lags, units, y[..., None]], -1)
    lines *= (np.arange(SAMPLES) < random.integers(SAMPLES // 2, SAMPLES, (count, 1)))[..., None]
    return lines.swapaxes(1, 2) @ lines


def folds(count):
    """For each of the product's folds, the recordings that train, validate and test."""
    info = DataInfo(name="rig", fingerprint="", kind="simulated", kinematics=(), loads=())
    items = tuple(Episode(str(id), *np.zeros((2, 300, 1))) for id in range(count))
    splits = Splitter(Episodes(info, items), load_protocol("auto")).splits()
    return [[list(map(int, ids)) for _, ids in split] for split in splits]


def fit(model, train, validation, random):
    """Ridge regression with the penalty that validates best, as weights that give the residual."""
    used = {
        "short memory": np.arange(4),
        "linear": np.arange(LINEAR),
        "nonlinear": np.arange(FEATURES),
        # Each fit draws its own, as a network draws its weights.
        "random units": np.r_[:LINEAR, random.choice(range(LINEAR, FEATURES), 6, replace=False)],
    }[model]
    penalties = np.multiply.outer(PENALTIES, train[0, 0] * np.eye(len(used)))
    weights = np.full((len(PENALTIES), FEATURES + 1), 0.0)
    weights[:, -1] = -1
    weights[:, used] = np.linalg.solve(train[np.ix_(used, used)] + penalties, train[used, -1])
    return weights[np.einsum("pi,ij,pj->p", weights, validation, weights).argmin()]


def replicates(rig, count, number, random, fresh):
    """By model, the test MSEs (number, 1, count) and the true ones; then the windows and folds."""
    models = dict.fromkeys(model for pair in PAIRS for model in pair)
    tested = {model: np.empty((number, 1, count)) for model in models}
    truth = {model: np.zeros(number) for model in models}
    windows, fold_of, splits = np.empty((number, count)), np.empty(count, int), folds(count)
    for at in range(number):
        products = record(rig, count, random)
        own = windows[at] = products[:, 0, 0]
        for fold, (train, validation, test) in enumerate(splits):
            fold_of[test] = fold
            for model in models:
                weights = fit(model, products[train].sum(0), products[validation].sum(0), random)
                tested[model][at, 0, test] = products[test] @ weights @ weights / own[test]
                truth[model][at] += weights @ fresh @ weights * own[test].sum() / own.sum()
    return tested, truth, windows, fold_of


def fresh_products(rig, random, count=FRESH):
    total = sum(record(rig, 100, random).sum(0) for _ in range(count // 100))
    return total / total[0, 0]


def rates(pair, tested, truth, windows, fold_of):
    """The median true ratio, the coverage, and the power when the true ratio is set to a half."""
    baseline, candidate = (tested[model] for model in pair)
    ratio = truth[pair[1]] / truth[pair[0]]
    low, high = mean_effect(baseline, candidate, windows, fold_of).interval()
    halved = candidate * (0.5 / ratio)[:, None, None]
    found = mean_effect(baseline, halved, windows, fold_of).interval()[0] > 0
    return np.median(ratio), np.mean((low <= 1 - ratio) & (1 - ratio <= high)), found.mean()


if __name__ == "__main__":
    random, lines = np.random.default_rng(int(sys.argv[1]) if sys.argv[1:] else 2027), []
    for name, rig in RIGS.items():
        fresh = fresh_products(rig, random)
        found = [replicates(rig, count, 1000, random, fresh) for count in SIZES]
        easy, hard = np.percentile(found[-1][0]["nonlinear"], [5, 95])
        for pair in PAIRS:
            ratio, *shares = zip(*(rates(pair, *each) for each in found), strict=True)
            shown = (" / ".join(f"{100 * share:.1f}" for share in each) for each in shares)
            lines.append([name, f"{hard / easy:.0f}×", " → ".join(pair), f"{ratio[1]:.2f}", *shown])
    header = ["Rig", "Hard / easy", "Models", "True ratio", "Coverage, %", "Finds a half, %"]
    print(tabulate(lines, header, tablefmt="github", disable_numparse=True))
