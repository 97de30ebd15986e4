"""The runs of the forward-consistency study: pretraining first, then fine-tuning."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Self

from torch import nn

from ...models import Shape
from ...protocols.errors import InputError
from ...protocols.record import Results, RunSpec
from ...protocols.schema import validate
from ...protocols.settings import FineTuneSettings
from ...reports.paper import condition_label
from ..inference.trained import load_model
from ..sweep.jobs import Job
from ..sweep.sweep import Sweep
from ..sweep.variants import resolve
from .fine_tuning import Consistency


@dataclass(frozen=True, eq=False)
class Family:
    """One seed's runs, all at H = 1."""

    pretrained: Job  # the inverse BCS-GRU
    surrogate: Job  # the forward GRU
    tcn: Job  # a forward model that no training sees
    tuned: Sequence[Job]  # without their parents' weights, so not yet ready to run

    @property
    def first(self) -> list[Job]:
        return [self.pretrained, self.surrogate, self.tcn]


@dataclass(frozen=True, eq=False)
class ConsistencyStudy:
    families: Sequence[Family]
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
        if sweep.protocol.history < 2:
            raise InputError("forward consistency needs a history of at least 2 samples")
        sweep.dataset.require_windows(2)  # the predicted state, and the load after it

        def varied(key: str, value: float) -> FineTuneSettings:
            option = f"--{key.replace('_', '-')}s"
            return validate(FineTuneSettings, principal.model_dump() | {key: value}, option)

        weights = sorted({0.0, principal.force_weight, *force_weights})
        conditions = [varied("force_weight", each) for each in weights]
        conditions += [varied("smoothness_weight", each) for each in smoothness_weights]
        inverse, *forward = resolve(["bcs-gru", "gru", "tcn"], sweep.protocol)
        families = []
        for pretrained in sweep.jobs([inverse], ["inverse"], [1], seeds, "consistency"):
            seed = [pretrained.spec.seed]
            surrogate, tcn = sweep.jobs(forward, ["forward"], [1], seed, "consistency")
            tuned = [fine_tuning(pretrained, surrogate, each) for each in dict.fromkeys(conditions)]
            families.append(Family(pretrained, surrogate, tcn, tuned))
        return cls(families, _label(principal), _label(conditions[0]))

    @property
    def pretraining(self) -> list[Job]:
        return [job for family in self.families for job in family.first]

    @property
    def jobs(self) -> list[Job]:
        return self.pretraining + [job for family in self.families for job in family.tuned]

    def ready(self, results: Results) -> list[Job]:
        """The fine-tuning of each seed whose parents finished, their checksums checked."""
        whole = [
            family
            for family in self.families
            if {family.pretrained.spec.name, family.surrogate.spec.name} <= results.runs.keys()
        ]
        return _with_parents(whole, lambda job: load_model(results.runs[job.spec.name]))

    def for_timing(self) -> list[Job]:
        """Fine-tuning from untrained parents, to estimate its time. Never to be executed."""
        return _with_parents(
            self.families,
            lambda job: job.adapter.build(_shape(job.spec), job.spec.hyperparameters),
        )


def fine_tuning(pretrained: Job, surrogate: Job, settings: FineTuneSettings) -> Job:
    train = pretrained.spec.train
    assert train.learning_rate is not None
    budget = {
        "max_steps": min(settings.steps, train.max_steps or settings.steps),
        "learning_rate": train.learning_rate * settings.rate_factor,
    }
    spec = pretrained.spec.changed(
        train=train.model_copy(update=budget),
        parents=(pretrained.spec.name, surrogate.spec.name),
        objective=settings.model_dump(),
    )
    return replace(pretrained, spec=spec, label=_label(settings))


def _with_parents(families: Iterable[Family], model_of: Callable[[Job], nn.Module]) -> list[Job]:
    once = cache(model_of)
    return [
        replace(
            job,
            objective=partial(
                Consistency.continuing, once(family.pretrained), once(family.surrogate)
            ),
        )
        for family in families
        for job in family.tuned
    ]


def _shape(spec: RunSpec) -> Shape:
    return Shape(
        spec.history, len(spec.task.inputs(spec.data)), 1, len(spec.task.targets(spec.data))
    )


def _label(settings: FineTuneSettings) -> str:
    return condition_label(settings.force_weight, settings.smoothness_weight)
