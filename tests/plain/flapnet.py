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


class Plain(nn.Module):
    def __init__(
        self,
        shape,
        patch=16,
        components=12,
        embedding=64,
        layers=3,
        width=128,
        next_patch_weight=1.5,
    ):
        super().__init__()
        self.shape, self.patch, self.next_patch_weight = shape, patch, next_patch_weight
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

    def read(self, history):
        count = max(2, math.ceil(self.shape.history / self.patch))
        padded = F.pad(history.mT, (count * self.patch - self.shape.history, 0), "replicate").mT
        patches = padded.reshape(len(history), count, -1)
        components = patches @ self.components.basis
        tokens = self.encoder(components)
        states, _ = self.gru(tokens)
        gate, value = self.hidden(torch.cat([states[:, -1], tokens.mean(1)], 1)).chunk(2, 1)
        forecast = self.head(F.silu(gate) * value) + patches[:, -1] @ self.detail / self.patch
        return forecast.view(-1, self.shape.horizon, self.shape.outputs), components, states

    def forward(self, history):
        return self.read(history)[0]

    def loss(self, history, target):
        forecast, components, states = self.read(history)
        error = ((forecast - target).square().mean(1) + 1e-4).sqrt().mean()
        next_error = F.l1_loss(self.next_patch(states[:, :-1]), components[:, 1:])
        return error + self.next_patch_weight * next_error
