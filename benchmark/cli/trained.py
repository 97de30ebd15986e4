"""`bench predict` and `bench export`."""

import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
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


def _values(assignments: Sequence[str]) -> dict[str, object]:
    from ...protocols.errors import InputError

    for each in (each for each in assignments if "=" not in each):
        raise InputError(f"--context takes NAME=VALUE (got '{each}')")
    return {name: value for each in assignments for name, _, value in [each.partition("=")]}
