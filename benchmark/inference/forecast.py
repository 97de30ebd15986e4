"""A model as a function of NumPy windows."""

from collections.abc import Callable
from functools import cache, partial
from threading import Lock

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from ...models import ModelError
from ...models.kernels.core.compiler.kernel import one_thread
from ...models.kernels.replay import Replay
from ..training.step import replayable

Scaled = NDArray[np.float32]  # standardised values
Forecast = Callable[[Scaled], Scaled]  # (batch, steps, inputs) -> (batch, horizon, outputs)
_FEW = 4  # windows, up to which a replay for each is quicker than one call from Python


def from_python(model: nn.Module, device: str, windows: Scaled) -> Scaled:
    with torch.inference_mode():
        found: Scaled = model(torch.from_numpy(windows).to(device)).cpu().numpy()
    return found


def forecast_with(model: nn.Module, device: str = "cpu") -> Forecast:
    """For a model in evaluation mode that will not change."""
    many = partial(from_python, model, device)
    if device != "cpu" or not replayable(model):
        return many
    recorded, lock = cache(partial(_one_window, model)), Lock()

    def forecast(windows: Scaled) -> Scaled:
        if not 0 < len(windows) <= _FEW:
            return many(windows)
        with lock:
            one = recorded(windows.shape[1:]) or many
            return one(windows) if len(windows) == 1 else np.vstack([*map(one, windows[:, None])])

    return forecast


@torch.inference_mode(False)
@torch.no_grad()
def _one_window(model: nn.Module, shape: tuple[int, ...]) -> Forecast | None:
    """On one window, a model spends most of its time in Python, which a replay skips."""
    given = torch.zeros(1, *shape, dtype=torch.float32)
    replay, token = Replay(lambda: model(given), [given]), one_thread.set(True)
    try:
        with torch.autocast("cpu", enabled=False):  # or a caller's rounding would outlast it
            replay()
            place, found = given.numpy(), replay().numpy()
    except ModelError:  # a plugin may read values only when it forecasts
        return None
    finally:
        one_thread.reset(token)

    def forecast(window: Scaled) -> Scaled:
        place[...] = window
        replay()
        return found.copy()

    return forecast
