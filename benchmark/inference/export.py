"""A trained model with its scalers as one ONNX file."""

import contextlib
import io
import logging
import warnings
from collections.abc import Mapping
from copy import copy
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from ...models import Shape, stock_torch
from ...protocols.errors import InputError
from ...protocols.record import RunSpec
from ...protocols.writing import write_atomically
from .inputs import arguments_of

if TYPE_CHECKING:
    from .trained import Trained

TOLERANCE = 1e-4  # of each output channel's spread
# Beyond this many spreads from zero, float32 cannot hold a channel to the tolerance.
FLOAT32_OFFSET = 100


class NotExportableError(Exception):
    """The message is the reason."""


class InUnits(nn.Module):
    """`predict` as a module. It takes a list of the arguments that the task needs."""

    def __init__(self, model: nn.Module, spec: RunSpec, shape: Shape) -> None:
        super().__init__()
        self.model, self.shape, self.needs = model, shape, arguments_of(spec)
        self.inputs = torch.tensor([shape.input_mean, shape.input_std], dtype=torch.float64)
        self.outputs = torch.tensor([shape.output_mean, shape.output_std], dtype=torch.float64)
        offset = max((mean / std).abs().max() for mean, std in (self.inputs, self.outputs))
        self.dtype = torch.float64 if offset > FLOAT32_OFFSET else torch.float32
        self.eval()

    def forward(self, arguments: list[Tensor]) -> Tensor:
        given = dict(zip(self.needs, arguments, strict=True))
        parts = [torch.cat([given[name] for name in ("history", "future") if name in given], 1)]
        if "context" in given:
            parts.append(given["context"])
        if (targets := given.get("targets")) is not None:
            parts.append(torch.cat([targets, targets[:, -1:].expand(-1, self.shape.future, -1)], 1))
        mean, std = self.inputs.to(self.dtype)
        forecast: Tensor = self.model(((torch.cat(parts, 2) - mean) / std).float())
        mean, std = self.outputs.to(self.dtype)
        return torch.addcmul(mean, forecast.to(self.dtype), std)

    def example(self, batch: int) -> dict[str, Any]:
        """For each argument, an array of noise with the training data's means and spreads."""
        shape, (mean, std), generator = self.shape, self.inputs, torch.Generator().manual_seed(0)
        noise = torch.randn(batch, shape.history, shape.inputs, generator=generator) * std + mean
        past, width = shape.history - shape.future, len(self.needs["history"][1])
        feedback = shape.inputs - len(shape.feedback)
        parts = {
            "history": noise[:, :past, :width],
            "future": noise[:, past:, :width],
            "targets": noise[:, :past, feedback:],
            "context": noise[..., width:feedback],
        }
        return {name: parts[name].to(self.dtype).contiguous().numpy() for name in self.needs}

    def to_onnx(self) -> bytes:
        """A graph for any batch size, with inputs named as the arguments, checked against torch."""
        if not all(map(find_spec, ["onnxscript", "onnxruntime"])):
            raise NotExportableError("install flapbench with its [onnx] extra")
        if reason := getattr(self.model, "not_exportable", None):
            raise NotExportableError(reason)
        try:
            content = _convert(self)
            session = onnx_session(content)
            gap = max(_disagreement(self, session, self.example(batch)) for batch in (1, 7))
        except Exception as error:
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            raise NotExportableError(f"it has no graph for every batch size. {cause}") from error
        if not gap <= TOLERANCE:
            raise NotExportableError(f"in ONNX it differs by {gap:.2g} of a channel's spread")
        return content


def to_onnx(trained: "Trained") -> bytes:
    try:
        return _in_units(trained).to_onnx()
    except NotExportableError as error:
        raise InputError(f"{trained.record.label} cannot be exported: {error}") from error


def export_onnx(trained: "Trained", path: Path) -> str:
    """Write the file, and return its signature."""
    if path.exists() and path.suffix != ".onnx":
        raise InputError(f"{path}: exists and is not an .onnx file, so it is left as it is.")
    write_atomically(path, to_onnx(trained))
    module, forecast = _in_units(trained), (trained.record.horizon, trained.inputs.targets)
    *inputs, output = (
        f"{name} (batch, {steps}, [{', '.join(each.name for each in channels)}])"
        for name, (steps, channels) in (module.needs | {"forecast": forecast}).items()
    )
    return f"{', '.join(inputs)} -> {output}, {str(module.dtype).removeprefix('torch.')}"


def onnx_session(content: bytes) -> Any:
    """On one CPU thread."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


def _in_units(trained: "Trained") -> InUnits:
    return InUnits(trained.predictor.model, trained.record, trained.predictor.shape)


def _convert(module: InUnits) -> bytes:
    arguments = list(map(torch.from_numpy, module.example(2).values()))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with (
        stock_torch(),
        warnings.catch_warnings(action="ignore"),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        program = torch.onnx.export(
            module,
            (arguments,),
            input_names=list(module.needs),
            output_names=["forecast"],
            dynamic_shapes=([{0: "batch"}] * len(arguments),),
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of this installation
    return bytes(program.model_proto.SerializeToString())


def _disagreement(module: InUnits, session: Any, arguments: Mapping[str, Any]) -> float:
    """With the model as `predict` runs it: on its own kernels, and scaled in float64."""
    exact = copy(module)
    exact.dtype = torch.float64
    with torch.inference_mode():
        expected = exact([torch.from_numpy(each).double() for each in arguments.values()])
    (forecast,) = session.run(None, arguments)
    return float(((torch.from_numpy(forecast) - expected).abs() / module.outputs[1]).max())
