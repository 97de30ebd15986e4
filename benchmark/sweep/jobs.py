"""A run as a worker receives it."""

import sys
from dataclasses import dataclass
from functools import cached_property
from pickle import PicklingError

import cloudpickle
from torch import nn

from ...models import Shape
from ...models.registry import Adapter
from ...protocols.errors import InputError
from ...protocols.record import Planned, RunSpec, Study


@dataclass(frozen=True, eq=False)
class Job:
    spec: RunSpec
    adapter: Adapter
    label: str
    study: Study
    protocol: str
    # The stored models that `spec.finetune` names: the pretrained one and the surrogate.
    parents: tuple[nn.Module, nn.Module] | None = None

    @property
    def planned(self) -> Planned:
        return Planned.of(self.spec, self.label, self.study)

    def __str__(self) -> str:
        spec = self.spec
        return f"{self.label} {spec.task} H={spec.horizon} seed {spec.seed}"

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


def shape_of(spec: RunSpec) -> Shape:
    inputs, outputs = len(spec.task.inputs(spec.data)), len(spec.task.targets(spec.data))
    return Shape(spec.history, inputs, spec.horizon, outputs)
