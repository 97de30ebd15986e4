"""`bench tune`."""

import math
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from .. import defaults
from .options import DEFAULTS, Names, Numbers, SweepOptions


def tune(
    *,
    models: Names = defaults.MODELS,
    trials: int = 20,
    tasks: Names = ("inverse",),
    horizons: Numbers = (32,),
    seeds: Numbers = (42,),
    only: Names = (),
    write: Path = Path("tuned.yaml"),
    options: SweepOptions = DEFAULTS,
) -> int:
    """Search each model's settings on validation data, and write a protocol for `bench run`.

    Parameters
    ----------
    models
        As for `bench run`.
    trials
        Settings to try for each model, the current ones first. A larger number continues.
    tasks
        Each trial trains every task, horizon and seed, and scores their geometric mean.
    horizons
        Samples to predict.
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

    import yaml

    from ...protocols.writing import write_atomically
    from ...reports import to_text
    from ..sweep.variants import resolve
    from ..tuning.trials import plan_tuning, run_trials, tuned_protocol, tuning_table

    grid = tasks, horizons, seeds
    with options.open() as sweep:
        tunings = plan_tuning(sweep, resolve(models, sweep.protocol), grid, only)
        first = [job for tuning in tunings for job in tuning.jobs]
        search = [[job.spec.name for job in first], [tuning.space for tuning in tunings]]
        _check_target(write, search)
        if options.dry_run:
            print(sweep.preview(first), f"That is the first trial of {trials}.")
            return 0
        run_trials(sweep, tunings, grid, trials)
    print(to_text(tuning_table(tunings)))
    if lost := [tuning.variant.label for tuning in tunings if math.isinf(tuning.best.loss)]:
        where = options.out / "failures"
        print(f"Nothing written: every trial of {lost[0]} failed; see {where}.", file=sys.stderr)
        return 1
    _check_target(write, search)  # it may have appeared during the search
    verb = "Updated" if write.exists() else "Wrote"
    text = yaml.safe_dump(tuned_protocol(sweep.protocol, tunings), sort_keys=False)
    write_atomically(write, _sealed(text, search).encode())
    print(f"{verb} {write}: give it to `bench run --protocol`.", file=sys.stderr)
    return 0


def _sealed(text: str, search: Any) -> str:
    """The first line ties the text to its search, which may then replace it after more trials."""
    from ...protocols.schema import digest

    return f"# Written by bench tune ({digest([search, text])[:16]}).\n{text}"


def _check_target(path: Path, search: Any) -> None:
    from ...protocols.errors import InputError
    from ...protocols.files import read_text

    if not path.parent.is_dir():
        raise InputError(f"--write {path}: there is no folder {path.parent}")
    if path.exists() and (text := read_text(path)) != _sealed(text.partition("\n")[2], search):
        raise InputError(
            f"{path} exists and is not what this search wrote: remove it or choose another --write"
        )
