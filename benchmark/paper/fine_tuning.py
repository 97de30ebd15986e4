"""Forward-consistent fine-tuning of an inverse BCS-GRU against a frozen forward GRU.

Window s predicts q[s+L] from f[s : s+L]. The surrogate reads the measured q[s+1 : s+L], then that
prediction, and its output is compared with f[s+L+1]. The measured q[s+L] never reaches it.
"""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Self

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...models.builtin.bcs_gru import BCSGRU
from ...models.builtin.gru import GRU
from ...protocols.record import RunSpec
from ...protocols.schema import checksum
from ...protocols.settings import FineTuneSettings
from ..training.loop import weights_of
from ..training.objective import Objective
from ..training.setup import seed_everything
from ..training.windows import Windows, gather

# From window starts to the surrogate's state after their lead-in, (layers, batch, width).
HiddenStates = Callable[[Tensor], Tensor]
MAX_CACHED = 2**20  # windows: 256 MiB for the default surrogate

# A process keeps the last states that it computed, since a seed's conditions share their windows.
_last_states: dict[tuple[object, ...], tuple[HiddenStates, HiddenStates]] = {}


def aligned(windows: Windows) -> Windows:
    """Those of the inverse task's one-step windows that also have the load after their target."""
    return replace(windows, starts=windows.starts[:-1][windows.starts.diff() == 1])


def lead_in(windows: Windows, starts: Tensor) -> Tensor:
    """q[s+1 : s+L], which is all that the surrogate reads before the predicted state."""
    return gather(windows.targets, starts, windows.history - 1, offset=1)


def next_loads(windows: Windows, starts: Tensor) -> Tensor:
    """f[s+L+1]: what the surrogate should answer."""
    return gather(windows.inputs, starts, 1, offset=windows.history + 1)


def hidden_states(surrogate: GRU, windows: Windows, starts: Tensor) -> HiddenStates:
    """No prediction changes the state after the lead-in, so it is computed once for `starts`."""

    def compute(some: Tensor) -> Tensor:
        with torch.no_grad():
            return surrogate.gru.last_state(lead_in(windows, some))

    if len(starts) > MAX_CACHED:
        return compute
    # In fixed batches, so that a resumed run gets the same bits. Any other window gets NaN.
    parts = [compute(each) for each in starts.split(windows.evaluation_batch)]
    states = torch.cat([*parts, torch.full_like(parts[0][:, :1], torch.nan)], dim=1)
    slots = starts.new_full((len(windows.targets),), len(starts))
    slots[starts] = torch.arange(len(starts), device=starts.device)
    return lambda some: states.index_select(1, slots[some])


def surrogate_loads(surrogate: GRU, hidden: Tensor, state: Tensor) -> Tensor:
    """The loads (batch, 1, loads) after one more step, through `state` (batch, 1, kinematics)."""
    signal = state[:, 0]
    # Cell by cell, since cuDNN's GRU gives no gradient in evaluation mode.
    for before, weights in zip(hidden, surrogate.gru.all_weights, strict=True):
        signal = torch.gru_cell(signal, before, *weights)
    loads: Tensor = surrogate.head(signal)
    return loads


def weights_checksum(model: nn.Module) -> str:
    return checksum(safetensors.torch.save(weights_of(model)))


@dataclass(eq=False)
class FineTuning(Objective):
    """The pretraining loss + force_weight * force + smoothness_weight * roughness."""

    model: BCSGRU
    surrogate: GRU
    surrogate_checksum: str
    train_states: HiddenStates
    validation_states: HiddenStates
    settings: FineTuneSettings
    spectral_only: bool = False

    @classmethod
    def continuing(
        cls,
        pretrained: nn.Module,
        surrogate: nn.Module,
        spec: RunSpec,
        model: nn.Module,
        train: Windows,
        validation: Windows,
    ) -> Self:
        assert isinstance(model, BCSGRU) and isinstance(surrogate, GRU)
        seed_everything(spec.random_seed)
        train, validation, device = aligned(train), aligned(validation), train.starts.device
        validation = validation.subsample(spec.train.validation_windows)
        frozen = deepcopy(surrogate).to(device).eval().requires_grad_(False)
        expected = weights_checksum(surrogate)
        key = expected, spec.setup, spec.seed, device, torch.get_num_threads()
        if key not in _last_states:
            budget = spec.train.max_steps and spec.train.max_steps * spec.train.batch_size
            visited = train.shuffled(spec.seed, epoch=0)[:budget]
            _last_states.clear()
            _last_states[key] = (
                hidden_states(frozen, train, visited),
                hidden_states(frozen, validation, validation.starts),
            )
        model.load_state_dict(pretrained.state_dict())
        settings = FineTuneSettings.model_validate(spec.objective)
        return cls(model, train, validation, frozen, expected, *_last_states[key], settings)

    def loss(self, starts: Tensor) -> Tensor:
        return self._total(self.train, self.train_states, starts)

    def backward(self, starts: Tensor) -> Tensor:
        (loss := self.loss(starts)).backward()
        return loss.detach()

    @torch.no_grad()
    def validate(self) -> float:
        """The objective itself. The last step is validated too, so no change goes unseen."""
        if weights_checksum(self.surrogate) != self.surrogate_checksum:
            raise RuntimeError("the frozen surrogate changed during fine-tuning")
        self.model.eval()
        windows, hidden = self.validation, self.validation_states
        batches = windows.starts.split(windows.evaluation_batch)
        total = sum(self._total(windows, hidden, each).item() * len(each) for each in batches)
        return total / len(windows)

    def begin_step(self, step: int, total: int) -> bool:
        """Stage one trains the spectral path alone, stage two the whole inverse model."""
        spectral_only = step < round(self.settings.spectral_share * total)
        if spectral_only == self.spectral_only:
            return False
        self.spectral_only = spectral_only
        self.model.requires_grad_(not spectral_only)
        for parameter in self.model.spectral_parameters():
            parameter.requires_grad_(True)
        return True

    def _total(self, windows: Windows, hidden: HiddenStates, starts: Tensor) -> Tensor:
        state, kinematic = self.model.forecast_and_loss(*windows.batch(starts))
        loads = surrogate_loads(self.surrogate, hidden(starts), state)
        force = F.mse_loss(loads, next_loads(windows, starts))
        earlier, last = gather(windows.targets, starts, 2, windows.history - 2).chunk(2, dim=1)
        roughness = F.mse_loss(state, 2 * last - earlier)  # the squared second difference
        weights = self.settings
        return kinematic + weights.force_weight * force + weights.smoothness_weight * roughness
