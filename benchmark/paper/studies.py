"""Any of the paper's studies together: plan their runs, train what is missing, and measure."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...protocols.dataset import Dataset
from ...protocols.record import Latency, Results, Run, Task
from ...reports.paper import Findings, Forces
from .. import defaults
from ..latency import measure_runs
from ..store import read_results
from ..sweep.jobs import Job
from ..sweep.sweep import Sweep
from ..sweep.variants import resolve
from . import FORCE_WEIGHTS, SMOOTHNESS_WEIGHTS
from .ablation import ablation_jobs
from .consistency_study import ConsistencyStudy
from .diagnose import diagnose, has_a_correction
from .force_scoring import force_errors


@dataclass(frozen=True, eq=False)
class Studies:
    """A run that several studies ask for trains once."""

    parts: Mapping[str, Sequence[Job]]  # the jobs of each study that trains them all at once
    # This study stands apart, since its fine-tuning must wait for its pretraining.
    consistency: ConsistencyStudy | None = None

    @property
    def jobs(self) -> list[Job]:
        return self._first + (self.consistency.jobs if self.consistency else [])

    @property
    def _first(self) -> list[Job]:
        return [job for jobs in self.parts.values() for job in jobs]

    def preview(self, sweep: Sweep) -> str:
        study = self.consistency
        return sweep.preview(
            self._first + (study.pretraining + study.for_timing(sweep.dataset) if study else [])
        )

    def run(self, sweep: Sweep) -> Findings:
        study, parts = self.consistency, dict(self.parts)
        results = sweep.execute(self._first + (study.pretraining if study else []))
        forces = diagnosis = None
        if study:
            parts["consistency"] = study.jobs
            if ready := study.ready(results):
                results = sweep.execute(ready)
            forces = Forces(force_errors(sweep, study, results), study.principal, study.control)
        for _, run in _finished(parts.get("diagnostics", ()), results):
            diagnosis = diagnose(run, sweep.dataset.episodes) if has_a_correction(run) else None
        latencies = _latencies(sweep, _finished(parts.get("efficiency", ()), results), results)
        plans = {name: sweep.plans(jobs)[0] for name, jobs in parts.items()}
        stored = read_results(sweep.store.folder)
        means = _errors_of_the_mean(sweep.dataset, self.jobs)
        return Findings(stored, plans, means, forces, diagnosis, latencies)


def paper_studies(
    sweep: Sweep,
    only: Collection[str],
    models: Sequence[str],
    horizons: Sequence[int],
    seeds: Sequence[int],
    extra_seeds: Sequence[int],
) -> Studies:
    """Only the benchmark's runs enter the main tables, which so keep equal seeds for all."""
    both = resolve(["gru", "bcs-gru"], sweep.protocol)
    shortest, longest, inverse = [min(horizons)], [max(horizons)], ["inverse"]
    planners: dict[str, Callable[[], list[Job]]] = {
        "benchmark": lambda: sweep.jobs(
            resolve(models, sweep.protocol), defaults.TASKS, horizons, seeds
        ),
        "seeds": lambda: sweep.jobs(both, inverse, horizons, [*seeds, *extra_seeds], "ablation"),
        "ablation": lambda: ablation_jobs(sweep, seeds, shortest, longest),
        "diagnostics": lambda: sweep.jobs(both[1:], inverse, longest, seeds[:1], "ablation"),
        "efficiency": lambda: sweep.jobs(both, inverse, horizons, seeds[:1], "ablation"),
    }
    studies = Studies({name: plan() for name, plan in planners.items() if name in only})
    if "consistency" not in only:
        return studies
    weights = FORCE_WEIGHTS, SMOOTHNESS_WEIGHTS
    return replace(studies, consistency=ConsistencyStudy.of(sweep, seeds, *weights))


def _errors_of_the_mean(dataset: Dataset, jobs: Sequence[Job]) -> dict[tuple[Task, int], float]:
    """The test MSE of always answering the training mean, which is 0 once standardised."""
    test, errors = dataset.prepare(dataset.splits[0]).test, {}
    for task, horizon in dict.fromkeys((job.spec.task, job.spec.horizon) for job in jobs):
        squares = [mean**2 + variance for mean, variance in test.moments(dataset.history, horizon)]
        windows = [*filter(None, test.counts(dataset.history + horizon).values())]
        by_channel = np.average(squares, axis=0, weights=windows)
        errors[task, horizon] = float(by_channel.take(task.columns(dataset.info).targets).mean())
    return errors


def _finished(jobs: Sequence[Job], results: Results) -> list[tuple[str, Run]]:
    return [(job.label, run) for job in jobs if (run := results.runs.get(job.spec.name))]


def _latencies(sweep: Sweep, runs: Sequence[tuple[str, Run]], results: Results) -> list[Latency]:
    """The stored measurements that cover these runs, or else a new one."""
    if not runs:
        return []
    baseline, record = runs[0][0], runs[0][1].record
    shape = baseline, record.history, len(record.data.kinematics), len(record.data.loads)
    needed = {(run.record.variant, run.record.task, run.record.horizon) for _, run in runs}
    stored = {
        each.machine.device: each
        for each in results.latencies
        if (each.baseline, each.history, each.kinematics, each.loads) == shape
        and needed <= {(timing.variant, timing.task, timing.horizon) for timing in each.timings}
    }
    gpu = sweep.compute.usable_gpus()
    if ("cuda" if gpu else "cpu") in stored:
        return list(stored.values())
    measured = measure_runs(runs, baseline, "auto" if gpu else "cpu", ("stock", "fused"))
    for each in measured:
        sweep.store.add_latency(each)
    return measured
