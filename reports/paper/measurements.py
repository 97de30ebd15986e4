"""What the paper's studies measure on stored runs, beyond each run's own record."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from ...protocols.record import EpisodeErrors, Run, Scores

Grid = NDArray[np.float64]  # (steps, channels)

# What turns a state into loads: the surrogate that fine-tuning used, the other seeds' forward GRUs,
# the forward TCN, the simulator, or that surrogate on an ordinary window of measured states.
Scorer = Literal["surrogate", "other-seeds", "tcn", "physics", "standalone"]


class ForceErrors(BaseModel, frozen=True):
    """Of the loads that a scorer gives for one run's states, on the test episodes."""

    scores: Scores
    episodes: tuple[EpisodeErrors, ...]


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """A BCS-GRU's test forecasts as base + correction, in standardised units."""

    run: Run
    mismatch: float  # the largest |base + correction − output|
    base_mse: float
    final_mse: float
    gate_range: tuple[float, float]
    correction_range: tuple[float, float]
    scale: Grid
    gate: Grid  # the mean
    correction: Grid  # the mean absolute value
    ratio: Grid  # that, over the base's mean absolute value
    alignment: Grid  # the cosine, over windows, between the correction and target − base
    # The window whose base MSE is nearest the median, and the sample of its first forecast.
    episode: str
    start: int
    example_target: Grid
    example_base: Grid
    example_correction: Grid
