import platform
from copy import deepcopy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from flapbench.benchmark import load
from flapbench.benchmark.executors import Compute, Slot
from flapbench.benchmark.executors.local import InProcess
from flapbench.benchmark.machine import describe_machine
from flapbench.benchmark.sweep.variants import resolve
from flapbench.benchmark.training.objective import Objective
from flapbench.benchmark.training.optimiser import AdamW, learning_rate
from flapbench.benchmark.training.step import make_step
from flapbench.benchmark.training.windows import Windows
from flapbench.protocols.episodes import DataInfo, Episode
from flapbench.protocols.partition import Partition
from flapbench.protocols.scaling import Scaler
from flapbench.protocols.settings import TrainSettings, load_protocol
from flapbench.protocols.task import Task
from tests.support import HERE, ONE_CELL, outcome, rig_arrays, run_tiny, write_plugin

ONE_EACH = DataInfo(
    name="", fingerprint="", kind="recorded", kinematics=[{"name": "q"}], loads=[{"name": "f"}]
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.lists(st.integers(1, 14), min_size=1, max_size=3), min_size=1, max_size=4),
    st.integers(1, 5),
    st.integers(1, 4),
    st.sampled_from(Task),
)
def test_windows_are_exactly_those_within_one_piece(lengths, history, horizon, task):
    episodes, expected, clock = [], [], 0
    for index, pieces in enumerate([*lengths, [history + horizon]]):
        time = np.arange(clock, clock + sum(pieces), dtype=float)[:, None]
        episodes.append(Episode(str(index), time, -time, tuple(np.cumsum(pieces)[:-1])))
        for piece in pieces:
            expected += range(clock, clock + piece - history - horizon + 1)
            clock += piece
    partition = Partition.of(episodes, Scaler(mean=(0.0, 0.0), std=(1.0, 1.0)))
    spec = SimpleNamespace(task=task, data=ONE_EACH, history=history, horizon=horizon)
    inputs, targets = map(torch.cat, zip(*Windows.of(partition, spec, "cpu"), strict=True))
    sign = 1 if task.startswith("forward") else -1
    first = torch.tensor(expected, dtype=torch.float32)[:, None]
    steps = torch.arange(history + horizon * task.future)
    assert inputs.shape[2] == 1 + task.feedback
    assert torch.equal(sign * inputs[..., 0], first + steps)
    if task.feedback:
        assert torch.equal(-sign * inputs[..., 1], first + steps.clamp(max=history - 1))
    assert torch.equal(-sign * targets[..., 0], first + history + torch.arange(horizon))
    assert sum(partition.counts(history + horizon).values()) == len(expected)


@pytest.mark.parametrize("clip", [None, 0.5, 1e6])
def test_the_optimiser_is_torchs_adamw_after_clipping(clip):
    torch.manual_seed(0)
    ours = torch.nn.Sequential(torch.nn.Linear(5, 9), torch.nn.Tanh(), torch.nn.Linear(9, 2))
    theirs, inputs = deepcopy(ours), torch.randn(16, 5)
    fast, stock = (
        AdamW(ours, TrainSettings(max_steps=1, clip_norm=clip)),
        torch.optim.AdamW(theirs.parameters(), 0.01),
    )
    for step in range(12):
        for model in (ours, theirs):
            model.zero_grad()
            model[0].requires_grad_(step > 3)
            model(inputs).square().sum().backward()
        fast.step(0.01)
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), clip or float("inf"))
        stock.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_the_rate_warms_up_and_then_decays():
    rates = [learning_rate(2.0, step, 100, 0.05) for step in range(100)]
    assert rates[:5] == pytest.approx([0.4, 0.8, 1.2, 1.6, 2.0])
    assert rates[4:] == sorted(rates[4:], reverse=True)
    assert 0 < rates[-1] < 0.01


def test_all_models_get_the_same_batches_for_a_seed(tmp_path, monkeypatch):
    seen = {}

    def watched(objective, optimiser):
        step, batches = make_step(objective, optimiser), []
        seen[objective] = batches
        return lambda starts, rate: batches.append(starts.tolist()) or step(starts, rate)

    monkeypatch.setattr("flapbench.benchmark.training.loop.make_step", watched)
    run_tiny(tmp_path, ["gru", "dlinear"], {"train.max_steps": 40}, seeds=[1, 2])
    orders = [str(batches) for batches in seen.values() if len(batches) == 40]
    assert (len(orders), len(set(orders))) == (4, 2)


def test_the_best_checkpoint_is_kept_and_patience_stops_training(tmp_path, monkeypatch):
    def train(losses, out):
        monkeypatch.setattr(Objective, "validate", lambda _: losses.pop(0))
        changes = {"train.max_steps": 12, "train.validations": 6, "train.patience": 2}
        return run_tiny(tmp_path / out, "dlinear", changes)[0].record

    stopped, tied, falling = (
        train([3, 1, 2, 2], "a"),
        train([3, 1, 1, 1], "b"),
        train([6, 5, 4, 3, 2, 1], "c"),
    )
    assert (stopped.selected_step, stopped.steps, stopped.still_improving) == (4, 8, False)
    assert (falling.selected_step, falling.steps, falling.still_improving) == (12, 12, True)
    assert stopped.files["weights.safetensors"] == tied.files["weights.safetensors"]
    at_eight = train([4, 3, 2, 1, 5, 5], "d")
    assert stopped.files["weights.safetensors"] != at_eight.files["weights.safetensors"]


def test_epochs_are_a_budget_too(tmp_path):
    changes = {"train.max_steps": None, "train.max_epochs": 2, "train.validations": None}
    (stored,) = run_tiny(tmp_path, "nlinear", changes)
    assert [point.step for point in stored.details.curve] == [33, 66]  # 8 episodes × 33 windows / 8


