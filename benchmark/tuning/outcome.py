"""What a search comes to: a table, and a protocol file for `bench run`."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from ...models.registry import canonical
from ...protocols.errors import InputError
from ...protocols.files import read_text
from ...protocols.schema import digest
from ...protocols.tuned import remember
from ...protocols.writing import write_atomically
from ...reports import Cell, Table
from ...reports.captions import budget, count, data_name, listed
from ...reports.table import number
from ..sweep.sweep import Sweep
from ..sweep.variants import settings_by_label
from .trials import Grid, Tuning, fold_settings


def tuning_table(sweep: Sweep, tunings: Sequence[Tuning], grid: Grid) -> Table:
    folded = len(sweep.dataset.splits) > 1

    def row(tuning: Tuning) -> tuple[Cell, ...]:
        losses = tuning.trials[0].loss, tuning.best.loss
        return (
            Cell(tuning.variant.label),
            *[number(tuning.fold)] * folded,
            number(sum(math.isinf(trial.loss) for trial in tuning.trials)),
            *(number(loss if math.isfinite(loss) else None, "#.3g") for loss in losses),
            Cell(listed(f"{name}={value}" for name, value in tuning.chosen.items())),
        )

    tasks, horizons, seeds = (listed(dict.fromkeys(axis)) for axis in grid)
    runs = len(tunings[0].jobs(sweep, grid))
    mean = f"The geometric mean of {runs} runs. " if runs > 1 else ""
    return Table(
        "tuning",
        f"Validation MSE before and after tuning: {data_name(sweep.dataset.info)}",
        f"{mean}{count(len(tunings[0].trials), 'trial')} for each model{' and fold' * folded}. "
        f"Task {tasks}; horizon {horizons}; seed {seeds}. Protocol {sweep.protocol.name}: "
        f"{budget(sweep.protocol.train)}. The best of many trials is optimistic: compare models "
        "with bench run.",
        ("Model", *["Fold"] * folded, "Failed trials", "Before", "After", "Best settings"),
        tuple(map(row, tunings)),
    )


def tuned_protocol(sweep: Sweep, tunings: Sequence[Tuning]) -> dict[str, Any]:
    """All of the protocol but its name, with the best settings and the episodes that chose them."""
    protocol, dataset = sweep.protocol, sweep.dataset
    models = settings_by_label(protocol)
    folds = [fold_settings(protocol, fold) for fold in range(len(dataset.splits))]
    for tuning in tunings:
        label, model = canonical(tuning.variant.label), tuning.variant.adapter.name
        if label != model:
            models.setdefault(label, {})["model"] = model
        folds[tuning.fold].setdefault(label, {}).update(tuning.chosen)
    if len(folds) == 1:
        for label, chosen in folds.pop().items():
            models[label] = models.get(label, {}) | chosen
    tuned = remember(dataset.episodes, dataset.splits, folds, protocol.tuned)
    changes = {"history": dataset.history, "models": models, "tuned": tuned}
    return protocol.model_copy(update=changes).model_dump(mode="json", exclude={"name"})


def check_target(path: Path, search: Any) -> None:
    """`search` tells one search from another. Only the same one may replace its file."""
    if not path.parent.is_dir():
        raise InputError(f"--write {path}: there is no folder {path.parent}")
    if path.exists() and (text := read_text(path)) != _headed(text.partition("\n")[2], search):
        raise InputError(
            f"{path} exists and is not what this search wrote: remove it or choose another --write"
        )


def write_protocol(path: Path, protocol: dict[str, Any], search: Any) -> None:
    check_target(path, search)  # the file may have appeared during the search
    write_atomically(path, _headed(yaml.safe_dump(protocol, sort_keys=False), search).encode())


def _headed(text: str, search: Any) -> str:
    return f"# Written by bench tune ({digest([search, text])[:16]}).\n{text}"
