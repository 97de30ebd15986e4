"""BCS-GRU against variants of itself, each a change of its settings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..sweep.jobs import Job
from ..sweep.sweep import Sweep
from ..sweep.variants import resolve

Changes = Mapping[str, Mapping[str, Any]]  # by label

VARIANTS: Changes = {
    "Unrestricted fusion": {"fusion": True},
    "Unbounded residual": {"bound": False, "scale": "none", "gate": False},
    "Multi-band": {"bands": 3},
    "Two layers": {"layers": 2},
}
REMOVALS: Changes = {
    "No bound": {"bound": False},
    "No channel scale": {"scale": "step"},
    "No step scale": {"scale": "channel"},
    "No gate": {"gate": False},
}


def ablation_jobs(
    sweep: Sweep, seeds: Sequence[int], variants_at: Sequence[int], removals_at: Sequence[int]
) -> list[Job]:
    """The paper's variants and the removals at their horizons, beside GRU and the whole model."""
    gru, whole = resolve(["gru", "bcs-gru"], sweep.protocol)

    def jobs(changes: Changes, horizons: Sequence[int]) -> list[Job]:
        ablated = [
            replace(whole, label=label, hyperparameters={**whole.hyperparameters, **settings})
            for label, settings in changes.items()
        ]
        return sweep.jobs([gru, whole, *ablated], ["inverse"], horizons, seeds, "ablation")

    return jobs(VARIANTS, variants_at) + jobs(REMOVALS, removals_at)
