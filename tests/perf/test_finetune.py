"""What forward-consistent fine-tuning costs beside pretraining.

Both start from trained weights: an untrained GRU forgets so fast that its backward pass ends early.
"""

from dataclasses import replace
from functools import cache

import pytest

from flapbench.benchmark.paper import fine_tuning as consistency
from flapbench.benchmark.paper.consistency import ConsistencyStudy
from flapbench.benchmark.training.setup import arithmetic, start

from . import rivals
from .test_system import check


def study_of(overrides):
    sweep = rivals.open_sweep(rivals.wing(), overrides)
    return sweep.data, ConsistencyStudy.of(sweep, [42], [], []).families[0]


@cache
def parents():
    """The inverse model and the surrogate after `quick`."""
    data, family = study_of({})
    trainings = [start(job, data, "cpu") for job in (family.pretrained, family.surrogate)]
    for each in trainings:
        each.advance()
    return tuple(each.model for each in trainings)


def fine_tuning(job, data):
    return start(replace(job, parents=parents()), data, "cpu")


def further_pretraining(family, data):
    training = start(family.pretrained, data, "cpu")
    training.model.load_state_dict(parents()[0].state_dict())
    return training


def compare(name, tuning, pretraining):
    detail = f"{tuning * 1e3:.2f} and {pretraining * 1e3:.2f} ms"
    check(f"Fine-tuning over pretraining: {name}", tuning / pretraining, detail, ceiling=1.3)


@pytest.mark.parametrize("batch", [64, 512])
def test_a_step_of_the_whole_model(benchmark, batch):
    endless = {"train.max_steps": 10**6, "finetune.steps": 10**6, "finetune.spectral_share": 0}
    data, family = study_of(endless | {"train.batch_size": batch})
    with arithmetic("cpu", threads=1):
        both = fine_tuning(family.tuned[-1], data), further_pretraining(family, data)
        seconds = rivals.race(benchmark, *map(rivals.our_steps, both))
    compare(f"a stage-two step at batch {batch}", *seconds)


def test_a_step_with_its_share_of_reading_the_contexts(benchmark):
    """In the smallest study, the control and one condition, each visiting a window once."""
    data, family = study_of({})
    steps = family.tuned[0].spec.train.max_steps

    def tune():
        consistency._shared.clear()
        for job in family.tuned:
            fine_tuning(job, data).train_until(steps)

    def pretrain():
        further_pretraining(family, data).train_until(2 * steps)

    with arithmetic("cpu", threads=1):
        seconds = rivals.race(benchmark, rivals.repeated(tune), rivals.repeated(pretrain))
    compare("a mean `quick` step, set-up included", *(each / (2 * steps) for each in seconds))
