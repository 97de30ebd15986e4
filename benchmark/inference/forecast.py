"""A model as a function of NumPy windows."""

from collections.abc import Callable
from contextlib import suppress
from operator import attrgetter
from threading import Lock

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ...models import ModelError
from ...models.kernels.core.compiler.kernel import one_thread
from ...models.kernels.replay import Replay
from ..training.step import replayable

Scaled = NDArray[np.float32]  # standardised values
Forecast = Callable[[Scaled], Scaled]  # (batch, steps, inputs) -> (batch, horizon, outputs)
_FEW = 4  # windows, up to which a replay for each is quicker than one call from Python
_MEMBERS = attrgetter("_modules", "_parameters", "_buffers", "_forward_hooks", "_forward_pre_hooks")
_VERSION, _MODE = attrgetter("_version"), attrgetter("training")


def forecast_with(model: nn.Module, device: str = "cpu") -> Forecast:
    def from_python(windows: Scaled) -> Scaled:
        with torch.inference_mode():
            found: Scaled = model(torch.from_numpy(windows).to(device)).cpu().numpy()
        return found

    if device != "cpu" or not replayable(model):
        return from_python
    lock = Lock()
    one: Forecast = from_python
    unchanged: Callable[[], bool] | None = None

    def forecast(windows: Scaled) -> Scaled:
        nonlocal one, unchanged
        if not 0 < len(windows) <= _FEW:
            return from_python(windows)
        with lock:
            if not (
                unchanged and unchanged()
            ):  # a replay takes the layers and their weights as fixed
                one = from_python
                if not _needs_python(model):
                    with suppress(ModelError):  # it may read values only when it forecasts
                        one = _replayed(model, windows[:1])
                unchanged = _watch(model)
            return one(windows) if len(windows) == 1 else np.vstack([*map(one, windows[:, None])])

    return forecast


def _needs_python(model: nn.Module) -> bool:
    return any(m.training or m._forward_hooks or m._forward_pre_hooks for m in model.modules())


@torch.inference_mode(False)
@torch.no_grad()
def _replayed(model: nn.Module, example: Scaled) -> Forecast:
    """On one window, a model spends most of its time in Python, which a replay skips."""
    given = torch.tensor(example)
    # Weights made in inference mode have no version that would show a change.
    changing = [w for w in (*model.parameters(), *model.buffers()) if w.is_inference()]
    replay, token = Replay(lambda: model(given), [given, *changing]), one_thread.set(True)
    try:
        with torch.autocast("cpu", enabled=False):  # or its rounding would outlast it
            replay()
            place, found = given.numpy(), replay().numpy()
    finally:
        one_thread.reset(token)

    def forecast(window: Scaled) -> Scaled:
        place[...] = window
        replay()
        return found.copy()

    return forecast


def _watch(model: nn.Module) -> Callable[[], bool]:
    """A quick test of whether the layers, their hooks, modes and weights are still as now."""
    modules, weights = [*model.modules()], [*model.parameters(), *model.buffers()]
    versioned = [each for each in weights if not each.is_inference()]
    members = [each for module in modules for each in _MEMBERS(module)]

    def state() -> list[int]:
        return [*map(Tensor.data_ptr, weights), *map(_VERSION, versioned), *map(_MODE, modules)]

    def unchanged() -> bool:
        try:
            return members == first_members and state() == first_state
        except RuntimeError:  # `==` met another tensor in the place of a weight
            return False

    first_members, first_state = [each.copy() for each in members], state()
    return unchanged
