"""A run as a worker receives it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from torch import nn

from ...models.plugins.sending import pickled
from ...models.registry import Adapter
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

    @property
    def shows_provisional_scores(self) -> bool:
        gradual = self.spec.train.schedule == "auto" and not self.adapter.closed_form
        return gradual and self.study == "benchmark"

    def __str__(self) -> str:
        spec = self.spec
        part = f" fold {spec.fold.index}" if spec.fold else "" if spec.split.test else " refit"
        return f"{self.label} {spec.task} H={spec.horizon} seed {spec.seed}{part}"

    @cached_property
    def packed(self) -> bytes:
        return pickled(self, self.adapter.code)
