"""Workers on this machine."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager
from dataclasses import replace
from multiprocessing import resource_tracker
from typing import Any, cast

import loky
import psutil
from loky.backend.context import LokyContext

from .base import Compute, Datasets, Result, Slot

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def local_slots(compute: Compute) -> list[Slot]:
    # loky's count respects CPU affinity and a container's quota.
    return compute.slots(loky.cpu_count(), compute.usable_gpus())


def worker_environment(threads: int) -> dict[str, str]:
    return {
        **dict.fromkeys(
            ["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"], str(threads)
        ),
        "OMP_WAIT_POLICY": "PASSIVE",  # torch's idle threads would spin on the kernels' cores
        # Otherwise glibc returns each step's activations to the system and faults them in again.
        "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
        "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
    }


class Processes:
    """A pool of one per slot, so that a crash takes one run with it and no other.

    loky spawns fresh interpreters without importing the caller's script again, so scripts need no
    `__main__` guard and notebooks work.
    """

    slice_seconds = 3.0

    def __init__(self, compute: Compute, data: Datasets) -> None:
        self.slots, self.data = local_slots(compute), data
        self.pools: dict[int, Any] = {}

    def submit(self, slot: int, work: Callable[..., Result], *args: Any) -> Future[Result]:
        if slot not in self.pools:
            self._start(slot)
        try:
            return cast(
                Future[Result], self.pools[slot].submit(_call, work, self.slots[slot], *args)
            )
        except BrokenExecutor:  # its last run crashed
            self._stop(slot)
            return self.submit(slot, work, *args)

    def recover(self, slot: int) -> None:
        if self.slots[slot].device != "cpu":
            self._stop(slot)

    def close(self) -> None:
        for slot in list(self.pools):
            self._stop(slot)

    def _start(self, slot: int) -> None:
        self.pools[slot] = loky.ProcessPoolExecutor(
            max_workers=1,
            # By its name, we would get the copy of loky that scikit-learn brings, once imported.
            context=LokyContext(),
            initializer=_settle,
            initargs=(os.getpid(),),
            env=worker_environment(self.slots[slot].threads)
            | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15", "PYTHONSAFEPATH": "1"},
        )
        # As a task: loky would wait for ever to hand large `initargs` to a worker that has died.
        with _stop_signals_held():
            self.pools[slot].submit(_keep, self.data)

    def _stop(self, slot: int) -> None:
        self.pools.pop(slot).shutdown(kill_workers=True)


class InProcess:
    """No workers, so that a debugger can stop inside a model."""

    slice_seconds = Processes.slice_seconds

    def __init__(self, compute: Compute, data: Datasets) -> None:
        self.slots, self.data = local_slots(replace(compute, workers=1)), data

    def submit(self, slot: int, work: Callable[..., Result], *args: Any) -> Future[Result]:
        future: Future[Result] = Future()
        try:
            future.set_result(work(self.data, self.slots[slot], *args))
        except (Exception, SystemExit) as error:
            future.set_exception(error)
        return future

    def recover(self, slot: int) -> None:
        pass

    def close(self) -> None:
        pass


@contextmanager
def _stop_signals_held() -> Iterator[None]:
    """A worker started in this block is deaf to them even while it imports."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # starting it would release them
    before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


_data: Datasets


def _keep(data: Datasets) -> None:
    global _data
    _data = data


def _settle(parent: int) -> None:
    # Signals sent to the whole group are the parent's to handle: it saves, then kills us.
    for each in STOP_SIGNALS:
        signal.signal(each, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    try:
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    finally:
        os._exit(1)


def _call(work: Callable[..., Result], *args: Any) -> Result:
    return work(_data, *args)
