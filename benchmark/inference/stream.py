"""Forecasting inside a control loop, one sample at a time."""

from collections.abc import Mapping
from typing import Any

from ...protocols.errors import InputError
from .inputs import Inputs, Physical, columns_of
from .predictor import Predictor


class Stream:
    """It keeps the latest samples. A sample that is refused leaves it as it was."""

    def __init__(self, inputs: Inputs, predictor: Predictor, context: Any) -> None:
        self._inputs, self._predictor = inputs, predictor
        # The context as it was given, and as numbers once a push has worked those out.
        self._context: Any = context
        self._numbers: Physical | None = None
        self._window = predictor.input_mean.copy()
        self._missing = inputs.record.history
        predictor(self._window, checked=False)  # so that no push waits for a kernel to load

    def push(
        self, sample: Any, future: Any = None, targets: Any = None, context: Any = None
    ) -> Physical | None:
        """Add a sample, (inputs,), and forecast (horizon, outputs). None until the history is full.

        A `+future` task takes the `future` inputs, (horizon, inputs), once the history is full. A
        `+feedback` task takes the `targets` measured with this sample, (outputs,). The `context`
        holds until it is given again. Columns of `sample` and `future` supply what is left out.
        """
        inputs, record, names = self._inputs, self._inputs.record, self._inputs.context_names
        last, width = record.history - 1, len(inputs.inputs)
        window = self._window.copy()
        window[0, :-1] = self._window[0, 1:]
        window[0, last, :width] = inputs.numbers("sample", sample, (), inputs.inputs)
        targets = inputs.targets_in(sample) if targets is None else targets
        if targets is not None or "targets" in inputs.needs:
            if targets is None:
                raise InputError(f"the task {record.task} needs `targets=` with every sample")
            inputs.require(targets=targets)
            measured = inputs.numbers("targets", targets, (), inputs.targets)
            window[0, last, -len(measured) :] = measured
        given, numbers, held = self._context, self._numbers, columns_of(sample, names)
        if context is not None:
            both = isinstance(given, Mapping) and isinstance(context, Mapping)
            given = {**given, **context} if both else context
        if numbers is None or context is not None or held:
            numbers = inputs.context(given, (), held)
        if names:
            window[0, last:, width : width + len(numbers)] = numbers
        forecast = None
        if self._missing > 1:
            self._predictor.standardised(window[0, last, None], "the new sample")
        else:
            if future is not None or "future" in inputs.needs:
                inputs.require(future=future)
                ahead = inputs.numbers("future", future, (record.horizon,), inputs.inputs)
                window[0, last + 1 :, :width] = ahead
                if later := columns_of(future, names):
                    coming = inputs.context(given, (len(ahead),), held | later)
                    window[0, last + 1 :, width : width + len(numbers)] = coming
            forecast = self._predictor(window)[0]
        self._window, self._missing = window, self._missing - 1
        self._context, self._numbers = given, numbers
        return forecast
