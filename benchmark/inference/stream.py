"""Forecasting inside a control loop, one sample at a time."""

from typing import Any

from ...protocols.errors import InputError
from .inputs import Inputs, Physical
from .predictor import Predictor


class Stream:
    """It keeps the latest samples. A sample that is refused leaves it as it was."""

    def __init__(self, inputs: Inputs, predictor: Predictor, context: Any) -> None:
        self._inputs, self._predictor = inputs, predictor
        self._context = None if context is None else inputs.context(context, ())
        self._window = predictor.input_mean.copy()
        self._missing = inputs.record.history
        predictor(self._window, checked=False)  # so that no push waits for a kernel to load

    def push(
        self, sample: Any, future: Any = None, targets: Any = None, context: Any = None
    ) -> Physical | None:
        """Add a sample, (inputs,), and forecast (horizon, outputs). None until the history is full.

        A `+future` task takes the `future` inputs, (horizon, inputs), once the history is full. A
        `+feedback` task takes the `targets` measured with this sample, (outputs,). The `context`
        holds until it is given again.
        """
        inputs, record = self._inputs, self._inputs.record
        last, width = record.history - 1, len(inputs.inputs)
        window = self._window.copy()
        window[0, :-1] = self._window[0, 1:]
        window[0, last, :width] = inputs.numbers("sample", sample, (), inputs.inputs)
        if targets is not None or "targets" in inputs.needs:
            if targets is None:
                raise InputError(f"the task {record.task} needs `targets=` with every sample")
            inputs.require(targets=targets)
            measured = inputs.numbers("targets", targets, (), inputs.targets)
            window[0, last, -len(measured) :] = measured
        held = self._context if context is None else inputs.context(context, ())
        if "context" in inputs.needs:
            held = inputs.context(None, ()) if held is None else held
            window[0, last:, width : width + len(held)] = held
        forecast = None
        if self._missing > 1:
            self._predictor.standardised(window[0, last, None], "the new sample")
        else:
            if future is not None or "future" in inputs.needs:
                inputs.require(future=future)
                ahead = inputs.numbers("future", future, (record.horizon,), inputs.inputs)
                window[0, last + 1 :, :width] = ahead
            forecast = self._predictor(window)[0]
        self._window, self._context, self._missing = window, held, self._missing - 1
        return forecast
