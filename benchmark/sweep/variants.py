"""From the names and settings that users type to models with every setting resolved."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...models import PAPER_MODELS, ModelError
from ...models.hyperparameters import arguments, as_json, defaults_of, parameters_of
from ...models.registry import Adapter, adapters, canonical
from ...protocols.errors import InputError, unknown
from ...protocols.schema import Frozen, validate
from ...protocols.settings import Protocol, Rate


@dataclass(frozen=True, eq=False)
class Variant:
    """A model under a label."""

    label: str
    adapter: Adapter
    learning_rate: float
    hyperparameters: Mapping[str, Any]
    find_rate: bool = False  # training finds the rate, and `learning_rate` is not used
    by_fold: Sequence["Variant"] = ()  # if each fold was tuned by itself


def lookup(name: str) -> Adapter:
    if adapter := adapters.get(canonical(name)):
        return adapter
    cause = unknown("model", canonical(name), adapters)
    raise InputError(f"{cause} One of your own needs --plugin FILE.")


def settings_by_label(protocol: Protocol) -> dict[str, dict[str, Any]]:
    """A copy of the protocol's `models`, with the spellings of one label merged."""
    settings: dict[str, dict[str, Any]] = {}
    for label, values in protocol.models.items():
        settings.setdefault(canonical(label), {}).update(values)
    return settings


def resolve(names: Iterable[str], protocol: Protocol) -> list[Variant]:
    """A name is a model, `all`, `LABEL=MODEL`, or a label that the protocol defines."""
    settings = settings_by_label(protocol)
    labels: dict[str, str] = {}
    for name in names:
        label, _, model = name.partition("=")
        if model:
            known = settings.setdefault(canonical(label), {}).setdefault("model", model)
            if canonical(str(known)) != canonical(model):
                raise InputError(f"the label '{label}' stands for both {known} and {model}")
        for each in PAPER_MODELS if canonical(name) == "all" else [label]:
            labels.setdefault(canonical(each), each)
    # Settings of models that this command doesn't run must be right too: a typo may hide there.
    variants = {
        key: vary(labels.get(key, key), settings.get(key, {}), protocol)
        for key in [*labels, *settings]
    }
    folds = protocol.tuned.models if protocol.tuned else ()

    def with_folds(key: str) -> Variant:
        chosen = [fold[key] | settings.get(key, {}) for fold in folds if key in fold]
        return replace(
            variants[key], by_fold=[vary(labels[key], each, protocol) for each in chosen]
        )

    return list(map(with_folds, labels))


def vary(label: str, settings: Mapping[str, Any], protocol: Protocol) -> Variant:
    changes, prefix = dict(settings), f"models.{canonical(label)}."
    try:
        adapter = lookup(str(changes.pop("model", label)))
    except InputError as error:
        raise InputError(f"{prefix[:-1]}: {error}" if settings else str(error)) from None
    if not label.strip() or adapters.get(canonical(label), adapter) is not adapter:
        raise InputError(f"'{label}' cannot label {adapter.title}: choose a name that no model has")
    rate = changes.pop("learning_rate", None)
    own = validate(_OwnRate, {"learning_rate": rate}, prefix[:-1]).learning_rate
    valid = [*parameters_of(adapter.cls), "learning_rate"]
    if wrong := [name for name in changes if name not in valid]:
        raise InputError(unknown("key", prefix + wrong[0], (prefix + name for name in valid)))
    if unset := parameters_of(adapter.cls).keys() - {*defaults_of(adapter.cls), *changes}:
        raise InputError(
            f"{prefix}{min(unset)} has no value. Give it a default in the constructor, whose "
            "first argument is the shape, or use --set."
        )
    try:
        typed = as_json(arguments(adapter.cls, changes))
    except ModelError as error:
        raise InputError(f"{prefix}{error}") from None
    default = float(f"{adapter.learning_rate * protocol.rate_factor:.10g}")
    given = own or protocol.train.learning_rate
    return Variant(
        adapter.title if canonical(label) == adapter.name else label,
        adapter,
        given or default,
        defaults_of(adapter.cls) | typed,
        find_rate=protocol.train.schedule == "auto" and not (given or adapter.closed_form),
    )


class _OwnRate(Frozen):
    learning_rate: Rate | None
