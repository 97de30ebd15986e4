"""From a job or a stored run to its forecaster."""

import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import torch

from ...models import Shape
from ...models.registry import Adapter
from ...models.skip import Skip
from ...protocols.dataset import Prepared
from ...protocols.record import RunSpec
from ...protocols.scaling import Scalers
from ..sweep.jobs import Job
from .forecaster import ClosedForm, Forecaster
from .network import Network
from .objective import Objective
from .windows import Windows


@contextmanager
def arithmetic(device: str, threads: int) -> Iterator[None]:
    """Full float32 on this many threads, and afterwards torch as it was."""
    cudnn, before = torch.backends.cudnn, torch.get_num_threads()
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # decaying moments would otherwise slow some CPUs a hundredfold
    try:
        gpu = torch.device(device) if device != "cpu" else -1
        with torch.cuda.device(gpu), cudnn.flags(True, deterministic=True, allow_tf32=False):
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(before)


def seed_everything(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def shape_of(spec: RunSpec, scalers: Scalers) -> Shape:
    columns, channels = spec.task.columns(spec.data), spec.data.channels
    inputs, outputs = (
        scalers.joined.of_columns(each) for each in (columns.window, columns.targets)
    )
    count = len(columns.window)
    return Shape(
        history=spec.task.steps(spec.history, spec.horizon),
        inputs=count,
        horizon=spec.horizon,
        outputs=len(columns.targets),
        future=spec.horizon if spec.task.future else 0,
        feedback=tuple(range(count - len(columns.feedback), count)),
        input_names=tuple(channels[each].name for each in columns.window),
        output_names=tuple(channels[each].name for each in columns.targets),
        rate_hz=spec.data.rate_hz,
        input_mean=inputs.mean,
        input_std=inputs.std,
        output_mean=outputs.mean,
        output_std=outputs.std,
    )


def build(adapter: Adapter, spec: RunSpec, scalers: Scalers) -> Forecaster:
    """An untrained forecaster on the CPU."""
    shape = shape_of(spec, scalers)
    model = adapter.build(shape, spec.hyperparameters)
    if adapter.closed_form:
        return ClosedForm(model, spec)
    wants_skip = shape.feedback and getattr(model, "feedback_skip", True) is not False
    return Network(Skip(model, shape) if wants_skip else model, spec)


def rebuild(
    adapter: Adapter, spec: RunSpec, scalers: Scalers, files: Mapping[str, bytes]
) -> Forecaster:
    """A trained forecaster from its files. The caller's random state is left as it was."""
    with torch.random.fork_rng(devices=[]):
        forecaster = build(adapter, spec, scalers)
    forecaster.load(files)
    forecaster.model.eval()
    return forecaster


def start(job: Job, data: Prepared, device: str) -> tuple[Forecaster, Objective]:
    """The job's seeded forecaster, and what it is fitted to."""
    spec = job.spec
    seed_everything(spec.random_seed)
    forecaster = build(job.adapter, spec, data.scalers)
    train, validation = (Windows.of(each, spec, device) for each in (data.train, data.validation))
    return forecaster, job.objective(spec, forecaster.model.to(device), train, validation)
