"""A model's keyword arguments, to and from the JSON values that records hold."""

from collections.abc import Mapping
from contextlib import suppress
from inspect import Parameter, signature
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from .contract import ModelError


def parameters_of(cls: type[Any]) -> dict[str, Parameter]:
    """The constructor's named arguments after `shape`."""
    rest = list(signature(cls).parameters.values())[1:]
    variadic = Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD
    return {each.name: each for each in rest if each.kind not in variadic}


def defaults_of(cls: type[Any]) -> dict[str, Any]:
    return {
        name: as_json(each.default)
        for name, each in parameters_of(cls).items()
        if each.default is not Parameter.empty
    }


def as_json(value: Any) -> Any:
    """A default such as `nn.ReLU` goes by its name: the hash of the source covers the rest."""
    return to_jsonable_python(
        value,
        inf_nan_mode="strings",
        fallback=lambda other: getattr(other, "__name__", type(other).__name__),
    )


def arguments(cls: type[Any], hyperparameters: Mapping[str, Any]) -> dict[str, Any]:
    """The values that differ from the defaults, as the types that the constructor declares."""
    defaults = defaults_of(cls)
    return {
        name: _typed(cls, name, value)
        for name, value in hyperparameters.items()
        if name not in defaults or value != defaults[name]
    }


def _typed(cls: type[Any], name: str, value: Any) -> Any:
    try:
        typed = _kind(cls, name).validate_python(value)
    except ValidationError as error:
        raise ModelError(f"{name}: {error.errors()[0]['msg']} (got {value!r})") from None
    if isinstance(value, bool) and not isinstance(typed, bool):
        raise ModelError(f"{name}: Input should be a number (got {value!r})")
    return typed


def _kind(cls: type[Any], name: str) -> TypeAdapter[Any]:
    """The annotation if it says anything about JSON, or else the default's type: "no" is truthy."""
    with suppress(KeyError, NameError, TypeError, RuntimeError):
        return TypeAdapter(get_type_hints(cls.__init__)[name])
    parameter = parameters_of(cls).get(name)
    number = int | float | None
    kinds: dict[type, Any] = {bool: bool, int: number, float: number}
    return TypeAdapter(kinds.get(type(parameter and parameter.default), Any))
