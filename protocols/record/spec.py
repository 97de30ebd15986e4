"""All that decides a run's result."""

from typing import Any, Self

import numpy as np
from pydantic import Field

from ..episodes import DataInfo, Split
from ..schema import Frozen
from ..settings import TrainSettings
from ..task import Task
from .identity import Identity, identify

# Why a run was asked for. Only "benchmark" runs enter the main tables; "tuning" and "refit" runs
# have no test scores. A study that builds on the core uses a name of its own.
Study = str


class Fold(Frozen):
    index: int  # from 0
    count: int
    splits: str  # a digest of every fold's split
    hold_out: str | None = None  # the tag that has one value in each fold's test episodes
    settings: str | None = None  # a digest of the model's settings in every fold, if they differ


class RunSpec(Frozen):
    data: DataInfo
    split: Split
    fold: Fold | None = None  # None for a single split
    history: int
    train: TrainSettings  # with this model's learning rate
    find_rate: bool = False  # if so, a record's `train` has the rate that was found
    trainer_revision: int
    model: str
    model_revision: str
    hyperparameters: dict[str, Any]
    task: Task
    horizon: int
    seed: int
    parents: tuple[str, ...] = ()  # the runs that this one builds on
    objective: dict[str, Any] | None = None  # the settings of a study's own objective
    tested: bool = True
    identity: Identity = Field(default_factory=identify)

    @property
    def name(self) -> str:
        return self.identity.name

    @property
    def pairing(self) -> str:
        return self.identity.pairing

    @property
    def setup(self) -> str:
        return self.identity.setup

    @property
    def variant(self) -> str:
        return self.identity.variant

    @property
    def random_seed(self) -> int:
        """Each fold draws its own weights and batches, so that folds also sample the seeds."""
        if not self.fold:
            return self.seed
        return int(np.random.SeedSequence([self.seed, self.fold.index]).generate_state(1)[0])

    def changed(self, **fields: Any) -> Self:
        """Another run, with an identity of its own."""
        kept = {name: value for name, value in self if name != "identity"}
        return self.model_validate(kept | fields)
