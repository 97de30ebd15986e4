"""Crashes, signals, full disks, damage, and several processes on one folder."""

import errno
import fcntl
import importlib
import os
import random
import shutil
import signal
import socket
import subprocess
import time
from concurrent.futures import wait
from contextlib import suppress
from pathlib import Path
from unittest.mock import Mock

import filelock
import numpy as np
import pandas as pd
import psutil
import pytest
from loky.backend import fork_exec

from flapbench.benchmark import load
from flapbench.benchmark.executors import Compute, InProcess, Processes, Slot
from flapbench.benchmark.store import WEIGHTS, Finished, Store, locks, read_results, runs
from tests.support import BENCH, HERE, ONE_CELL, TINY, outcome, outcomes, run_tiny, write_plugin

# `bench`, but checkpointing after every step.
EAGER_BENCH = [
    *BENCH[:-1],
    "import flapbench.benchmark.sweep.schedule as s, flapbench.benchmark.executors as e\n"
    "s.CHECKPOINT_SECONDS = e.Processes.slice_seconds = e.InProcess.slice_seconds = 0\n"
    + BENCH[-1],
]
# Dropout for the random state, and a pause on request so that there is time to interrupt.
SLOW = "out = torch.dropout(out, 0.1, self.training); time.sleep(0.02 * os.path.exists('slow'))"
SLOW_SWEEP = ["run", "--plugin", "mine.py", "--models", "mine", *ONE_CELL, "--seeds", "1,2"]
SLOW_SWEEP += ["--set", "train.max_steps=48", "train.schedule=auto"]


def wait_for(condition):
    """Polls; the limit only keeps a broken build from hanging."""
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.02)
    raise TimeoutError


def gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_a_sweep_that_is_killed_again_and_again_ends_like_one_left_alone(bench, folder):
    write_plugin("mine.py", SLOW, "import time\n")
    assert bench(*SLOW_SWEEP, *HERE, "--out", "alone").code == 0
    Path("slow").touch()
    moments = random.Random(0)

    def progress():
        return {path: path.read_bytes()[:64] for path in folder.glob("results/*/*.checkpoint")}

    for stop, workers in (
        (signal.SIGKILL, 1),
        (signal.SIGKILL, 0),
        (signal.SIGTERM, 0),
        (signal.SIGKILL, 0),
        (signal.SIGINT, 1),
    ):
        before = progress()
        command = [*EAGER_BENCH, *SLOW_SWEEP, *TINY, "--workers", str(workers)]
        process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0)
        wait_for(lambda before=before: progress() != before)
        time.sleep(moments.uniform(0, 0.3))
        children = psutil.Process(process.pid).children(recursive=True)
        (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
        message = process.communicate()[1]
        wait_for(lambda children=children: all(map(gone, children)))
        if stop != signal.SIGKILL:
            assert process.returncode == 130
            assert "the same command continues" in message and "Traceback" not in message

    Path("slow").unlink()
    saved = next(iter(progress()))
    saved.with_name(f".{saved.name}.0123abcd.part").touch()  # as a kill in mid-write leaves it
    last = bench(*SLOW_SWEEP, *HERE)
    assert last.code == 0 and "continuing from its checkpoint" in last.err
    assert outcomes("results") == outcomes("alone")
    assert not list(folder.glob("results/checkpoints/*"))


def test_three_processes_on_one_folder_train_each_run_once(folder):
    # Nobody trains until all three have planned.
    barrier = "open(f'{os.getpid()}.here', 'a').close()\n"
    barrier += "        while len(glob.glob('*.here')) < 3: time.sleep(0.05)"
    write_plugin("mine.py", barrier, "import glob, time\n")
    command = [
        *BENCH,
        "run",
        "--plugin",
        "mine.py",
        "--models",
        "mine,nlinear",
        "--horizons",
        "1,4",
        *HERE,
    ]
    processes = [
        subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        for _ in range(3)
    ]
    tables, logs = zip(*(process.communicate() for process in processes), strict=True)
    assert [process.returncode for process in processes] == [0, 0, 0]
    assert "".join(logs).count("trained in") == len(outcomes("results")) == 24
    assert len(set(tables)) == 1


def test_without_flock_a_dead_nodes_lock_is_freed_and_a_living_ones_is_not(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

    monkeypatch.setattr(fcntl, "flock", unsupported)
    monkeypatch.setattr(locks, "LEASE_SECONDS", 0.2)
    held = Store(tmp_path).claim("run")
    (lease,) = tmp_path.glob("locks/*.lease")
    with pytest.raises(filelock.Timeout):
        filelock.SoftFileLease(lease, lease_duration=0.2).acquire(blocking=False)
    left = lease.read_text().replace(socket.gethostname(), "another-node")
    held.release()
    lease.write_text(left)
    assert Store(tmp_path).claim("run") is None
    wait_for(lambda: (lock := Store(tmp_path).claim("run")) and not lock.release())


def test_each_kind_of_fault_fails_one_run_and_is_retried(bench, folder):
    faults = """if os.path.exists('broken'):
            if self.gain == 1: os.kill(os.getpid(), 9)
            if self.gain == 2: raise KeyError('no such thing')
            if self.gain == 3: out = out / 0
            if self.gain == 4: raise SystemExit"""
    write_plugin("mine.py", faults)
    Path("broken").touch()
    models = "mine,raises=mine,diverges=mine,exits=mine,dlinear"
    gains = "models.raises.gain=2", "models.diverges.gain=3", "models.exits.gain=4"
    command = (
        "run",
        "--plugin",
        "mine.py",
        "--models",
        models,
        "--set",
        *gains,
        *ONE_CELL,
        "--seeds",
        1,
    )
    result = bench(*command, *TINY, "--workers", 1)
    assert result.code == 1 and "failed" in result.out
    assert all(
        cause in result.err
        for cause in ("ended with SIGKILL", "no such thing", "training loss was", "SystemExit")
    )
    assert sorted(pd.read_csv("results/results.csv")["status"]) == ["failed"] * 4 + ["ok"]

    Path("broken").unlink()
    assert bench(*command, *HERE).code == 0
    assert not list(folder.glob("results/failures/*"))


@pytest.mark.parametrize("fault", ["raise MemoryError", "out = out / 0"])
def test_a_retry_continues_from_the_last_sound_step(bench, folder, monkeypatch, fault):
    count = "self.calls = getattr(self, 'calls', 0) + self.training"
    when = "if self.calls == 2 and os.path.exists('broken')"
    write_plugin("mine.py", f"{count}\n        {when}: {fault}")
    command = "run", "--plugin", "mine.py", "--models", "mine", *ONE_CELL, "--seeds", 1, *HERE
    bench(*command, "--out", "alone")
    monkeypatch.setattr(InProcess, "slice_seconds", 0)
    Path("broken").touch()
    failed = bench(*command)
    assert failed.code == 1 and ("MemoryError" in failed.err or "by step 2" in failed.err)
    Path("broken").unlink()
    assert "continuing from its checkpoint" in bench(*command).err
    assert outcomes("results") == outcomes("alone")


@pytest.fixture
def one_worker():
    """With more data than a pipe holds, and with scikit-learn's own copy of loky loaded."""
    importlib.import_module("sklearn.utils.parallel")
    executor = Processes(Compute("cpu", workers=1), np.zeros(2**20))
    yield executor
    executor.close()


def ask_pid(executor):
    return executor.submit(0, lambda data, slot: os.getpid())


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_starting_worker_ignores_stop_signals_and_its_death_hangs_nothing(
    one_worker, monkeypatch, stop
):
    def signalled(*arguments, start=fork_exec.fork_exec, **options):
        monkeypatch.undo()
        os.kill(pid := start(*arguments, **options), stop)
        started.append(pid)
        return pid

    started = []
    monkeypatch.setattr(fork_exec, "fork_exec", signalled)
    wait([ask_pid(one_worker)])
    assert (ask_pid(one_worker).result() == started[0]) == (stop != signal.SIGKILL)


def test_a_worker_on_a_card_is_replaced_after_a_failure(one_worker):
    """The control flow alone: nothing here touches a GPU."""
    first = ask_pid(one_worker).result()
    one_worker.recover(0)
    assert ask_pid(one_worker).result() == first
    one_worker.slots = [Slot("cuda:0", threads=1, workers=1)]
    one_worker.recover(0)
    assert ask_pid(one_worker).result() != first


def test_a_plugin_file_may_hold_what_cannot_be_pickled(bench, folder):
    write_plugin("mine.py", "with LOCK: pass", "import threading\nLOCK = threading.Lock()\n")
    assert bench("run", "--plugin", "mine.py", "--models", "mine", *ONE_CELL, *HERE).code == 0


def test_a_link_to_nowhere_cannot_hold_results(bench, folder):
    Path("results").symlink_to("unmounted/scratch")
    result = bench("run", "--models", "mean", *ONE_CELL, *HERE)
    assert result.code == 2 and "cannot hold results" in result.err


def test_resuming_reads_each_stored_run_once(bench, folder, monkeypatch):
    command = "run", "--models", "mean", *ONE_CELL, "--seeds", "1,2", *HERE
    bench(*command)
    monkeypatch.setattr(runs, "read_checked", read := Mock(wraps=runs.read_checked))
    assert bench(*command).code == 0
    assert [call.args[1] for call in read.call_args_list].count(WEIGHTS) == 2


def test_a_run_that_was_copied_in_during_its_training_stays(folder):
    (stored,) = run_tiny("results", "mean")
    Store(folder / "results").add(Finished(stored.record, stored.details, {WEIGHTS: b"other"}))
    assert outcomes("results") == [outcome(stored)]


def test_a_file_in_the_place_of_a_run_is_set_aside(folder):
    (stored,) = run_tiny("results", "mean")
    shutil.rmtree(stored.folder)
    stored.folder.write_text("evidence")
    assert outcome(run_tiny("results", "mean")[0]) == outcome(stored)
    assert [path.read_text() for path in folder.glob("results/damaged/*")] == ["evidence"]


@pytest.mark.parametrize("writes", range(0, 8, 2))
def test_a_full_disk_is_one_message_and_damages_nothing(bench, folder, monkeypatch, writes):
    command = "run", "--models", "dlinear", *ONE_CELL, *HERE, "--seeds"
    bench(*command, 1)
    before, room = outcomes("results"), iter(range(writes))

    def fsync(_):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as full:
        full.setattr(os, "fsync", fsync)
        result = bench(*command, "1,2")
    assert result.code == 1 and "No space left" in result.err.splitlines()[-1]
    assert outcomes("results") == before and bench("verify").code == 0
    assert not list(folder.rglob("*.part"))
    assert bench(*command, "1,2").code == 0


@pytest.mark.parametrize(
    "name", ["weights.safetensors", "record.json", "record.sha256", "episodes.json"]
)
@pytest.mark.parametrize("harm", ["changed", "deleted"])
def test_a_damaged_run_is_named_never_used_and_retrained_beside_the_evidence(
    bench, folder, name, harm
):
    (stored,) = run_tiny("results", "dlinear")
    path = stored.folder / name
    content = path.read_bytes().replace(b"1", b"2").replace(b"a", b"b")
    path.unlink()
    if harm == "changed":
        path.write_bytes(content)
    result = bench("verify")
    assert result.code == 1 and stored.folder.name in result.out
    assert not read_results(folder / "results").runs
    with pytest.raises(ValueError, match=r"checksum|missing"):
        load(stored.folder)

    assert outcome(run_tiny("results", "dlinear")[0]) == outcome(stored)
    (evidence,) = folder.glob("results/damaged/*")
    assert harm == "deleted" or (evidence / name).read_bytes() == content
    assert bench("verify").code == 0


def test_a_damaged_checkpoint_is_not_used(tmp_path):
    store = Store(tmp_path)
    store.save_checkpoint("run", b"state")
    assert store.load_checkpoint("run") == b"state"
    (path,) = tmp_path.glob("checkpoints/*")
    path.write_bytes(path.read_bytes()[:-1])
    assert store.load_checkpoint("run") is None
