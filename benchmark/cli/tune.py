"""`bench tune`."""

import math
import sys
from importlib.util import find_spec
from pathlib import Path

from .. import defaults
from .options import DEFAULTS, Names, Numbers, SweepOptions


def tune(
    *,
    models: Names = defaults.MODELS,
    trials: int = 20,
    tasks: Names = (),
    horizons: Numbers = (),
    seeds: Numbers = (42,),
    only: Names = (),
    write: Path = Path("tuned.yaml"),
    options: SweepOptions = DEFAULTS,
) -> int:
    """Search each model's settings on validation data, and write a protocol for `bench run`.

    Parameters
    ----------
    models
        Names from `bench models`, or `all` for the paper's ten.
    trials
        Settings to try for each model and fold, the current ones first. A larger number continues.
    tasks
        Each trial trains every task, horizon and seed, and scores their geometric mean.
        By default `inverse`, or a fetched data set's first.
    horizons
        Samples to predict. By default 32, or a fetched data set's longest.
    seeds
        Each decides initialisation, batch order and dropout.
    only
        Search just these settings, such as `learning_rate`.
    write
        The protocol file to write.
    """
    from ...protocols.errors import InputError

    if not find_spec("optuna"):
        raise InputError("bench tune needs Optuna: install flapbench with its [tune] extra.")
    if not 1 <= trials <= 10_000:
        raise InputError(f"--trials is from 1 to 10,000 (got {trials})")

    from ...reports import to_text
    from ..sweep.variants import resolve
    from ..tuning.outcome import check_target, tuned_protocol, tuning_table, write_protocol
    from ..tuning.trials import plan_tuning, run_trials

    with options.open() as sweep:
        suggested = sweep.dataset.episodes.suggested
        grid = (
            tasks or suggested.get("tasks", defaults.TASKS)[:1],
            horizons or [max(suggested.get("horizons", defaults.HORIZONS))],
            seeds,
        )
        tunings = plan_tuning(sweep, resolve(models, sweep.protocol), only)
        first = [job for tuning in tunings for job in tuning.jobs(sweep, grid)]
        search = [[job.spec.name for job in first], [tuning.space for tuning in tunings]]
        check_target(write, search)
        if options.dry_run:
            print(sweep.preview(first), f"That is the first trial of {trials}.")
            return 0
        run_trials(sweep, tunings, grid, trials)
    print(to_text(tuning_table(sweep, tunings, grid)))
    if lost := [tuning.variant.label for tuning in tunings if math.isinf(tuning.best.loss)]:
        where = options.out / "failures"
        print(f"Nothing written: every trial of {lost[0]} failed; see {where}.", file=sys.stderr)
        return 1
    verb = "Updated" if write.exists() else "Wrote"
    write_protocol(write, tuned_protocol(sweep, tunings), search)
    print(f"{verb} {write}: give it to `bench run --protocol`.", file=sys.stderr)
    return 0
