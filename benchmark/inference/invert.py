"""Kinematics for desired loads, in physical units, and what to expect of them."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...protocols.errors import InputError, unknown
from ...protocols.record import Record, Task
from .forecast import Scaled
from .free_run import free_runs
from .inputs import Inputs, Physical
from .predictor import Predictor
from .spline_search import SplineSearch

Limits = Mapping[str, tuple[float, float]]
# A request is out of reach if it is missed by this MSE, beyond twice the model's own,
MISSED = 0.05
BEYOND = 1.5  # or if it goes this many times as far from the mean as any training load


@dataclass(frozen=True, eq=False)
class Inversion:
    kinematics: Physical  # (samples, kinematics)
    loads: Physical  # (samples, loads): what the model expects them to give
    rmse: dict[str, float]  # of those against the desired loads, by channel
    mse: float  # the same over all channels, standardised
    out_of_reach: str | None  # the reason, if the request is

    def warn(self) -> None:
        if self.out_of_reach:
            message = f"the desired loads are out of reach: {self.out_of_reach}"
            warnings.warn(message, stacklevel=3)


def require_invertible(record: Record) -> None:
    if record.task != Task.FORWARD_FUTURE or record.model == "mean" or not record.motion:
        raise InputError(
            f"{record.label} on the task {record.task} cannot be inverted. That takes a model of "
            "the loads given the kinematics up to the same instant, and without feedback: "
            "bench run --models flapnet --tasks forward+future --horizons 1"
        )


def invert(
    inputs: Inputs,
    predictor: Predictor,
    desired: Any,
    start: Any,
    context: Any,
    limits: Limits,
    guess: Any,
) -> Inversion:
    record, shape = inputs.record, predictor.shape
    require_invertible(record)
    assert record.motion
    columns = record.task.columns(record.data)
    kinematics, loads = map(predictor.scaler.of_columns, (columns.inputs, columns.targets))
    wanted = inputs.numbers("desired", desired, ("samples",), inputs.targets)
    if not (np.abs(wanted) < np.finfo(np.float32).max).all() or not len(wanted):
        raise InputError("`desired` needs at least one sample, and every value must be finite")
    start = np.array([kinematics.mean]) if start is None else start
    given = inputs.numbers("start", start, ("samples",), inputs.inputs)
    if not len(given):
        raise InputError("`start` needs at least one sample: the motion before the desired loads")
    count, width = len(wanted), given.shape[1]
    ahead = inputs.sequence("desired", np.tile(given[-1], (count, 1)), context, desired)
    if guess is not None:
        ahead[:, :width] = inputs.numbers("guess", guess, (count,), inputs.inputs)
    before = np.hstack([given, np.tile(ahead[0, width:], (len(given), 1))])
    samples = np.vstack(
        [predictor.standardised(before, "`start`"), predictor.standardised(ahead, "the request")]
    )
    target, bounds = loads.scale(wanted), _bounds(predictor, inputs, limits)
    search = SplineSearch(
        forecast=predictor.forecast,
        steps=shape.history,
        prior=record.motion,
        model_error=record.validation_loss,
        samples=samples,
        desired=target,
        limits=(bounds - kinematics.mean) / kinematics.std,
        from_guess=guess is not None,
    )
    found = search.solve()
    samples[-count:, :width] = found
    stretch = samples, np.zeros((len(given), shape.outputs), np.float32)
    expected = free_runs(predictor.forecast, shape, [stretch])[0][-count:]
    errors = np.square(expected - target, dtype=float).mean(axis=0)
    return Inversion(
        kinematics=kinematics.unscale(found).clip(*bounds),
        loads=loads.unscale(expected),
        rmse=dict(zip(shape.output_names, (np.sqrt(errors) * loads.std).tolist(), strict=True)),
        mse=float(errors.mean()),
        out_of_reach=_out_of_reach(predictor, target, errors),
    )


def _bounds(predictor: Predictor, inputs: Inputs, limits: Limits) -> Physical:
    """(2, kinematics): the training range, but where `limits` says otherwise."""
    ranges, names = predictor.guard.ranges, [each.name for each in inputs.inputs]
    bounds = predictor.scaler.unscale(np.array([ranges.low, ranges.high]))[:, : len(names)]
    if not isinstance(limits, Mapping):
        raise InputError(f"`limits` maps a channel to its bounds, as in {{'{names[0]}': (-1, 1)}}")
    for name, pair in limits.items():
        if name not in names:
            raise InputError(f"limits: {unknown('channel', name, names)}")
        if (
            np.shape(pair) != (2,)
            or np.asarray(pair).dtype.kind not in "fi"
            or not pair[0] < pair[1]
        ):
            raise InputError(f"limits: '{name}' takes a low and a higher number (got {pair})")
        bounds[:, names.index(name)] = pair
    return bounds


def _out_of_reach(predictor: Predictor, desired: Scaled, errors: Physical) -> str | None:
    record, names = predictor.record, predictor.shape.output_names
    reach = predictor.guard.reach[list(record.task.columns(record.data).targets)]
    beyond = np.abs(desired).max(axis=0) / reach
    if beyond.max() > BEYOND:
        return (
            f"'{names[beyond.argmax()]}' goes {beyond.max():.1f} times as far from its mean as in "
            "the training data, where the model knows nothing"
        )
    if not errors.mean() < MISSED + 2 * record.validation_loss:
        return (
            f"the best smooth motion found within the limits misses '{names[errors.argmax()]}' by "
            f"{errors.max() ** 0.5:.2g} standard deviations"
        )
    return None
