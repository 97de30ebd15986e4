"""`bench run` and `bench verify`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from .. import defaults
from .options import DEFAULTS, Flag, Names, Numbers, SweepOptions

if TYPE_CHECKING:
    from ...protocols.record import Results
    from ..sweep.jobs import Job


def run(
    *,
    models: Names = defaults.MODELS,
    tasks: Names = (),
    horizons: Numbers = (),
    seeds: Numbers = (),
    refit: Flag = False,
    options: SweepOptions = DEFAULTS,
) -> int:
    """Train and score models under one protocol, and write the tables.

    Parameters
    ----------
    models
        Names from `bench models`, `all` for the paper's ten, or LABEL=MODEL for a second setting.
    tasks
        `inverse` predicts kinematics from loads, and `forward` loads from kinematics.
        `+future` adds the inputs over the horizon, and `+feedback` the targets' own history.
        By default inverse,forward, or a fetched data set's own.
    horizons
        Samples to predict; each gets a model of its own.
        By default 1,16,32, or a fetched data set's own.
    seeds
        Each decides initialisation, batch order and dropout.
        By default 42,1024,2048, or just 42 with folds.
    refit
        Then train each model once more on all episodes, to take away. That run has no score.
    """
    from ...reports import Selection, leaderboard_tables, select, to_text
    from ...reports.render import plain
    from ...reports.tables.take_away import advice
    from ..api import train
    from ..sweep.variants import resolve

    with options.open("auto") as sweep:
        variants = resolve(models, sweep.protocol)
        jobs = sweep.jobs(variants, tasks or None, horizons or None, seeds or None)
        if options.dry_run:
            print(sweep.preview(jobs))
            return 0
        trained, results = train(sweep, jobs, refit)
    print(sweep.tables(jobs, results))
    if len(sweep.datasets) > 1:
        print(*map(to_text, leaderboard_tables(results)), sep="\n")
    for plan in sweep.plans(jobs):
        for line in advice(select(results, Selection(plan=plan))):
            print(plain(line), file=sys.stderr)
    print(f"Markdown and LaTeX are in {options.out / 'report'}.", file=sys.stderr)
    return exit_code(trained, results, options.out)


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
    for cause in results.newer.values():
        print(f"Skipped: {cause}")
    print(f"{len(results.runs)} runs are whole; {len(results.damaged)} damaged.")
    if results.damaged:
        print(f"`bench run` retrains a damaged run and moves it to {out / 'damaged'}.")
    return 1 if results.damaged else 0
