"""What a worker is asked to do.

A run proceeds in slices of a few seconds, each handing back a checkpoint. Workers therefore never
touch the result folder, and one can be killed or lost at any moment.
"""

import re
import sys
import traceback
from concurrent.futures import BrokenExecutor
from contextlib import redirect_stdout
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from timeit import repeat, timeit

import cloudpickle

from ...protocols.prepared import Prepared
from ...protocols.record import Failure
from ..executors import Seat
from ..machine import describe_machine
from ..store import Finished
from ..sweep.jobs import Job
from . import checkpoint
from .finish import finish
from .loop import Training
from .objective import errors
from .setup import arithmetic, start


@dataclass(frozen=True)
class Paused:
    checkpoint: bytes
    share: float  # of the budget


# The training that this process last paused, by the checkpoint it gave.
_paused: dict[bytes, Training] = {}


def advance(
    data: Prepared, seat: Seat, packed: bytes, state: bytes | None, seconds: float
) -> Paused | Finished | Failure:
    """Carry a run on from its checkpoint `state` for about `seconds`."""
    job: Job = cloudpickle.loads(packed)
    training = _paused.get(state or b"")
    _paused.clear()
    try:
        with arithmetic(seat.device, seat.threads), redirect_stdout(sys.stderr):
            if training is None:
                training = start(job, data, seat.device)
                if state:
                    checkpoint.restore(training, state)
            training.advance(seconds)
            if training.done:
                return finish(job, training, data, seat.device, describe_machine(seat))
            state = checkpoint.save(training)
    except (Exception, SystemExit) as error:
        return failure(job.spec.name, error)
    _paused[state] = training
    return Paused(state, training.history.step / training.total)


def estimate(data: Prepared, seat: Seat, packed: bytes) -> float:
    """The seconds that a run will take, from timing a little of it."""
    job: Job = cloudpickle.loads(packed)
    spec = job.spec
    _paused.clear()
    with arithmetic(seat.device, seat.threads), redirect_stdout(sys.stderr):
        training = start(job, data, seat.device)
        validation = training.objective.validation
        sample = validation.subsample(training.batch_size)
        seconds = _fit_seconds(training) if training.closed_form else _step_seconds(training)
        evaluate = partial(errors, training.model, sample)
        per_window = min(repeat(evaluate, repeat=2, number=1)) / len(sample)
    validations = min(
        spec.train.validations or training.total / training.epoch_steps, training.total
    )
    tested = len(data.test.starts(spec.history + spec.horizon)) if spec.tested else 0
    return seconds + (max(1, validations) * len(validation) + tested) * per_window


def _step_seconds(training: Training) -> float:
    """By the quickest of a few steps: the first ones compile, and then collect the garbage."""
    steps = (timeit(partial(training.train_until, stop), number=1) for stop in range(1, 6))
    return min(steps) * training.total


def _fit_seconds(training: Training) -> float:
    """A fixed cost, and one that grows with the windows."""
    train = training.objective.train
    few, sixteenth = (
        timeit(partial(training.fit, train.subsample(count)), number=1)
        for count in (training.batch_size, training.batch_size + len(train) // 16)
    )
    return few + 16 * max(0.0, sixteenth - few)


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
