"""`bench predict` and `bench export`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path

from .options import Plugins


def predict(run: Path, file: Path, *, stride: int | None = None, plugin: Plugins = ()) -> None:
    """Forecast along a new recording, and print CSV in physical units.

    Parameters
    ----------
    run
        A run's folder.
    file
        A recording like the training files. It needs only the model's input channels.
    stride
        Samples between forecasts; by default the horizon, so that they join end to end.
    """
    from ..inference.trained import load

    with redirect_stdout(sys.stderr):  # what a model prints must not end up in the CSV
        forecast = load(run, plugin).predict_file(file, stride)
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

    print(f"{onnx}: {export_onnx(load(run, plugin), onnx)}")
