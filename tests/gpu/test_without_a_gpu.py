"""What can be checked of the GPU paths on any machine."""

import os
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from flapbench.benchmark.training.objective import Objective
from flapbench.benchmark.training.windows import Windows
from flapbench.models import PAPER_MODELS
from flapbench.models.registry import adapters
from tests.support import REPOSITORY

from .training import SMALL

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


class Recorder(TorchDispatchMode):
    """Every operation, with its arguments other than tensors, and where its tensors are."""

    def __init__(self):
        super().__init__()
        self.operations, self.devices = [], set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        leaves = tree_leaves((args, kwargs))
        self.operations.append([operation, *(x for x in leaves if not torch.is_tensor(x))])
        self.devices |= {x.device.type for x in leaves if torch.is_tensor(x)}
        return operation(*args, **kwargs or {})


@pytest.mark.parametrize("name", [*PAPER_MODELS, "flapnet"])
def test_a_built_in_models_steps_can_be_replayed(name):
    """On the meta device, reading a value back fails, as it does while a graph is recorded."""
    starts = torch.arange(4, device="meta")
    samples = (torch.empty(99, each, device="meta") for each in (SMALL.inputs, SMALL.outputs))
    windows = Windows(*samples, starts, history=6, horizon=SMALL.horizon)
    model = adapters[name].build(replace(SMALL, history=6), {}).to("meta")
    recorders = Recorder(), Recorder()
    for recorder in recorders:
        model.zero_grad()
        with recorder:
            Objective(model, windows, windows).backward(starts)
    assert recorders[0].operations == recorders[1].operations
    assert recorders[0].devices == {"meta"}
