"""A trained model with its scalers as one ONNX file."""

import contextlib
import io
import logging
import warnings
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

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


class NotExportableError(InputError):
    """The message is the reason."""


class InUnits(nn.Module):
    """`predict` as a module. It takes the arguments that the run needs, in their order."""

    def __init__(self, trained: Trained) -> None:
        super().__init__()
        self.model, self.names = trained.model, list(trained.inputs.needs)
        shape = trained.predictor.shape
        inputs = torch.tensor([shape.input_mean, shape.input_std], dtype=torch.float64)
        outputs = torch.tensor([shape.output_mean, shape.output_std], dtype=torch.float64)
        offset = max((mean / std).abs().max() for mean, std in (inputs, outputs))
        self.dtype = torch.float64 if offset > FLOAT32_OFFSET else torch.float32
        self.inputs, self.outputs, self.held = (
            inputs.to(self.dtype),
            outputs.to(self.dtype),
            shape.future,
        )

    def forward(self, arguments: list[Tensor]) -> Tensor:
        given = dict(zip(self.names, arguments, strict=True))
        parts = [torch.cat([given[name] for name in ("history", "future") if name in given], 1)]
        if "context" in given:
            parts.append(given["context"])
        if (targets := given.get("targets")) is not None:
            parts.append(torch.cat([targets, targets[:, -1:].expand(-1, self.held, -1)], 1))
        (mean, std), (target_mean, target_std) = self.inputs, self.outputs
        forecast: Tensor = self.model(((torch.cat(parts, 2) - mean) / std).float())
        return torch.addcmul(target_mean, forecast.to(self.dtype), target_std)


def export_onnx(trained: Trained, path: Path) -> str:
    """Write the file only if ONNX Runtime agrees with `predict`. Returns its signature."""
    if path.exists() and path.suffix != ".onnx":
        raise InputError(f"{path}: exists and is not an .onnx file, so it is left as it is.")
    try:
        content = to_onnx(trained)
    except NotExportableError as error:
        raise InputError(f"{trained.record.label} cannot be exported: {error}") from error
    write_atomically(path, content)
    forecast = {"forecast": (trained.record.horizon, trained.inputs.targets)}
    *inputs, output = (
        f"{name} (batch, {steps}, [{', '.join(each.name for each in channels)}])"
        for name, (steps, channels) in (trained.inputs.needs | forecast).items()
    )
    return f"{', '.join(inputs)} -> {output}, {str(InUnits(trained).dtype).removeprefix('torch.')}"


def to_onnx(trained: Trained) -> bytes:
    """A graph for any batch size that agrees with `predict`, with inputs named as its arguments."""
    if not all(map(find_spec, ["onnxscript", "onnxruntime"])):
        raise NotExportableError("export needs ONNX: install flapbench with its [onnx] extra.")
    if reason := getattr(trained.model, "not_exportable", None):
        raise NotExportableError(reason)
    module, many = InUnits(trained).eval(), example_arguments(trained, 7)
    try:
        content = _convert(module, [torch.from_numpy(each[:2]) for each in many.values()])
        session = onnx_session(content)
        one = {name: each[:1] for name, each in many.items()}
        gap = max(_disagreement(trained, session, each) for each in (one, many))
    except Exception as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise NotExportableError(f"it has no graph for every batch size. {cause}") from error
    if not gap <= TOLERANCE:
        raise NotExportableError(f"in ONNX it differs by {gap:.2g} of a channel's spread")
    return content


def example_arguments(trained: Trained, batch: int) -> dict[str, Any]:
    """Noise with the training data's means and spreads, for each input of the graph."""
    random, dtype, record = np.random.default_rng(0), InUnits(trained).dtype, trained.record
    arguments = {}
    for name, (steps, channels) in trained.inputs.needs.items():
        scaler = record.scalers.joined.of_columns([*map(record.data.channels.index, channels)])
        noise = scaler.unscale(random.standard_normal((batch, steps, len(channels))))
        arguments[name] = torch.from_numpy(noise).to(dtype).numpy()
    return arguments


def onnx_session(content: bytes) -> Any:
    """On one CPU thread."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


def _convert(module: InUnits, arguments: list[Tensor]) -> bytes:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with (
        stock_torch(),
        warnings.catch_warnings(action="ignore"),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        program = torch.onnx.export(
            module,
            (arguments,),
            input_names=module.names,
            output_names=["forecast"],
            dynamic_shapes=([{0: "batch"}] * len(arguments),),
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of this installation
    return bytes(program.model_proto.SerializeToString())


def _disagreement(trained: Trained, session: Any, arguments: Mapping[str, Any]) -> float:
    (forecast,) = session.run(None, arguments)
    expected = trained.predictor(trained.inputs.windows(**arguments), checked=False)
    return float((np.abs(forecast - expected) / trained.predictor.output_std).max())
