"""A stored run as a model that works in physical units."""

import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from torch import nn

from ...models.plugins.loading import load_plugins
from ...models.registry import Adapter, adapters
from ...protocols.episodes import Episodes
from ...protocols.errors import InputError
from ...protocols.record import Record, Run, Task
from ...protocols.scaling import Scaler
from ...protocols.sources import load_data
from ..store import WEIGHTS, model_files, read_run
from ..store.runs import RECORD
from ..training.setup import rebuild
from .frames import along_file, on_test_episodes
from .free_run import free_runs
from .guard import Guard
from .inputs import Inputs, Physical
from .invert import Inversion, Limits, invert
from .predictor import Predictor
from .stream import Stream


class Trained:
    """Every method takes and gives physical units.

    Input may be arrays, tensors or data frames, whose columns are taken by name. Data with context
    needs `context=`: a mapping from each name to its value, or an array with a column for each.
    """

    def __init__(self, record: Record, model: nn.Module, check: bool = True) -> None:
        self.record = record
        guard = Guard(record, check)
        self.inputs, self.predictor = Inputs(record, guard), Predictor(record, model, guard)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, as for another process, prepares its own fast path."""
        return Trained, (self.record, self.predictor.model, self.predictor.guard.strict)

    @property
    def model(self) -> nn.Module:
        """In evaluation mode, on standardised values. Forecasts follow any change to it."""
        return self.predictor.release()

    @property
    def scalers(self) -> list[Scaler]:
        """For `model`'s inputs and for its outputs."""
        columns, scaler = self.record.task.columns(self.record.data), self.record.scalers.joined
        return [scaler.of_columns(columns.window), scaler.of_columns(columns.targets)]

    def predict(
        self, history: Any, future: Any = None, targets: Any = None, context: Any = None
    ) -> Physical:
        """(n, history, inputs) -> (n, horizon, outputs). A data frame is one window.

        A `+future` task also takes the `future` inputs, (n, horizon, inputs), and a `+feedback`
        task the `targets` during the history, (n, history, outputs).
        """
        return self.predictor(self.inputs.windows(history, future, targets, context))

    def predict_file(
        self,
        path: str | Path,
        stride: int | None = None,
        context: Mapping[str, object] | None = None,
    ) -> pd.DataFrame:
        """A row per forecast sample of a recording that is read as the training files were.

        Windows are `stride` apart, by default the horizon. The last one of each unbroken stretch
        ends with it, and so forecasts what follows, unless the task reads the future inputs.
        """
        return along_file(self.predictor, Path(path).expanduser(), stride, context)

    def predictions(self, data: Any) -> pd.DataFrame:
        """A row for each forecast value of each test window. `data` is what the run was given.

        The columns are episode, sample, step, channel, measured and predicted.
        """
        episodes = data if isinstance(data, Episodes) else load_data(data)
        return on_test_episodes(self.predictor, episodes)

    def stream(self, context: Any = None) -> Stream:
        """For a control loop: `push` each new sample, and get what `predict` would give."""
        return Stream(self.inputs, self.predictor, context)

    def free_run(self, inputs: Any, initial: Any = None, context: Any = None) -> Physical:
        """(samples, inputs) and any number of first targets -> (samples, outputs).

        The result starts with `initial`. All feedback after that is the model's own output. If it
        blows up, there is a warning, and the rest is NaN.
        """
        record, predictor = self.record, self.predictor
        if not record.task.future:
            raise InputError(
                f"a free run feeds the model the inputs as they come, and the task {record.task} "
                f"never sees them. Train with --tasks {Task.named(f'{record.task}+future')}."
            )
        samples = self.inputs.sequence("inputs", inputs, context, beside=inputs)
        columns = self.inputs.targets
        if initial is None and record.task.feedback:
            raise InputError(f"the task {record.task} needs the first targets: pass `initial`.")
        first = np.empty((0, len(columns)))
        if initial is not None and np.size(initial):
            first = self.inputs.numbers("initial", initial, ("samples",), columns)
        if len(first) > len(samples):
            raise InputError(f"`initial` has {len(first)} samples, and `inputs` {len(samples)}")
        if len(first) == len(samples):
            return first.astype(float)
        targets = record.task.columns(record.data).targets
        stretch = (
            predictor.standardised(samples, "`inputs`"),
            predictor.standardised(first, "`initial`", targets),
        )
        (scaled,) = free_runs(predictor.forecast, predictor.shape, [stretch])
        run = self.scalers[1].unscale(scaled)
        run[: len(first)] = first
        for sample in np.flatnonzero(np.isnan(run[:, 0]))[:1]:
            warnings.warn(f"the free run blew up at sample {sample}; the rest is NaN", stacklevel=2)
        return run

    def invert(self, desired: Any, start: Any = None, **options: Any) -> Physical:
        """The kinematics of `inversion`, with a warning if the request is out of reach."""
        found = self.inversion(desired, start, **options)
        found.warn()
        return found.kinematics

    def inversion(
        self,
        desired: Any,
        start: Any = None,
        *,
        context: Any = None,
        limits: Limits | None = None,
        guess: Any = None,
    ) -> Inversion:
        """Smooth kinematics for the `desired` (samples, loads), and the error to expect.

        They continue `start`, (any number of samples, kinematics), or else a rig at rest at the
        training mean. They stay within the training range, or a channel's (low, high) in `limits`.
        The search may begin from a `guess`, such as an inverse model's, (samples, kinematics).
        """
        return invert(self.inputs, self.predictor, desired, start, context, limits or {}, guess)


def load(
    run: str | Path, plugins: str | Path | Iterable[str | Path] = (), *, check: bool = True
) -> Trained:
    """Open a run's folder, after checking every file. A plugin's model needs its `plugins`.

    With `check=False`, the model accepts input that looks like other units or another rate.
    """
    folder = Path(run).expanduser()
    if not any((folder / name).is_file() for name in (RECORD, WEIGHTS)):
        raise InputError(f"{folder}: not a run. Give one of the folders in results/runs.")
    load_plugins([plugins] if isinstance(plugins, str | Path) else plugins or ())
    stored = read_run(folder)
    if stored.record.study == "tuning":
        warnings.warn(
            f"{folder} is a trial of `bench tune`: one of the settings tried, and never tested. "
            "results.csv names the runs with the settings that were chosen.",
            stacklevel=2,
        )
    return Trained(stored.record, load_model(stored), check)


def load_model(run: Run) -> nn.Module:
    """In evaluation mode, on standardised values."""
    return rebuild(adapter_of(run), run.record, run.record.scalers, model_files(run)).model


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
        # The migration turns off whatever a built-in model has gained since an earlier revision.
        if adapter and record.model_revision in map(str, range(adapter.revision)):
            return adapter
        raise InputError(
            f"{run.folder}: this flapbench lacks revision {record.model_revision} of {record.model}"
        )
    state = "has changed since" if adapter else "is not loaded"
    advice = f" A copy is stored: --plugin {run.folder / copy}" if copy in record.files else ""
    raise InputError(
        f"{run.folder}: the model '{record.model}' comes from the plugin {record.plugin}, which "
        f"{state}. Give it with --plugin, or `plugins=` in Python.{advice}"
    )
