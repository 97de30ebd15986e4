"""Pairs of models tested together, so that many comparisons do not make false findings."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from .pair import Pair
from .rows import Row, by_horizon
from .stats.crossed import ALPHA, holm, holm_for_the_best, stack

Outcome = Literal["better", "worse", "undecided", "untested"]


@dataclass(frozen=True, eq=False)
class Comparison:
    """A pair, tested as one of a family of `tests`."""

    pair: Pair
    p_unadjusted: float | None
    p_value: float | None  # after Holm's correction
    tests: int
    undecided_tests: int  # those of the family that found no difference

    @property
    def interval(self) -> tuple[float, float] | None:
        """95% bounds on the reduction, for this comparison alone."""
        if not self.pair.effect:
            return None
        low, high = self.pair.effect.interval()
        return float(low), float(high)

    @property
    def significant(self) -> bool:
        return self.p_value is not None and self.p_value < ALPHA

    @property
    def outcome(self) -> Outcome:
        """For the candidate."""
        if self.p_value is None:
            return "untested"
        if not self.significant or self.pair.catch_up:
            return "undecided"
        return "better" if self.pair.reduction > 0 else "worse"

    @property
    def could_be_best(self) -> bool:
        """Of the model with the higher error."""
        return self.pair.catch_up or not (self.significant or self.pair.far_apart)

    @cached_property
    def seeds_needed(self) -> int | None:
        """To settle an undecided comparison, even if the family's others stay undecided."""
        if self.significant or not self.pair.effect:
            return None
        return self.pair.effect.seeds_needed(ALPHA / self.undecided_tests)


def compare_pairs(pairs: Sequence[Pair], *, for_the_best: bool = False) -> list[Comparison]:
    """Test one table's pairs as a family."""
    effects = {pair: pair.effect for pair in pairs if pair.effect}
    p_values = stack(list(effects.values())).p_value()
    corrected = (
        holm_for_the_best(p_values, *_sides(list(effects))) if for_the_best else holm(p_values)
    )
    raw, adjusted = (dict(zip(effects, p.tolist(), strict=True)) for p in (p_values, corrected))
    family = len(effects), int((corrected >= ALPHA).sum())
    return [Comparison(pair, raw.get(pair), adjusted.get(pair), *family) for pair in pairs]


def _sides(pairs: Sequence[Pair]) -> NDArray[np.int_]:
    """(2, pairs): each pair's winner and loser, with a number for each row."""
    numbers: dict[Row, int] = {}
    ordered = (
        (each.candidate, each.baseline) if each.reduction >= 0 else (each.baseline, each.candidate)
        for each in pairs
    )
    sides = [numbers.setdefault(side, len(numbers)) for both in ordered for side in both]
    return np.array(sides, dtype=int).reshape(-1, 2).T


def ranking(rows: Sequence[Row], metric: str) -> list[Row]:
    """Those with a result, the lowest mean error first."""
    errors = {each: each.error(metric) for each in rows}
    return sorted((each for each in rows if not np.isnan(errors[each])), key=errors.__getitem__)


def against_the_best(rows: Sequence[Row], metric: str) -> list[Comparison]:
    """Each horizon's best as the candidate, against the rest of one task's rows in rank order.

    The best is known only after the fact, so the family is every pair that it might have led.
    """
    rankings = [ranking(rivals, metric) for rivals in by_horizon(rows).values()]
    pairs = [Pair(b, a, metric) for ranked in rankings for a, b in combinations(ranked, 2)]
    leaders = [ranked[0] for ranked in rankings if ranked]
    return [
        each for each in compare_pairs(pairs, for_the_best=True) if each.pair.candidate in leaders
    ]


def against_baseline(rows: Sequence[Row], label: str, metric: str) -> list[Comparison]:
    """One task's family: each model in rank order against the one with this label."""
    return compare_pairs(
        [
            Pair(baseline, other, metric)
            for rivals in by_horizon(rows).values()
            for baseline in rivals
            for other in ranking(rivals, metric)
            if baseline.label == label and other is not baseline
        ]
    )
