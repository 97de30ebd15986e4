"""A model as a function of NumPy windows."""

from collections.abc import Callable
from threading import Lock

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from ...models.kernels.replay import Replay
from ..training.step import replayable

Scaled = NDArray[np.float32]  # standardised values
Forecast = Callable[[Scaled], Scaled]  # (batch, steps, inputs) -> (batch, horizon, outputs)
_FEW = 4  # windows, up to which a replay for each is quicker than one call from Python


def forecast_with(model: nn.Module, device: str = "cpu") -> Forecast:
    one = _OneWindow(model) if device == "cpu" and replayable(model) else None

    def forecast(windows: Scaled) -> Scaled:
        if one and 0 < len(windows) <= _FEW and not model.training:
            return one(windows) if len(windows) == 1 else np.vstack([*map(one, windows[:, None])])
        with torch.inference_mode():
            found: Scaled = model(torch.from_numpy(windows).to(device)).cpu().numpy()
        return found

    return forecast


class _OneWindow:
    """On one window, a model spends most of its time in Python, which a replay skips.

    A replay also takes the weights as fixed, so it is recorded anew if they change.
    """

    def __init__(self, model: nn.Module) -> None:
        self.model, self.lock = model, Lock()
        # Those made in inference mode have no version.
        self.weights = [w for w in (*model.parameters(), *model.buffers()) if not w.is_inference()]
        self.versions: list[int] | None = None

    def __call__(self, window: Scaled) -> Scaled:
        with self.lock:
            if (versions := [each._version for each in self.weights]) != self.versions:
                self._record(window)
                self.versions = versions
            self.window[...] = window
            self.replay()
            return self.forecast.copy()

    @torch.inference_mode(False)
    @torch.no_grad()
    def _record(self, window: Scaled) -> None:
        given = torch.tensor(window)
        self.window, self.replay = given.numpy(), Replay(lambda: self.model(given), [given])
        self.replay()
        self.forecast: Scaled = self.replay().numpy()
