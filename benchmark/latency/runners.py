"""One model on one path and device."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property, partial

import torch
from torch import nn

from ...models import ModelError, stock_torch
from ...protocols.record.latency import ExecutionPath
from ..inference.export import InUnits, onnx_session
from ..training.objective import forecast
from .memory import peak_bytes
from .rounds import Call, time_calls
from .timed_models import TimedModel

LARGE_BATCH = 512
TURN_CALLS, TURN_SECONDS = 4, 0.005


@dataclass(frozen=True, eq=False)
class Runner:
    """It runs the model in torch."""

    timed: TimedModel
    path: ExecutionPath
    device: str

    def check(self) -> int:
        """Forecast once, which loads or compiles the kernels, and count the parameters."""
        shape = self.timed.shape
        with self._model() as model:
            target = torch.empty(1, shape.horizon, shape.outputs)
            forecast(model, self._windows(1), target)
            return sum(each.numel() for each in model.parameters())

    def single_turn(self) -> list[float]:
        """At batch one. The first call only refills the caches that the last rival emptied."""
        with self._calls() as call_on:
            call = call_on(1)
            call()
            return time_calls(call, TURN_CALLS, TURN_SECONDS)

    def large_turn(self) -> list[float]:
        with self._calls() as call_on:
            call_on(1)()
            return time_calls(call_on(LARGE_BATCH), 1, 10 * TURN_SECONDS)

    def peak_mib(self) -> float | None:
        """The weights, a large batch, and the most that its forward pass holds at once."""
        with self._model() as model:
            held = sum(each.nbytes for each in (*model.parameters(), *model.buffers()))
            working = peak_bytes(lambda: self._call(model, LARGE_BATCH)(), self.device)
        return (held + working) / 2**20

    @contextmanager
    def _calls(self) -> Iterator[Callable[[int], Call]]:
        """From a batch size to a call that forecasts so many windows."""
        with self._model() as model:
            yield partial(self._call, model)

    @contextmanager
    def _model(self) -> Iterator[nn.Module]:
        """Built anew each time, so that a lucky place in memory lasts for one turn only."""
        try:
            model = self.timed.build(self.device)
            with torch.inference_mode(), stock_torch() if self.path == "stock" else nullcontext():
                yield model
        except Exception as error:
            advice = "" if self.timed.files else " untrained"
            cause = f"{type(error).__name__}: {error}"
            raise ModelError(f"{self.timed} cannot be timed{advice}: {cause}") from error

    def _windows(self, batch: int) -> torch.Tensor:
        shape, generator = self.timed.shape, torch.Generator().manual_seed(0)
        return torch.randn(batch, shape.history, shape.inputs, generator=generator).to(self.device)

    def _call(self, model: nn.Module, batch: int) -> Call:
        windows = self._windows(batch)
        if self.device == "cpu":
            return lambda: model(windows)

        def synchronised() -> None:
            model(windows)
            torch.cuda.synchronize(self.device)

        return synchronised


class OnnxRunner(Runner):
    """It runs what `bench export` writes, scalers included, in ONNX Runtime."""

    def check(self) -> int:
        """Raises `NotExportableError`."""
        onnx_session(self._graph)
        return super().check()

    def peak_mib(self) -> None:
        return None

    @contextmanager
    def _calls(self) -> Iterator[Callable[[int], Call]]:
        session = onnx_session(self._graph)
        yield lambda batch: partial(session.run, None, self._module.example(batch))

    @cached_property
    def _module(self) -> InUnits:
        return InUnits(self.timed.build(self.device), self.timed.spec, self.timed.shape)

    @cached_property
    def _graph(self) -> bytes:
        return self._module.to_onnx()
