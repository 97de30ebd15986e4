"""What forward-consistent fine-tuning costs beside pretraining.

Both start from trained weights: an untrained GRU forgets so fast that its backward pass ends early.
"""

from dataclasses import replace
from functools import cache, partial
from itertools import cycle
from math import inf

import pytest

from flapbench.benchmark.paper.consistency_study import ConsistencyStudy
from flapbench.benchmark.paper.fine_tuning import FineTuning
from flapbench.benchmark.training.setup import arithmetic, start

from . import rivals
from .sheet import check


def study_of(overrides):
    """The data, and the runs of two seeds."""
    sweep = rivals.open_sweep(rivals.wing(), overrides)
    data = sweep.dataset.prepare(sweep.dataset.splits[0])
    return data, ConsistencyStudy.of(sweep, [42, 1024], [], []).seeds


@cache
def parents():
    """The inverse model and the surrogate after `quick`."""
    data, (runs, _) = study_of({})
    started = [start(job, data, "cpu") for job in (runs.pretrained, runs.surrogate)]
    for forecaster, objective in started:
        forecaster.fit(objective, None, inf)
    return tuple(forecaster.model for forecaster, _ in started)


def fine_tuning(job, data):
    objective = partial(FineTuning.continuing, *parents())
    return rivals.training_of(replace(job, objective=objective), data)


def further_pretraining(runs, data):
    training = rivals.training_of(runs.pretrained, data)
    training.model.load_state_dict(parents()[0].state_dict())
    return training


def compare(name, tuning, pretraining):
    detail = f"{tuning * 1e3:.2f} and {pretraining * 1e3:.2f} ms"
    check(f"Fine-tuning over pretraining: {name}", tuning / pretraining, detail, ceiling=1.3)


@pytest.mark.parametrize("batch", [64, 512])
def test_a_step_of_the_whole_model(benchmark, batch):
    endless = {"train.max_steps": 10**6, "finetune.steps": 10**6, "finetune.spectral_share": 0}
    data, (runs, _) = study_of(endless | {"train.batch_size": batch})
    with arithmetic("cpu", threads=1):
        both = fine_tuning(runs.fine_tuned[-1], data), further_pretraining(runs, data)
        seconds = rivals.race(benchmark, *map(rivals.our_steps, both))
    compare(f"a stage-two step at batch {batch}", *seconds)


def test_a_step_with_its_share_of_reading_the_lead_ins(benchmark):
    """In the smallest study, the control and one condition, each visiting a window once."""
    data, seeds = study_of({})
    steps = seeds[0].fine_tuned[0].spec.train.max_steps
    turns = cycle(seeds)  # so that no turn finds the hidden states of the one before

    def tune():
        for job in next(turns).fine_tuned:
            fine_tuning(job, data).train_until(steps)

    def pretrain():
        further_pretraining(seeds[0], data).train_until(2 * steps)

    with arithmetic("cpu", threads=1):
        seconds = rivals.race(benchmark, rivals.repeated(tune), rivals.repeated(pretrain))
    compare("a mean `quick` step, set-up included", *(each / (2 * steps) for each in seconds))
