"""The measured wing data: its published file names, and how to know it by its content."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ..episodes import Channel, Episode
from .catalogue.cache import cache_folder, is_published
from .formats.array_files import read_arrays

NAME, LOADS_FILE = "flapping-wing", "forces_prssm.pt"
MAT_VARIABLES = {"kinematics": "ds_pos", "loads": "ds_y_raw"}
PT_PREFIXES = {"kinematics": "kinematics", "loads": "forces"}

KINEMATICS = tuple(Channel(name=name, unit="rad") for name in ("stroke", "deviation", "pitch"))
LOADS = (
    *(Channel(name=name, unit="N") for name in ("Fx", "Fy")),
    *(Channel(name=name, unit="N·mm") for name in ("Mx", "My", "Mz")),
)

# Of the measured kinematics: each angle's spread, then the RMS of each eighth of the episodes.
_SUMMARY = (
    *(0.794837, 0.269768, 0.717820),
    *(0.627459, 0.631177, 0.648175, 0.626587, 0.627120, 0.664427, 0.629691, 0.654959),
)


def has_measured_kinematics(episodes: Sequence[Episode]) -> bool:
    """Whether the shapes are the paper's and the kinematics the measured ones, up to rounding."""
    shapes = {(*each.kinematics.shape, each.loads.shape[1], each.cuts) for each in episodes}
    if len(episodes) != 548 or shapes != {(470, 3, 5, ())}:
        return False
    angles = np.stack([each.kinematics for each in episodes], dtype=np.float64)
    eighths = [np.sqrt(np.square(part).mean()) for part in np.array_split(angles, 8)]
    return bool(np.allclose([*angles.std(axis=(0, 1)), *eighths], _SUMMARY, rtol=0, atol=2e-6))


def has_published_loads(episodes: Sequence[Episode], files: Iterable[Path]) -> bool:
    """Whether the loads equal the published file's, which is one of `files` or in the cache."""
    for path in [*files, cache_folder(NAME) / LOADS_FILE]:
        if is_published(path, NAME, LOADS_FILE):
            published = read_arrays(path)["data"]
            error = np.abs(np.stack([each.loads for each in episodes]) - published)
            return bool((error <= 1e-6 * np.abs(published).max(axis=(0, 1))).all())
    return False
