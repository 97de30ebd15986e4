"""Where runs train: in worker processes, on a Ray cluster, or in this process."""

from .base import Compute, Datasets, Executor, Slot
from .local import InProcess, Processes

__all__ = ["Compute", "Datasets", "Executor", "Slot", "open_executor"]


def open_executor(compute: Compute, data: Datasets) -> Executor:
    if compute.ray:
        from .cluster import Cluster

        return Cluster(compute, data)
    return InProcess(compute, data) if compute.workers == 0 else Processes(compute, data)
