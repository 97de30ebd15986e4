"""What is timed: stored runs or untrained models."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Self

import torch
from torch import nn

from ...models import Shape
from ...models.registry import Adapter
from ...protocols.episodes import DataInfo, Split
from ...protocols.record import Results, Run, RunSpec
from ...protocols.scaling import Scaler, Scalers
from ...protocols.settings import Protocol, check_horizons
from ...protocols.sources.wing import KINEMATICS, LOADS
from ...protocols.task import Task
from ...reports import Selection, select
from ..inference.trained import adapter_of
from ..store import model_files
from ..sweep.variants import resolve
from ..training.setup import build, shape_of

WING = DataInfo(name="wing", fingerprint="", kind="simulated", kinematics=KINEMATICS, loads=LOADS)


@dataclass(frozen=True, eq=False)
class TimedModel:
    """One model at one task and horizon."""

    label: str
    adapter: Adapter
    spec: RunSpec
    scalers: Scalers
    files: Mapping[str, bytes] | None = None  # None if it is untrained

    @classmethod
    def of(cls, label: str, run: Run) -> Self:
        return cls(label, adapter_of(run), run.record, run.record.scalers, model_files(run))

    def __str__(self) -> str:
        return f"{self.label} {self.spec.task} H={self.spec.horizon}"

    @property
    def shape(self) -> Shape:
        return shape_of(self.spec, self.scalers)

    @property
    def sizes(self) -> dict[str, Any]:
        """Those that all models of one measurement share."""
        counts = {each: len(getattr(self.spec.data, each)) for each in Scalers.model_fields}
        return {"history": self.spec.history, **counts}

    def build(self, device: str) -> nn.Module:
        """The same weights every time, in newly allocated memory."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            forecaster = build(self.adapter, self.spec, self.scalers)
        if self.files:
            forecaster.load(self.files)
        return forecaster.model.to(device).eval()

    def untrained_at(self, other: RunSpec) -> Self:
        spec = self.spec.changed(task=other.task, horizon=other.horizon)
        return replace(self, spec=spec, files=None)


def stored_runs(results: Results, selection: Selection) -> list[tuple[str, Run]]:
    """The first finished seed and fold of each model, task and horizon, with its label."""
    return [(row.label, row.runs[0]) for row in select(results, selection) if row.runs]


def untrained(
    models: Iterable[str],
    tasks: Iterable[str],
    horizons: Sequence[int],
    protocol: Protocol,
    data: DataInfo = WING,
) -> list[TimedModel]:
    """Each has the variant that its runs have, or will have, so tables can show their accuracy."""
    check_horizons(*horizons)
    cells = dict.fromkeys(product(map(Task.named, tasks), horizons))
    counts = {group: len(getattr(data, group)) for group in Scalers.model_fields}
    scalers = Scalers(**{g: Scaler(mean=(0,) * n, std=(1,) * n) for g, n in counts.items()})
    timed = []
    for variant, (task, horizon) in product(resolve(models, protocol), cells):
        spec = RunSpec(
            data=data,
            split=Split(),
            history=protocol.history,
            train=protocol.train.model_copy(update={"learning_rate": variant.learning_rate}),
            find_rate=variant.find_rate,
            trainer_revision=0,
            model=variant.adapter.name,
            model_revision=variant.adapter.version,
            hyperparameters=dict(variant.hyperparameters),
            task=task,
            horizon=horizon,
            seed=0,
        )
        timed.append(TimedModel(variant.label, variant.adapter, spec, scalers))
    return timed
