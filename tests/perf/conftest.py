import ctypes
import os
import platform
import sys
from pathlib import Path

import pytest

from flapbench.benchmark.executors import Slot
from flapbench.benchmark.executors.local import worker_environment
from flapbench.benchmark.machine import describe_machine

from . import sheet
from .rivals import JAX, RELEASE, release_environment
from .serving import Server

HERE = Path(__file__).parent


@pytest.fixture(scope="session", autouse=True)
def workers_allocator():
    """For ours and its rivals alike."""
    if platform.libc_ver()[0] == "glibc":
        for option, name in {-1: "MALLOC_TRIM_THRESHOLD_", -3: "MALLOC_MMAP_THRESHOLD_"}.items():
            assert ctypes.CDLL(None).mallopt(option, int(worker_environment(1)[name]))


@pytest.fixture(scope="session")
def release():
    command = [sys.executable, HERE / "serve_release.py"]
    with Server(command, cwd=RELEASE, env=release_environment()) as server:
        yield server


@pytest.fixture(scope="session")
def jax():
    """Two, for the two ways to write the GRU."""
    command, env = (
        [JAX / "bin" / "python", HERE / "serve_jax.py"],
        os.environ | worker_environment(1),
    )
    with Server(command, env=env) as storing, Server(command, env=env) as recomputing:
        yield storing, recomputing


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter):
    if sheet.rows:
        machine = describe_machine(Slot("cpu", threads=1, workers=1))
        libraries = ", ".join(map(" ".join, machine.libraries.items()))
        terminalreporter.write_line(f"\n{sheet.markdown()}\n\n{machine.processor}; {libraries}.\n")
