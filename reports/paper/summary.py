"""The findings in a few sentences, with which the document opens."""

from collections import Counter

from ...protocols.record import Task
from ..captions import count, listed, sentences
from ..comparison import compare_pairs, ranking
from ..pair import Pair
from ..rows import by_horizon, by_task
from ..table import Table
from .claims import NOT_TESTED, VERDICTS, reduction_text
from .comparisons import against_bcs
from .findings import BCS, GRU, Findings, find


def summary(findings: Findings, claims: Table) -> str:
    parts = _unlearned, _best, _against_gru, _ablations, _fine_tuning
    return sentences(_verdicts(claims), *(each(findings) for each in parts))


def _verdicts(claims: Table) -> str:
    tally = Counter(line[-1].text for line in claims.rows)
    verdicts = (f"{tally[v]} “{v}”" for v in (*VERDICTS.values(), NOT_TESTED) if tally[v])
    return f"Verdicts on {count(len(claims.rows), 'published claim')}: {listed(verdicts)}."


def _unlearned(findings: Findings) -> str:
    rows = [row for study in findings.plans for row in findings.planned(study)]
    runs = {run.record.name: run for row in rows for run in row.runs}
    if not (weak := sum(not findings.learned(run) for run in runs.values())):
        return ""
    return (
        f"In {weak} of {count(len(runs), 'run')} the model is no better than the mean, so claims "
        "that rest on them are undecided."
    )


def _best(findings: Findings) -> str:
    found = []
    for task, rows in by_task(findings.rows("benchmark")).items():
        horizon, rivals = max(by_horizon(rows).items())
        ranked = ranking(rivals, "mse")
        if len(ranked) > 1 and findings.learned(*ranked[0].runs):
            labels = [each.label for each in ranked]
            own = task == Task.INVERSE and BCS in labels[1:]
            place = f" ({BCS} ranks {labels.index(BCS) + 1} of {len(labels)})" if own else ""
            found.append(f"{labels[0]} has the lowest {task} MSE at H = {horizon}{place}")
    return f"{', and '.join(found)}." if found else ""


def _against_gru(findings: Findings) -> str:
    rows = findings.rows("seeds") or by_task(findings.rows("benchmark")).get(Task.INVERSE, [])
    pairs = [
        each for each in _learned_pairs(findings, against_bcs(rows)) if each.baseline.label == GRU
    ]
    found = [f"{reduction_text(each)} at H = {each.baseline.horizon}" for each in pairs]
    return (
        f"Against {GRU}, {BCS}’s reduction in inverse MSE is {'; '.join(found)}." if found else ""
    )


def _ablations(findings: Findings) -> str:
    pairs = _learned_pairs(findings, against_bcs(findings.rows("ablation")))
    if not (outcomes := [e.outcome for e in compare_pairs(pairs) if e.pair.baseline.label != GRU]):
        return ""
    return (
        f"Of {count(len(outcomes), 'ablation')}, tests find {outcomes.count('better') or 'none'} "
        f"worse than {BCS} and {outcomes.count('worse') or 'none'} better."
    )


def _fine_tuning(findings: Findings) -> str:
    if not ((forces := findings.forces) and findings.surrogates_learned):
        return ""
    found = []
    for scorer, name in {"surrogate": "the surrogate", "physics": "the simulator"}.items():
        if rows := findings.rows(scorer):
            pair = Pair(find(rows, forces.control), find(rows, forces.principal), "mse")
            for each in _learned_pairs(findings, [pair]):
                found.append(f"{reduction_text(each)} under {name}")
    lead = f"Against the control, the reduction in force MSE at {forces.principal} is"
    return f"{lead} {' and '.join(found)}." if found else ""


def _learned_pairs(findings: Findings, pairs: list[Pair]) -> list[Pair]:
    return [p for p in pairs if p.seeds and findings.learned(*p.baseline.runs, *p.candidate.runs)]
