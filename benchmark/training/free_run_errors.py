"""Scoring the free run of a `+future` model over the test episodes."""

from itertools import groupby
from math import ceil

import numpy as np

from ...protocols.dataset import Prepared
from ...protocols.metrics import score_channels
from ...protocols.partition import Piece
from ...protocols.record import Example, FreeRun, FreeRunErrors
from ...protocols.scaling import Scaler
from ..inference.forecast import Scaled, forecast_with
from ..inference.free_run import free_runs
from .forecaster import Forecaster
from .setup import shape_of

# An unbroken stretch after its initial samples: what was measured, and the free run.
Stretch = tuple[Piece, Scaled, Scaled]


def score_free_run(
    forecaster: Forecaster, data: Prepared, device: str, example_points: int
) -> FreeRun | None:
    """None if no test episode outlasts the targets that start a free run."""
    spec = forecaster.spec
    columns = spec.task.columns(spec.data)
    initial = spec.history if spec.data.free_run_start is None else spec.data.free_run_start
    pieces = [each for each in data.test.pieces if each.samples > initial]
    if not pieces:
        return None
    rows = [data.test.samples[each.offset : each.offset + each.samples] for each in pieces]
    runs = free_runs(
        forecast_with(forecaster.model.eval(), device),
        shape_of(spec, data.scalers),
        [(r[:, columns.inputs + columns.context], r[:initial, columns.targets]) for r in rows],
    )
    stretches = [
        (piece._replace(start=piece.start + initial), row[initial:, columns.targets], run[initial:])
        for piece, row, run in zip(pieces, rows, runs, strict=True)
    ]
    scaler = data.scalers.joined.of_columns(columns.targets)
    episodes = groupby(stretches, key=lambda each: each[0].episode)
    piece, measured, predicted = max(stretches, key=lambda each: each[0].samples)
    sound = int(np.isfinite(predicted[:, 0]).sum())
    stride = max(1, ceil(sound / example_points))
    return FreeRun(
        initial=initial,
        episodes=tuple(_errors(episode, list(parts), scaler) for episode, parts in episodes),
        example=Example(
            episode=piece.episode,
            start=piece.start,
            stride=stride,
            measured=scaler.unscale(measured[:sound:stride]).tolist(),
            predicted=scaler.unscale(predicted[:sound:stride]).tolist(),
        ),
    )


def _errors(episode: str, stretches: list[Stretch], scaler: Scaler) -> FreeRunErrors:
    samples = np.concatenate([piece.start + np.arange(len(run)) for piece, _, run in stretches])
    measured = np.concatenate([each for _, each, _ in stretches])
    missed = np.concatenate([each for _, _, each in stretches]) - measured
    for first in samples[np.isnan(missed[:, 0])][:1].tolist():
        return FreeRunErrors(episode=episode, samples=len(samples), channels=(), blew_up_at=first)
    physical = scaler.unscale(measured)
    moments = np.stack([physical.mean(axis=0), physical.var(axis=0)])
    channels = score_channels(missed[:, None], scaler.std, moments)
    return FreeRunErrors(episode=episode, samples=len(samples), channels=channels)
