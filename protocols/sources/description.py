"""The YAML file that says where a user's recordings are and what their columns mean."""

import codecs
import unicodedata
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from ..episodes import Split
from ..errors import InputError, unknown
from ..schema import Frozen, validate
from ..yaml_files import read_yaml

YAML_SUFFIXES = (".yaml", ".yml")
TICKS_PER_SECOND = {
    **{"ns": 1e9, "us": 1e6, "ms": 1e3, "s": 1.0},
    **{"min": 1 / 60, "h": 1 / 3600, "d": 1 / 86_400},
}
DELIMITERS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}

Names = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    Field(min_length=1),
]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Undescribed(InputError):
    """Files that cannot be read without a description."""


class Description(Frozen):
    name: str | None = None
    files: Names
    kinematics: Names
    loads: Names
    context: Names | None = None  # columns or tags
    tags: str | None = None  # a table with an `episode` column
    columns: Names | None = None  # for files with no header
    units: dict[str, str] = Field(default_factory=dict)
    missing: Names | None = None
    keep_outliers: Names | None = None

    time: str | None = None
    time_unit: str = "s"
    rate_hz: Positive | None = None
    max_gap: Positive | None = None  # in `time_unit`; None: five sample steps

    episode: str | None = None
    episode_samples: Annotated[int, Field(gt=1)] | None = None
    episode_gap: Annotated[int, Field(gt=0)] | None = None  # None: a tenth of an episode
    keep_together: tuple[tuple[str, ...], ...] = ()
    split: Split | None = None

    encoding: str | None = None
    delimiter: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    decimal: Literal[".", ","] | None = None
    header_row: Annotated[int, Field(gt=0)] | None = None
    sheet: str | None = None

    def unit(self, name: str) -> str:
        units = {folded(each): unit for each, unit in self.units.items()}
        return self.units.get(name, units.get(folded(name), ""))

    @field_validator("time_unit")
    @classmethod
    def _known_unit(cls, unit: str) -> str:
        if (plain := folded(unit).replace("μ", "u")) not in TICKS_PER_SECOND:
            raise ValueError(f"choose from {', '.join(TICKS_PER_SECOND)}")
        return plain

    @field_validator("delimiter", mode="before")
    @classmethod
    def _named_delimiter(cls, value: Any) -> Any:
        return (DELIMITERS | {"\\t": "\t"}).get(str(value).lower(), value)

    @field_validator("split", mode="before")
    @classmethod
    def _listed(cls, split: Any) -> Any:
        if not isinstance(split, dict):
            return split
        return {name: [ids] if isinstance(ids, str) else ids for name, ids in split.items()}

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            return name and codecs.lookup(name).name
        except LookupError:
            raise ValueError("not an encoding that Python knows") from None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        used = [*self.kinematics, *self.loads, *filter(None, [self.time, self.episode])]
        for name in used:
            if used.count(name) > 1:
                raise ValueError(f"the column '{name}' is used twice")
            if self.columns and folded(name) not in map(folded, self.columns):
                raise ValueError(unknown("column", name, self.columns))
        for name in self.context or ():
            if name in used:
                raise ValueError(f"the column '{name}' is used twice")
            used.append(name)
        for key, needs in (("max_gap", "time"), ("episode_gap", "episode_samples")):
            if getattr(self, key) and not getattr(self, needs):
                raise ValueError(f"{key} needs {needs}")
        for name in self.units:
            if folded(name) not in map(folded, [*used, *(self.columns or ())]):
                raise ValueError(f"units: {unknown('column', name, used)}")
        return self


def read_description(path: Path) -> Description:
    given = read_yaml(path, typed=False)
    # A key left empty counts as absent; a misspelt one is still refused.
    keys = {k: v for k, v in given.items() if v is not None or k not in Description.model_fields}
    return validate(Description, keys, str(path))


def folded(name: str) -> str:
    """A column name without what varies between savings: case, spacing, a comment mark."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().lstrip("#% \t").split())
