"""flapnet in textbook layers."""

import math

import torch
from torch import nn
from torch.nn import functional as F


class Bilinear(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.factors = nn.Linear(width, 2 * width)
        self.mix = nn.Linear(width, width)

    def forward(self, tokens):
        left, right = self.factors(self.norm(tokens)).chunk(2, -1)
        return tokens + self.mix(left * right) / 64


class LinearFit(nn.Module):
    def __init__(self, features, targets):
        super().__init__()
        self.weight = nn.Buffer(torch.zeros(features, targets))
        self.bias = nn.Buffer(torch.zeros(targets))
        self.whitening = nn.Buffer(torch.eye(features))
        self.error = nn.Buffer(torch.ones(()))
        self.change = nn.Parameter(torch.zeros(features, targets))

    def forward(self, rows):
        return rows @ self.weight + self.bias + self.error * (rows @ self.whitening @ self.change)


def tapered(taps, first_lag=0):
    lags = torch.arange(taps.shape[-1], dtype=taps.dtype, device=taps.device) + first_lag
    return taps / (16 + lags.abs()).sqrt()


def convolve(x, taps, groups=1):
    """The full convolution of (batch, channels, steps), whose first `steps` values are causal."""
    return F.conv1d(x, taps.flip(-1), padding=taps.shape[-1] - 1, groups=groups)


class FilterLoop(nn.Module):
    def __init__(self, shape, steps, signals):
        super().__init__()
        self.shape = shape
        self.into = nn.Parameter(torch.randn(signals, shape.inputs, steps) / steps)
        self.back = nn.Parameter(torch.zeros(signals, steps))
        self.out = nn.Parameter(torch.zeros(signals, shape.outputs, steps + shape.horizon - 1))
        self.factors = nn.Linear(signals, 16)
        self.mix = nn.Linear(8, signals, bias=False)

    def f(self, u):
        gate, value = (2 * self.factors(4 * torch.tanh(u.mT / 4))).chunk(2, -1)
        return self.mix(F.silu(gate) * value).mT / 2

    def forward(self, recent):
        steps, back = recent.shape[1], tapered(self.back)[:, None]
        u = driven = convolve(recent.mT, tapered(self.into))[..., :steps]
        for _ in range(2):
            u = driven + convolve(self.f(u), back, groups=len(back))[..., :steps]
        out = tapered(self.out, 1 - max(self.shape.future, 1)).transpose(0, 1)
        return convolve(self.f(u), out)[..., steps - 1 : steps - 1 + self.shape.horizon].mT


class Plain(nn.Module):
    def __init__(
        self,
        shape,
        patch=None,
        components=12,
        embedding=64,
        layers=3,
        width=96,
        next_patch_weight=1.5,
        weight_penalty=1e-4,
        span=256,
        signals=2,
    ):
        super().__init__()
        patch = patch or min(16, math.ceil(shape.history / 8))
        self.shape, self.patch, self.next_patch_weight = shape, patch, next_patch_weight
        self.weight_penalty = weight_penalty
        features, outputs = patch * shape.inputs, shape.horizon * shape.outputs
        components = min(max(components, 2 * shape.inputs), features)
        self.components = nn.Module()
        self.components.basis = nn.Buffer(torch.eye(features, components))
        bilinear = (Bilinear(embedding) for _ in range(layers))
        self.encoder = nn.Sequential(
            nn.Linear(components, embedding), *bilinear, nn.LayerNorm(embedding)
        )
        self.gru = nn.GRU(embedding, width, batch_first=True)
        self.hidden = nn.Linear(width + embedding, 2 * width)
        self.head = nn.Linear(width, outputs)
        self.detail = nn.Parameter(torch.zeros(features, outputs))
        self.next_patch = nn.Linear(width, components)
        self.steps = min(shape.history, shape.future + math.ceil(span / shape.inputs))
        self.linear = LinearFit(self.steps * shape.inputs, outputs)
        self.loop = FilterLoop(shape, self.steps, signals)
        self.fast_gain = nn.Parameter(torch.zeros(shape.outputs))
        self.slow_gain = nn.Parameter(torch.ones(shape.outputs))

    def slow(self, history):
        count = max(2, math.ceil(self.shape.history / self.patch))
        padded = F.pad(history.mT, (count * self.patch - self.shape.history, 0), "replicate").mT
        patches = padded.reshape(len(history), count, -1)
        components = patches @ self.components.basis
        tokens = self.encoder(components)
        states, _ = self.gru(tokens)
        gate, value = self.hidden(torch.cat([states[:, -1], tokens.mean(1)], 1)).chunk(2, 1)
        forecast = self.head(F.silu(gate) * value) + patches[:, -1] @ self.detail / self.patch
        return forecast.view(-1, self.shape.horizon, self.shape.outputs), components, states

    def fast(self, history):
        recent = history[:, -self.steps :]
        nonlinear = self.linear.error * self.loop(recent)
        return self.linear(recent.flatten(1)).view_as(nonlinear) + nonlinear

    def join(self, fast, slow):
        return fast + self.linear.error * (2 * self.fast_gain * fast + self.slow_gain * slow)

    def forward(self, history):
        return self.join(self.fast(history), self.slow(history)[0])

    def loss(self, history, target):
        fast, (slow, components, states) = self.fast(history), self.slow(history)
        total = self.next_patch_weight * F.l1_loss(
            self.next_patch(states[:, :-1]), components[:, 1:]
        )
        for forecast in (fast, self.join(fast.detach(), slow)):
            errors = (forecast - target) / self.linear.error
            total = total + (errors.square().mean(1) + 1e-4).sqrt().mean()
        shares = {"encoder": 1 / 16, "gru": 1, "hidden": 1, "head": 1}
        for name, each in self.named_parameters():
            if each.dim() == 2 and (share := shares.get(name.partition(".")[0])):
                total = total + self.weight_penalty * share * each.square().sum()
        return total
