"""Forecasts of a single window by ONNX Runtime, where it is installed.

On one window, most models spend their time in Python and in torch's dispatch. `bench export` takes
seconds, too long to wait for here, so this uses torch's tracing exporter, which takes a fraction of
one. A trace fixes every branch that it takes, so this is only for built-in models that have none.
"""

import io
import warnings
from importlib.util import find_spec
from math import inf
from threading import Lock
from typing import Any

import numpy as np
import torch
from torch import nn

from ...models import Shape, stock_torch
from ...protocols.record import Record
from .export import onnx_session
from .free_run import Forecast, Scaled

# The longest horizon at which ONNX Runtime beats each model's own kernels.
TRACED: dict[str, float] = {
    **dict.fromkeys(["gru", "bcs-gru", "tcn", "itransformer", "patchtst", "flapnet"], inf),
    **dict.fromkeys(["seq2seq", "seq2seq-asl"], 4),
}


def one_window_forecast(record: Record, model: nn.Module, shape: Shape) -> Forecast | None:
    """None if torch is the better way, or the only one."""
    if record.plugin or shape.horizon > TRACED.get(record.model, 0):
        return None
    if not all(map(find_spec, ["onnx", "onnxruntime"])):
        return None
    return _bound(onnx_session(_traced(model, shape)), shape)


def _traced(model: nn.Module, shape: Shape) -> bytes:
    import onnx
    from torch.onnx import utils

    file, window = io.BytesIO(), (1, shape.history, shape.inputs)
    # Without gradients, torch's transformer layers would take a path that has no ONNX form.
    with stock_torch(), torch.inference_mode(False), warnings.catch_warnings(action="ignore"):
        utils.register_custom_op_symbolic("aten::mT", _swap_last_axes, 13)
        utils.register_custom_op_symbolic("aten::unfold", _unfold_last_axis, 13)
        torch.onnx.export(model, (torch.zeros(window),), file, dynamo=False)  # type: ignore[arg-type]
    traced = onnx.load_from_string(file.getvalue())
    for node in traced.graph.node:
        if node.op_type == "Pad" and not node.input[-1]:
            node.input.pop()  # an empty input keeps it from being merged into a convolution
    return bytes(traced.SerializeToString())


def _bound(session: Any, shape: Shape) -> Forecast:
    """Arrays that stay bound to the session spare each call its checks and allocations."""
    window = np.zeros((1, shape.history, shape.inputs), np.float32)
    found = np.zeros((1, shape.horizon, shape.outputs), np.float32)
    binding, lock = session.io_binding(), Lock()
    (source,), (result,) = session.get_inputs(), session.get_outputs()
    binding.bind_input(source.name, "cpu", 0, np.float32, window.shape, window.ctypes.data)
    binding.bind_output(result.name, "cpu", 0, np.float32, found.shape, found.ctypes.data)

    def forecast(windows: Scaled) -> Scaled:
        with lock:
            window[...] = windows
            session.run_with_iobinding(binding)
            return found.copy()

    return forecast


def _swap_last_axes(graph: Any, tensor: Any) -> Any:
    *others, rows, columns = range(tensor.type().dim())
    return graph.op("Transpose", tensor, perm_i=[*others, columns, rows])


def _unfold_last_axis(graph: Any, tensor: Any, axis: Any, size: Any, step: Any) -> Any:
    """The exporter's own version needs the axis's length, which it forgets after padding."""
    zero, one = (graph.op("Constant", value_t=torch.tensor(each)) for each in (0, 1))
    length = graph.op("Gather", graph.op("Shape", tensor), axis)
    starts = graph.op("Range", zero, graph.op("Add", graph.op("Sub", length, size), one), step)
    column = graph.op("Unsqueeze", starts, graph.op("Constant", value_t=torch.tensor([1])))
    places = graph.op("Add", column, graph.op("Range", zero, size, one))
    return graph.op("Gather", tensor, places, axis_i=-1)
