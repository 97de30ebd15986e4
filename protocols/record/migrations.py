"""Bringing stored JSON up to today's format. Nothing else knows of old formats."""

import re
from typing import Any, Final, Literal

from ..errors import InputError
from ..schema import digest

FORMAT: Final = 2
Kind = Literal["record", "plan", "failure", "latency"]


class NewerFormatError(InputError):
    """A later release wrote this file. It is sound, so it is skipped and never replaced."""


def migrate(kind: Kind, stored: dict[str, Any], origin: object) -> dict[str, Any]:
    """A field that a later format added, and whose default suits older files, needs no step."""
    found = stored.get("format", 1)
    if found not in range(1, FORMAT + 1):
        raise NewerFormatError(
            f"{origin} is in format {found}, and this flapbench reads up to format {FORMAT}"
        )
    if found == 1 and kind == "record":
        stored = _record_from_1(stored)
    return stored | {"format": FORMAT}


def _record_from_1(record: dict[str, Any]) -> dict[str, Any]:
    """Format 1 stored no identity, so this is its rule, on its own fields, for ever."""
    record, budget = dict(record), dict(record["train"])
    objective = dict(record.pop("finetune") or {})
    parents = [objective.pop(each) for each in ("pretrained", "surrogate") if objective]
    rate = budget.pop("learning_rate")
    model = [record["model"], record["model_revision"], record["hyperparameters"], rate]
    pairing = digest([record["data"]["fingerprint"], record["split"], record["history"]])[:16]
    setup = digest([pairing, budget, record["trainer_revision"]])[:16]
    variant = digest([model, objective or None, record["tested"]])[:16]
    task, horizon, seed = record["task"], record["horizon"], record["seed"]
    hashed = digest([setup, variant, task, horizon, seed, parents or None])[:12]
    prefix = re.sub(r"[^a-z0-9]+", "-", record["model"]).strip("-")[:32] or "model"
    name = f"{prefix}-{task}-h{horizon}-s{seed}-{hashed}"
    if record["model"] == "flapnet":  # it has since gained a fast path and a penalty
        record["hyperparameters"] = record["hyperparameters"] | {"span": 0, "weight_penalty": 0.0}
    return record | {
        "identity": {"name": name, "pairing": pairing, "setup": setup, "variant": variant},
        "parents": parents,
        "objective": objective or None,
    }
