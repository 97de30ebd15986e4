"""Workers as Ray tasks. Nodes need flapbench installed, and no shared file system."""

import logging
import math
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any, cast
from unittest.mock import patch

from ...protocols.errors import InputError
from .base import Compute, Datasets, Result
from .local import worker_environment

try:
    import ray
except ImportError:
    raise InputError("--ray needs Ray: install flapbench with its [ray] extra.") from None


@contextmanager
def kept_to_this_machine() -> Iterator[None]:
    """A cluster started in this block binds to loopback and contacts no other host.

    Even with the dashboard and usage statistics off, Ray's API server asks the cloud providers'
    metadata addresses where it runs. No option stops that, so the server is not started.
    """
    switches = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    with (
        patch.dict(os.environ, switches),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        patch(
            "ray._private.node.Node.start_api_server",
            lambda node, **_: setattr(node, "_webui_url", ""),
        ),
    ):
        yield


class Cluster:
    # A slice may land on any worker and then starts by restoring, so slices are longer here.
    slice_seconds = 15.0

    def __init__(self, compute: Compute, data: Datasets) -> None:
        self.running: dict[int, Any] = {}
        self.ours = not ray.is_initialized()
        if self.ours:
            _connect(compute.ray)
        try:
            resources = ray.cluster_resources()
            # Ray also counts GPUs that this torch cannot use.
            counted = range(int(resources.get("GPU", 0)))
            gpus = compute.usable_gpus() if compute.ray == "local" else counted
            slots = compute.slots(int(resources.get("CPU", 0)), gpus)
            nodes = ray.nodes()  # type: ignore[no-untyped-call]
            if all(node["Resources"].get("CPU", 0) < compute.threads for node in nodes):
                raise InputError(f"--ray {compute.ray}: no node has {compute.threads} CPUs.")
        except InputError:
            self.close()
            raise
        on_gpu = slots[0].device != "cpu"
        # Ray shows a task only the GPU that it was given.
        self.slots = [replace(slot, device="cuda:0") if on_gpu else slot for slot in slots]
        self.data = ray.put(data)  # each node fetches it once
        self.task = ray.remote(
            num_cpus=compute.threads,
            num_gpus=100 // math.ceil(len(slots) / len(gpus)) / 100 if on_gpu else 0,
            max_calls=0,  # keep workers between tasks, on GPUs too
            max_retries=3,  # when a worker or a node is lost
            runtime_env={"env_vars": worker_environment(compute.threads)},
        )(_call)

    def submit(self, slot: int, work: Callable[..., Result], *args: Any) -> Future[Result]:
        self.running[slot] = self.task.remote(work, self.data, self.slots[slot], *args)
        return cast(Future[Result], self.running[slot].future())

    def recover(self, slot: int) -> None:
        """A slot has no worker of its own here, so `_call` checks each one."""

    def close(self) -> None:
        for task in self.running.values():
            ray.cancel(task, force=True)
        if self.ours:
            ray.shutdown()


def _connect(address: str | None) -> None:
    try:
        with kept_to_this_machine() if address == "local" else nullcontext():
            ray.init(
                address, include_dashboard=False, logging_level=logging.ERROR, log_to_driver=False
            )
    except (ConnectionError, ValueError) as error:
        raise InputError(f"--ray {address}: cannot connect: {error}") from None


def _call(work: Callable[..., Result], *args: Any) -> Result:
    from torch import cuda

    try:
        if cuda.is_initialized():
            cuda.synchronize()
    except RuntimeError:  # an earlier run broke this worker, so have Ray retry on another
        os._exit(1)
    return work(*args)
