"""The models that can be asked for by name."""

import math
import re
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import nn

from .contract import ModelError, Shape
from .estimators import Estimator, Wrapped
from .hyperparameters import arguments, parameters_of
from .plugins.code import Code, code_of
from .plugins.package import plain_name

# A list holds choices; a (low, high) pair is a range, logarithmic if it is above zero.
SearchSpace = Mapping[str, list[Any] | tuple[float, float]]
Model = TypeVar("Model", bound=type)


@dataclass(frozen=True, eq=False)
class Adapter:
    """A registered model class and what the harness needs to know about it."""

    name: str
    title: str
    cls: type
    learning_rate: float
    search: SearchSpace
    revision: int
    source: str
    code: Code | None  # a plugin's

    @property
    def version(self) -> str:
        """Changes whenever the model's results may."""
        return f"{self.revision}+{self.code.digest}" if self.code else str(self.revision)

    @property
    def closed_form(self) -> bool:
        """It has a `fit` of its own, and takes no gradient steps."""
        return hasattr(self.cls, "fit")

    def build(self, shape: Shape, hyperparameters: Mapping[str, Any]) -> nn.Module:
        with self.code.reading_known_files() if self.code else nullcontext():
            model = self.cls(shape, **arguments(self.cls, hyperparameters))
        if not isinstance(model, nn.Module):
            return Wrapped(model, shape)
        if any(map(nn.parameter.is_lazy, model.parameters())):
            with torch.no_grad():  # lazy layers take their sizes from a first batch
                model.eval()(torch.zeros(2, shape.history, shape.inputs))
        return model


adapters: dict[str, Adapter] = {}


def canonical(name: str) -> str:
    """One spelling for `Seq2Seq+ASL`, `seq2seq_asl` and `seq2seq-asl`."""
    return re.sub(r"[\s+_-]+", "-", name.strip().casefold())


def register(
    name: str,
    *,
    learning_rate: float = 3e-3,
    search: SearchSpace | None = None,
    revision: int = 1,
    source: str = "",
) -> Callable[[Model], Model]:
    """Make a model class available as `name`, which tables show as written.

    `search` is the space that `bench tune` explores. Raising `revision` retrains stored runs.
    `source` is the citation that `bench models` prints.
    """

    if not isinstance(name, str) or canonical(name) in ("", "all") or set(name) & set(",=. "):
        raise ModelError(f'write @register("name"), without spaces, "," "." or "=" (got {name!r})')
    if not (isinstance(learning_rate, int | float) and 0 < learning_rate < math.inf):
        raise ModelError(f"the learning rate of '{name}' must be a number above 0")

    def add(cls: Model) -> Model:
        if not (isinstance(cls, type) and issubclass(cls, (nn.Module, Estimator))):
            raise ModelError(f"'{name}' must be a torch.nn.Module, or a class with fit and predict")
        if "learning_rate" in parameters_of(cls):  # it would look used, and never be
            raise ModelError(f"'{name}': give learning_rate to register(), not to the constructor")
        key = canonical(name)
        taken = adapters.get(key)
        # The same class again is a reloaded file or a notebook cell run twice.
        if taken and _origin(taken.cls) != _origin(cls):
            raise ModelError(f"the model name '{name}' is already taken by {_origin(taken.cls)}")
        adapters[key] = Adapter(
            key, name, cls, learning_rate, search or {}, revision, source, code_of(cls)
        )
        return cls

    return add


def _origin(cls: type) -> str:
    return f"{plain_name(cls.__module__)}.{cls.__qualname__}"
