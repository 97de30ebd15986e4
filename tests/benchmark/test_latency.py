"""`bench latency`, on a clock that moves only when a model says so."""

import importlib
import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from flapbench.benchmark.latency import measure, measure_runs, rounds, untrained
from flapbench.benchmark.latency.memory import peak_bytes
from flapbench.benchmark.store import read_results
from flapbench.models import register
from flapbench.models.kernels.core.dispatch import fused_on_cpu
from flapbench.protocols.settings import load_protocol
from flapbench.reports import Selection, select
from flapbench.reports.figures.latency import to_plot
from flapbench.reports.tables.latency import timed
from tests.support import rig_arrays, run_tiny, write_plugin

MEASURE = importlib.import_module("flapbench.benchmark.latency.measure")
MIB = 2**20
ESTIMATOR = """
import numpy as np
from flapbench.models import register

@register("Zero")
class Zero:
    def __init__(self, shape):
        self.size = shape.horizon, shape.outputs
    def fit(self, windows, targets):
        pass
    def predict(self, windows):
        return np.zeros((len(windows), *self.size))
"""
TORCH = ["stock", "fused"]  # an export takes seconds
SMALL = [
    "--paths",
    *TORCH,
    "--device",
    "cpu",
    "--tasks",
    "inverse",
    "--horizons",
    "4",
    "--set",
    "history=8",
]


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Each reading takes `tick` seconds, and the process has the share `own` of its core."""
    state = SimpleNamespace(now=0.0, tick=0.03, own=1.0)

    def read():
        state.now += state.tick
        return state.now

    monkeypatch.setattr(rounds, "perf_counter", read)
    monkeypatch.setattr(MEASURE, "monotonic", lambda: state.now)
    monkeypatch.setattr(MEASURE, "process_time", lambda: state.own * state.now)
    rounds._shuffler.seed(0)
    return state


def timings_of(clock, seconds):
    """Of `a` and `b`, whose calls take `seconds(model, history)`, by label and path."""
    clock.tick = 0.0

    @register("Timed")
    class Timed(nn.Module):
        def __init__(self, shape, slow: bool = False):
            super().__init__()
            self.slow, self.weight = slow, nn.Parameter(torch.zeros(4, 3))

        def forward(self, history):
            clock.now += seconds(self, history)
            return self.weight.expand(len(history), 4, 3)

    protocol = load_protocol("quick", {"history": 8, "models.b.slow": True})
    models = untrained(["a=timed", "b=timed"], ["inverse"], [4], protocol)
    (latency,) = measure(models, None, "cpu", TORCH)
    return {(each.label, each.path): each for each in latency.timings}


def test_figures_are_those_of_the_clock(clock):
    def seconds(model, history):
        assert not model.training and not torch.is_grad_enabled()
        cold, model.warm = not hasattr(model, "warm"), True
        usual = 0.002 if fused_on_cpu(history) else 0.01
        return 9.0 if cold else usual * (1 + 2 * model.slow) * (1 if len(history) == 1 else 64)

    timings = timings_of(clock, seconds)
    for path, usual in {"fused": 2, "stock": 10}.items():
        for label, factor in {"a": 1, "b": 3}.items():
            found = timings[label, path]
            assert [found.median_ms, found.p95_ms, found.p99_ms] == pytest.approx(
                [usual * factor] * 3
            )
            assert [found.ratio, *found.interval] == pytest.approx([factor] * 3)
            assert found.windows_per_second == pytest.approx(8000 / (usual * factor))
            assert (found.parameters, found.noisy) == (12, False)
            assert found.peak_mib == pytest.approx(512 * 8 * 5 * 4 / MIB, abs=0.02)


def test_rare_slow_calls_show_in_the_tail_only(clock):
    calls = iter(range(10**6))
    found = timings_of(clock, lambda *_: 0.1 if next(calls) % 29 == 0 else 0.002)["b", "stock"]
    assert [found.median_ms, found.p95_ms, found.p99_ms] == pytest.approx([2, 2, 100])


def test_an_unsteady_model_is_flagged_and_its_steady_rival_is_not(clock):
    random = np.random.default_rng(0)

    def seconds(model, history):
        return 0.002 * vars(model).setdefault("luck", random.lognormal() if model.slow else 1)

    timings = timings_of(clock, seconds)
    assert timings["b", "stock"].noisy and not timings["a", "stock"].noisy


def test_a_shared_core_is_flagged(clock):
    clock.own = 0.5
    assert all(each.noisy for each in timings_of(clock, lambda *_: 0.002).values())


@pytest.mark.parametrize(("factor", "least", "most"), [(1, 0.97, 1), (1.15, 0, 0.2)])
def test_the_interval_covers_one_for_equal_rivals_only(factor, least, most):
    """On a machine that slows down, wanders, and gives each turn a luck of its own."""
    random, state = np.random.default_rng(0), SimpleNamespace(level=0.0)

    def turn(rival):
        state.level += random.normal(0.03, 0.02)
        calls = np.exp(state.level + random.normal(0, 0.03) + random.exponential(0.02, 4))
        return list(calls * (factor if rival == "copy" else 1))

    covered = []
    for _ in range(200):
        state.level = 0.0
        times = rounds.interleave(["model", "copy"], turn, 30)
        estimate = rounds.ratio(times["copy"], times["model"])
        covered.append(estimate.low <= 1 <= estimate.high)
    assert least <= np.mean(covered) <= most


def test_peak_memory_counts_torch_and_numpy_on_one_timeline():
    def scratch(size):
        return np.ones(size, np.uint8)[::4096].sum()

    def tensor(mib):
        return torch.empty(mib * MIB, dtype=torch.uint8)

    cases = [
        (lambda: tensor(40), 40),
        (lambda: tensor(1), 1),  # after a larger one
        (lambda: np.empty(3 * MIB, np.uint8), 3),
        (lambda: scratch(5 * MIB), 5),
        (lambda: (tensor(2), scratch(5 * MIB)), 7),
        (lambda: (len(tensor(2)), scratch(5 * MIB), len(tensor(4))), 5),
        (lambda: (scratch(5 * MIB), tensor(4)), 5),
        (lambda: (np.empty(3 * MIB, np.uint8), tensor(4)), 7),
    ]
    found = [peak_bytes(call, "cpu") / MIB for call, _ in cases]
    assert found == pytest.approx([mib for _, mib in cases], abs=0.05)


def test_two_copies_without_stored_runs(bench, folder):
    result = bench("latency", "--models", "nlinear,copy=nlinear", *SMALL)
    assert result.code == 0 and "untrained" in result.err
    assert all(text in result.out for text in ("stock path", "fused path", "copy", "99%"))
    (latency,) = read_results(folder / "results").latencies
    assert (latency.history, latency.kinematics, latency.loads) == (8, 3, 5)
    assert (latency.baseline, latency.machine.threads, len(latency.timings)) == ("NLinear", 1, 4)
    assert "copy" in (folder / "results/report/latency.tex").read_text()


def test_stored_runs_stand_beside_their_accuracy(bench, folder):
    runs = run_tiny("results", ["mean", "ridge"], seeds=[1, 2])
    result = bench("latency", *SMALL[:5], "--baseline", "RIDGE")
    assert result.code == 0 and "2 stored runs" in result.err and "MSE" in result.out
    (latency,) = read_results(folder / "results").latencies
    assert (latency.history, latency.kinematics, latency.loads) == (24, 2, 3)
    assert latency.baseline == "ridge"
    assert {(each.variant, each.parameters) for each in latency.timings} == {
        (each.record.variant, each.record.parameters) for each in runs
    }
    again = bench("latency", "--models", "mean", *SMALL[:-1], "history=24", "--data", "rig.npz")
    assert "untrained" in again.err and "MSE" in again.out


def test_the_deployed_path_of_a_plugin_beside_an_estimator(bench, folder, monkeypatch):
    """Under the widest task, with context and folds. Only the plugin exports."""
    pytest.importorskip("onnxruntime")
    monkeypatch.setattr(MEASURE, "ROUNDS", 8)
    write_plugin("mine.py", top=ESTIMATOR)
    data = rig_arrays() | {"context": np.arange(10.0)[:, None]}
    options = {"tasks": "forward+future+feedback", "plugins": "mine.py", "folds": 3}
    run_tiny("results", ["zero", "mine"], data=data, **options)
    result = bench("latency", "--device", "cpu", "--plugin", "mine.py", "--models", "zero,mine")
    assert "Zero forward+future+feedback H=4 has no deployed path" in result.err
    assert "deployed path" in result.out and "1 of context" in result.out and "MSE" in result.out
    results = read_results(folder / "results")
    (deployed,) = (each for each in results.latencies[0].timings if each.path == "deployed")
    assert (deployed.label, deployed.parameters, deployed.peak_mib) == ("Mine", 169 * 12, None)
    rows = select(results, Selection())
    plotted = to_plot(timed(results.latencies, rows), rows)
    assert {(t.label, t.path) for t, _ in plotted.timings} == {
        ("Zero", "fused"),
        ("Mine", "deployed"),
    }


def test_the_baseline_joins_where_it_has_no_run(tmp_path):
    (mean,), (ridge,) = run_tiny(tmp_path, "mean"), run_tiny(tmp_path, "ridge", horizons=2)
    (latency,) = measure_runs([("a", mean), ("b", ridge)], device="cpu", paths=TORCH)
    cells = {(each.label, each.horizon) for each in latency.timings}
    assert cells == {("a", 4), ("b", 2), ("a", 2)}


def test_a_plugin_is_timed_and_its_prints_stay_out_of_the_tables(bench, folder):
    write_plugin("mine.py", "print('chatter')")
    result = bench("latency", "--plugin", "mine.py", "--models", "mine", *SMALL)
    assert result.code == 0 and "Mine" in result.out and "chatter" not in result.out
    (stored,) = (folder / "results/latency").iterdir()
    assert json.loads(stored.read_text())["timings"][0]["parameters"] == 41 * 12


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--models gruu", "Did you mean 'gru'"),
        ("--models mean --baseline gru", "baseline 'gru'"),
        ("--models mean --tasks inverted", "task 'inverted'"),
        ("--models mean --paths onnx", "unknown path 'onnx'"),
        ("--models mean --horizons 0", "a horizon is from 1"),
        ("--models gru --set models.gru.width=0", "width must be at least 1"),
        ("--models mine --plugin mine.py", "Mine inverse H=1 cannot be timed"),
        ("rig.npz --untrained", "no writable folder"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(bench, folder, arguments, message):
    write_plugin("mine.py", "return out")
    result = bench("latency", *arguments.split())
    assert result.code == 2 and message in result.err
    assert not (folder / "results").exists()
