"""Whole sweeps: workers, threads, memory, and start-up."""

import re
import subprocess
import sys
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from time import process_time
from timeit import repeat, timeit

import loky
import numpy as np
import pytest

from flapbench.benchmark import run
from flapbench.benchmark.store import read_results
from flapbench.benchmark.training import work
from flapbench.benchmark.training.setup import arithmetic
from flapbench.models import PAPER_MODELS
from tests.studies.convergence import search_settings
from tests.studies.validating import validated
from tests.support import BENCH

from . import rivals
from .rivals import jobs_of, open_sweep, wing
from .sheet import check

CORES = loky.cpu_count()
two_cores = pytest.mark.skipif(CORES < 2, reason="needs two cores")
linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@cache
def sweep_rate(model, runs, workers, threads=1):
    """Windows trained per second of a quick sweep, validation, tests and storing included.

    The clock starts once the workers have imported their libraries.
    """
    compute = {"device": "cpu", "workers": workers, "threads": threads}
    with TemporaryDirectory() as out, open_sweep("simulated", {}, Path(out), **compute) as sweep:
        jobs = jobs_of(sweep, [model], seeds=range(runs))
        starts = [sweep.executor.submit(at, work.estimate, jobs[0].packed) for at in range(workers)]
        assert all(each.result() for each in starts)
        seconds = timeit(lambda: sweep.execute(jobs), number=1)
        records = [each.record for each in read_results(Path(out)).runs.values()]
    assert len(records) == runs
    return sum(each.train_windows for each in records) / seconds


def worker_peak(data, models, overrides):
    """The bytes that a worker holds at most while it trains and evaluates a little of each."""
    with open_sweep(data, overrides, device="cpu", workers=1) as sweep:
        for job in jobs_of(sweep, models):
            sweep.executor.submit(0, work.estimate, job.packed).result()
        # Not `ru_maxrss`, which a child inherits from its parent.
        status = sweep.executor.submit(0, lambda *_: Path("/proc/self/status").read_text()).result()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024


@two_cores
def test_two_workers():
    one, two = sweep_rate("gru", 1, 1), sweep_rate("gru", 2, 2)
    check("Two workers over one", two / one, f"{two:,.0f} and {one:,.0f} windows/s", floor=1.7)


@two_cores
def test_two_threads():
    one, two = sweep_rate("gru", 1, 1), sweep_rate("gru", 1, 1, threads=2)
    check("`--threads 2` over one", two / one, f"{two:,.0f} and {one:,.0f} windows/s", floor=1.1)


@pytest.mark.parametrize("model", ["gru", "dlinear"])
def test_step_time_on_ten_times_the_episodes(benchmark, model):
    trainings = [rivals.set_up(model, 32, wing(episodes=count), {})[0] for count in (5480, 548)]
    assert len(trainings[0].objective.train) > 9 * len(trainings[1].objective.train)
    with arithmetic("cpu", threads=1):
        large, small = rivals.race(benchmark, *map(rivals.our_steps, trainings))
    detail = f"{large * 1e3:.2f} and {small * 1e3:.2f} ms"
    check(f"Ten times the episodes: step time, {model}", large / small, detail, ceiling=1.15)


@linux
def test_memory_on_ten_times_the_episodes():
    sets = wing(episodes=5480), wing()
    large, small = (worker_peak(data, ["dlinear"], {}) / 1e6 for data in sets)
    added = sum(sets[0][group].nbytes - sets[1][group].nbytes for group in sets[0]) / 1e6
    detail = f"{large:,.0f} and {small:,.0f} MB; {added:,.0f} MB more data"
    # A few copies of the samples; holding the windows would take a hundred.
    growth = (large - small) / added
    check("Ten times the episodes: added memory over added data", growth, detail, ceiling=4)


@linux
def test_worker_memory():
    peak = worker_peak(wing(), PAPER_MODELS, {"train.batch_size": 512})
    check("A worker's peak memory, GB", peak / 1e9, "all ten models at batch 512", ceiling=1.5)


def test_auto_against_the_search_that_it_replaces(tmp_path):
    def seconds(protocol, settings):
        what = "itransformer", "simulated", "inverse", 16, protocol, {"history": 64, **settings}
        return timeit(partial(validated, tmp_path, *what), timer=process_time, number=1)

    seconds("quick", {})  # so that neither compiles
    auto = seconds("auto", {})
    search = sum(seconds("standard", each) for each in search_settings("itransformer"))
    check("The search over `auto`", search / auto, f"{search:.0f} and {auto:.0f} s", floor=2)


def test_a_sweep_on_ten_times_the_length(tmp_path):
    """With few steps, so that what grows with the length counts for much."""

    def seconds(joined):
        data, out = wing(2, 1, episodes=12 * joined, joined=joined), mkdtemp(dir=tmp_path)
        how = {"overrides": {"history": 64, "train.max_steps": 480}, "workers": 0, "device": "cpu"}
        sweep = partial(run, "gru,ridge,mean", 16, tasks="forward", data=data, out=out, **how)
        return timeit(sweep, timer=process_time, number=1)

    _, short, long = map(seconds, (1, 4, 40))  # the first compiles
    detail = f"{long:.1f} and {short:.1f} s"
    check("Ten times the recording length: a sweep's time", long / short, detail, ceiling=11)


def test_help():
    def ask():
        subprocess.run([*BENCH, "--help"], check=True, capture_output=True)

    seconds = float(np.median(repeat(ask, number=1, repeat=7)))
    check("`bench --help`, seconds", seconds, "median of 7", ceiling=0.3)
