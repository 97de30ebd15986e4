"""flapnet, our own model, for smooth signals of which only a few hundred episodes exist.

Each patch of the history is reduced to its whitened principal components, which leaves out the
noise by which a network could memorise episodes. Bilinear layers turn them into a token,
and a GRU reads the tokens. While training, every state also predicts the next patch, so a window
teaches at each token and not just at its end. A linear map of the last patch adds the fine detail.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..contract import ModelError, Shape, require_positive
from ..kernels.gru import FusedGRU
from ..registry import register


class Components(nn.Module):
    """Whitened principal components, fixed by the first batch of training."""

    FLOOR = 0.1  # variances below this are not raised to one

    def __init__(self, features: int, count: int) -> None:
        super().__init__()
        self.basis = nn.Buffer(torch.zeros(features, count))
        self.settled = False  # spares a GPU the question at every step

    @torch.no_grad()
    def settle(self, patches: Tensor) -> None:
        if not (self.settled or self.basis.any()):
            rows, count = patches.flatten(0, 1).double(), self.basis.shape[1]
            variances, axes = torch.linalg.eigh(rows.T @ rows / len(rows))
            self.basis.copy_((axes / (variances + self.FLOOR).sqrt())[:, -count:])
        self.settled = True

    def forward(self, patches: Tensor) -> Tensor:
        return patches @ self.basis


class Bilinear(nn.Module):
    """A residual layer whose only nonlinearity is the product of two linear maps."""

    # Weights this much larger, under a gain that undoes it, learn this much more slowly than the
    # GRU's. At its rate they would be too noisy.
    INERTIA = 4

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.factors = nn.Linear(width, 2 * width)
        self.mix = nn.Linear(width, width)
        for parameter in (*self.factors.parameters(), self.mix.weight):
            parameter.data *= self.INERTIA

    def forward(self, tokens: Tensor) -> Tensor:
        left, right = self.factors(self.norm(tokens)).chunk(2, -1)
        return tokens.add(self.mix(left * right), alpha=self.INERTIA**-3)


@register(
    "flapnet",
    source="Ours",
    search={
        "patch": [8, 16, 32],
        "components": [8, 12, 16, 24],
        "layers": [1, 2, 3],
        "width": [64, 96, 128],
        "next_patch_weight": (0.1, 3.0),
    },
    learning_rate=1.5e-2,
)
class FlapNet(nn.Module):
    def __init__(
        self,
        shape: Shape,
        patch: int = 16,
        components: int = 12,
        embedding: int = 64,
        layers: int = 3,
        width: int = 128,
        next_patch_weight: float = 1.5,
    ) -> None:
        super().__init__()
        require_positive(
            patch=patch, components=components, embedding=embedding, layers=layers, width=width
        )
        if not next_patch_weight >= 0:
            raise ModelError("next_patch_weight must be at least 0")
        self.shape, self.next_patch_weight = shape, next_patch_weight
        self.patch, self.features = patch, patch * shape.inputs
        # Patches are counted back from the latest sample, and there is always a next one.
        self.padding = max(2, math.ceil(shape.history / patch)) * patch - shape.history
        components = min(max(components, 2 * shape.inputs), self.features)
        self.components = Components(self.features, components)
        self.encoder = nn.Sequential(
            nn.Linear(components, embedding),
            *(Bilinear(embedding) for _ in range(layers)),
            nn.LayerNorm(embedding),
        )
        self.gru = FusedGRU(embedding, width, batch_first=True)
        # Update gates that start at memories of two to eight patches.
        self.gru.get_parameter("bias_hh_l0").data[width : 2 * width] = torch.linspace(0, 2, width)
        self.hidden = nn.Linear(width + embedding, 2 * width)
        self.head = nn.Linear(width, shape.horizon * shape.outputs)
        self.detail = nn.Parameter(torch.zeros(self.features, shape.horizon * shape.outputs))
        self.next_patch = nn.Linear(width, components)

    def forward(self, history: Tensor) -> Tensor:
        return self._read(self._patches(history))[0]

    def loss(self, history: Tensor, target: Tensor) -> Tensor:
        patches = self._patches(history)
        self.components.settle(patches)
        forecast, components, states = self._read(patches)
        # The root for each window and channel, so that a few hard windows don't steer every step.
        error = ((forecast - target).square().mean(1) + 1e-4).sqrt().mean()
        next_error = F.l1_loss(self.next_patch(states)[:, :-1], components[:, 1:])
        return error + self.next_patch_weight * next_error

    def _patches(self, history: Tensor) -> Tensor:
        """(batch, patches, patch * inputs)."""
        if self.padding:
            history = torch.cat([history[:, :1].expand(-1, self.padding, -1), history], 1)
        return history.reshape(history.shape[0], -1, self.features)

    def _read(self, patches: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The forecast, and the components and the state at every patch."""
        components = self.components(patches)
        tokens = self.encoder(components)  # (batch, patches, embedding)
        states, last = self.gru(tokens)
        gate, value = self.hidden(torch.cat([last[0], tokens.mean(1)], 1)).chunk(2, 1)
        smooth = self.head(F.silu(gate) * value)
        forecast = smooth.addmm(patches[:, -1], self.detail, alpha=1 / self.patch)
        return forecast.view(-1, self.shape.horizon, self.shape.outputs), components, states
