"""What decides a run's result, and the names derived from it."""

import re
from functools import cached_property
from typing import Any, Literal

from ..episodes import DataInfo, Split
from ..schema import Frozen, digest
from ..settings import FineTuneSettings, TrainSettings
from ..task import Task

# Only "benchmark" runs enter the main tables.
Study = Literal["benchmark", "ablation", "consistency", "tuning"]


class FineTune(FineTuneSettings):
    """Continue the run `pretrained` against the frozen forward run `surrogate`."""

    pretrained: str
    surrogate: str


class RunSpec(Frozen):
    """Never alter a copy with `model_copy`: it would keep the cached names."""

    data: DataInfo
    split: Split
    history: int
    train: TrainSettings  # its learning rate is the one this model used
    trainer_revision: int
    model: str
    model_revision: str
    hyperparameters: dict[str, Any]
    task: Task
    horizon: int
    seed: int
    finetune: FineTune | None = None
    tested: bool = True  # tuning trials never see the test episodes

    @cached_property
    def pairing(self) -> str:
        """Equal for runs that are scored on the same test windows, given task and horizon."""
        return digest([self.data.fingerprint, self.split.model_dump(), self.history])[:16]

    @cached_property
    def setup(self) -> str:
        """Equal for runs that may share a table: the same data, split and training budget."""
        budget = self.train.model_dump(exclude={"learning_rate"})
        return digest([self.pairing, budget, self.trainer_revision])[:16]

    @cached_property
    def variant(self) -> str:
        """Equal for runs of one model with the same code and settings."""
        model = [self.model, self.model_revision, self.hyperparameters, self.train.learning_rate]
        finetune = self.finetune and self.finetune.model_dump(exclude={"pretrained", "surrogate"})
        return digest([model, finetune, self.tested])[:16]

    @cached_property
    def name(self) -> str:
        """The run's folder: a prefix that is valid on any file system, and the hash."""
        parents = self.finetune and [self.finetune.pretrained, self.finetune.surrogate]
        identity = digest([self.setup, self.variant, self.task, self.horizon, self.seed, parents])
        model = re.sub(r"[^a-z0-9]+", "-", self.model).strip("-")[:32] or "model"
        return f"{model}-{self.task}-h{self.horizon}-s{self.seed}-{identity[:12]}"
