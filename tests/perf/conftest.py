import ctypes
import platform

import pytest

from flapbench.benchmark.executors import Slot
from flapbench.benchmark.executors.local import worker_environment
from flapbench.benchmark.machine import describe_machine

from . import sheet


@pytest.fixture(scope="session", autouse=True)
def workers_allocator():
    """For ours and plain alike."""
    if platform.libc_ver()[0] == "glibc":
        for option, name in {-1: "MALLOC_TRIM_THRESHOLD_", -3: "MALLOC_MMAP_THRESHOLD_"}.items():
            assert ctypes.CDLL(None).mallopt(option, int(worker_environment(1)[name]))


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter):
    if sheet.rows:
        machine = describe_machine(Slot("cpu", threads=1, workers=1))
        libraries = ", ".join(map(" ".join, machine.libraries.items()))
        terminalreporter.write_line(f"\n{sheet.markdown()}\n\n{machine.processor}; {libraries}.\n")
