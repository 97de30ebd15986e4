"""`bench run` from Python."""

import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from pydantic import BeforeValidator

from ..protocols.schema import Frozen, validate
from ..protocols.settings import Whole
from ..reports import results_frame, write_tables
from . import defaults
from .executors import Compute
from .sweep.sweep import Sweep
from .sweep.variants import resolve


def run(
    models: str | Iterable[str] = defaults.MODELS,
    horizons: int | Iterable[int] = defaults.HORIZONS,
    seeds: int | Iterable[int] = defaults.SEEDS,
    *,
    tasks: str | Iterable[str] = defaults.TASKS,
    data: str | Path | Mapping[str, Any] = "simulated",
    protocol: str | Path = "quick",
    overrides: Mapping[str, Any] | None = None,
    plugins: str | Path | Iterable[str | Path] = (),
    device: str = "auto",
    workers: int | None = None,
    threads: int = 1,
    ray: str | None = None,
    out: str | Path = "results",
) -> pd.DataFrame:
    """Train what `out` lacks and return these runs' rows of `results.csv`.

    `data` may also be `{"kinematics": ..., "loads": ...}`, each (episodes, samples, channels) or a
    list of (samples, channels). `overrides` is `--set`, as in `{"train.max_steps": 200}`.
    Bad input raises `ValueError`; a failed run is a row with the status "failed".
    """
    grid = {"models": models, "tasks": tasks, "horizons": horizons, "seeds": seeds}
    files = {"protocol": protocol, "plugins": plugins or (), "out": out}
    rest = {"overrides": overrides or {}, "workers": workers, "threads": threads}
    given = validate(_Arguments, grid | files | rest, "run")
    out = given.out.expanduser()
    words = [f"--{name}={','.join(map(str, getattr(given, name)))}" for name in grid]
    words += [
        f"--data={'ARRAYS.npz' if isinstance(data, Mapping) else data}",
        f"--protocol={protocol}",
    ]
    words += [
        f"--set={key}={'null' if value is None else value}"
        for key, value in given.overrides.items()
    ]
    words += [f"--plugin={plugin}" for plugin in given.plugins]
    with Sweep(
        data=data,
        protocol=protocol,
        overrides=given.overrides,
        plugins=given.plugins,
        compute=Compute(str(device), given.workers, given.threads, ray),
        out=out,
        command=shlex.join(["bench", "run", *words]),
    ) as sweep:
        variants = resolve(given.models, sweep.protocol)
        jobs = sweep.jobs(variants, given.tasks, given.horizons, given.seeds)
        results = sweep.execute(jobs)
    write_tables(results, out)
    rows = results_frame(results)
    return rows[rows["run"].isin([job.spec.name for job in jobs])].reset_index(drop=True)


def _many(values: Any) -> list[Any]:
    values = values.tolist() if hasattr(values, "tolist") else values
    if isinstance(values, str | Path) or not isinstance(values, Iterable):
        return [values]
    return list(values)


def _words(values: Any) -> list[Any]:
    """Text is a list with commas or spaces, as on the command line."""
    return values.replace(",", " ").split() if isinstance(values, str) else _many(values)


class _Arguments(Frozen):
    models: Annotated[list[str], BeforeValidator(_words)]
    tasks: Annotated[list[str], BeforeValidator(_words)]
    horizons: Annotated[list[Whole], BeforeValidator(_words)]
    seeds: Annotated[list[Whole], BeforeValidator(_words)]
    protocol: Path  # or a preset's name
    plugins: Annotated[list[Path], BeforeValidator(_many)]
    out: Path
    overrides: dict[str, Any]
    workers: Whole | None
    threads: Whole
