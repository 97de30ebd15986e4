"""A model's training on made-up samples, on any device."""

import torch

from flapbench.benchmark.training.loop import Training
from flapbench.benchmark.training.objective import Objective
from flapbench.benchmark.training.setup import seed_everything
from flapbench.benchmark.training.windows import Windows
from flapbench.models import Shape
from flapbench.protocols.settings import TrainSettings

SMALL = Shape(150, 2, 4, 3)


def training_of(build, device, shape=SMALL, batch=16, samples=2000):
    """`build(shape)` gives the model. Its weights and batches are the same on every device."""
    seed_everything(0)
    channels = shape.inputs + shape.outputs
    time = torch.arange(samples)[:, None]
    signal = (time * torch.rand(channels) / 4).sin() + torch.randn(samples, channels) / 4
    inputs, targets = signal.split([shape.inputs, shape.outputs], 1)
    tensors = inputs, targets, torch.arange(samples - shape.history - shape.horizon)
    on_device = [each.contiguous().to(device) for each in tensors]
    windows = Windows(*on_device, shape.history, shape.horizon)
    objective = Objective(build(shape).to(device), windows, windows.subsample(256))
    objective.initialise()
    settings = TrainSettings(max_steps=10**6, batch_size=batch, learning_rate=3e-3, warmup=0)
    return Training(objective, settings, seed=0)
