"""A stored run as a model that works in physical units."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray
from torch import nn

from ...models.plugins.loading import load_plugins
from ...models.registry import Adapter, adapters
from ...protocols.episodes import Channel
from ...protocols.errors import InputError
from ...protocols.record import Record, Run
from ...protocols.scaling import Scaler
from ...protocols.sources import read_recording
from ...protocols.sources.objects import as_numbers
from ..store import WEIGHTS, model_files, read_run
from ..store.runs import RECORD
from ..training.setup import rebuild
from ..training.windows import EVALUATION_BATCH


@dataclass(frozen=True, eq=False)
class Trained:
    record: Record
    model: nn.Module  # in evaluation mode, on standardised values

    @property
    def channels(self) -> list[tuple[Channel, ...]]:
        """The inputs and the outputs."""
        task, data = self.record.task, self.record.data
        return [task.inputs(data), task.targets(data)]

    @property
    def scalers(self) -> list[Scaler]:
        """For the inputs and for the outputs."""
        columns, scaler = self.record.task.columns(self.record.data), self.record.scalers.joined
        return [scaler.of_columns(columns.window), scaler.of_columns(columns.targets)]

    def predict(self, history: ArrayLike | Sequence[pd.DataFrame]) -> NDArray[np.float64]:
        """(n, history, inputs) -> (n, horizon, outputs), both in physical units.

        A data frame is one window, and its columns are taken by name.
        """
        windows, (inputs, outputs) = self._windows(history), self.channels
        scale, unscale = self.scalers[0].scale, self.scalers[1].unscale
        forecasts = np.empty((len(windows), self.record.horizon, len(outputs)))
        for first in range(0, len(windows), EVALUATION_BATCH):
            batch = np.ascontiguousarray(scale(windows[first : first + EVALUATION_BATCH]))
            if not np.isfinite(batch).all():
                window, sample, channel = np.argwhere(~np.isfinite(batch))[0]
                raise InputError(
                    f"window {first + window}, sample {sample}, channel "
                    f"'{inputs[channel].name}': the value is not finite"
                )
            with torch.inference_mode():
                forecast = self.model(torch.from_numpy(batch))
            forecasts[first : first + len(batch)] = unscale(forecast.numpy())
        return forecasts

    def _windows(self, history: Any) -> NDArray[Any]:
        names = [each.name for each in self.channels[0]]
        expected = (
            f"predict takes numbers of shape (n, {self.record.history}, {len(names)}) with the "
            f"channels {', '.join(names)}"
        )
        if isinstance(history, str | Path):
            raise InputError(f"{expected}; for a file, use predict_file")
        history = [history] if isinstance(history, pd.DataFrame) else history
        try:
            if isinstance(history, Sequence):
                history = [as_numbers(window, names) for window in history]
            windows = as_numbers(history)
        except (TypeError, ValueError) as error:
            raise InputError(f"{expected}: {error}") from None
        shape = self.record.history, len(names)
        if windows.shape[1:] != shape or windows.dtype.kind not in "fiub":
            hint = ". For one window, pass history[None]" if windows.shape == shape else ""
            raise InputError(f"{expected}; got {windows.dtype.name} {windows.shape}{hint}")
        return windows

    def predict_file(self, path: str | Path, stride: int | None = None) -> pd.DataFrame:
        """A row per forecast sample of a recording that is read as the training files were.

        Windows are `stride` apart, by default the horizon. The last one of each unbroken stretch
        ends with it, and so forecasts what follows.
        """
        record, (_, outputs) = self.record, self.channels
        stride = record.horizon if stride is None else stride
        if not isinstance(stride, int | np.integer) or stride < 1:
            raise InputError(f"the stride must be a whole number of 1 or more (got {stride!r})")
        recording = read_recording(
            Path(path).expanduser(), record.data, record.task.inputs(record.data)
        )
        edges = 0, *recording.cuts, len(recording.samples)
        pieces = [piece for piece in map(range, edges, edges[1:]) if len(piece) >= record.history]
        if not pieces:
            raise InputError(
                f"{path}: the model needs {record.history} unbroken samples, and the longest "
                f"stretch has {np.diff(edges).max()}"
            )
        lasts: list[int] = []
        forecasts = []
        for piece in pieces:
            skip = (len(piece) - record.history) % stride
            samples = recording.samples[piece.start + skip : piece.stop]
            windows = np.lib.stride_tricks.sliding_window_view(samples, record.history, axis=0)
            forecasts.append(self.predict(windows[::stride].transpose(0, 2, 1)))
            lasts.extend(piece[skip + record.history - 1 :: stride])
        last, step = (
            np.repeat(lasts, record.horizon),
            np.tile(np.arange(record.horizon) + 1, len(lasts)),
        )
        place: dict[str, ArrayLike] = {"sample": last + step, "step": step}
        if record.data.rate_hz:
            times = last / record.data.rate_hz if recording.times is None else recording.times[last]
            place = {"time_s": np.round(times + step / record.data.rate_hz, 9), **place}
        values = np.concatenate(forecasts).reshape(len(last), -1)
        names = [each.name for each in outputs]
        return pd.concat([pd.DataFrame(place), pd.DataFrame(values, columns=names)], axis=1)


def load(run: str | Path, plugins: str | Path | Iterable[str | Path] = ()) -> Trained:
    """Open a run's folder, after checking every file. A plugin's model needs its `plugins`."""
    folder = Path(run).expanduser()
    if not any((folder / name).is_file() for name in (RECORD, WEIGHTS)):
        raise InputError(f"{folder}: not a run. Give one of the folders in results/runs.")
    load_plugins([plugins] if isinstance(plugins, str | Path) else plugins or ())
    return revive(read_run(folder))


def revive(run: Run) -> Trained:
    record = run.record
    return Trained(record, rebuild(adapter_of(run), record, record.scalers, model_files(run)).model)


def adapter_of(run: Run) -> Adapter:
    """The registered model, provided that its code is what trained this run."""
    record, adapter = run.record, adapters.get(run.record.model)
    copy = f"plugin/{record.plugin}"
    # A class from a notebook has no source to compare.
    unverifiable = record.plugin and not any(name.startswith("plugin/") for name in record.files)
    # Format 1 left a plugin's settings files, the part after the point, out of its revision.
    versions = (adapter.version, adapter.version.partition(".")[0]) if adapter else ()
    if adapter and (record.model_revision in versions or unverifiable):
        return adapter
    if not record.plugin:
        raise InputError(
            f"{run.folder}: this flapbench lacks revision {record.model_revision} of {record.model}"
        )
    state = "has changed since" if adapter else "is not loaded"
    advice = f" A copy is stored: --plugin {run.folder / copy}" if copy in record.files else ""
    raise InputError(
        f"{run.folder}: the model '{record.model}' comes from the plugin {record.plugin}, which "
        f"{state}. Give it with --plugin, or `plugins=` in Python.{advice}"
    )
