"""`bench run` and `bench verify`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from .. import defaults
from .options import DEFAULTS, Names, Numbers, SweepOptions

if TYPE_CHECKING:
    from ...protocols.record import Results
    from ..sweep.jobs import Job


def run(
    *,
    models: Names = defaults.MODELS,
    tasks: Names = defaults.TASKS,
    horizons: Numbers = defaults.HORIZONS,
    seeds: Numbers = defaults.SEEDS,
    options: SweepOptions = DEFAULTS,
) -> int:
    """Train and score models under one protocol, and write the tables.

    Parameters
    ----------
    models
        Names from `bench models`, `all` for the paper's ten, or LABEL=MODEL for a second setting.
    tasks
        `inverse` predicts kinematics from loads, `forward` loads from kinematics.
    horizons
        Samples to predict; each gets a model of its own.
    seeds
        Each decides initialisation, batch order and dropout.
    """
    from ...reports import Selection, main_tables, to_text, write_tables
    from ..sweep.variants import resolve

    with options.open() as sweep:
        jobs = sweep.jobs(resolve(models, sweep.protocol), tasks, horizons, seeds)
        if options.dry_run:
            print(sweep.preview(jobs))
            return 0
        results = sweep.execute(jobs)
    write_tables(results, options.out)
    print(*map(to_text, main_tables(results, Selection(plan=sweep.plan(jobs)))), sep="\n\n")
    print(f"Markdown and LaTeX are in {options.out / 'report'}.", file=sys.stderr)
    return exit_code(jobs, results, options.out)


def exit_code(jobs: Sequence["Job"], results: "Results", out: Path) -> int:
    """1 if any job has no result, after saying why."""
    failed = [job for job in jobs if job.spec.name not in results.runs]
    for job in failed:
        failure = results.failures.get(job.spec.name)
        print(f"Failed: {job}: {failure.cause if failure else 'no result'}", file=sys.stderr)
    if failed:
        print(f"Tracebacks are in {out / 'failures'}. The same command retries.", file=sys.stderr)
    return 1 if failed else 0


def verify(out: Path = DEFAULTS.out) -> int:
    """Check every stored file against its checksum.

    Parameters
    ----------
    out
        The result folder.
    """
    from ..store import read_results

    results = read_results(out)
    for cause in results.damaged.values():
        print(f"Damaged: {cause}")
    print(f"{len(results.runs)} runs are whole; {len(results.damaged)} damaged.")
    if results.damaged:
        print(f"`bench run` retrains a damaged run and moves it to {out / 'damaged'}.")
    return 1 if results.damaged else 0
