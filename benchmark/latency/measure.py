"""From models to `Latency` records."""

import sys
from collections.abc import Collection, Iterable, Sequence
from contextlib import redirect_stdout
from datetime import UTC, datetime
from itertools import product
from time import monotonic, process_time
from typing import get_args

import numpy as np

from ...models.kernels.core.dispatch import gpu_kernels_enabled
from ...models.registry import canonical
from ...protocols.errors import InputError, unknown
from ...protocols.record import Latency, Run, Timing
from ...protocols.record.latency import ExecutionPath
from ..executors import Compute, Slot
from ..inference.export import NotExportableError
from ..machine import describe_machine
from ..sweep.progress import console, duration
from ..training.setup import arithmetic
from .rounds import Estimate, interleave, ratio, typical
from .runners import LARGE_BATCH, OnnxRunner, Runner
from .timed_models import TimedModel

PATHS: tuple[ExecutionPath, ...] = get_args(ExecutionPath)
ROUNDS = 30
OWN_SHARE = 0.9  # of a core
LARGE_ROUNDS, LARGE_SECONDS = 3, 0.5  # a model sits out once it has had this long


def measure_runs(
    runs: Iterable[tuple[str, Run]],
    baseline: str | None = None,
    device: str = "auto",
    paths: Collection[str] = PATHS,
) -> list[Latency]:
    """Time stored runs, given as (label, run), one for each label, task and horizon."""
    return measure([TimedModel.of(label, run) for label, run in runs], baseline, device, paths)


def measure(
    models: Sequence[TimedModel],
    baseline: str | None = None,
    device: str = "auto",
    paths: Collection[str] = PATHS,
) -> list[Latency]:
    """One record for a CPU thread and, with `auto`, one for the first GPU. Nothing is stored."""
    for path in (each for each in paths if each not in PATHS):
        raise InputError(unknown("path", path, PATHS))
    reference = _baseline(models, baseline)
    cells = _cells(models, reference)
    compute = Compute(device)
    best = compute.slots(1, compute.usable_gpus())[0].device
    devices = dict.fromkeys(["cpu", best] if device == "auto" else [best])
    with redirect_stdout(sys.stderr):
        found = [_on_device(cells, reference, each, paths) for each in devices]
    if not any(each.timings for each in found):
        raise InputError(
            "nothing to time: the deployed path needs the CPU and a model that exports"
        )
    return [each for each in found if each.timings]


def _baseline(models: Sequence[TimedModel], name: str | None) -> TimedModel:
    """The one named, otherwise GRU, otherwise the first of those with the most cells."""
    if not models:
        raise InputError("nothing to time: no model has a finished run")
    for each in models:
        if canonical(each.label) == canonical(name or "gru"):
            return each
    labels = [each.label for each in models]
    if name:
        raise InputError(unknown("baseline", name, dict.fromkeys(labels)))
    return max(models, key=lambda each: labels.count(each.label))


def _cells(models: Sequence[TimedModel], baseline: TimedModel) -> list[list[TimedModel]]:
    """The rivals at each task and horizon. Where the baseline has no run, it joins untrained."""
    cells: dict[tuple[str, int], dict[str, TimedModel]] = {}
    for each in models:
        if each.sizes != baseline.sizes:
            raise InputError(f"{each} and {baseline} differ in history or channels")
        cells.setdefault((each.spec.task, each.spec.horizon), {})[each.label] = each
    for rivals in cells.values():
        if baseline.label not in rivals:
            rivals[baseline.label] = baseline.untrained_at(next(iter(rivals.values())).spec)
    return [list(rivals.values()) for rivals in cells.values()]


def _on_device(
    cells: Sequence[Sequence[TimedModel]], baseline: TimedModel, device: str, asked: Collection[str]
) -> Latency:
    on_gpu = ["stock", "fused"] if gpu_kernels_enabled() else ["stock"]
    paths = [each for each in PATHS if each in asked and (device == "cpu" or each in on_gpu)]
    timings: list[Timing] = []
    with arithmetic(device, threads=1):
        console.print(f"Warming up on {device}.")
        for each in (each for cell in cells for each in cell):
            Runner(each, "fused", device).check()  # a model that cannot run stops all at once
        began = monotonic()
        for done, cell in enumerate(cells):
            spec, left = cell[0].spec, len(cells) - done
            rest = f", about {duration((monotonic() - began) / done * left)} left" if done else ""
            console.print(f"[{done + 1}/{len(cells)}] {spec.task} H={spec.horizon}{rest}")
            timings += _compare(_runners(cell, baseline.label, device, paths), baseline.label)
    return Latency(
        measured=datetime.now(UTC),
        machine=describe_machine(Slot(device, threads=1, workers=1)),
        baseline=baseline.label,
        timings=tuple(timings),
        **baseline.sizes,
    )


def _runners(
    cell: Sequence[TimedModel], baseline: str, device: str, paths: Sequence[ExecutionPath]
) -> dict[Runner, int]:
    """Those that work, with their numbers of parameters."""
    runners = {}
    for path, timed in product(paths, cell):
        runner = (OnnxRunner if path == "deployed" else Runner)(timed, path, device)
        try:
            runners[runner] = runner.check()
        except NotExportableError as error:
            console.print(f"{timed} has no deployed path: {error}")
            if timed.label == baseline and "fused" not in paths:
                raise InputError(f"{timed} does not export: choose another --baseline") from error
    return runners


def _compare(parameters: dict[Runner, int], baseline: str) -> list[Timing]:
    runners, wall, cpu = list(parameters), monotonic(), process_time()
    single = interleave(runners, Runner.single_turn, ROUNDS)
    # Another program that takes a steady share of the core leaves the intervals narrow.
    crowded = process_time() - cpu < OWN_SHARE * (monotonic() - wall)
    peaks = {each: each.peak_mib() for each in runners}  # this also warms up the large batch
    large = _large_batch_seconds(runners)
    references = {each.path: single[each] for each in runners if each.timed.label == baseline}
    timings = []
    for runner, rounds in single.items():
        spec = runner.timed.spec
        relative = ratio(rounds, references.get(runner.path) or references["fused"])
        median, p95, p99 = 1e3 * np.percentile(np.concatenate(rounds), [50, 95, 99])
        timings.append(
            Timing(
                label=runner.timed.label,
                variant=spec.variant,
                task=spec.task,
                horizon=spec.horizon,
                path=runner.path,
                parameters=parameters[runner],
                median_ms=median,
                p95_ms=p95,
                p99_ms=p99,
                windows_per_second=LARGE_BATCH / float(np.median(large[runner])),
                peak_mib=peaks[runner],
                ratio=relative.median,
                interval=(relative.low, relative.high),
                noisy=crowded or relative.noisy or Estimate.of(typical(rounds)).noisy,
            )
        )
    return timings


def _large_batch_seconds(runners: Sequence[Runner]) -> dict[Runner, list[float]]:
    seconds: dict[Runner, list[float]] = {each: [] for each in runners}
    for _ in range(LARGE_ROUNDS):
        playing = [each for each in runners if sum(seconds[each]) < LARGE_SECONDS]
        for runner, (times,) in interleave(playing, Runner.large_turn, rounds=1).items():
            seconds[runner] += times
    return seconds
