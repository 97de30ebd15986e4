"""A few Fourier bins as a product with a fixed basis: quicker than an FFT, and it exports."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# Keeps the phase and the gradient of an empty bin finite.
_EMPTY_POWER = 1e-6


class FourierBins(nn.Module):
    """The orthonormal real FFT over time, for `count` bins from bin `first` on.

    A history too short to hold that many is padded with zeros.
    """

    basis: Tensor
    mirrored: Tensor

    def __init__(self, history: int, first: int, count: int) -> None:
        super().__init__()
        length = max(history, 2 * count)
        bins = torch.arange(first, first + count)
        angles = torch.outer(bins, torch.arange(history)).double() * (-2 * math.pi / length)
        basis = torch.cat([angles.cos(), angles.sin()]) / math.sqrt(length)
        self.register_buffer("basis", basis.float(), persistent=False)
        # All bins but the constant and the Nyquist one also stand for their negative frequency.
        mirrored = torch.where(2 * bins % length == 0, 1.0, 2.0)
        self.register_buffer("mirrored", mirrored, persistent=False)

    def forward(self, history: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(batch, history, channels) -> real part, imaginary part and magnitude.

        Each is (batch, channels, bins).
        """
        real, imaginary = F.linear(history.mT.contiguous(), self.basis).chunk(2, dim=-1)
        return real, imaginary, (real * real + _EMPTY_POWER).addcmul(imaginary, imaginary).sqrt()

    def inverse(self, real: Tensor, imaginary: Tensor) -> Tensor:
        """The history (batch, history, channels) that holds these bins and no others."""
        return (torch.cat([real * self.mirrored, imaginary * self.mirrored], -1) @ self.basis).mT
