"""What is timed: stored runs or untrained models."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Self

import torch
from torch import Tensor, nn

from ...models import Shape
from ...models.registry import Adapter
from ...protocols.episodes import DataInfo, Group
from ...protocols.record import Results, Run
from ...protocols.record.identity import variant_of
from ...protocols.settings import Protocol, check_horizons
from ...protocols.sources.wing import KINEMATICS, LOADS
from ...protocols.task import Task
from ...reports import Selection, select
from ..inference.trained import adapter_of, load_model
from ..sweep.variants import resolve

WING: Mapping[Group, int] = {"kinematics": len(KINEMATICS), "loads": len(LOADS)}


@dataclass(frozen=True, eq=False)
class Subject:
    """One model at one task and horizon."""

    label: str
    variant: str
    adapter: Adapter
    hyperparameters: Mapping[str, Any]
    history: int
    channels: Mapping[Group, int]
    task: Task
    horizon: int
    weights: Mapping[str, Tensor] | None = None

    @classmethod
    def of(cls, label: str, run: Run) -> Self:
        record = run.record
        return cls(
            label,
            record.variant,
            adapter_of(run),
            record.hyperparameters,
            record.history,
            channels_of(record.data),
            record.task,
            record.horizon,
            load_model(run).state_dict(),
        )

    def __str__(self) -> str:
        return f"{self.label} {self.task} H={self.horizon}"

    @property
    def shape(self) -> Shape:
        inputs, outputs = (self.channels[group] for group in Task(self.task).groups)
        return Shape(self.history, inputs, self.horizon, outputs)

    def build(self, device: str) -> nn.Module:
        """The same weights every time, in newly allocated memory."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            model = self.adapter.build(self.shape, self.hyperparameters)
        if self.weights is not None:
            model.load_state_dict(self.weights)
        return model.to(device).eval()

    def untrained_at(self, task: Task, horizon: int) -> Self:
        return replace(self, task=task, horizon=horizon, weights=None)


def channels_of(data: DataInfo) -> Mapping[Group, int]:
    return {group: len(getattr(data, group)) for group in WING}


def stored_runs(results: Results, selection: Selection) -> list[tuple[str, Run]]:
    """The lowest finished seed of each model, task and horizon, with its label."""
    return [(row.label, row.runs[0]) for row in select(results, selection) if row.runs]


def untrained(
    models: Iterable[str],
    tasks: Iterable[str],
    horizons: Sequence[int],
    protocol: Protocol,
    channels: Mapping[Group, int] = WING,
) -> list[Subject]:
    check_horizons(*horizons)
    cells = dict.fromkeys(product(map(Task.named, tasks), horizons))
    subjects = []
    for each, (task, horizon) in product(resolve(models, protocol), cells):
        # The id that its runs have, or will have, so that tables can show their accuracy.
        rate = None if each.find_rate else each.learning_rate
        variant = variant_of(each.adapter.name, each.adapter.version, each.hyperparameters, rate)
        model = each.label, variant, each.adapter, each.hyperparameters
        subjects.append(Subject(*model, protocol.history, channels, task, horizon))
    return subjects
