"""From a job to a training that is ready for its first step."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from ...protocols.partition import Partition
from ...protocols.prepared import Prepared
from ...protocols.record import RunSpec
from ..paper.fine_tuning import Consistency
from ..sweep.jobs import Job, shape_of
from .loop import Training
from .objective import Objective
from .windows import Windows


@contextmanager
def arithmetic(device: str, threads: int) -> Iterator[None]:
    """Full float32 on this many threads, and afterwards torch as it was."""
    cudnn, before = torch.backends.cudnn, torch.get_num_threads()
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # decaying moments would otherwise slow some CPUs a hundredfold
    try:
        card = torch.device(device) if device != "cpu" else -1
        with torch.cuda.device(card), cudnn.flags(True, deterministic=True, allow_tf32=False):
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(before)


def seed_everything(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def windows_of(partition: Partition, spec: RunSpec, device: str) -> Windows:
    return Windows.of(partition, spec.task, spec.history, spec.horizon, device)


def start(job: Job, data: Prepared, device: str) -> Training:
    spec = job.spec
    seed_everything(spec.seed)
    if job.parents:
        return Training(Consistency.of(spec, *job.parents, data, device), spec.train, spec.seed)
    model = job.adapter.build(shape_of(spec), spec.hyperparameters).to(device)
    train = windows_of(data.train, spec, device)
    validation = windows_of(data.validation, spec, device).subsample(spec.train.validation_windows)
    return Training(Objective(model, train, validation), spec.train, spec.seed)
