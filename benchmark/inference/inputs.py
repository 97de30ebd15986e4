"""From what a user passes to the arrays that a model takes, or one message about what is wrong."""

from collections.abc import Collection, Mapping, Sequence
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
Columns = dict[str, NDArray[Any]]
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
        # A text tag may be given as its text, or as its one-hot channels.
        self.context_names = [*_context_names(data), *(c.name for c in data.context if c.value)]

    def windows(
        self, history: Any, future: Any = None, targets: Any = None, context: Any = None
    ) -> NDArray[Any]:
        """(n, steps, inputs), but for the feedback over the horizon, which is left at zero."""
        past, needs = self.record.history, self.needs
        given = self.numbers("history", history, ("n", past), self.inputs)
        if len(needs) == 1 and future is targets is context is None:
            return given
        targets = self.targets_in(history) if targets is None else targets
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
        if context is not None or "context" in needs:
            held = columns_of(history, self.context_names)
            if future is not None:
                held = {
                    name: np.hstack([np.atleast_2d(held[name]), np.atleast_2d(ahead)])
                    for name, ahead in columns_of(future, held).items()
                }
            found = self.context(context, (count, self.steps), held)
            windows[..., width : width + found.shape[-1]] = found
        return windows

    def sequence(self, argument: str, values: Any, context: Any, beside: Any) -> NDArray[Any]:
        """The inputs and the context along one unbroken stretch: (samples, channels).

        The columns of `beside` give what `context` leaves out.
        """
        given = self.numbers(argument, values, ("samples",), self.inputs)
        found = self.context(context, (len(given),), columns_of(beside, self.context_names))
        return np.hstack(
            [given, np.broadcast_to(found, (len(given), found.shape[-1]))], dtype=float
        )

    def targets_in(self, values: Any) -> Any:
        """`values` itself, if the task has feedback and its columns include the targets."""
        if "targets" not in self.needs:
            return None
        names = [each.name for each in self.targets]
        return values if len(columns_of(values, names)) == len(names) else None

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
        kind = "text" if array.dtype.kind in "SU" else array.dtype.name
        hint = f". For one window, pass {argument}[None]" if len(sizes) == 2 else ""
        raise InputError(
            f"{_expected(argument, sizes, channels)}; got {kind} {array.shape}"
            + hint * _fits((1, *array.shape), wanted)
        )

    def context(self, given: Any, sizes: tuple[int, ...], held: Columns) -> NDArray[Any]:
        """An array that broadcasts to (*sizes, context). Constant along the axes that it lacks.

        What is not `given` by name comes from the columns that the other arguments `held`.
        """
        channels = self.record.data.context
        if not channels:
            if given is not None:
                raise InputError(f"{self.record.label} was trained without context: leave it out.")
            return np.empty(0)
        for name in given if isinstance(given, Mapping) else ():
            require_context(self.record.data, name)
        named = columns_of(given, self.context_names)
        if named or given is None or isinstance(given, Mapping):
            columns = [self._context_column(each, held | named, sizes) for each in channels]
            return np.stack(np.broadcast_arrays(*columns), axis=-1)
        axes = min(max(np.ndim(given) - 1, 0), len(sizes))
        array = self.numbers("context", given, sizes[:axes], channels)
        return array.reshape(*sizes[:axes], *[1] * (len(sizes) - axes), len(channels))

    def _context_column(self, channel: Channel, given: Columns, sizes: tuple[int, ...]) -> Physical:
        name = channel.tag if channel.tag and channel.tag in given else channel.name
        if name not in given:
            lacking = (each for each in _context_names(self.record.data) if each not in given)
            example = ", ".join(f"'{each}': …" for each in lacking)
            raise InputError(
                f"{self.record.label} was trained with context. Pass `context={{{example}}}`."
            )
        values = given[name]
        if (1, *values.shape) == sizes:  # the steps of a single window
            values = values[None]
        if values.shape != sizes[: values.ndim]:
            shapes = " or ".join(str(sizes[: axes + 1]) for axes in range(len(sizes)))
            raise InputError(
                f"context '{name}' takes one value, or an array of shape {shapes}; "
                f"got {values.shape}"
            )
        if name != channel.name or values.dtype.kind not in "fiu":
            same = [each for each in self.record.data.context if name in (each.tag, each.name)]
            distinct, places = np.unique(values.astype(str), return_inverse=True)
            coded = np.vstack([tag_samples(same, {name: each}, 1, "context") for each in distinct])
            values = coded[places.reshape(values.shape), same.index(channel)]
        return np.reshape(values, values.shape + (1,) * (len(sizes) - values.ndim))

    def _converted(self, values: Any, axes: int, names: list[str]) -> NDArray[Any]:
        if isinstance(values, str | Path):
            raise TypeError("files are read by predict_file and `bench invert`")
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


def columns_of(values: Any, names: Collection[str]) -> Columns:
    """Those of `names` that a data frame, one of its rows, a mapping or each of a list holds."""
    if not names or type(values) is np.ndarray:
        return {}
    if isinstance(values, list | tuple) and values and columns_of(values[0], names):
        parts = [columns_of(each, names) for each in values]
        shared = [name for name in names if all(name in part for part in parts)]
        return {name: np.stack([part[name] for part in parts]) for name in shared}
    if isinstance(values, Mapping | pd.Series) or column_labels(values):
        return {name: np.asarray(values[name]) for name in names if name in values}
    return {}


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
