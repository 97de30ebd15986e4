"""The YAML file that says where a user's recordings are and what their columns mean."""

import codecs
import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache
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
_CODE = r"(?i)[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf)"

Names = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    Field(min_length=1),
]
Finite = Annotated[float, Field(allow_inf_nan=False)]
Positive = Annotated[Finite, Field(gt=0)]
Offset = Annotated[Finite | str, Field(union_mode="left_to_right")]  # seconds, or a tag's name


class Undescribed(InputError):
    """Files that cannot be read without a description."""


class Unsettled(InputError):
    """Files that can be read in more than one way. `keys` would settle it, as is most likely."""

    def __init__(self, message: str, **keys: Any) -> None:
        super().__init__(message)
        self.keys = keys


class Description(Frozen):
    name: str | None = None
    simulated: bool = False
    files: Names
    kinematics: Names
    loads: Names
    context: Names | None = None  # columns or tags
    tags: str | None = None  # a table with an `episode` column
    columns: Names | tuple[tuple[str, ...], ...] | None = (
        None  # for files with no header; one list, or one a pattern
    )
    units: dict[str, str] = Field(default_factory=dict)
    missing: Names | None = None
    keep_outliers: Names | None = None
    unwrap: Names | None = None
    periods: dict[str, Annotated[Finite, Field(ge=0)]] = Field(default_factory=dict)

    time: str | Names | None = None
    time_unit: str | Names = "s"  # one, or one for each clock, or one for each pattern
    offset_s: dict[str, Offset] | Literal["start"] | None = None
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
    data_row: Annotated[int, Field(gt=0)] | None = None
    sheet: str | None = None

    @property
    def clocks(self) -> tuple[str, ...]:
        return _several(self.time)

    @property
    def delimiters(self) -> list[str]:
        return [self.delimiter] if self.delimiter else list(DELIMITERS.values())

    @property
    def column_names(self) -> tuple[str, ...]:
        return tuple(name for each in self.columns or () for name in _several(each))

    @property
    def missing_numbers(self) -> list[float]:
        return [float(each) for each in self.missing or () if re.fullmatch(_CODE, each)]

    def channel_columns(self, tags: Collection[str]) -> list[str]:
        """The names of all channels, less the context that comes from `tags`."""
        context = [name for name in self.context or () if name not in tags]
        return [*self.kinematics, *self.loads, *context]

    def for_pattern(self, index: int) -> Self:
        """The description of the files that one of the patterns matches."""
        update: dict[str, Any] = {}
        if self.columns and not isinstance(self.columns[0], str):
            update["columns"] = self.columns[index]
        if len(self.clocks) == 1 < len(_several(self.time_unit)):
            update["time_unit"] = self.time_unit[index]
        return self.model_copy(update=update)

    def unit_of(self, clock: str) -> str | None:
        """The stated unit of a clock's stamps, if any."""
        units = _several(self.time_unit) if "time_unit" in self.model_fields_set else [None]
        return units[self.clocks.index(clock) % len(units)]

    def unit(self, name: str) -> str:
        units = {folded(each): unit for each, unit in self.units.items()}
        return self.units.get(name, units.get(folded(name), ""))

    @field_validator("time_unit")
    @classmethod
    def _known_unit(cls, given: str | Names) -> str | Names:
        units = tuple(folded(unit).replace("μ", "u") for unit in _several(given))
        if not set(units) <= set(TICKS_PER_SECOND):
            raise ValueError(f"choose from {', '.join(TICKS_PER_SECOND)}")
        return units if len(units) > 1 else units[0]

    @field_validator("offset_s", mode="before")
    @classmethod
    def _named_offset(cls, given: Any) -> Any:
        if not isinstance(given, dict | None) and given != "start":
            raise ValueError("give `start`, or say what to shift, as in {loads: -0.012}")
        return given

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
        channels = [*self.kinematics, *self.loads, *(self.context or ())]
        used = [*channels, *dict.fromkeys(self.clocks), *filter(None, [self.episode])]
        for name in used:
            if used.count(name) > 1:
                raise ValueError(f"the column '{name}' is used twice")
            listed = folded(name) in map(folded, self.column_names) or name in (self.context or ())
            if self.columns and isinstance(self.columns[0], str) and not listed:
                raise ValueError(unknown("column", name, self.column_names))
        if len(_several(self.time_unit)) not in (
            1,
            len(self.clocks if self.clocks[1:] else self.files),
        ):
            raise ValueError("time_unit: give one, or one for each clock or each pattern")
        if (
            self.columns
            and not isinstance(self.columns[0], str)
            and len(self.columns) != len(self.files)
        ):
            raise ValueError("columns: give one list, or one for each pattern")
        for key, needs in (("max_gap", "time"), ("episode_gap", "episode_samples")):
            if getattr(self, key) and not getattr(self, needs):
                raise ValueError(f"{key} needs {needs}")
        others = {
            "units": [*used, *self.column_names],
            "offset_s": [*self.clocks, "kinematics", "loads"],
        }
        for key in ("units", "offset_s", "keep_outliers", "unwrap", "periods"):
            known = [*channels, *others.get(key, ())]
            for name in () if (given := getattr(self, key)) == "start" else given or ():
                same = folded(name) in map(folded, known) if key == "units" else name in known
                # One of several channels that a name stands for begins with that name.
                if not same and not any(
                    re.match(rf"{re.escape(each)}[ _]", name) for each in channels
                ):
                    raise ValueError(f"{key}: {unknown('column', name, known)}")
        return self


def _several(given: str | tuple[str, ...] | None) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else given or ()


def read_description(path: Path) -> Description:
    given = read_yaml(path, typed=False)
    # A key left empty counts as absent; a misspelt one is still refused.
    keys = {k: v for k, v in given.items() if v is not None or k not in Description.model_fields}
    return validate(Description, keys, str(path))


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """A column name without what varies between savings: case, spacing, a comment mark."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().lstrip("#% \t").split())
