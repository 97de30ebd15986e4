"""`python -m tests.reports.timing`: CPU seconds on large result folders, start-up included."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from .factory import LEVELS, latency_of, results_of, save, sweep

AFTER_A_SWEEP = """
import pathlib, sys
from flapbench.benchmark.store import read_results
from flapbench.reports import write_tables
write_tables(read_results(pathlib.Path(sys.argv[1])), sys.argv[1])
"""

if __name__ == "__main__":
    bench = Path(sys.executable).with_name("bench")
    for seeds in (3, 17):
        models, tasks = list(LEVELS)[:10], ("inverse", "forward")
        runs = sweep(models, tasks, (1, 16, 32), range(seeds), episodes=55)
        with TemporaryDirectory() as folder:
            save(results_of(runs, latencies=[latency_of(runs)]), Path(folder))
            for name, command in {
                "bench report": [bench, "report", folder],
                "bench compare": [bench, "compare", "gru", "tcn", "--out", folder],
                "the tables after a sweep": [sys.executable, "-c", AFTER_A_SWEEP, folder],
            }.items():
                before = sum(os.times()[2:4])
                subprocess.run(command, check=True, capture_output=True)
                print(f"{len(runs)} runs, {name}: {sum(os.times()[2:4]) - before:.1f} s")
