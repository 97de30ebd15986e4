"""From subjects to `Latency` records."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout
from datetime import UTC, datetime
from time import monotonic, process_time

import numpy as np

from ...models.kernels.core.dispatch import gpu_kernels_enabled
from ...models.registry import canonical
from ...protocols.errors import InputError, unknown
from ...protocols.record import Latency, Run, Timing
from ..executors import Compute, Slot
from ..machine import describe_machine
from ..sweep.progress import console, duration
from ..training.setup import arithmetic
from .rounds import Estimate, interleave, ratio, typical
from .subjects import Subject
from .trial import LARGE_BATCH, Path, Trial

ROUNDS = 30
OWN_SHARE = 0.9  # of a core
LARGE_ROUNDS, LARGE_SECONDS = 3, 0.5  # a trial sits out once it has had this long


def measure_runs(
    runs: Iterable[tuple[str, Run]], baseline: str | None = None, device: str = "auto"
) -> list[Latency]:
    """Time stored runs, given as (label, run), one for each label, task and horizon."""
    return measure([Subject.of(label, run) for label, run in runs], baseline, device)


def measure(
    subjects: Sequence[Subject], baseline: str | None = None, device: str = "auto"
) -> list[Latency]:
    """One record for a CPU thread and, with `auto`, one for the first card. Nothing is stored."""
    reference = _baseline(subjects, baseline)
    cells = _cells(subjects, reference)
    compute = Compute(device)
    best = compute.slots(1, compute.usable_gpus())[0].device
    devices = dict.fromkeys(["cpu", best] if device == "auto" else [best])
    with redirect_stdout(sys.stderr):
        return [_on_device(cells, reference, each) for each in devices]


def _baseline(subjects: Sequence[Subject], name: str | None) -> Subject:
    """The one named, otherwise GRU, otherwise the first."""
    if not subjects:
        raise InputError("nothing to time: no model has a finished run")
    for each in subjects:
        if canonical(each.label) == canonical(name or "gru"):
            return each
    if name:
        raise InputError(unknown("baseline", name, dict.fromkeys(each.label for each in subjects)))
    return subjects[0]


def _cells(subjects: Sequence[Subject], baseline: Subject) -> list[list[Subject]]:
    """The rivals at each task and horizon. Where the baseline has no run, it joins untrained."""
    cells: dict[tuple[str, int], dict[str, Subject]] = {}
    for each in subjects:
        if (each.history, each.channels) != (baseline.history, baseline.channels):
            raise InputError(f"{each} and {baseline} differ in history or channels")
        cells.setdefault((each.task, each.horizon), {})[each.label] = each
    for rivals in cells.values():
        first = next(iter(rivals.values()))
        rivals.setdefault(baseline.label, baseline.untrained_at(first.task, first.horizon))
    return [list(rivals.values()) for rivals in cells.values()]


def _on_device(cells: Sequence[Sequence[Subject]], baseline: Subject, device: str) -> Latency:
    paths: list[Path] = (
        ["stock", "fused"] if device == "cpu" or gpu_kernels_enabled() else ["stock"]
    )
    contests = [[Trial(each, path, device) for path in paths for each in cell] for cell in cells]
    timings: list[Timing] = []
    with arithmetic(device, threads=1):
        console.print(f"Warming up on {device}.")
        parameters = {trial: trial.check() for trials in contests for trial in trials}
        began = monotonic()
        for done, trials in enumerate(contests):
            first, left = trials[0].subject, len(contests) - done
            rest = f", about {duration((monotonic() - began) / done * left)} left" if done else ""
            console.print(f"[{done + 1}/{len(contests)}] {first.task} H={first.horizon}{rest}")
            timings += _contest(trials, baseline.label, parameters)
    return Latency(
        measured=datetime.now(UTC),
        machine=describe_machine(Slot(device, threads=1, workers=1)),
        history=baseline.history,
        kinematics=baseline.channels["kinematics"],
        loads=baseline.channels["loads"],
        baseline=baseline.label,
        timings=tuple(timings),
    )


def _contest(trials: Sequence[Trial], baseline: str, parameters: dict[Trial, int]) -> list[Timing]:
    wall, cpu = monotonic(), process_time()
    single = interleave(trials, Trial.single_turn, ROUNDS)
    # Another program that takes a steady share of the core leaves the intervals narrow.
    crowded = process_time() - cpu < OWN_SHARE * (monotonic() - wall)
    peaks = {trial: trial.peak_mib() for trial in trials}  # this also warms up the large batch
    large = _large_batch_seconds(trials)
    references = {each.path: single[each] for each in trials if each.subject.label == baseline}
    timings = []
    for trial, rounds in single.items():
        subject, relative = trial.subject, ratio(rounds, references[trial.path])
        median, p95, p99 = 1e3 * np.percentile(np.concatenate(rounds), [50, 95, 99])
        timings.append(
            Timing(
                label=subject.label,
                variant=subject.variant,
                task=subject.task,
                horizon=subject.horizon,
                path=trial.path,
                parameters=parameters[trial],
                median_ms=median,
                p95_ms=p95,
                p99_ms=p99,
                windows_per_second=LARGE_BATCH / float(np.median(large[trial])),
                peak_mib=peaks[trial],
                ratio=relative.median,
                interval=(relative.low, relative.high),
                noisy=crowded or relative.noisy or Estimate.of(typical(rounds)).noisy,
            )
        )
    return timings


def _large_batch_seconds(trials: Sequence[Trial]) -> dict[Trial, list[float]]:
    seconds: dict[Trial, list[float]] = {trial: [] for trial in trials}
    for _ in range(LARGE_ROUNDS):
        playing = [each for each in trials if sum(seconds[each]) < LARGE_SECONDS]
        for trial, (times,) in interleave(playing, Trial.large_turn, rounds=1).items():
            seconds[trial] += times
    return seconds
