"""Claims that are read directly from one measurement. Each gives None if it was not made."""

from collections.abc import Callable
from typing import NamedTuple

from ...protocols.record import Timing
from ..stats.paired import reduction
from ..table import number, percent
from ..tables.latency import timed
from .findings import BCS, GRU, ORACLE, Findings, find
from .measurements import Diagnosis
from .study_charts import channels_of

ROUNDING = 1e-5
MODEST = 0.10  # of GRU's latency or throughput
LITTLE_MIB = 256


class Answer(NamedTuple):
    ours: str
    holds: bool | None  # None if it is undecided


UNLEARNED = Answer("no better than the mean", None)


def oracle(findings: Findings) -> Answer | None:
    if not (piped := findings.rows("surrogate")):
        return None
    first, second = (find(g, ORACLE).values("mse") for g in (piped, findings.rows("standalone")))
    gap = max(abs(reduction(own, through)) for through, own in zip(first, second, strict=True))
    return Answer(f"within {gap:.0e}" if gap else "equal", gap <= ROUNDING)


def additive(diagnosis: Diagnosis) -> Answer:
    return Answer(f"within {diagnosis.mismatch:.0e}", diagnosis.mismatch <= ROUNDING)


def helpful(diagnosis: Diagnosis) -> Answer:
    gain = reduction(diagnosis.base_mse, diagnosis.final_mse)
    return Answer(percent(gain).text, gain > 0)


def aligned(diagnosis: Diagnosis) -> Answer:
    positive = diagnosis.alignment > 0
    return Answer(f"{positive.sum()} of {positive.size} positive", bool(positive.all()))


def growing(diagnosis: Diagnosis) -> Answer | None:
    if (half := len(diagnosis.ratio) // 2) == 0:
        return None
    early, late = diagnosis.ratio[:half].mean(), diagnosis.ratio[-half:].mean()
    return Answer(f"from {early:.2f} to {late:.2f}", bool(late > early))


def pitch(diagnosis: Diagnosis) -> Answer | None:
    names = [each.name for each in channels_of(diagnosis)]
    sizes = dict(zip(names, diagnosis.correction[-1].tolist(), strict=True))
    if (own := sizes.pop("pitch", None)) is None or not sizes:
        return None
    smaller = sum(each < own for each in sizes.values())
    return Answer(f"above {smaller} of {len(sizes)} others", smaller == len(sizes))


Rivals = list[tuple[Timing, Timing]]  # GRU and BCS-GRU at each horizon


def latency(rivals: Rivals) -> Answer:
    lows, highs = zip(*(own.interval for _, own in rivals), strict=True)
    holds = True if max(highs) < 1 + MODEST else False if max(lows) > 1 + MODEST else None
    return Answer(
        _range([own.ratio - 1 for _, own in rivals]) + " higher", _unless_noisy(holds, rivals)
    )


def throughput(rivals: Rivals) -> Answer:
    losses = [reduction(gru.windows_per_second, own.windows_per_second) for gru, own in rivals]
    return Answer(_range(losses) + " lower", _unless_noisy(max(losses) < MODEST, rivals))


def memory(rivals: Rivals) -> Answer:
    peak = max(own.peak_mib or 0 for _, own in rivals)  # the stock path always has one
    return Answer(f"{number(peak, ',.0f').text} MiB", peak < LITTLE_MIB)


def _unless_noisy(holds: bool | None, rivals: Rivals) -> bool | None:
    return None if any(each.noisy for pair in rivals for each in pair) else holds


def _range(shares: list[float]) -> str:
    return " to ".join(dict.fromkeys(percent(each).text for each in (min(shares), max(shares))))


Check = Callable[[Findings], Answer | None]


def _of_diagnosis(check: Callable[[Diagnosis], Answer | None]) -> Check:
    def on_a_model_that_learned(findings: Findings) -> Answer | None:
        if not (diagnosis := findings.diagnosis):
            return None
        found = check(diagnosis)
        # That the parts add up is arithmetic, whatever the weights.
        return (
            UNLEARNED
            if found and check is not additive and not findings.learned(diagnosis.run)
            else found
        )

    return on_a_model_that_learned


def _of_timings(check: Callable[[Rivals], Answer]) -> Check:
    """The claims are about a GPU: a CPU's figures are shown, but decide nothing."""

    def on_the_best_device(findings: Findings) -> Answer | None:
        parts = timed(findings.latencies, findings.rows("efficiency"))
        for part in sorted(parts, key=lambda each: each.latency.machine.device == "cpu"):
            stock = {(g.label, g.horizon): t for t, g in part.timings if g and t.path == "stock"}
            horizons = [h for label, h in stock if label == BCS and (GRU, h) in stock]
            if rivals := [(stock[GRU, each], stock[BCS, each]) for each in horizons]:
                answer, gpu = check(rivals), part.latency.machine.device != "cpu"
                return answer if gpu else Answer(f"CPU: {answer.ours}", None)
        return None

    return on_the_best_device


CHECKS: dict[str, Check] = {
    "oracle": oracle,
    **{f.__name__: _of_diagnosis(f) for f in (additive, helpful, aligned, growing, pitch)},
    **{f.__name__: _of_timings(f) for f in (latency, throughput, memory)},
}
