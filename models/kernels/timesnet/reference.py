"""TimesNet's block in stock torch."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor


class Convolution(NamedTuple):
    weight: Tensor  # (outputs, inputs, size, size)
    bias: Tensor


def times_block(x: Tensor, first: Convolution, second: Convolution, top: int, start: int) -> Tensor:
    periods, shares = choose_periods(x, top)
    out = x[:, start:]
    for rank in range(top):
        convolved = branch(x, periods[:, rank, None], first, second)
        out = out + shares[:, rank, None, None] * convolved[:, start:]
    return out


def choose_periods(x: Tensor, top: int) -> tuple[Tensor, Tensor]:
    """Each window's strongest periods and their shares, both (batch, top)."""
    strongest, bins = _magnitudes(x).mean(2).topk(top)
    return torch.full_like(bins, x.shape[1]) // (bins + 1), strongest.softmax(1)


def _magnitudes(x: Tensor) -> Tensor:
    """Of the frequencies from one cycle a window upward."""
    if not torch.compiler.is_exporting():
        magnitudes: Tensor = torch.fft.rfft(x, dim=1)[:, 1:].abs()
        return magnitudes
    # ONNX Runtime's own transform rounds coarsely enough to move the forecast.
    time = torch.arange(x.shape[1], device=x.device)
    angle = time[1 : len(time) // 2 + 1, None] * time % len(time) * (2 * torch.pi / len(time))
    return ((angle.cos() @ x).square() + (angle.sin() @ x).square()).sqrt()


def branch(x: Tensor, period: Tensor, first: Convolution, second: Convolution) -> Tensor:
    """Lay each grid's rows end to end with zeros between, so that all grids have one shape."""
    steps, reach = x.shape[1], first.weight.shape[2] // 2
    pitch = period + reach
    cell = torch.arange(_longest_layout(steps, reach), device=x.device)
    row, column = cell // pitch, cell % pitch
    inside = (column < period) & (row * period < steps)
    offsets = pitch * torch.arange(-reach, reach + 1, device=x.device)
    above_and_below = (cell[:, None] + offsets[:, None]).flatten(1)

    def convolve(grid: Tensor, layer: Convolution) -> Tensor:
        stacked = _steps_at(grid * inside[..., None], above_and_below).unflatten(1, (len(cell), -1))
        weight = layer.weight.transpose(1, 2).flatten(1, 2)
        return F.conv1d(stacked.flatten(2).mT, weight, layer.bias, padding=reach).mT

    grid = convolve(F.gelu(convolve(_steps_at(x, row * period + column), first)), second)
    time = torch.arange(steps, device=x.device)
    return _steps_at(grid, time // period * pitch + time % period)


def _steps_at(x: Tensor, index: Tensor) -> Tensor:
    """Each window's steps at `index`, with zeros beyond either end."""
    padded = F.pad(x, (0, 0, 1, 1))
    index = (index + 1).clamp(0, x.shape[1] + 1)
    return padded.gather(1, index[..., None].expand(-1, -1, x.shape[2]))


def _longest_layout(steps: int, reach: int) -> int:
    periods = {steps // frequency for frequency in range(1, steps // 2 + 1)}
    return max(-(-steps // period) * (period + reach) for period in periods)
