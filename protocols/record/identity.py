"""The hashes that say which runs are the same, and which may be compared.

They are computed once, when a run is planned, and stored. A record is never hashed again.
"""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from ..schema import Frozen, digest

# Any other training setting is hashed only away from its default, so adding one renames no run.
ALWAYS_HASHED = (
    *("max_steps", "max_epochs", "patience", "batch_size", "warmup", "weight_decay"),
    *("clip_norm", "validations", "validation_windows"),
)


class Identity(Frozen):
    name: str  # the run's folder: a prefix that is valid on any file system, and the hash
    pairing: str  # equal for runs on the same test windows or folds, given task and horizon
    setup: str  # equal for runs that may share a table: the same pairing and training budget
    variant: str  # equal for runs of one model with the same code and settings


def identify(spec: Mapping[str, Any]) -> Identity:
    """From the fields of a `RunSpec`."""
    fold, train = spec["fold"], spec["train"]
    split = fold.splits if fold else spec["split"].model_dump()
    pairing = digest([spec["data"].fingerprint, split, spec["history"]])[:16]
    setup = digest([pairing, _budget(train), spec["trainer_revision"]])[:16]
    rate = None if spec["find_rate"] else train.learning_rate
    model = spec["model"], spec["model_revision"]
    variant = variant_of(*model, spec["hyperparameters"], rate, spec["objective"], spec["tested"])
    cell = [spec["task"], spec["horizon"], spec["seed"]]
    hashed = [setup, variant, *cell, spec["parents"] or None]
    words = [_slug(spec["model"])[:32] or "model", _slug(spec["task"]), "h{1}-s{2}".format(*cell)]
    if fold:
        # Settings that were tuned fold by fold still make one row of a table.
        variant = digest([model, fold.settings])[:16] if fold.settings else variant
        hashed += [fold.index, variant]
        words += [f"f{fold.index}"]
    if not spec["split"].test:
        words += ["refit"]
    name = "-".join([*words, digest(hashed)[:12]])
    return Identity(name=name, pairing=pairing, setup=setup, variant=variant)


def variant_of(
    model: str,
    revision: str,
    hyperparameters: Mapping[str, Any],
    learning_rate: float | None,
    objective: Mapping[str, Any] | None = None,
    tested: bool = True,
) -> str:
    """`learning_rate` is None if training finds it."""
    # A built-in model gains a setting as None, which leaves it off. A plugin's source is hashed.
    if revision.isdecimal():
        hyperparameters = {k: v for k, v in hyperparameters.items() if v is not None}
    return digest([[model, revision, hyperparameters, learning_rate], objective, tested])[:16]


def _budget(train: BaseModel) -> dict[str, Any]:
    changed = train.model_dump(exclude_defaults=True, exclude={"learning_rate"})
    return train.model_dump(include=set(ALWAYS_HASHED)) | changed


def _slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text).strip("-")
