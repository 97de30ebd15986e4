"""How sure a difference is when training and the test groups both vary. See docs/statistics.md.

Errors are (..., seeds, groups) and `windows` is (..., groups); leading axes are separate cases.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

Array = NDArray[np.floating[Any]]
ALPHA = 0.05
MAX_SEEDS = 1000
# One fold's test groups train the others, so their errors are not independent. This factor on the
# variance was set by simulation with real fits.
SHARED_TRAINING = 1.75
TINY = 1e-30  # stands for an error of zero, which has no logarithm


@dataclass(frozen=True, eq=False)
class Effect:
    """log(candidate's mean error / baseline's), and its variance from each source."""

    log_ratio: Array
    run_variance: Array  # the luck of training: between seeds, or between folds
    group_variance: Array
    interaction_variance: Array  # both of the above include it
    seeds: int | NDArray[np.int_]
    folds: int | NDArray[np.int_]
    group_freedom: Array

    def margin(self, alpha: float | Array = ALPHA) -> Array:
        """Banerjee's bound: each source's Student margin, added in squares."""
        run_freedom = np.where(self.folds > 1, self.folds, self.seeds) - 1
        from_runs = stdtrit(run_freedom, alpha / 2) ** 2 * self.run_variance
        from_groups = stdtrit(self.group_freedom, alpha / 2) ** 2 * self.group_variance
        return np.asarray(np.sqrt(from_runs + from_groups))

    def interval(self) -> tuple[Array, Array]:
        """95% bounds on the reduction, (baseline − candidate) / baseline."""
        margin = self.margin()
        worst = np.minimum(self.log_ratio + margin, -np.log(TINY))
        return -np.expm1(worst), -np.expm1(self.log_ratio - margin)

    def p_value(self) -> Array:
        """The level at which the interval just reaches zero, by bisection on its logarithm."""
        size = np.abs(self.log_ratio)
        low, high = np.full_like(size, np.log(1e-12)), np.zeros_like(size)
        for _ in range(30):
            middle = (low + high) / 2
            excluded = self.margin(np.exp(middle)) < size
            low, high = np.where(excluded, low, middle), np.where(excluded, middle, high)
        return np.asarray(np.exp(high))

    def seeds_needed(self, alpha: float = ALPHA) -> int | None:
        """How many seeds would settle one case if its estimates held; None if none would."""
        seeds = np.arange(int(self.seeds) + 1, MAX_SEEDS + 1)
        shrink = self.seeds / seeds
        averaged_out = np.minimum(self.interaction_variance, self.group_variance) * (1 - shrink)
        larger = replace(
            self,
            seeds=seeds,
            run_variance=self.run_variance * shrink,
            group_variance=self.group_variance - averaged_out,
        )
        enough = seeds[larger.margin(alpha) < np.abs(self.log_ratio)]
        return int(enough[0]) if len(enough) else None

    def rooted(self) -> "Effect":
        """For the square root of the error."""
        names = ("run_variance", "group_variance", "interaction_variance")
        variances = {name: getattr(self, name) / 4 for name in names}
        return replace(self, log_ratio=self.log_ratio / 2, **variances)


def mean_effect(
    baseline: Array, candidate: Array, windows: Array, fold_of: NDArray[np.int_] | None = None
) -> Effect:
    """For an error that is a mean over windows. Needs two groups, and two seeds or two folds.

    `fold_of` is (groups,), and None for a single split.
    """
    base, other = (np.maximum(each, TINY) * windows[..., None, :] for each in (baseline, candidate))
    seeds, groups = base.shape[-2:]
    base_share, other_share = (each / each.sum((-2, -1), keepdims=True) for each in (base, other))
    influence = other_share - base_share
    residual = influence - influence.mean(-1, keepdims=True) - influence.mean(-2, keepdims=True)
    by_group = base.sum(-2), other.sum(-2)
    group_variance = _jackknife(*by_group)
    # A few groups may hold most of the error, and then count as few: Kish's effective number.
    effective = 1 / np.square((base_share + other_share).sum(-2) / 2).sum(-1)
    if fold_of is None:
        folds, run_variance = 1, _jackknife(base.sum(-1), other.sum(-1))
        group_freedom = np.maximum(effective - 1, 1)
    else:
        # The spread of all groups' ratios steadies the variance, so every group counts.
        group_variance = np.maximum(group_variance, _spread(*by_group, windows) / effective)
        group_freedom = np.full_like(effective, groups - 1)
        members = fold_of[:, None] == np.unique(fold_of)
        # Folds differ by their test groups too, which are counted already.
        between = _jackknife(*(each @ members for each in by_group))
        folds, run_variance = members.shape[1], np.maximum(between - group_variance, 0)
        group_variance = SHARED_TRAINING * group_variance
    return Effect(
        log_ratio=np.log(other.sum((-2, -1)) / base.sum((-2, -1))),
        run_variance=run_variance,
        group_variance=group_variance,
        interaction_variance=np.square(residual).sum((-2, -1))
        * (seeds / (seeds - 1) * groups / (groups - 1) if seeds > 1 else 0),
        seeds=seeds,
        folds=folds,
        group_freedom=group_freedom,
    )


def with_pooled(effect: Effect, baseline: Array, candidate: Array) -> Effect:
    """Centred on each seed's exact errors (..., seeds), for which the groups' only stand in."""
    base, other = (np.maximum(each, TINY) for each in (baseline, candidate))
    effect = replace(effect, log_ratio=np.log(other.sum(-1) / base.sum(-1)))
    return replace(effect, run_variance=_jackknife(base, other)) if effect.folds == 1 else effect


def stack(effects: Sequence[Effect]) -> Effect:
    """Single cases as one, to be tested together."""
    names = (field.name for field in fields(Effect))
    return Effect(**{name: np.array([getattr(each, name) for each in effects]) for name in names})


def holm(p_values: Array) -> Array:
    """Adjust a family of p-values, so that the chance of any false finding keeps the level."""
    order = np.argsort(p_values)
    scaled = p_values[order] * np.arange(len(order), 0, -1)
    return np.asarray(np.minimum(np.maximum.accumulate(scaled), 1)[np.argsort(order)])


def holm_for_the_best(
    p_values: Array, winners: NDArray[np.int_], losers: NDArray[np.int_]
) -> Array:
    """The same steps over pairs of numbered models, when the question is which could be the best.

    A model that loses a pair is not the best, so all its pairs leave the family at that step.
    """
    out_at = np.ones(np.max([winners, losers], initial=0) + 1)
    in_family, level = np.ones(len(p_values), bool), 0.0
    for pair in np.argsort(p_values):
        if in_family[pair]:
            level = min(max(level, p_values[pair] * in_family.sum()), 1)
            out_at[losers[pair]] = level
            in_family &= (winners != losers[pair]) & (losers != losers[pair])
    return np.asarray(np.maximum(out_at[losers], p_values))


def _spread(base: Array, other: Array, windows: Array) -> Array:
    """The variance of the groups' own log ratios."""
    base, other, windows = (each / each.sum(-1, keepdims=True) for each in (base, other, windows))
    floor = 0.05 * windows  # the ratio of two errors near zero says nothing
    return np.asarray(np.log((other + floor) / (base + floor)).var(-1, ddof=1))


def _jackknife(base: Array, other: Array) -> Array:
    """The variance of log(sum of other / sum of base), leaving out each of the last axis."""
    rest = [np.maximum(each.sum(-1, keepdims=True) - each, TINY) for each in (base, other)]
    return np.asarray(np.log(rest[1] / rest[0]).var(-1) * (base.shape[-1] - 1))
