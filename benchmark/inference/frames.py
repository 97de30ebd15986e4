"""Forecasts along whole recordings, as pandas tables."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from ...protocols.episodes import Channel, DataInfo, Episodes, Samples
from ...protocols.errors import InputError
from ...protocols.record import Record
from ...protocols.sources import Recording, read_recording
from .inputs import Physical, require_context
from .predictor import Predictor

SLOWEST_SHARE = 0.45  # of the slowest training file's rate: half, less a clock's error


def read_file(
    predictor: Predictor,
    path: Path,
    channels: Sequence[Channel],
    context: Mapping[str, object] | None,
) -> Recording:
    """As the training files were read, provided that this makes up few more samples than then."""
    data = predictor.record.data
    for name in context or ():
        require_context(data, name)
    try:
        recording = read_recording(path, _described_for(path, data), channels, context)
    except InputError as error:
        if advice := _why_needed(str(error), channels, predictor.record):
            raise InputError(f"{str(error).rstrip('.')}. {advice}") from None
        raise
    slowest = min(filter(None, [data.recorded_hz, data.rate_hz]), default=0)
    if (recording.recorded_hz or slowest) < SLOWEST_SHARE * slowest:
        predictor.guard.check_rate(recording.recorded_hz, slowest, str(path))
    return recording


def _described_for(path: Path, data: DataInfo) -> DataInfo:
    """What `bench invert` and `bench predict` print is plain CSV, whatever the rig's files are."""
    if not (data.clocks and path.is_file()):
        return data
    with path.open(errors="replace") as file:
        header = file.readline(10_000).strip().casefold().split(",")
    if header[0] != "time_s" or any(each.casefold() in header for each in data.clocks):
        return data
    plain: dict[str, object] = {"files": "*", "time": "time_s"}
    for group in ("kinematics", "loads", "context"):
        plain[group] = [each.name for each in getattr(data, group) if not each.tag]
    return data.model_copy(update={"description": plain, "joined_hz": None})


def _why_needed(error: str, channels: Sequence[Channel], record: Record) -> str:
    """If the column that a file lacks is not one of the task's plain inputs, what to do."""
    for each in channels:
        name = each.tag or each.name
        if f"unknown column '{name}'" in error or f"a value for the tag '{name}'" in error:
            if each in record.data.context:
                return f"If it is constant, give it with --context {name}=VALUE."
            if record.task.feedback and each in record.task.targets(record.data):
                return f"The task {record.task} also reads the targets' own history."
    return ""


def read_stretch(
    predictor: Predictor, path: Path, channels: Sequence[Channel], context: Mapping[str, object]
) -> pd.DataFrame:
    """One unbroken stretch, indexed by `time_s` if the rate is known."""
    recording, rate_hz = (
        read_file(predictor, path, channels, context),
        predictor.record.data.rate_hz,
    )
    if recording.cuts:
        raise InputError(f"{path}: has a dropout or missing value at sample {recording.cuts[0]}")
    frame = pd.DataFrame(recording.samples, columns=[each.name for each in channels])
    if rate_hz:
        first = 0 if recording.times is None else recording.times[0]
        frame.index = pd.Index(np.round(first + np.arange(len(frame)) / rate_hz, 9), name="time_s")
    return frame


