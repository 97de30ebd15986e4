"""Two models, paired by seed, fold and test episode."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .budget import headroom
from .rows import Row
from .scores import METRICS
from .stats.crossed import TINY, Array, Effect, mean_effect, with_pooled
from .stats.paired import EpisodeSummary, count_wins, reduction, summarise_episodes

FAR = 3  # times the error


@dataclass(frozen=True, eq=False)
class Pair:
    """Two rows of one task and horizon, on the seeds that both finished.

    Each tuple holds the baseline's errors, then the candidate's. For R² they are 1 − R².
    """

    baseline: Row
    candidate: Row
    metric: str

    @cached_property
    def seeds(self) -> list[int]:
        """None are paired unless both were scored on the same test windows."""
        if self.baseline.planned[0].pairing != self.candidate.planned[0].pairing:
            return []
        return sorted(self.baseline.by_seed.keys() & self.candidate.by_seed.keys())

    @cached_property
    def by_seed(self) -> tuple[Array, Array]:
        """Each (seeds,)."""
        return self._errors("seeds")

    @cached_property
    def by_episode(self) -> tuple[Array, Array]:
        """Each (seeds, episodes)."""
        return self._errors("parts")

    @cached_property
    def means(self) -> tuple[float, float]:
        return float(self.by_seed[0].mean()), float(self.by_seed[1].mean())

    @property
    def reduction(self) -> float:
        return reduction(*self.means)

    @property
    def episode_ids(self) -> list[str]:
        return list(self.baseline.scores.fold_of)

    @property
    def episode_means(self) -> tuple[Array, Array]:
        """Averaged over the seeds, each (episodes,)."""
        return self.by_episode[0].mean(0), self.by_episode[1].mean(0)

    @property
    def wins(self) -> int:
        return count_wins(*self.episode_means)

    @cached_property
    def episodes(self) -> EpisodeSummary:
        return summarise_episodes(*self.episode_means)

    @property
    def groups(self) -> int:
        return int(self.baseline.group_of.max()) + 1

    @cached_property
    def effect(self) -> Effect | None:
        """None if the luck of training or of the test groups is unmeasured."""
        folds = self.baseline.has_folds
        if len(self.seeds) < (1 if folds else 2) or self.groups < 2:
            return None
        fold_of = np.zeros(self.groups, int)
        fold_of[self.baseline.group_of] = list(self.baseline.scores.fold_of.values())
        effect = mean_effect(*self._by_group, fold_of if fold_of.any() else None)
        return with_pooled(effect.rooted() if METRICS[self.metric].root else effect, *self.by_seed)

    @cached_property
    def far_apart(self) -> bool:
        """One has `FAR` times the other's error overall, in every run and in most groups."""
        if not self.effect:
            return False
        power, sign = 2 if METRICS[self.metric].root else 1, np.sign(self.effect.log_ratio)
        first, second, _ = self._by_group
        in_groups = sign * _log_ratio(first.mean(0), second.mean(0)) / power
        in_runs = sign * _log_ratio(*self._errors("folds"))
        least = min(abs(float(self.effect.log_ratio)), in_runs.min(), np.median(in_groups))
        return bool(least >= np.log(FAR) / (1 if METRICS[self.metric].squared else 2))

    @cached_property
    def catch_up(self) -> bool:
        """Whether more training could plausibly bring the one behind level with the one ahead."""
        if not self.seeds:
            return False
        gap = float(_log_ratio(*np.array(self.means)))
        ahead, behind = (self.baseline, self.candidate)[:: 1 if gap > 0 else -1]
        # The leader may stall sooner, so it is credited with only half of its own gain.
        gain = headroom(behind) - headroom(ahead) / 2
        return abs(gap) < (gain if METRICS[self.metric].squared else gain / 2)

    @cached_property
    def _by_group(self) -> tuple[Array, Array, Array]:
        """Both errors as means over windows, (seeds, groups), and each group's windows."""
        group_of, weights = self.baseline.group_of, self.baseline.scores.episodes["weight"][0]
        windows, power = np.bincount(group_of, weights), 2 if METRICS[self.metric].root else 1
        first, second = (
            np.array([np.bincount(group_of, weights * each) for each in side**power]) / windows
            for side in self.by_episode
        )
        return first, second, windows.astype(float)

    def _errors(self, level: str) -> tuple[Array, Array]:
        first, second = (
            row.scores.errors(self.metric, getattr(row.scores, level))[
                [row.seeds.index(seed) for seed in self.seeds]
            ]
            for row in (self.baseline, self.candidate)
        )
        return first, second


def _log_ratio(baseline: Array, candidate: Array) -> Array:
    return np.asarray(np.log(np.maximum(candidate, TINY) / np.maximum(baseline, TINY)))
