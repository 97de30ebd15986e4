"""From what a user passes to the arrays that a model takes, or one message about what is wrong."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...protocols.episodes import Channel, DataInfo
from ...protocols.errors import InputError, unknown
from ...protocols.record import Record, RunSpec, Task
from ...protocols.sources.objects import as_numbers, column_labels
from ...protocols.sources.tags import tag_samples
from .guard import Guard

Physical = NDArray[np.float64]
Sizes = tuple[int | str, ...]  # of an array's leading axes; a name stands for any size


def arguments_of(spec: RunSpec) -> dict[str, tuple[int, tuple[Channel, ...]]]:
    """Those of `predict` that a run takes, each with its steps and its channels."""
    task, inputs = spec.task, getattr(spec.data, spec.task.groups[0])
    arguments = {
        "history": (spec.history, inputs),
        "future": (spec.horizon, inputs if task.future else ()),
        "targets": (spec.history, task.targets(spec.data) if task.feedback else ()),
        "context": (task.steps(spec.history, spec.horizon), spec.data.context),
    }
    return {name: each for name, each in arguments.items() if each[1]}


class Inputs:
    """A data frame or a mapping gives its channels by name, and an array by position."""

    def __init__(self, record: Record, guard: Guard) -> None:
        self.record, self.guard, data = record, guard, record.data
        self.inputs: tuple[Channel, ...] = getattr(data, record.task.groups[0])
        self.targets = record.task.targets(data)
        self.steps = record.task.steps(record.history, record.horizon)
        self.width, self.needs = len(record.task.inputs(data)), arguments_of(record)

    def windows(
        self, history: Any, future: Any = None, targets: Any = None, context: Any = None
    ) -> NDArray[Any]:
        """(n, steps, inputs), but for the feedback over the horizon, which is left at zero."""
        past, needs = self.record.history, self.needs
        given = self.numbers("history", history, ("n", past), self.inputs)
        if len(needs) == 1 and future is targets is context is None:
            return given
        if targets is None and "targets" in needs and has_columns(history, self.targets):
            targets = history
        self.require(future=future, targets=targets)
        count, width = len(given), len(self.inputs)
        windows = np.zeros((count, self.steps, self.width))
        windows[:, :past, :width] = given
        if future is not None:
            sizes = count, self.record.horizon
            windows[:, past:, :width] = self.numbers("future", future, sizes, self.inputs)
        if targets is not None:
            feedback = self.numbers("targets", targets, (count, past), self.targets)
            windows[:, :past, -len(self.targets) :] = feedback
        if context is None and has_columns(history, channels := self.record.data.context):
            parts = [(history, past), (future, self.record.horizon)][: 1 + ("future" in needs)]
            read = [self.numbers("context", each, (count, n), channels) for each, n in parts]
            context = np.concatenate(read, axis=1)
        if context is not None or "context" in needs:
            found = self.context(context, (count, self.steps))
            windows[..., width : width + found.shape[-1]] = found
        return windows

    def sequence(self, argument: str, values: Any, context: Any) -> NDArray[Any]:
        """The inputs and the context along one unbroken stretch: (samples, channels)."""
        given = self.numbers(argument, values, ("samples",), self.inputs)
        if context is None and has_columns(values, self.record.data.context):
            context = values
        found = self.context(context, (len(given),))
        return np.hstack(
            [given, np.broadcast_to(found, (len(given), found.shape[-1]))], dtype=float
        )

    def require(self, **given: Any) -> None:
        """Each of `future` and `targets` is to be given if and only if the task shows it."""
        for name, value in given.items():
            if (value is None) == (name in self.needs):
                suffix, meaning = _MEANINGS[name]
                task = f"{self.record.label} was trained on the task {self.record.task}"
                if value is not None:
                    raise InputError(
                        f"{task}, which never sees {meaning}. Leave out `{name}`, or train with "
                        f"--tasks {Task.named(self.record.task + suffix)}."
                    )
                steps, channels = self.needs[name]
                raise InputError(
                    f"{task}, so it needs {meaning}. Pass `{name}=` with {steps} samples of "
                    f"{_names(channels)} for each window."
                )

    def numbers(
        self, argument: str, values: Any, sizes: Sizes, channels: Sequence[Channel]
    ) -> NDArray[Any]:
        """`values` as an array of shape (*sizes, channels)."""
        array = values
        try:
            if type(values) is not np.ndarray or values.dtype == object:
                array = self._converted(values, len(sizes), [each.name for each in channels])
        except InputError:
            raise
        except (TypeError, ValueError) as error:
            raise InputError(f"{_expected(argument, sizes, channels)}: {error}") from None
        wanted = *sizes, len(channels)
        if array.dtype.kind in "fiub" and _fits(array.shape, wanted):
            return array  # type: ignore[no-any-return]
        if len(sizes) < 2 and _fits((*array.shape, 1), wanted):  # a single channel needs no axis
            return self.numbers(argument, array[..., None], sizes, channels)
        hint = f". For one window, pass {argument}[None]" if len(sizes) == 2 else ""
        raise InputError(
            f"{_expected(argument, sizes, channels)}; got {array.dtype.name} {array.shape}"
            + hint * _fits((1, *array.shape), wanted)
        )

    def context(self, given: Any, sizes: tuple[int, ...]) -> NDArray[Any]:
        """An array that broadcasts to (*sizes, context). Constant along the axes that it lacks."""
        channels = self.record.data.context
        if not channels:
            if given is not None:
                raise InputError(f"{self.record.label} was trained without context: leave it out.")
            return np.empty(0)
        if given is None:
            example = ", ".join(f"'{name}': …" for name in _context_names(self.record.data))
            raise InputError(
                f"{self.record.label} was trained with context. Pass `context={{{example}}}`."
            )
        if isinstance(given, Mapping | pd.Series) or column_labels(given):
            for name in given if isinstance(given, Mapping) else ():
                require_context(self.record.data, name)
            columns = [self._context_column(each, given, sizes) for each in channels]
            return np.stack(np.broadcast_arrays(*columns), axis=-1)
        axes = min(max(np.ndim(given) - 1, 0), len(sizes))
        array = self.numbers("context", given, sizes[:axes], channels)
        return array.reshape(*sizes[:axes], *[1] * (len(sizes) - axes), len(channels))

    def _context_column(self, channel: Channel, given: Any, sizes: tuple[int, ...]) -> Physical:
        if (name := channel.tag or channel.name) not in given:
            raise InputError(f"the context needs a value for '{name}'")
        values = np.asarray(given[name])
        if values.shape != sizes[: values.ndim]:
            shapes = " or ".join(str(sizes[: axes + 1]) for axes in range(len(sizes)))
            raise InputError(
                f"context '{name}' takes one value, or an array of shape {shapes}; "
                f"got {values.shape}"
            )
        if channel.value is not None or values.dtype.kind not in "fiu":
            same = [each for each in self.record.data.context if name in (each.tag, each.name)]
            distinct, places = np.unique(values.astype(str), return_inverse=True)
            coded = np.vstack([tag_samples(same, {name: each}, 1, "context") for each in distinct])
            values = coded[places.reshape(values.shape), same.index(channel)]
        return np.reshape(values, values.shape + (1,) * (len(sizes) - values.ndim))

    def _converted(self, values: Any, axes: int, names: list[str]) -> NDArray[Any]:
        if isinstance(values, str | Path):
            raise TypeError("for a file, use predict_file")
        if axes == 2 and isinstance(values, pd.DataFrame | Sequence):
            windows = [values] if isinstance(values, pd.DataFrame) else values
            return as_numbers([self._converted(each, 1, names) for each in windows])
        if axes == 0 and isinstance(values, pd.Series) and isinstance(values.index[0], str):
            values = dict(values)
        if isinstance(values, Mapping):
            return np.stack([_named(values, name) for name in names], axis=-1)
        if isinstance(values, pd.DataFrame):
            self.guard.check_clock(values)
        return as_numbers(values, names)


_MEANINGS = {
    "future": ("+future", "the inputs over the horizon"),
    "targets": ("+feedback", "the targets' own history"),
}


def require_context(data: DataInfo, name: str) -> None:
    if name not in _context_names(data):
        raise InputError(unknown("context", name, _context_names(data)))


def _context_names(data: DataInfo) -> list[str]:
    return list(dict.fromkeys(each.tag or each.name for each in data.context))


def has_columns(frames: Any, channels: Sequence[Channel]) -> bool:
    """Whether a data frame, or the first of several, has a column for each of some `channels`."""
    first = frames[0] if isinstance(frames, list | tuple) and frames else frames
    return bool(channels) and {each.name for each in channels} <= {*column_labels(first)}


def _named(values: Mapping[Any, Any], name: str) -> NDArray[Any]:
    if name not in values:
        raise ValueError(unknown("channel", name, map(str, values)))
    return as_numbers(values[name])


def _fits(shape: tuple[int, ...], wanted: Sizes) -> bool:
    if len(shape) != len(wanted):
        return False
    return shape[1:] == wanted[1:] and (shape[0] == wanted[0] or isinstance(wanted[0], str))


def _names(channels: Sequence[Channel]) -> str:
    return ", ".join(each.name for each in channels)


def _expected(argument: str, sizes: Sizes, channels: Sequence[Channel]) -> str:
    shape = ", ".join(map(str, [*sizes, len(channels)])) + "," * (not sizes)
    return f"`{argument}` takes numbers of shape ({shape}) with the channels {_names(channels)}"
