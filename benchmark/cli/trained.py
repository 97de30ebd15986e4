"""`bench predict`, `bench invert` and `bench export`."""

import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from .options import Plugins

Context = Annotated[
    Sequence[str],
    Parameter(
        consume_multiple=True,
        negative=(),
        show_default=False,
        help="NAME=VALUE, for context that the file does not hold.",
    ),
]
Check = Annotated[bool, Parameter(help="Refuse input that looks like other units or another rate.")]


def predict(
    run: Path,
    file: Path,
    *,
    stride: int | None = None,
    context: Context = (),
    check: Check = True,
    plugin: Plugins = (),
) -> None:
    """Forecast along a new recording, and print CSV in physical units.

    Parameters
    ----------
    run
        A run's folder.
    file
        A recording like the training files. It needs only the channels that the model reads.
    stride
        Samples between forecasts; by default the horizon, so that they join end to end.
    """
    from ..inference.trained import load

    with _messages_to_stderr():
        forecast = load(run, plugin, check=check).predict_file(file, stride, _values(context))
    forecast.to_csv(sys.stdout, index=False, lineterminator="\n")


def invert(
    run: Path,
    desired: Path,
    *,
    start: Path | None = None,
    limit: Annotated[Sequence[str], Parameter(negative=(), show_default=False)] = (),
    context: Context = (),
    check: Check = True,
    plugin: Plugins = (),
) -> None:
    """Find smooth kinematics that give the desired loads, and print CSV in physical units.

    Parameters
    ----------
    run
        The folder of a run of the task forward+future.
    desired
        A recording like the training files. It needs only the loads.
    start
        A recording of the kinematics just before. By default the rig starts at rest.
    limit
        CHANNEL=LOW:HIGH, in place of that channel's training range. Repeat it for more channels.
    """
    import pandas as pd

    from ..inference.frames import read_stretch
    from ..inference.invert import require_invertible
    from ..inference.trained import load

    limits = {name: _pair(text) for name, text in _values(limit, "--limit").items()}
    with _messages_to_stderr():
        trained = load(run, plugin, check=check)
        record, data = trained.record, trained.record.data
        require_invertible(record)
        read = partial(read_stretch, trained.predictor, context=_values(context))
        loads = read(desired, data.loads + data.context)
        found = trained.inversion(loads, start and read(start, data.kinematics), limits=limits)
        errors = (f"{c.name} {found.rmse[c.name]:.3g} {c.unit}".strip() for c in data.loads)
        print(
            f"The model expects to miss the loads by an RMSE of {', '.join(errors)}: a "
            f"standardised MSE of {found.mse:.2g}. Its own error comes on top: the validation MSE "
            f"was {record.validation_loss:.2g}."
        )
        found.warn()
    motion = pd.DataFrame(found.kinematics, loads.index, [each.name for each in data.kinematics])
    motion.to_csv(sys.stdout, index=bool(data.rate_hz), lineterminator="\n")


def export(run: Path, *, onnx: Path, plugin: Plugins = ()) -> None:
    """Write a trained model, with its scalers, as ONNX for any batch size.

    Parameters
    ----------
    run
        A run's folder.
    onnx
        The file to write.
    """
    from ..inference.export import export_onnx
    from ..inference.trained import load

    with _messages_to_stderr():
        signature = export_onnx(load(run, plugin), onnx)
    print(f"{onnx}: {signature}")


@contextmanager
def _messages_to_stderr() -> Iterator[None]:
    """What a model prints must not end up in the CSV, and a warning needs no source line."""
    with (
        redirect_stdout(sys.stderr),
        warnings.catch_warnings(action="default", category=UserWarning),
    ):
        warnings.showwarning = lambda message, *_, **__: print(f"Warning: {message}")
        yield


def _values(assignments: Sequence[str], option: str = "--context") -> dict[str, str]:
    from ...protocols.errors import InputError

    for each in (each for each in assignments if "=" not in each):
        raise InputError(f"{option} takes NAME=VALUE (got '{each}')")
    return {name: value for each in assignments for name, _, value in [each.partition("=")]}


def _pair(text: str) -> tuple[float, float]:
    from ...protocols.errors import InputError

    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        raise InputError(f"--limit takes CHANNEL=LOW:HIGH (got '{text}')") from None
    return low, high
