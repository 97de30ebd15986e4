"""A trained model with its scalers as one ONNX file."""

import contextlib
import io
import logging
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from ...models import stock_torch
from ...protocols.errors import InputError
from ...protocols.writing import write_atomically
from .trained import Trained

TOLERANCE = 1e-4  # of each output channel's spread
# Beyond this many spreads from zero, float32 cannot hold a channel to the tolerance.
FLOAT32_OFFSET = 100


class Physical(nn.Module):
    def __init__(self, trained: Trained) -> None:
        super().__init__()
        self.model = trained.model
        self.inputs, self.outputs = (
            torch.tensor([each.mean, each.std], dtype=torch.float64) for each in trained.scalers
        )
        offset = max((mean / std).abs().max() for mean, std in (self.inputs, self.outputs))
        self.dtype = torch.float64 if offset > FLOAT32_OFFSET else torch.float32

    def forward(self, history: Tensor) -> Tensor:
        (mean, std), (target_mean, target_std) = (
            self.inputs.to(self.dtype),
            self.outputs.to(self.dtype),
        )
        forecast: Tensor = self.model(((history - mean) / std).float())
        return torch.addcmul(target_mean, forecast.to(self.dtype), target_std)


def export_onnx(trained: Trained, path: Path) -> str:
    """Write the file only if ONNX Runtime agrees with `predict`. Returns its signature."""
    label = trained.record.label
    if not all(map(find_spec, ["onnxscript", "onnxruntime"])):
        raise InputError("export needs ONNX: install flapbench with its [onnx] extra.")
    if path.exists() and path.suffix != ".onnx":
        raise InputError(f"{path}: exists and is not an .onnx file, so it is left as it is.")
    if reason := getattr(trained.model, "not_exportable", None):
        raise InputError(f"{label} cannot be exported: {reason}")
    physical = Physical(trained).eval()
    mean, std = physical.inputs
    noise = torch.randn(
        7, trained.record.history, len(mean), generator=torch.Generator().manual_seed(0)
    )
    sample = (noise * std + mean).to(physical.dtype)
    try:
        content = _convert(physical, sample[:2])
        gap = max(_disagreement(trained, content, batch) for batch in (sample[:1], sample))
    except Exception as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(f"{label} cannot be exported for any batch size: {cause}") from error
    if not gap <= TOLERANCE:
        raise InputError(
            f"{label} is not exported: in ONNX it differs by {gap:.2g} of a channel's spread"
        )
    write_atomically(path, content)
    inputs, outputs = (", ".join(each.name for each in side) for side in trained.channels)
    return (
        f"history (batch, {trained.record.history}, [{inputs}]) -> "
        f"forecast (batch, {trained.record.horizon}, [{outputs}]), {sample.numpy().dtype}"
    )


def _convert(physical: Physical, sample: Tensor) -> bytes:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with (
        stock_torch(),
        warnings.catch_warnings(action="ignore"),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        program = torch.onnx.export(
            physical,
            (sample,),
            input_names=["history"],
            output_names=["forecast"],
            dynamic_shapes=({0: "batch"},),
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of this installation
    return bytes(program.model_proto.SerializeToString())


def _disagreement(trained: Trained, content: bytes, history: Tensor) -> float:
    import onnxruntime

    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    (forecast,) = session.run(None, {"history": history.numpy()})
    return float((np.abs(forecast - trained.predict(history)) / trained.scalers[1].std).max())
