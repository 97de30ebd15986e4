"""What a worker is asked to do.

A run proceeds in slices of a few seconds, each handing back a checkpoint. Workers therefore never
touch the result folder, and one can be killed or lost at any moment.
"""

import re
import sys
import traceback
from collections.abc import Mapping
from concurrent.futures import BrokenExecutor
from contextlib import redirect_stdout
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache, partial
from timeit import repeat

import cloudpickle
import torch

from ...models import ModelError
from ...protocols.dataset import Dataset
from ...protocols.record import Failure
from ..executors import Datasets, Slot
from ..machine import describe_machine
from ..store import Finished
from ..sweep.jobs import Job
from .finish import finish
from .forecaster import Fit, Forecaster, Paused
from .objective import Objective, errors
from .setup import arithmetic, rebuild, seed_everything, start

_prepare = lru_cache(maxsize=1)(Dataset.prepare)
# What this process last paused, by the checkpoint it gave. Carrying on spares restoring it.
_last_paused: dict[bytes, tuple[Forecaster, Objective]] = {}


@dataclass(frozen=True)
class Report:
    """Of a run that has more to do."""

    checkpoint: bytes
    share: float  # of the most that is to be done
    provisional: Finished | None


def advance(
    datasets: Datasets, slot: Slot, packed: bytes, checkpoint: bytes | None, seconds: float
) -> Report | Finished | Failure:
    """Carry a run on from its checkpoint for about `seconds`."""
    job: Job = cloudpickle.loads(packed)
    dataset, paused = datasets[job.spec.data.name], _last_paused.get(checkpoint or b"")
    _last_paused.clear()
    try:
        with arithmetic(slot.device, slot.threads), redirect_stdout(sys.stderr):
            data = _prepare(dataset, job.spec.split)
            forecaster, objective = paused or start(job, data, slot.device)
            outcome = forecaster.fit(objective, checkpoint, seconds)
            where = dataset, data, describe_machine(slot), slot.device

            def loaded_back(files: Mapping[str, bytes]) -> Forecaster:
                # Unpacked anew and under another seed, so that nothing but the files carries over.
                seed_everything(job.spec.random_seed ^ 1)
                loaded = rebuild(cloudpickle.loads(packed).adapter, job.spec, data.scalers, files)
                loaded.model.to(slot.device)
                return loaded

            if isinstance(outcome, Fit):
                files, expected = forecaster.save(), _probe(forecaster, objective)
                loaded = loaded_back(files)
                _require_same(expected, _probe(loaded, objective))
                return finish(job, loaded, files, outcome, *where)
            assert isinstance(outcome, Paused)
            provisional = None
            if outcome.provisional and job.shows_provisional_scores:
                fit, best = outcome.provisional
                provisional = finish(job, loaded_back(best), {}, fit, *where, provisional=True)
            else:
                _last_paused[outcome.checkpoint] = forecaster, objective
            return Report(outcome.checkpoint, outcome.share, provisional)
    except (Exception, SystemExit) as error:
        return failure(job.spec.name, error)


def _probe(forecaster: Forecaster, objective: Objective) -> torch.Tensor:
    """Forecasts of a few validation windows, under one seed in case the model draws numbers."""
    seed_everything(0)
    history, _ = next(iter(objective.validation.subsample(32)))
    return forecaster.predict(history)


def _require_same(trained: torch.Tensor, loaded: torch.Tensor) -> None:
    if not torch.allclose(trained, loaded, rtol=1e-4, atol=1e-4):
        gap = (trained - loaded).abs().max()
        raise ModelError(
            f"once saved and loaded, the model's forecasts move by {gap:.2g} "
            "standard deviations, so what it learned is not all stored. Keep it in parameters or "
            "with register_buffer."
        )


def estimate(datasets: Datasets, slot: Slot, packed: bytes) -> float:
    """The seconds that a run will take at most, from timing a little of it."""
    job: Job = cloudpickle.loads(packed)
    spec = job.spec
    _last_paused.clear()
    with arithmetic(slot.device, slot.threads), redirect_stdout(sys.stderr):
        data = _prepare(datasets[spec.data.name], spec.split)
        forecaster, objective = start(job, data, slot.device)
        seconds = forecaster.estimate_seconds(objective)
        sample = objective.validation.subsample(64)
        evaluate = partial(errors, forecaster.model, sample)
        per_window = min(repeat(evaluate, repeat=2, number=1)) / len(sample)
    tested = len(data.test.starts(spec.history + spec.horizon)) if spec.tested else 0
    return seconds + tested * per_window


def failure(run: str, error: BaseException) -> Failure:
    cause = f"{type(error).__name__}: {error}"
    if isinstance(error, BrokenExecutor) and (code := re.search(r"\{(.+)\}", cause)):
        cause = f"the worker ended with {code[1]}: it crashed, or was killed for lack of memory"
    return Failure(
        run=run,
        failed=datetime.now(UTC),
        cause=" ".join(cause.split())[:400],
        traceback="".join(traceback.format_exception(error)),
    )
