"""BCS-GRU (Li, arXiv:2609.38730): a GRU forecast plus a bounded spectral correction.

    forecast = base + scale[h, c] * gate(history)[h, c] * tanh(residual[h, c])

Ours, where the source leaves it open: the features (real part, imaginary part and log magnitude of
each bin), tanh as the bound, a gate that reads the GRU state and the spectral features, the weights
in the loss, and the exact form of each ablation.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..contract import ModelError, Shape, require_positive
from ..registry import register
from .fourier import FourierBins
from .gru import GRU, forecast_layer, head, hidden_layer

Scale = Literal["step-channel", "step", "channel", "none"]


class Decomposition(NamedTuple):
    """The forecast is `base + correction`."""

    base: Tensor  # (batch, horizon, outputs)
    correction: Tensor  # (batch, horizon, outputs)
    scale: Tensor  # (horizon, outputs)
    gate: Tensor  # (batch, horizon, outputs)


class Projector(nn.Module):
    """The first non-zero Fourier bins as one feature vector (batch, width) for each band."""

    def __init__(self, shape: Shape, bins: int, bands: int, width: int, dropout: float) -> None:
        super().__init__()
        if bands > bins:
            raise ModelError(f"bands ({bands}) must not exceed bins ({bins})")
        self.fourier = FourierBins(shape.history, first=1, count=bins)
        self.sizes = [(bins + band) // bands for band in range(bands)]
        self.bands = nn.ModuleList(
            hidden_layer(3 * shape.inputs * size, width, dropout) for size in self.sizes
        )

    def forward(self, history: Tensor) -> list[Tensor]:
        real, imaginary, magnitude = self.fourier(history)
        bands = torch.cat([real, imaginary, magnitude.log1p()], dim=1).split(self.sizes, dim=-1)
        return [layer(band.flatten(1)) for layer, band in zip(self.bands, bands, strict=True)]


class Corrector(nn.Module):
    """Scale times gate times bounded residual. A factor that is switched off is one."""

    def __init__(
        self,
        shape: Shape,
        bands: int,
        width: int,
        dropout: float,
        bound: bool,
        scale: Scale,
        gate: bool,
    ) -> None:
        super().__init__()
        scales = {
            "step-channel": (shape.horizon, shape.outputs),
            "step": (shape.horizon, 1),
            "channel": (1, shape.outputs),
            "none": None,
        }
        if scale not in scales:
            raise ModelError(f"scale must be one of {', '.join(scales)}, not '{scale}'")
        self.residuals = nn.ModuleList(forecast_layer(width, shape) for _ in range(bands))
        self.bound = nn.Tanh() if bound else nn.Identity()
        self.scale = nn.Parameter(torch.zeros(size)) if (size := scales[scale]) else None
        self.gate = head((1 + bands) * width, width, dropout, shape) if gate else None

    def forward(self, base: Tensor, state: Tensor, bands: list[Tensor]) -> Decomposition:
        each = [self.bound(layer(band)) for layer, band in zip(self.residuals, bands, strict=True)]
        residual = each[0] if len(each) == 1 else torch.stack(each).mean(0)
        scale = base.new_ones(()) if self.scale is None else self.scale.sigmoid()
        if self.gate is None:
            gate = torch.ones_like(base)
        else:
            gate = self.gate(torch.cat([state, *bands], -1)).sigmoid()
        return Decomposition(base, scale * gate * residual, scale.expand(base.shape[1:]), gate)


@register(
    "BCS-GRU",
    source="Li, arXiv:2609.38730",
    search={
        "width": [32, 48, 64, 96, 128],
        "dropout": (0.0, 0.3),
        "bins": [8, 16, 32],
        "mae_weight": (0.01, 1.0),
        "correction_weight": (1e-4, 0.1),
    },
    learning_rate=0.02,
)
class BCSGRU(nn.Module):
    """`layers`, `bands`, `bound`, `scale`, `gate` and `fusion` give the ablations.

    `scale` names what the learned scale varies with. `fusion` has no correction: the spectral
    features join the GRU state before the one head.
    """

    def __init__(
        self,
        shape: Shape,
        width: int = 64,
        layers: int = 1,
        dropout: float = 0.1,
        bins: int = 16,
        bands: int = 1,
        bound: bool = True,
        scale: Scale = "step-channel",
        gate: bool = True,
        fusion: bool = False,
        mae_weight: float = 0.1,
        correction_weight: float = 0.01,
    ) -> None:
        super().__init__()
        require_positive(bins=bins, bands=bands)
        if not (mae_weight >= 0 and correction_weight >= 0):
            raise ModelError("mae_weight and correction_weight must be at least 0")
        if fusion and (bound, scale, gate) != (True, "step-channel", True):
            raise ModelError("fusion has no correction, so bound, scale and gate cannot be set")
        self.mae_weight, self.correction_weight = mae_weight, correction_weight
        # Built first, so that one seed gives it the initial weights of the GRU baseline.
        self.temporal = GRU(shape, width, layers, dropout)
        self.projector = Projector(shape, bins, bands, width, dropout)
        if fusion:
            self.temporal.head = head((1 + bands) * width, width, dropout, shape)
        self.corrector = (
            None if fusion else Corrector(shape, bands, width, dropout, bound, scale, gate)
        )

    def decompose(self, history: Tensor) -> Decomposition:
        """The parts of the forecast. Under `fusion` it is all base, and the rest is zero."""
        state, bands = self.temporal.encode(history), self.projector(history)
        if self.corrector is None:
            base = self.temporal.head(torch.cat([state, *bands], -1))
            zero = torch.zeros_like(base)
            return Decomposition(base, zero, base.new_zeros(base.shape[1:]), zero)
        parts: Decomposition = self.corrector(self.temporal.head(state), state, bands)
        return parts

    def forward(self, history: Tensor) -> Tensor:
        parts = self.decompose(history)
        return parts.base + parts.correction

    def forecast_and_loss(self, history: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        parts = self.decompose(history)
        forecast = parts.base + parts.correction
        error = F.mse_loss(forecast, target) + self.mae_weight * F.l1_loss(forecast, target)
        return forecast, error + self.correction_weight * parts.correction.abs().mean()

    def loss(self, history: Tensor, target: Tensor) -> Tensor:
        return self.forecast_and_loss(history, target)[1]

    def spectral_parameters(self) -> Iterator[nn.Parameter]:
        """All but the temporal path's: the projector, the residual, the scale and the gate."""
        yield from self.projector.parameters()
        if self.corrector is not None:
            yield from self.corrector.parameters()