def along_file(
    predictor: Predictor, path: Path, stride: int | None, context: Mapping[str, object] | None
) -> pd.DataFrame:
    record, steps = predictor.record, predictor.shape.history
    data, stride = record.data, record.horizon if stride is None else stride
    if not isinstance(stride, int | np.integer) or stride < 1:
        raise InputError(f"the stride must be a whole number of 1 or more (got {stride!r})")
    recording = read_file(predictor, path, record.task.inputs(data), context)
    predictor.standardised(recording.samples, str(path))
    pieces = _pieces(recording.cuts, len(recording.samples))
    if (longest := max(map(len, pieces))) < steps:
        raise InputError(
            f"{path}: the model needs {steps} unbroken samples, and the longest stretch has "
            f"{longest}"
        )
    starts = [each[(len(each) - steps) % stride :] for each in pieces]
    last, step, forecasts = _forecasts(predictor, recording.samples, starts, stride)
    place: dict[str, ArrayLike] = {"sample": last + step, "step": step}
    if data.rate_hz:
        times = last / data.rate_hz if recording.times is None else recording.times[last]
        place = {"time_s": np.round(times + step / data.rate_hz, 9), **place}
    names = list(predictor.shape.output_names)
    return pd.concat([pd.DataFrame(place), pd.DataFrame(forecasts, columns=names)], axis=1)


def on_test_episodes(predictor: Predictor, episodes: Episodes) -> pd.DataFrame:
    record, info = predictor.record, episodes.info
    same = info.fingerprint == record.data.fingerprint
    own, trained = ([each.name for each in data.channels] for data in (info, record.data))
    if own != trained and not same:
        raise InputError(
            f"{info.name} has the channels {', '.join(own)}, and the run was trained on "
            f"{', '.join(trained)}"
        )
    if not record.split.test:
        raise InputError(f"{record.label} was trained on all episodes, so it has none to test on.")
    by_id, columns = {each.id: each for each in episodes.items}, record.task.columns(record.data)
    for id in (each for each in record.split.test if each not in by_id):
        raise InputError(
            f"{info.name} lacks the run's test episode '{id}'. Give the data that it was trained "
            f"on, {record.data.name}; for a new recording, use predict_file."
        )
    if not same:
        predictor.guard.check_rate(info.rate_hz, record.data.rate_hz, info.name)
    ids, names, frames = pd.Index(record.split.test), pd.Index(predictor.shape.output_names), []
    for code, id in enumerate(ids):
        samples = by_id[id].samples
        inputs = samples[:, columns.window]
        if not same:
            predictor.standardised(inputs, f"{info.name}, episode '{id}'")
        # Every forecast needs its measured values, even where the model reads no future.
        unread = record.horizon - predictor.shape.future
        pieces = [range(p.start, p.stop - unread) for p in _pieces(by_id[id].cuts, len(samples))]
        last, step, forecasts = _forecasts(predictor, inputs, pieces, 1)
        frame = {
            "episode": pd.Categorical.from_codes(np.full(forecasts.size, code), ids),
            "sample": (last + step).repeat(len(names)),
            "step": step.repeat(len(names)),
            "channel": pd.Categorical.from_codes(np.indices(forecasts.shape)[1].ravel(), names),
            "measured": samples[last + step][:, columns.targets].astype(float).ravel(),
            "predicted": forecasts.ravel(),
        }
        frames.append(pd.DataFrame(frame))
    return pd.concat(frames, ignore_index=True)


def _pieces(cuts: tuple[int, ...], samples: int) -> list[range]:
    return list(map(range, (0, *cuts), (*cuts, samples)))


def _forecasts(
    predictor: Predictor, inputs: Samples, pieces: list[range], stride: int
) -> tuple[NDArray[np.intp], NDArray[np.intp], Physical]:
    """For each forecast sample: the last sample of its history, its step from 1, and its values."""
    shape = predictor.shape
    lasts: list[int] = []
    forecasts = [np.empty((0, shape.horizon, shape.outputs))]
    for piece in (each for each in pieces if len(each) >= shape.history):
        windows = sliding_window_view(inputs[piece.start : piece.stop], shape.history, axis=0)
        forecasts.append(predictor(windows[::stride].transpose(0, 2, 1), checked=False))
        lasts += piece[predictor.record.history - 1 : len(piece) - shape.future : stride]
    last = np.repeat(np.array(lasts, np.intp), shape.horizon)
    step = np.tile(np.arange(shape.horizon) + 1, len(lasts))
    return last, step, np.concatenate(forecasts).reshape(-1, shape.outputs)
