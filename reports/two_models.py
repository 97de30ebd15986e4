"""`bench compare`: finding two models' runs and pairing them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..protocols.record import InputError, Plan, Planned, Results, unknown
from .captions import data_name, listed
from .comparison import Comparison, compare_pairs
from .pair import Pair
from .rows import Row
from .scores import METRICS
from .selection import (
    SHORT_ID,
    Selection,
    candidates,
    find_label,
    gather,
    latest_plans,
    plans_of,
    relabelled,
)


@dataclass(frozen=True)
class TwoModels:
    comparisons: list[Comparison]  # one family: by task, horizon and metric
    unpaired: list[str]


def compare_models(
    results: Results, baseline: str, candidate: str, selection: Selection
) -> TwoModels:
    """Each name is a label, or LABEL@ and a protocol's name or a variant's or setup's id."""
    planned, plans = candidates(results, selection), plans_of(results, selection)
    latest = latest_plans(plans)
    sides = [_side(planned, plans, name) for name in (baseline, candidate)]
    shared = _shared_setup(planned, latest, *sides)
    first, second = (gather(results, each, selection) for each in shared)
    rivals = {(each.task, each.horizon): each for each in second}
    pairs = [
        Pair(each, rivals[each.task, each.horizon], metric)
        for each in first
        if (each.task, each.horizon) in rivals
        for metric in selection.metrics
    ]
    pairs = [each for each in pairs if each.seeds]
    paired = {side: each.seeds for each in pairs for side in (each.baseline, each.candidate)}
    unpaired = [line for each in first + second for line in _left(each, paired.get(each, []))]
    if not pairs:
        raise InputError(
            f"{baseline} and {candidate} have no finished runs of the same task, horizon and "
            f"seed. {' '.join(dict.fromkeys(unpaired[:1] + unpaired[-1:]))}"
        )
    if all(each.baseline.runs == each.candidate.runs for each in pairs):
        raise InputError(f"{baseline} and {candidate} name the same runs.")
    lacking = {each: reason for each in pairs if (reason := _lack(each))}
    if len(lacking) == len(pairs):
        raise InputError(lacking[pairs[0]])
    unpaired += [*dict.fromkeys(lacking.values()), *_elsewhere(sides, latest, shared[0][0].pairing)]
    return TwoModels(compare_pairs([each for each in pairs if each not in lacking]), unpaired)


def _side(planned: Sequence[Planned], plans: Sequence[Plan], name: str) -> list[Planned]:
    label, _, which = name.rpartition("@")
    if not (label and which) or any(each.label.casefold() == name.casefold() for each in planned):
        label, which = name, ""
    label = find_label(planned, label)
    own = [each for each in planned if each.label.casefold() == label.casefold()]
    if not which:
        return own
    named = {e for plan in plans if plan.protocol.casefold() == which.casefold() for e in plan.runs}
    found = [each for each in own if each in named] or [
        each for each in own if any(id.startswith(which) for id in (each.variant, each.setup))
    ]
    if not found:
        ids = (id[:SHORT_ID] for each in own for id in (each.variant, each.setup))
        choices = dict.fromkeys([*(plan.protocol for plan in plans), *ids])
        raise InputError(unknown(f"protocol, variant or setup of {label}", which, choices))
    return [relabelled(each, f"{label}@{which}") for each in found]


def _shared_setup(
    planned: Sequence[Planned],
    plans: Mapping[str, Plan],
    first: list[Planned],
    second: list[Planned],
) -> tuple[list[Planned], list[Planned]]:
    """The latest test windows that both were scored on, and there the latest shared budget."""
    for field in ("pairing", "setup"):
        shared = {getattr(e, field) for e in first} & {getattr(e, field) for e in second}
        if shared:
            latest = next(
                getattr(e, field) for e in reversed(planned) if getattr(e, field) in shared
            )
            first = [each for each in first if getattr(each, field) == latest]
            second = [each for each in second if getattr(each, field) == latest]
        elif field == "pairing":
            ends = first[-1], second[-1]
            places = (f"{e.label} on {data_name(plans[e.setup].data)}" for e in ends)
            raise InputError(
                f"nothing can be paired: {' and '.join(places)} differ in data, split or history."
            )
    return first, second


def _left(side: Row, paired: Sequence[int]) -> list[str]:
    statuses = {each.seed: found.status for each, found in side.problems.items()}
    left = [
        f"seed {seed} ({statuses.get(seed, 'no partner')})"
        for seed in dict.fromkeys(each.seed for each in side.planned)
        if seed not in paired
    ]
    where = f"{side.label}, {side.task}, H = {side.horizon}"
    return [f"Unpaired: {where}: {listed(left)}."] if left else []


def _lack(pair: Pair) -> str:
    """Why the pair cannot be compared in its metric, if so."""
    if pair.baseline.can_test(pair.metric) and pair.candidate.can_test(pair.metric):
        return ""
    metric = METRICS[pair.metric]
    cause = (
        "its channels differ in unit. Use nrmse."
        if metric.physical and pair.baseline.scores.unit is None
        else "a channel is constant, or the runs were stored without errors by episode and channel."
    )
    return f"The {pair.baseline.task} task cannot be compared in {metric.title}: {cause}"


def _elsewhere(
    sides: Sequence[Sequence[Planned]], plans: Mapping[str, Plan], pairing: str
) -> list[str]:
    lines = (
        f"Unpaired: {each.label} in setup {each.setup[:SHORT_ID]} "
        f"({data_name(plans[each.setup].data)}): another data set, split or history."
        for side in sides
        for each in side
        if each.pairing != pairing
    )
    return list(dict.fromkeys(lines))
