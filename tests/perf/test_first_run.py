"""A user's first run of each family of kernels, start-up and compiling included."""

import os
import resource
import subprocess

import pytest

from flapbench.benchmark.executors.local import worker_environment
from flapbench.models.registry import adapters
from tests.support import BENCH

from . import sheet
from .rivals import release_environment

ONE_RUN = "--tasks inverse --horizons 32 --seeds 42 --protocol quick --device cpu --workers 0"


def cpu_seconds(model, folder, environment):
    def used():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    caches = dict.fromkeys(["FLAPBENCH_KERNEL_CACHE", "NUMBA_CACHE_DIR"], str(folder / "cache"))
    command, before = [*BENCH, "run", "--models", model, *ONE_RUN.split(), "--out", folder], used()
    subprocess.run(command, env=environment | caches, check=True, capture_output=True)
    return used() - before


@pytest.mark.parametrize("model", ["gru", "seq2seq", "tcn", "timesnet", "itransformer", "dlinear"])
def test_first_run(model, tmp_path):
    ours = cpu_seconds(model, tmp_path / "ours", os.environ | worker_environment(1))
    theirs = cpu_seconds(model, tmp_path / "theirs", release_environment())
    row = {"Model": adapters[model].title, "Ours, s": ours, "0.1.0, s": theirs}
    sheet.record("The first run", row | {"Ratio": theirs / ours}, floor=1.5)
