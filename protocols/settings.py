"""A protocol: the history length, the split, the training budget and each model's settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PlainValidator, model_validator
from pydantic_core import to_jsonable_python

from .errors import InputError, unknown
from .schema import Frozen, validate
from .yaml_files import parse_yaml, read_yaml

PRESETS = {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.yaml"))}
MAX_HISTORY = 16_384
MAX_HORIZON = 4_096
MAX_FOLDS = 1_000


def _no_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    return value


def _folds(value: Any) -> str | int:
    text = str(value).casefold()
    if text != "auto" and not (text.isdecimal() and 1 <= int(text) <= MAX_FOLDS):
        raise ValueError(f"give auto, or a number of folds from 1 to {MAX_FOLDS}")
    return text if text == "auto" else int(text)


Whole = Annotated[int, BeforeValidator(_no_boolean)]
Count = Annotated[Whole, Field(gt=0)]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_no_boolean)]
Rate = Annotated[Weight, Field(gt=0)]
Share = Annotated[Weight, Field(lt=1)]
Section = Annotated[dict[str, Any], BeforeValidator(lambda value: {} if value is None else value)]
TestFold = Annotated[str, Field(pattern=r"^(never|[0-9]{1,4})$")]


class SplitSettings(Frozen):
    validation: Annotated[Share, Field(gt=0)] = 0.1
    test: Annotated[Share, Field(gt=0)] = 0.1
    seed: Annotated[Whole, Field(ge=0)] = 42
    folds: Annotated[Literal["auto"] | int, PlainValidator(_folds)] = 1  # 1 is a single split
    hold_out: str | None = None  # a tag; each of its values is then the test set of one fold

    @model_validator(mode="after")
    def _leaves_training_data(self) -> Self:
        if self.validation + self.test >= 1:
            raise ValueError("validation and test together must be less than 1")
        return self


class TrainSettings(Frozen):
    """Training ends at `max_steps`, at `max_epochs` or when `patience` runs out."""

    # "auto" also finds each model's learning rate, and stops when training no longer helps.
    schedule: Literal["fixed", "auto"] = "fixed"
    max_steps: Count | None = None
    max_epochs: Count | None = None
    patience: Count | None = None  # validations without a new best
    batch_size: Count = 64
    learning_rate: Rate | None = None  # None: each model's own
    warmup: Share = 0.05
    weight_decay: Weight = 0.01
    clip_norm: Rate | None = 1.0
    validations: Count | None = None  # evenly spaced over the budget; None: after each epoch
    validation_windows: Count | None = None  # a fixed subsample; None: all

    @model_validator(mode="after")
    def _has_an_end(self) -> Self:
        if self.max_steps is None and self.max_epochs is None:
            raise ValueError("set max_steps or max_epochs")
        return self


class FineTuneSettings(Frozen):
    """Further training of a stored run. The `train` budget caps it too."""

    steps: Count = 300
    spectral_share: Share = 0.25  # of the steps, before the whole model trains
    rate_factor: Rate = 0.1  # of the pretraining learning rate
    force_weight: Weight = 0.05
    smoothness_weight: Weight = 0.0


class Tuned(Frozen):
    """What `bench tune` saw, as digests under the fold that may test them, or under `never`."""

    data: Annotated[str, BeforeValidator(str)]
    folds: Count
    models: tuple[dict[str, Section], ...] = ()  # each fold's own settings, by label
    recordings: Count
    names: dict[TestFold, str]  # of recordings
    samples: dict[TestFold, str]  # of episodes


class Protocol(Frozen):
    name: str
    history: Annotated[Count, Field(le=MAX_HISTORY)] = 256
    split: SplitSettings = SplitSettings()
    train: TrainSettings
    rate_factor: Rate = 1.0  # of each model's default learning rate, which suits `quick`
    finetune: FineTuneSettings = FineTuneSettings()
    # By label: hyperparameters, `learning_rate`, and `model` if the label is not a model's name.
    models: dict[str, Section] = Field(default_factory=dict)
    tuned: Tuned | None = None


def load_protocol(source: str | Path, overrides: Mapping[str, Any] | None = None) -> Protocol:
    """A preset or a YAML file, then overrides such as `{"train.max_steps": 200}`.

    A file changes the preset that it names under `base`, which is `quick` by default.
    """
    settings = _read(source)
    protocol = validate(Protocol, settings, str(source))
    for key, value in (overrides or {}).items():
        settings = _assign(settings, key, _plain(key, value))
    return validate(Protocol, settings, "--set") if overrides else protocol


def check_horizons(*horizons: int) -> None:
    if wrong := [each for each in horizons if not 1 <= each <= MAX_HORIZON]:
        raise InputError(f"a horizon is from 1 to {MAX_HORIZON} samples (got {wrong[0]})")


def parse_overrides(assignments: list[str]) -> dict[str, Any]:
    """`KEY=VALUE` texts, each value read as YAML."""
    overrides = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not (key and equals and text):
            raise InputError(f"--set {assignment}: write KEY=VALUE, as in train.max_steps=200")
        overrides[key] = parse_yaml(
            text, f"--set {key}", typed=key not in ("name", "split.hold_out")
        )
    return overrides


def _read(source: str | Path) -> dict[str, Any]:
    if preset := PRESETS.get(str(source).casefold()):
        return {"name": preset.stem, **read_yaml(preset)}
    path = Path(source).expanduser()
    if not path.suffix and not path.is_file():
        raise InputError(f"{unknown('protocol', str(source), PRESETS)} Or give a YAML file.")
    changes = read_yaml(path) | {"name": read_yaml(path, typed=False).get("name") or path.stem}
    base = str(changes.pop("base", None) or "quick")
    if base.casefold() not in PRESETS:
        raise InputError(f"{path}: {unknown('base', base, PRESETS)}")
    settings = _read(base)
    for key, value in changes.items():
        # A section left empty changes nothing; a misspelt one is still refused.
        if value is not None or key not in Protocol.model_fields:
            settings = _assign(settings, key, value)
    return settings


def _plain(key: str, value: Any) -> Any:
    """NumPy's values become Python's. Other objects cannot be part of a run's identity."""
    try:
        return to_jsonable_python(value, fallback=lambda other: other.tolist())
    except (AttributeError, TypeError, ValueError):
        raise InputError(f"{key}: give a number, text, boolean or list (got {value!r})") from None


def _assign(settings: dict[str, Any], key: str, value: Any) -> dict[str, Any]:
    for part in reversed(key.split(".")):
        value = {part: value}
    return dict(_merge(settings, value))


def _merge(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return old | {key: _merge(old.get(key), value) for key, value in new.items()}
