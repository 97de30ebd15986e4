"""A comparison in plain words, and as JSON."""

from dataclasses import dataclass

from .captions import budget, count, listed, sentences, still_improving, subject
from .comparison import Comparison, Outcome
from .pair import Pair
from .scores import METRICS
from .stats.paired import count_wins
from .table import format_for, percent


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    context: str
    headline: str
    evidence: str


def verdict(comparison: Comparison) -> Verdict:
    pair, outcome = comparison.pair, comparison.outcome
    first, second, metric = pair.baseline.label, pair.candidate.label, METRICS[pair.metric].title
    context = f"{subject([pair.baseline])}, H = {pair.baseline.horizon}"
    headline = {
        "better": f"{second} is better than {first} in {metric}.",
        "worse": f"{second} is worse than {first} in {metric}.",
        "undecided": f"{second} and {first} cannot be told apart in {metric}.",
        "untested": f"Whether {second} and {first} differ in {metric} cannot be concluded.",
    }[outcome]
    ahead, behind = (second, first) if pair.reduction > 0 else (first, second)
    if outcome == "undecided" and comparison.significant:
        headline = f"{ahead} is ahead in {metric}, but more training could let {behind} catch up."
    elif outcome == "undecided" and not comparison.could_be_best:
        headline = f"{ahead} is far ahead of {behind} in {metric}, on too little data for the test."
    evidence = "They have no finished seed in common."
    if pair.seeds:
        evidence = sentences(
            _numbers(pair), _test(comparison), _outlook(comparison), _caveats(pair)
        )
    return Verdict(outcome, context[0].upper() + context[1:], headline, evidence)


def as_json(comparison: Comparison) -> dict[str, object]:
    pair, said = comparison.pair, verdict(comparison)
    data = pair.baseline.data
    return {
        "task": pair.baseline.task,
        "horizon": pair.baseline.horizon,
        "metric": pair.metric,
        "reduction": pair.reduction,
        "interval": comparison.interval,
        "p_value": comparison.p_value,
        "p_unadjusted": comparison.p_unadjusted,
        "wins": pair.wins,
        "episodes": len(pair.episode_ids),
        "groups": pair.groups,
        "outcome": comparison.outcome,
        "could_catch_up": pair.catch_up,
        "seeds_needed": comparison.seeds_needed,
        "baseline": pair.baseline.label,
        "candidate": pair.candidate.label,
        "seeds": pair.seeds,
        "baseline_by_seed": pair.by_seed[0].tolist(),
        "candidate_by_seed": pair.by_seed[1].tolist(),
        "by_episode": vars(pair.episodes),
        "data": data.name,
        "data_kind": data.kind,
        "verdict": f"{said.context}: {said.headline} {said.evidence}",
    }


def error_name(metric: str) -> str:
    """Of what a reduction reduces."""
    return f"{'1 − ' * METRICS[metric].complement}{METRICS[metric].title}"


def p_text(p_value: float) -> str:
    return "< 0.001" if p_value < 0.001 else f"{p_value:.3f}"


def _numbers(pair: Pair) -> str:
    first, second = (format(each, format_for(pair.means)) for each in pair.means)
    change = f"{percent(abs(pair.reduction)).text} {'lower' if pair.reduction > 0 else 'higher'}"
    seeds = f"{count_wins(*pair.by_seed)} of {count(len(pair.seeds), 'seed')} and "
    groups = f" (in {count(pair.groups, 'group')})" * (pair.groups < len(pair.episode_ids))
    return (
        f"{pair.candidate.label}’s {error_name(pair.metric)} is "
        f"{change if pair.reduction else 'the same'} "
        f"({second} against {first}); it wins {seeds * (len(pair.seeds) > 1)}"
        f"{pair.wins} of {count(len(pair.episode_ids), 'episode')}{groups}."
    )


def _test(comparison: Comparison) -> str:
    pair, interval, p_value = comparison.pair, comparison.interval, comparison.p_value
    if interval is None or p_value is None:
        unit = "episode" if pair.groups == len(pair.episode_ids) else "group"
        return sentences(
            "One seed says nothing of how other seeds would fare."
            * (len(pair.seeds) == 1 and not pair.baseline.has_folds),
            f"One test {unit} says nothing of how other {unit}s would fare." * (pair.groups == 1),
        )
    low, high = (percent(each).text for each in interval)
    p = f"p {'' if p_value < 0.001 else '= '}{p_text(p_value)}"
    if comparison.tests > 1:
        p += f" after Holm’s correction for {comparison.tests} comparisons"
    alone = not comparison.significant and interval[0] * interval[1] > 0
    return sentences(
        f"The 95% interval of the reduction is {low} to {high}; {p}.",
        "Tested alone, it would count as a difference." if alone else "",
    )


def _outlook(comparison: Comparison) -> str:
    pair, needed = comparison.pair, comparison.seeds_needed
    if comparison.outcome != "undecided" or comparison.significant or not pair.reduction:
        return ""
    if needed:
        return f"About {needed} seeds would settle it, if these estimates hold."
    return "More seeds alone would not settle it: it needs more test episodes."


def _caveats(pair: Pair) -> str:
    first, second = sides = pair.baseline, pair.candidate
    budgets = {side: budget(side.runs[0].record.train) for side in sides}
    improving = [side for side in sides if still_improving(side)]
    return sentences(
        f"They trained under different protocols: {first.label} {budgets[first]}, "
        f"{second.label} {budgets[second]}."
        if first.setup != second.setup
        else "",
        f"Still improving when the budget ended ({budgets[improving[0]]}): "
        f"{listed(side.label for side in improving)}."
        if improving
        else "",
        "At that pace, longer training could reverse the order." * pair.catch_up,
    )
