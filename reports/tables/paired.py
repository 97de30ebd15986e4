"""Paired comparisons: the tests, and the paper's figures by seed and by episode."""

from collections.abc import Sequence

from ..captions import count, subject
from ..comparison import Comparison
from ..pair import Pair
from ..stats.paired import RESAMPLES, EpisodeSummary, reduction, summarise_episodes
from ..table import EMPTY, Cell, Table, format_for, number, percent, span
from ..verdicts import error_name, p_text

REDUCTION = "A reduction is positive when the candidate is better."


def comparison_table(name: str, comparisons: Sequence[Comparison]) -> Table:
    """Of one family, with one task and metric."""
    lines = [(*_names(each.pair), *_test(each)) for each in comparisons]
    caption = f"{REDUCTION} Wins are test episodes."
    if tests := comparisons[0].tests:
        caption += f" Each p is Holm-corrected for {count(tests, 'comparison')}."
    header = ("Reduction", "95% interval", "p", "Wins", "Verdict")
    return _table(name, "paired", caption, [each.pair for each in comparisons], header, lines)


def seed_table(name: str, pairs: Sequence[Pair], digits: int | None = None) -> Table:
    """Of pairs with one task and metric, and at least one seed each."""
    spec = format_for([value for pair in pairs for side in pair.by_seed for value in side], digits)
    lines = [
        (*_names(pair), Cell(seed), number(a, spec), number(b, spec), percent(reduction(a, b)))
        for pair in pairs
        for seed, a, b in [
            *zip(map(str, pair.seeds), *(side.tolist() for side in pair.by_seed), strict=True),
            *([("mean", *pair.means)] if len(pair.seeds) > 1 else []),
        ]
    ]
    metric = error_name(pairs[0].metric)
    header = ("Seed", f"Baseline {metric}", f"Candidate {metric}", "Reduction")
    return _table(name, "by seed", REDUCTION, pairs, header, lines)


def episode_table(name: str, pairs: Sequence[Pair]) -> Table:
    """Of pairs with one task and metric, and at least one seed each."""
    lines = []
    for pair in pairs:
        summaries = map(summarise_episodes, *pair.by_episode)
        by_seed = dict(zip(map(str, pair.seeds), summaries, strict=True))
        if len(by_seed) > 1:
            by_seed["mean"] = pair.episodes
        # Differences are small beside the errors, so they get one more digit.
        spec = format_for([each / 10 for each in pair.means])
        lines += [(*_names(pair), Cell(seed), *_summary(s, spec)) for seed, s in by_seed.items()]
    caption = (
        f"Baseline minus candidate, each episode counting once. The {RESAMPLES:,} resamples of "
        "episodes describe these trained models only."
    )
    header = ("Seed", "Wins", "Mean", "Median", "95% interval", "P(mean > 0)")
    return _table(name, "by episode", caption, pairs, header, lines)


def _table(
    name: str,
    kind: str,
    caption: str,
    pairs: Sequence[Pair],
    header: Sequence[str],
    lines: Sequence[tuple[Cell, ...]],
) -> Table:
    rows = [side for pair in pairs for side in (pair.baseline, pair.candidate)]
    return Table(
        name,
        f"{error_name(pairs[0].metric)} reductions, {kind}: {subject(rows)}",
        caption,
        ("H", "Baseline", "Candidate", *header),
        tuple(lines),
        grouped=True,
    )


def _names(pair: Pair) -> tuple[Cell, ...]:
    return number(pair.baseline.horizon, "d"), Cell(pair.baseline.label), Cell(pair.candidate.label)


def _test(comparison: Comparison) -> tuple[Cell, ...]:
    pair, interval, p_value = comparison.pair, comparison.interval, comparison.p_value
    if not pair.seeds:
        return (EMPTY, EMPTY, EMPTY, EMPTY, Cell("no shared seed"))
    outcome: str = comparison.outcome
    if outcome == "undecided" and not comparison.could_be_best:
        outcome += ", but far apart"
    elif outcome == "undecided":
        needed = comparison.seeds_needed
        more = f"about {needed} seeds" if needed else "more test episodes"
        outcome += f": needs {'longer training' if comparison.significant else more}"
    return (
        percent(pair.reduction),
        span(*map(percent, interval)) if interval else EMPTY,
        EMPTY if p_value is None else Cell(p_text(p_value), p_value),
        Cell(f"{pair.wins}/{len(pair.episode_ids)}", pair.wins),
        Cell(outcome),
    )


def _summary(summary: EpisodeSummary, spec: str) -> tuple[Cell, ...]:
    interval = summary.interval
    return (
        Cell(f"{summary.wins}/{summary.episodes}", summary.wins),
        number(summary.mean, spec),
        number(summary.median, spec),
        span(*(number(each, spec) for each in interval)) if interval else EMPTY,
        number(summary.probability_positive, ".1%"),
    )
