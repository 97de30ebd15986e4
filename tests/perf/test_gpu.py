"""Each model against its plain twin on a GPU. Both gather their batches there, in full float32."""

from functools import partial
from importlib import import_module
from itertools import cycle, islice
from timeit import timeit

import pytest
import torch

from flapbench.benchmark.training.setup import arithmetic
from flapbench.models import PAPER_MODELS, Shape
from flapbench.models.registry import adapters
from tests.gpu.training import training_of

from . import sheet

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
FLOOR, TURNS, OUR_STEPS, PLAIN_STEPS = 2, 3, 60, 6


def plain_steps(name, shape, windows, batch):
    model = import_module(f"tests.plain.{name.replace('-', '_')}").Plain(shape).cuda()
    model.batch_periods = True  # TimesNet as its authors run it
    optimiser = torch.optim.AdamW(model.parameters())
    batches = cycle(windows.shuffled(seed=0, epoch=0).split(batch)[:-1])

    def steps(count):
        for history, target in map(windows.batch, islice(batches, count)):
            optimiser.zero_grad()
            if hasattr(model, "loss"):
                model.loss(history, target).backward()
            else:
                torch.nn.functional.mse_loss(model(history), target).backward()
            optimiser.step()
        torch.cuda.synchronize()

    return steps


@pytest.mark.parametrize("name", [*PAPER_MODELS, "flapnet"])
@pytest.mark.parametrize(
    ("shape", "batch"),
    [(Shape(256, 5, 32, 3), 64), (Shape(256, 5, 32, 3), 512), (Shape(64, 2, 16, 1), 64)],
    ids=["wing", "wing-b512", "rig"],
)
def test_training_on_a_gpu(name, shape, batch, monkeypatch):
    monkeypatch.setenv("FLAPBENCH_GPU_KERNELS", "1")
    with arithmetic("cuda:0", threads=1):
        build = partial(adapters[name].build, hyperparameters={})
        training = training_of(build, "cuda", shape, batch, samples=100_000)
        plain = plain_steps(name, shape, training.objective.train, batch)

        def turn():
            stop = training.history.step + OUR_STEPS
            ours = timeit(partial(training.train_until, stop), number=1) / OUR_STEPS
            return ours, timeit(partial(plain, PLAIN_STEPS), number=1) / PLAIN_STEPS

        turn()  # compiles the kernels and records the graph
        ours, theirs = map(min, zip(*(turn() for _ in range(TURNS)), strict=True))
    row = {"Model": adapters[name].title, "Ours": 1e3 * ours, "Plain": 1e3 * theirs}
    title = f"{torch.cuda.get_device_name()}, history {shape.history}, batch {batch} (ms a step)"
    sheet.record(title, row | {"Ratio": theirs / ours}, FLOOR)
