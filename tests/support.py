"""A small rig and a tiny protocol, for tests that train."""

import sys
from pathlib import Path

import numpy as np

from flapbench.benchmark import run
from flapbench.benchmark.store import read_results
from flapbench.models.registry import adapters

REPOSITORY = Path(__file__).resolve().parents[1]
# All that serve every task.
BUILT_IN = [name for name, each in adapters.items() if not each.code and name != "persistence"]
BENCH = [sys.executable, "-P", "-c", "import sys, flapbench.benchmark.cli as c; sys.exit(c.main())"]
# Arguments for the files of the `folder` fixture.
TINY = ["--data", "rig.npz", "--protocol", "tiny.yaml", "--device", "cpu"]
HERE = [*TINY, "--workers", "0"]  # in the test's own process
ONE_CELL = ["--tasks", "inverse", "--horizons", "4"]

LINEAR_PLUGIN = """
import os
import torch
from torch import nn
from flapbench.models import Shape, register

@register("Mine")
class Mine(nn.Module):
    def __init__(self, shape: Shape, gain: float = 1.0):
        super().__init__()
        self.shape, self.gain = shape, gain
        self.layer = nn.Linear(shape.history * shape.inputs, shape.horizon * shape.outputs)

    def forward(self, history):
        out = self.gain * self.layer(history.flatten(1))
        # more
        return out.view(-1, self.shape.horizon, self.shape.outputs)
"""


def write_plugin(path, more="pass", top=""):
    """A linear model with the line `more` in its forward pass, where `out` is the forecast."""
    Path(path).write_text(top + LINEAR_PLUGIN.replace("# more", more))
    return path


def rig_arrays(episodes=10, samples=60, seed=0):
    """Two oscillating angles and three loads, on unlike scales and offsets."""
    random = np.random.default_rng(seed)
    phase = random.uniform(0.2, 0.5, (episodes, 1, 2)) * np.arange(samples)[:, None]
    angles = np.sin(phase + random.uniform(0, 6, (episodes, 1, 2)))
    loads = angles @ random.normal(size=(2, 3)) + random.normal(0, 0.05, (episodes, samples, 3))
    return {"kinematics": angles * [1, 0.01] + [0, 0.1], "loads": loads * [1, 50, 1e-3] + [3, 0, 0]}


def run_tiny(out, models, overrides=None, **options):
    """Train in this process, and return the stored runs in the order of their names."""
    settings = {"history": 24, "train.max_steps": 6, "train.batch_size": 8, "train.validations": 2}
    usual = {"horizons": 4, "seeds": 1, "tasks": "inverse", "workers": 0, "device": "cpu"}
    usual["protocol"] = "quick"
    usual["data"] = rig_arrays()
    rows = run(models, out=out, overrides=settings | (overrides or {}), **usual | options)
    assert set(rows["status"]) == {"ok"}, rows.to_string()
    stored = read_results(Path(out)).runs
    return [stored[name] for name in sorted(rows["run"])]


def outcome(stored):
    """All that must be bit-identical between two trainings of one run."""
    record = stored.record
    return record.name, record.files, record.metrics, record.selected_step


def outcomes(out):
    return sorted(map(outcome, read_results(Path(out)).runs.values()), key=lambda each: each[0])
