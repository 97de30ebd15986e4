"""A run as a worker receives it."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pickle import PicklingError

import cloudpickle
from torch import nn

from ...models.registry import Adapter
from ...protocols.errors import InputError
from ...protocols.record import Planned, RunSpec, Study
from ..training.objective import Objective
from ..training.windows import Windows

# From the seeded model and all training and validation windows, what a run minimises.
MakeObjective = Callable[[RunSpec, nn.Module, Windows, Windows], Objective]


@dataclass(frozen=True, eq=False)
class Job:
    spec: RunSpec
    adapter: Adapter
    label: str
    study: Study
    protocol: str
    objective: MakeObjective = Objective.of  # a study's own has its settings in `spec.objective`

    @property
    def planned(self) -> Planned:
        return Planned.of(self.spec, self.label, self.study)

    def __str__(self) -> str:
        spec = self.spec
        part = f" fold {spec.fold.index}" if spec.fold else "" if spec.split.test else " refit"
        return f"{self.label} {spec.task} H={spec.horizon} seed {spec.seed}{part}"

    @cached_property
    def packed(self) -> bytes:
        """A plugin travels by value, so workers run the very code that was hashed."""
        names = self.adapter.code.modules if self.adapter.code else ()
        modules = [sys.modules[name] for name in names if name in sys.modules]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            return bytes(cloudpickle.dumps(self))
        except (PicklingError, TypeError) as error:
            raise InputError(
                f"{self.label} cannot be sent to a worker: {error}. Create such objects inside "
                "the model, not at the top of its file."
            ) from error
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)
