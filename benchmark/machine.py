"""The hardware and libraries behind a result."""

import platform
from functools import cache
from importlib.metadata import version

import torch
from llvmlite.binding import get_host_cpu_name

from ..protocols.record import Machine
from .executors import Slot

LIBRARIES = ("flapbench", "torch", "llvmlite", "numpy")


@cache
def describe_machine(slot: Slot) -> Machine:
    on_gpu = slot.device != "cpu"
    # Virtual machines hide the CPU's model, but not its microarchitecture.
    model = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    processor = f"{model} ({get_host_cpu_name()})"
    return Machine(
        device="cuda" if on_gpu else "cpu",
        processor=torch.cuda.get_device_name(slot.device) if on_gpu else processor,
        system=f"{platform.system()} {platform.machine()}",
        threads=slot.threads,
        workers=slot.workers,
        libraries={"python": platform.python_version()}
        | {name: version(name) for name in LIBRARIES},
    )
