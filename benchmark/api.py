"""`bench run`: the steps that the command and the Python function share, and that function."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from pydantic import BeforeValidator

from ..protocols.record import Results
from ..protocols.schema import Frozen, validate
from ..protocols.settings import Whole
from ..reports import results_frame
from . import defaults
from .arguments import split_overrides, words
from .executors import Compute
from .sweep.grid import refit_jobs
from .sweep.jobs import Job
from .sweep.sweep import Sweep
from .sweep.variants import resolve


def run(
    models: str | Iterable[str] = defaults.MODELS,
    horizons: int | Iterable[int] | None = None,
    seeds: int | Iterable[int] | None = None,
    *,
    tasks: str | Iterable[str] | None = None,
    data: Any = "simulated",
    protocol: str | Path = "auto",
    folds: int | str | None = None,
    hold_out: str | None = None,
    refit: bool = False,
    overrides: Mapping[str, Any] | None = None,
    plugins: str | Path | Iterable[str | Path] = (),
    device: str = "auto",
    workers: int | None = None,
    threads: int = 1,
    ray: str | None = None,
    out: str | Path = "results",
) -> pd.DataFrame:
    """Train what `out` lacks and return these runs' rows of `results.csv`.

    `data` is a name, a path, a function that yields episodes, `{"kinematics": ..., "loads": ...}`
    with arrays of (episodes, samples, channels), or a list of several of these. `overrides` is
    `--set`, as in `{"train.max_steps": 200}`. Bad input raises `ValueError`; a failed run is a row
    with the status "failed".
    """
    grid = {"models": models, "tasks": tasks, "horizons": horizons, "seeds": seeds}
    files = {"protocol": protocol, "plugins": plugins or (), "out": out}
    rest = {"overrides": overrides or {}, "workers": workers, "threads": threads}
    given = validate(_Arguments, grid | files | rest, "run")
    sources = list(data) if isinstance(data, list | tuple) else [data]
    settings = given.overrides | split_overrides(folds, hold_out)
    options = [
        *(f"--{name}={','.join(map(str, v))}" for name in grid if (v := getattr(given, name))),
        *(f"--data={each if isinstance(each, str | Path) else 'ARRAYS.npz'}" for each in sources),
        f"--protocol={protocol}",
        *(f"--set={key}={'null' if value is None else value}" for key, value in settings.items()),
        *(f"--plugin={plugin}" for plugin in given.plugins),
        *["--refit"] * bool(refit),
    ]
    with Sweep(
        data=sources,
        protocol=protocol,
        overrides=settings,
        plugins=given.plugins,
        compute=Compute(str(device), given.workers, given.threads, ray),
        out=given.out.expanduser(),
        command=shlex.join(["bench", "run", *options]),
    ) as sweep:
        variants = resolve(given.models, sweep.protocol)
        jobs = sweep.jobs(variants, given.tasks, given.horizons, given.seeds)
        jobs, results = train(sweep, jobs, refit)
    rows = results_frame(results)
    return rows[rows["run"].isin([job.spec.name for job in jobs])].reset_index(drop=True)


def train(sweep: Sweep, jobs: Sequence[Job], refit: bool) -> tuple[list[Job], Results]:
    """The jobs, with their refits if asked for, and the result folder once they have run."""
    results = sweep.execute(jobs)
    datasets = sweep.datasets.values() if refit else ()
    refits = [job for dataset in datasets for job in refit_jobs(dataset, jobs, results)]
    return [*jobs, *refits], sweep.execute(refits) if refits else results


def _many(values: Any) -> list[Any]:
    values = values.tolist() if hasattr(values, "tolist") else values
    if isinstance(values, str | Path) or not isinstance(values, Iterable):
        return [values]
    return list(values)


_LIST = BeforeValidator(lambda values: words(values) if isinstance(values, str) else _many(values))


class _Arguments(Frozen):
    models: Annotated[list[str], _LIST]
    tasks: Annotated[list[str], _LIST] | None
    horizons: Annotated[list[Whole], _LIST] | None
    seeds: Annotated[list[Whole], _LIST] | None
    protocol: Path  # or a preset's name
    plugins: Annotated[list[Path], BeforeValidator(_many)]
    out: Path
    overrides: dict[str, Any]
    workers: Whole | None
    threads: Whole
