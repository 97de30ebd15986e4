"""The base of every setting and record: immutable, strict about keys, and hashable by content."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

from .errors import InputError, unknown

Schema = TypeVar("Schema", bound=BaseModel)


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def digest(value: Any) -> str:
    """SHA-256 of a JSON value, whatever the order of its keys."""
    return checksum(json.dumps(value, sort_keys=True).encode())


def validate(schema: type[Schema], value: Any, origin: str) -> Schema:
    """Check users' `value`, or raise one message that starts with where it came from."""
    try:
        return schema.model_validate(value)
    except ValidationError as error:
        # A misspelt key also leaves the right one missing; the misspelling is the cause.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        path = [str(part) for part in first["loc"]]
        key = ".".join(path)
        if first["type"] == "extra_forbidden":
            # The keys beside it, and any of its name in another section.
            choices = (
                ".".join(each)
                for each in _keys(schema)
                if each[:-1] == path[:-1] or each[-1] == path[-1]
            )
            raise InputError(f"{origin}: {unknown('key', key, choices)}") from None
        cause = first["msg"].removeprefix("Value error, ")
        if first["type"] != "missing" and not isinstance(first["input"], dict | list):
            cause += f" (got {first['input']!r})"
        raise InputError(": ".join(filter(None, [origin, key, cause]))) from None


def _keys(schema: type[BaseModel]) -> Iterator[list[str]]:
    for name, field in schema.model_fields.items():
        yield [name]
        kinds: tuple[Any, ...] = (field.annotation, *get_args(field.annotation))
        for section in (each for each in kinds if hasattr(each, "model_fields")):
            yield from ([name, *inner] for inner in _keys(section))