@pytest.mark.parametrize("protocol", ["quick", "auto"])
def test_restoring_after_every_step_changes_nothing(folder, monkeypatch, protocol):
    noise = "out = out + self.training * (torch.randn(()) + numpy.random.rand() + random.random())"
    options = {
        "models": ["bcs-gru", "mine"],
        "plugins": write_plugin("mine.py", noise, "import numpy, random\n"),
        "overrides": {"train.max_steps": 16, "split.folds": 1},
        "protocol": protocol,
    }
    whole = run_tiny("whole", **options)
    monkeypatch.setattr(InProcess, "slice_seconds", 0)
    # Two workers that share this process take turns, so each finds the other's run in memory.
    monkeypatch.setattr(Compute, "slots", lambda *_: [Slot("cpu", threads=1, workers=2)] * 2)
    assert list(map(outcome, run_tiny("paused", **options))) == list(map(outcome, whole))


def test_what_a_model_learned_must_be_stored(bench, folder):
    learn = "self.offset = getattr(self, 'offset', 0) + self.training; out = out + self.offset"
    write_plugin("mine.py", learn)
    result = bench("run", "--plugin", "mine.py", "--models", "mine", *ONE_CELL, *HERE)
    assert result.code == 1 and "what it learned is not all stored" in result.err
    assert not list(folder.glob("results/runs/*"))


def test_what_a_model_keeps_in_its_class_counts_as_not_stored(bench, folder):
    learn = "Mine.offset = Mine.offset + self.training; out = out + Mine.offset"
    write_plugin("mine.py", learn)
    Path("mine.py").write_text(Path("mine.py").read_text() + "\nMine.offset = 0\n")
    result = bench("run", "--plugin", "mine.py", "--models", "mine", *ONE_CELL, *HERE, "--seeds", 1)
    assert result.code == 1 and "what it learned is not all stored" in result.err


def test_a_network_with_feedback_predicts_the_change_from_the_last_target(tmp_path):
    slow = np.cumsum(np.random.default_rng(0).normal(size=(10, 400, 1)), axis=1)
    data = {"kinematics": slow, "loads": rig_arrays(samples=400)["loads"]}
    runs = run_tiny(tmp_path, "nlinear", tasks="inverse+feedback", horizons=1, data=data)
    mse = {each.record.model: each.record.metrics.overall.mse for each in runs}
    # Six steps teach it nothing, and yet it is near the reference that joined by itself.
    assert mse["nlinear"] < 3 * mse["persistence"] < 0.1


def test_the_example_is_the_measured_trajectory(tmp_path):
    (stored,) = run_tiny(tmp_path, "ridge")
    example = stored.details.example
    measured = rig_arrays()["kinematics"][int(example.episode), example.start :]
    np.testing.assert_allclose(example.measured, measured, atol=1e-6)
    loads = rig_arrays()["loads"][int(example.episode)]
    forecasts = load(stored.folder).predict(
        [loads[start : start + 24] for start in range(0, 33, 4)]
    )
    np.testing.assert_allclose(example.predicted, np.concatenate(forecasts), atol=1e-4)


def test_a_cpu_without_a_name_is_still_described(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)
    described = describe_machine.__wrapped__(Slot("cpu", threads=1, workers=1))
    assert described.processor.startswith(platform.machine())


def test_a_longer_protocol_lowers_default_rates_and_leaves_chosen_ones():
    protocol = load_protocol("standard", {"models.tcn.learning_rate": 0.02})
    gru, tcn = resolve(["gru", "tcn"], protocol)
    assert gru.learning_rate == pytest.approx(0.3 * gru.adapter.learning_rate)
    assert tcn.learning_rate == 0.02


def test_a_weight_whose_storage_is_replaced_still_trains():
    """As `flatten_parameters` does on a GPU, and `weight.data = ...` anywhere."""
    model = torch.nn.Linear(2, 1)
    optimiser = AdamW(model, TrainSettings(max_steps=1))
    model.weight.data = torch.zeros(1, 2)
    model(torch.ones(2)).backward()
    optimiser.step(0.1)
    assert model.weight.tolist() == [[pytest.approx(-0.1)] * 2]


def mse(model, windows):
    history, target = windows.batch(windows.starts)
    return torch.nn.functional.mse_loss(model(history), target)


def random_windows():
    return Windows(torch.randn(90, 3), torch.randn(90, 2), torch.arange(50), history=31, horizon=5)


class OwnGradients(torch.nn.Linear):
    def __init__(self, declines=False):
        super().__init__(3, 2)
        self.declines = declines

    def forward(self, history):
        return super().forward(history[:, -5:])

    def backpropagate(self, history, target):
        if self.declines:
            return None
        self.bias.grad = torch.full((2,), 7.0)
        return torch.tensor(3.0)


def test_a_model_may_give_its_own_gradients_or_decline():
    windows, own, declining = random_windows(), OwnGradients(), OwnGradients(declines=True)
    assert Objective(own, windows, windows).backward(windows.starts) == 3
    assert (own.bias.grad.tolist(), own.weight.grad) == ([7, 7], None)
    loss = Objective(declining, windows, windows).backward(windows.starts)
    assert loss == mse(declining, windows) and declining.weight.grad.any()


def test_a_subclass_trains_on_its_own_forecast():
    class Doubled(OwnGradients):
        def forward(self, history):
            return 2 * super().forward(history)

    torch.manual_seed(0)
    windows = random_windows()
    objective = Objective(Doubled(), windows, windows)
    assert objective.backward(windows.starts) == mse(objective.model, windows)
