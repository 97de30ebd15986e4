"""What can be checked of the GPU paths on any machine."""

import os
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec
from math import inf

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from flapbench.benchmark.training import checkpoint
from flapbench.benchmark.training.loop import Training
from flapbench.benchmark.training.objective import Objective
from flapbench.benchmark.training.step import make_step
from flapbench.benchmark.training.windows import Windows
from flapbench.models import PAPER_MODELS
from flapbench.models.registry import adapters
from flapbench.protocols.settings import TrainSettings
from tests.support import REPOSITORY

from .training import SMALL

aten = torch.ops.aten
needs_triton = pytest.mark.skipif(not find_spec("triton"), reason="needs Triton")


@needs_triton
def test_the_kernels_match_their_references_in_tritons_interpreter():
    """In a process of its own, as Triton reads the variable when it is imported."""
    command = [sys.executable, "-m", "tests.gpu.operators"]
    subprocess.run(command, cwd=REPOSITORY, env=os.environ | {"TRITON_INTERPRET": "1"}, check=True)


@needs_triton
@pytest.mark.parametrize("target", [("cuda", 90, 32), ("hip", "gfx90a", 64)], ids=["H100", "MI250"])
def test_the_kernels_compile(target, monkeypatch):
    from triton.backends.compiler import GPUTarget

    from .compiling import compiled
    from .operators import TINY, output_and_gradients

    binaries = []

    def launch(kernel, grid, *arguments, **options):
        binaries.append(compiled(kernel, GPUTarget(*target), *arguments, **options).kernel)

    for call, module, _, shapes in TINY:
        binaries.clear()
        monkeypatch.setattr(module, "launch", launch)
        output_and_gradients(call, module, [torch.empty(each, device="meta") for each in shapes])
        assert len(binaries) >= 2 and all(each.startswith(b"\x7fELF") for each in binaries)


class StandIn(TorchDispatchMode):
    """Lets the meta device stand in for a GPU, by making up the values that are read back."""

    def __init__(self):
        super().__init__()
        self.operations, self.devices, self.reads = [], set(), 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        leaves, kwargs = tree_leaves((args, kwargs)), kwargs or {}
        self.operations.append([operation, *(x for x in leaves if not torch.is_tensor(x))])
        self.devices |= {x.device.type for x in leaves if torch.is_tensor(x)}
        if any(torch.is_tensor(x) and x.is_meta for x in leaves):
            if operation is aten._local_scalar_dense.default:
                self.reads += 1
                return 1.0
            if operation is aten._to_copy.default and kwargs.get("device") == torch.device("cpu"):
                self.reads += 1
                return torch.ones(args[0].shape, dtype=args[0].dtype)
            if operation is aten.copy_.default and args[0].is_cpu:
                self.reads += 1
                return args[0].fill_(1)
        return operation(*args, **kwargs)


@pytest.mark.filterwarnings("ignore:.*copying from a non-meta")
@pytest.mark.parametrize("name", [*PAPER_MODELS, "flapnet"])
def test_the_training_loop_runs_on_another_device_in_steps_that_can_be_replayed(name):
    samples = (torch.empty(99, each, device="meta") for each in (SMALL.inputs, SMALL.outputs))
    starts = torch.arange(8, device="meta")
    windows = Windows(*samples, starts, history=4, horizon=1)
    model = adapters[name].build(replace(SMALL, history=4, horizon=1), {}).to("meta")
    objective = Objective(model, windows, windows)
    settings = TrainSettings(max_steps=4, batch_size=4, learning_rate=0.01, schedule="auto")
    with StandIn():
        training = Training(objective, settings.model_copy(update={"validations": 1}), seed=0)
        assert training.advance(4, inf)
        checkpoint.restore(training, checkpoint.save(training))
    assert [point.step for point in training.history.curve] == [4]
    assert all(each.is_meta for each in [*model.parameters(), *training.optimiser.state()])

    step, watchers = make_step(objective, training.optimiser), (StandIn(), StandIn())
    batch = starts[:4]
    model.train()
    for watcher in watchers:
        with watcher:
            step(batch, 0.01)
    assert watchers[0].operations == watchers[1].operations
    assert (watchers[0].devices, watchers[0].reads) == ({"meta"}, 0)
