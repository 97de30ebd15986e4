"""The runs of the forward-consistency study: pretraining first, then fine-tuning."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from torch import nn

from ...protocols.dataset import Dataset
from ...protocols.errors import InputError
from ...protocols.record import Results, RunSpec
from ...protocols.schema import validate
from ...protocols.settings import FineTuneSettings
from ...reports.paper import condition_label
from ..inference.trained import load_model
from ..sweep.jobs import Job
from ..sweep.sweep import Sweep
from ..sweep.variants import resolve
from ..training.setup import build
from .fine_tuning import FineTuning


@dataclass(frozen=True, eq=False)
class SeedRuns:
    """One seed's runs, all at H = 1."""

    pretrained: Job  # the inverse BCS-GRU
    surrogate: Job  # the forward GRU
    tcn: Job  # a forward model that no training sees
    fine_tuned: Sequence[Job]  # without their parents' weights, so not yet ready to run

    @property
    def pretraining(self) -> list[Job]:
        return [self.pretrained, self.surrogate, self.tcn]


@dataclass(frozen=True, eq=False)
class ConsistencyStudy:
    seeds: Sequence[SeedRuns]
    principal: str  # the label of the condition that the protocol sets
    control: str

    @classmethod
    def of(
        cls,
        sweep: Sweep,
        seeds: Sequence[int],
        force_weights: Iterable[float],
        smoothness_weights: Iterable[float],
    ) -> Self:
        """The control, the protocol's condition, and that with each other weight."""
        principal = sweep.protocol.finetune
        if not principal.force_weight:
            raise InputError("finetune.force_weight must be above 0: the control always runs")
        if sweep.dataset.history < 2:
            raise InputError("forward consistency needs a history of at least 2 samples")
        if sweep.dataset.info.context:
            raise InputError(
                f"{sweep.dataset.info.name}: forward consistency is defined without context "
                "channels. Remove `context`, or give `bench paper` the other studies with --only."
            )
        sweep.dataset.require_windows(2)  # the predicted state, and the load after it

        def varied(key: str, value: float) -> FineTuneSettings:
            option = f"--{key.replace('_', '-')}s"
            return validate(FineTuneSettings, principal.model_dump() | {key: value}, option)

        weights = sorted({0.0, principal.force_weight, *force_weights})
        conditions = [varied("force_weight", each) for each in weights]
        conditions += [varied("smoothness_weight", each) for each in smoothness_weights]
        inverse, *forward = resolve(["bcs-gru", "gru", "tcn"], sweep.protocol)
        planned = []
        for pretrained in sweep.jobs([inverse], ["inverse"], [1], seeds, "consistency"):
            seed = [pretrained.spec.seed]
            surrogate, tcn = sweep.jobs(forward, ["forward"], [1], seed, "consistency")
            tuned = [
                _fine_tuning(pretrained, surrogate, each) for each in dict.fromkeys(conditions)
            ]
            planned.append(SeedRuns(pretrained, surrogate, tcn, tuned))
        return cls(planned, _label(principal), _label(conditions[0]))

    @property
    def pretraining(self) -> list[Job]:
        return [job for runs in self.seeds for job in runs.pretraining]

    @property
    def jobs(self) -> list[Job]:
        return self.pretraining + [job for runs in self.seeds for job in runs.fine_tuned]

    def ready(self, results: Results) -> list[Job]:
        """The fine-tuning of each seed whose parents finished, their checksums checked."""
        jobs = []
        for each in self.seeds:
            parents = [results.runs.get(job.spec.name) for job in (each.pretrained, each.surrogate)]
            if parents[0] and parents[1]:
                models = load_model(parents[0]), load_model(parents[1])
                jobs += [_continuing(job, parents[0].record, *models) for job in each.fine_tuned]
        return jobs

    def for_timing(self, dataset: Dataset) -> list[Job]:
        """Fine-tuning from untrained parents, to estimate its time. Never to be executed."""
        first, scalers = self.seeds[0], dataset.scalers(dataset.splits[0])
        models = [build(job.adapter, job.spec, scalers).model for job in first.pretraining[:2]]
        return [
            _continuing(job, each.pretrained.spec, *models)
            for each in self.seeds
            for job in each.fine_tuned
        ]


def _fine_tuning(pretrained: Job, surrogate: Job, settings: FineTuneSettings) -> Job:
    train = pretrained.spec.train
    budget = {
        "schedule": "fixed",
        "max_steps": min(settings.steps, train.max_steps or settings.steps),
        "learning_rate": _rate(pretrained.spec, settings.rate_factor),
    }
    spec = pretrained.spec.changed(
        train=train.model_copy(update=budget),
        parents=(pretrained.spec.name, surrogate.spec.name),
        objective=settings.model_dump(),
    )
    return replace(pretrained, spec=spec, label=_label(settings))


def _continuing(job: Job, parent: RunSpec, pretrained: nn.Module, surrogate: nn.Module) -> Job:
    """A rate that pretraining found is known only now. It is no part of the job's identity."""
    rate = _rate(parent, FineTuneSettings.model_validate(job.spec.objective).rate_factor)
    train = job.spec.train.model_copy(update={"learning_rate": rate})
    objective = partial(FineTuning.continuing, pretrained, surrogate)
    return replace(job, spec=job.spec.model_copy(update={"train": train}), objective=objective)


def _rate(pretrained: RunSpec, factor: float) -> float:
    assert pretrained.train.learning_rate is not None
    return pretrained.train.learning_rate * factor


def _label(settings: FineTuneSettings) -> str:
    return condition_label(settings.force_weight, settings.smoothness_weight)
