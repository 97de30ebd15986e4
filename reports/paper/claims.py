"""Each published claim beside our result, and whether it holds."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product

from ..captions import budget, count, data_name, sentences
from ..comparison import compare_pairs
from ..pair import Pair
from ..rows import Row, by_horizon
from ..stats.crossed import ALPHA
from ..stats.paired import count_wins
from ..table import EMPTY, Cell, Table, number, percent, span
from .direct_claims import CHECKS, UNLEARNED, Answer
from .findings import Findings
from .published import Claim, pick, published

CLOSE = 0.05
SMALL = 0.01  # a reduction below it gets a second decimal
VERDICTS = {True: "holds", False: "doesn’t hold", None: "undecided"}
NOT_TESTED = "not tested"
FEWEST_EPISODES = 10  # a bootstrap of fewer is far surer than it should be


def claims_table(findings: Findings) -> Table:
    """Of the studies that ran."""
    lines = []
    for study, claims in published().claims.items():
        for claim in claims if study in findings.plans else ():
            found = answer(claim, findings, study)
            test = "direct" if claim.check else TESTS[claim.test][0]
            ours = Cell(found.ours) if found else EMPTY
            verdict = VERDICTS[found.holds] if found else NOT_TESTED
            texts = study.capitalize(), claim.claim, claim.published
            lines.append((*map(Cell, texts), ours, Cell(test), Cell(verdict)))
    data, protocol = findings.plan.data, f"Protocol {findings.plan.protocol}"
    runs = (r for study in findings.plans for g in findings.planned(study) for r in g.runs)
    if run := next(runs, None):
        protocol += f": {budget(run.record.train)}"
    caption = "A verdict concerns a claim’s direction, not its size."
    if data.kind != "paper":
        caption += f" This is not a reproduction: the claims are tried on {data_name(data)}."
    note = (
        "Unless another is named, the model is BCS-GRU and the task inverse. Percentages are "
        "reductions by the side that is claimed to be lower, with 95% intervals. Paired: over "
        "seeds and episodes, at the 5% level for each claim on its own, whereas the later tables "
        f"correct for all their rows; “close” is within {CLOSE:.0%}. Episodes: a bootstrap for "
        f"that one seed. Count and direct: what these runs show, with no test. {protocol}."
    )
    header = ("Study", "Claim", "Published", "Ours", "Test", "Verdict")
    title = f"Published claims and ours on {data_name(data)}"
    return Table("claims", title, caption, header, tuple(lines), grouped=True, note=note)


def answer(claim: Claim, findings: Findings, study: str) -> Answer | None:
    """None if a run that the claim needs was not asked for."""
    if claim.check:
        return CHECKS[claim.check](findings)
    pairs = _pairs(claim, findings.rows(claim.source or study))
    if pairs is None:
        return None
    if not all(each.seeds for each in pairs):
        return Answer("a run has no result", None)
    if not _learned(claim, pairs, findings):
        return UNLEARNED
    if study == "consistency" and not findings.surrogates_learned:
        return Answer(f"surrogate {UNLEARNED.ours}", None)
    found = TESTS[claim.test][1](pairs)
    # These two also claim a lead. The paired test allows for more training part by part.
    if claim.test in ("episodes", "every-seed") and found.holds is not None and pairs[0].catch_up:
        return Answer(f"{found.ours}; not converged", None)
    return found


def _learned(claim: Claim, pairs: Sequence[Pair], findings: Findings) -> bool:
    """At each horizon, the models that the claim is about and at least one of their rivals did."""
    for rows in by_horizon([row for p in pairs for row in (p.baseline, p.candidate)]).values():
        learned = {row.label for row in rows if findings.learned(*row.runs)}
        if not learned > set(claim.lower):
            return False
    return True


def _pairs(claim: Claim, rows: Sequence[Row]) -> list[Pair] | None:
    pairs = []
    orders = [*product(claim.lower, claim.than), *product(claim.behind, claim.lower)]
    for (lower, than), horizon in product(orders, claim.horizons):
        own, other = (pick(rows, each, claim.task, horizon, claim.seed) for each in (lower, than))
        if not (own and other):
            return None
        if lower != than:
            pairs += [Pair(other, own, metric) for metric in claim.metrics]
    return pairs


def _paired(pairs: Sequence[Pair]) -> Answer:
    """It holds if every pair is better, and fails if any is worse.

    Only failing gets many chances, so only it takes Holm's correction (intersection–union test).
    """
    tests = compare_pairs(pairs)
    worse = sum(each.outcome == "worse" for each in tests)
    better = sum(
        each.p_unadjusted < ALPHA and each.pair.reduction > 0 and not each.pair.catch_up
        for each in tests
        if each.p_unadjusted is not None
    )
    holds = False if worse else True if better == len(pairs) else None
    if len(pairs) == 1:
        return Answer(reduction_text(pairs[0]), holds)
    return Answer(f"{better} better, {worse} worse of {len(pairs)}", holds)


def _close(pairs: Sequence[Pair]) -> Answer:
    (pair,), holds = pairs, None
    if interval := compare_pairs(pairs)[0].interval:
        low, high = interval
        inside, outside = low > -CLOSE and high < CLOSE, high < -CLOSE or low > CLOSE
        holds = True if inside else False if outside else None
    return Answer(reduction_text(pair), holds)


def _by_episodes(pairs: Sequence[Pair]) -> Answer:
    (pair,), holds = pairs, None
    summary, ours = pair.episodes, percent(pair.reduction).text
    if summary.interval and summary.episodes >= FEWEST_EPISODES:
        low, high = summary.interval
        # The episodes' mean can point the other way than the pooled figure that is claimed.
        if low > 0 and pair.reduction > 0:
            holds = True
        elif high < 0 and pair.reduction < 0:
            holds = False
        ours += f", P(gain) {summary.probability_positive:.1%}"
    return Answer(ours, holds)


def _concentrated(pairs: Sequence[Pair]) -> Answer:
    """A gain on average, but none in the median episode."""
    summary = pairs[0].episodes
    holds = summary.mean > 0 > summary.median if summary.episodes > 1 else None
    mean = "gain" if summary.mean > 0 else "loss"
    return Answer(f"wins {summary.wins} of {summary.episodes}, mean {mean}", holds)


def _in_seeds(rule: Callable[[int, int], bool]) -> Callable[[Sequence[Pair]], Answer]:
    def counted(pairs: Sequence[Pair]) -> Answer:
        wins, seeds = count_wins(*pairs[0].by_seed), len(pairs[0].seeds)
        return Answer(f"{wins} of {count(seeds, 'seed')}", rule(wins, seeds) if seeds > 1 else None)

    return counted


def reduction_text(pair: Pair) -> str:
    interval = compare_pairs([pair])[0].interval
    share = partial(number, spec=".2%") if abs(pair.reduction) < SMALL else percent
    return sentences(
        share(pair.reduction).text, span(*map(share, interval)).text if interval else ""
    )


# What the table calls each test, and the test.
TESTS: dict[str, tuple[str, Callable[[Sequence[Pair]], Answer]]] = {
    "paired": ("paired", _paired),
    "close": ("paired", _close),
    "episodes": ("episodes", _by_episodes),
    "concentrated": ("count", _concentrated),
    "every-seed": ("count", _in_seeds(lambda wins, seeds: wins == seeds)),
    "some-seeds": ("count", _in_seeds(lambda wins, seeds: 0 < wins < seeds)),
}
