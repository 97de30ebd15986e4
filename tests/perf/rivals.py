"""Ours and its rivals, ready to be timed against each other.

A rival is a function that does its work a given number of times. If it runs in another process,
it returns the CPU time that it took there.
"""

import math
import os
from functools import cache
from importlib import import_module
from itertools import chain, islice, repeat
from pathlib import Path
from time import process_time
from timeit import timeit

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from flapbench.benchmark.executors import Compute
from flapbench.benchmark.executors.local import worker_environment
from flapbench.benchmark.sweep.sweep import Sweep
from flapbench.benchmark.sweep.variants import resolve
from flapbench.benchmark.training.setup import arithmetic, shape_of, start
from flapbench.protocols.simulator import simulated_episodes
from tests.support import REPOSITORY

RELEASE, JAX = (REPOSITORY / "build" / each for each in ("release", "jax"))  # from the Makefile
SAMPLE_SECONDS, TURN_SECONDS = 0.002, 0.1


def release_environment():
    paths = os.pathsep.join(map(str, [RELEASE / "build" / "types", RELEASE]))
    return os.environ | worker_environment(1) | {"PYTHONPATH": paths}


def race(benchmark, *rivals, seconds=1.5, clock=process_time):
    """The CPU seconds that each needs for its work once, at its best over alternating turns."""

    def sample(rival, count):
        began = clock()
        elsewhere = rival(count)
        return (elsewhere or clock() - began) / count

    def turn(rival, so_far):
        """Several samples, since the first finds the cache full of another rival's data."""
        count = math.ceil(SAMPLE_SECONDS / so_far)
        samples = range(math.ceil(TURN_SECONDS / (count * so_far)))
        return min(so_far, *(sample(rival, count) for _ in samples))

    def one_round():
        best[:] = map(turn, rivals, best)

    best = [min(sample(each, 1), sample(each, 1)) for each in rivals]  # the first call compiles
    rounds = round(seconds / sum(max(each, TURN_SECONDS) for each in best))
    if benchmark:
        benchmark.pedantic(one_round, rounds=max(rounds, 1))
    else:
        timeit(one_round, number=rounds)
    return best


@cache
def _simulated():
    return np.stack(
        [np.hstack([each.loads, each.kinematics]) for each in simulated_episodes().items]
    )


def wing(inputs=5, outputs=3, episodes=548, joined=1):
    """The simulated wing with channels and episodes repeated as needed, or `joined` end to end."""
    values = _simulated().take(range(episodes), axis=0, mode="wrap")
    # Identical episodes would count once.
    values *= 1 + (np.arange(episodes, dtype=np.float32) // 548)[:, None, None] / 100
    values = values.reshape(episodes // joined, -1, values.shape[2])
    return {
        "loads": values.take(range(inputs), axis=2, mode="wrap"),
        "kinematics": values.take(range(5, 5 + outputs), axis=2, mode="wrap"),
    }


def open_sweep(data, overrides, out=Path("unused"), **compute):
    settings = {"protocol": "quick", "plugins": (), "command": "make perf"}
    return Sweep(data=[data], overrides=overrides, compute=Compute(**compute), out=out, **settings)


def jobs_of(sweep, models, horizon=32, seeds=(42,)):
    return sweep.jobs(resolve(models, sweep.protocol), ["inverse"], [horizon], seeds)


def training_of(job, data, device="cpu"):
    forecaster, objective = start(job, data, device)
    return forecaster.begin(objective).training


def set_up(model, horizon, data, overrides, device="cpu"):
    """Our training, as a worker starts it, and the plain model of the same size."""
    sweep = open_sweep(data, {"train.max_steps": 10**6, "train.warmup": 0, **overrides})
    (job,) = jobs_of(sweep, [model], horizon)
    data = sweep.dataset.prepare(job.spec.split)
    training = training_of(job, data, device)
    if model in ("gru", "bcs-gru"):
        # Untrained, a GRU forgets so fast that our backward pass would end early, and flatter us.
        with arithmetic(device, threads=1):
            training.train_until(30)
    return training, plain_model(job.spec, data.scalers).to(device)


def plain_model(spec, scalers):
    module = import_module(f"tests.plain.{spec.model.replace('-', '_')}")
    model = module.Plain(shape_of(spec, scalers), **spec.hyperparameters)
    model.batch_periods = True  # TimesNet as its authors run it
    return model


def our_steps(training):
    return lambda count: training.train_until(training.history.step + count)


class PerWindow(Dataset):
    def __init__(self, windows):
        self.inputs, self.targets = windows.inputs.cpu(), windows.targets.cpu()
        self.starts = windows.starts.tolist()
        self.history, self.horizon = windows.history, windows.horizon

    def __len__(self):
        return len(self.starts)

    def __getitem__(self, index):
        end = self.starts[index] + self.history
        return self.inputs[end - self.history : end], self.targets[end : end + self.horizon]


def plain_loss(model, history, target):
    if hasattr(model, "loss"):
        return model.loss(history, target)
    return torch.nn.functional.mse_loss(model(history), target)


def plain_steps(model, windows, batch, device="cpu"):
    loader = DataLoader(PerWindow(windows), batch, shuffle=True, drop_last=True)
    batches, optimiser = chain.from_iterable(repeat(loader)), torch.optim.AdamW(model.parameters())

    def steps(count):
        for history, target in islice(batches, count):
            optimiser.zero_grad()
            loss = plain_loss(model, history.to(device), target.to(device))
            loss.backward()
            optimiser.step()
        loss.item()  # waits for a GPU

    return steps


@torch.no_grad()
def plain_errors(model, windows, device="cpu"):
    model.eval()
    loader = DataLoader(PerWindow(windows), windows.evaluation_batch)
    return torch.cat([model(history.to(device)).cpu() - target for history, target in loader])


def repeated(work, *arguments):
    def rival(count):
        for _ in range(count):
            work(*arguments)

    return rival
