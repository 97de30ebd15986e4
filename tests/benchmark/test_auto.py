"""The `auto` protocol: the search for a rate, the stopping rule and provisional tables."""

import math
import shlex
import sys
from pathlib import Path

import pandas as pd
import pytest

from flapbench.benchmark.executors import InProcess
from flapbench.benchmark.sweep.progress import Progress
from flapbench.benchmark.training.loop import DivergedError, Training
from tests.support import ONE_CELL, outcomes, run_tiny, write_plugin

AUTO = ["run", "--data", "rig.npz", "--workers", 0, "--device", "cpu", *ONE_CELL, "--folds", 3]
AUTO += ["--models", "dlinear,mean", "--set", "history=24", "train.max_steps=96"]


@pytest.fixture
def scripted(tmp_path, monkeypatch):
    """Train for up to 96 steps, with a validation loss that is a function of rate and step."""

    def train(loss, **settings):
        def advance(self, *arguments, real=Training.advance):
            history = self.history
            self.objective.validate = lambda: loss(history.peak_rate, history.step)
            return real(self, *arguments)

        monkeypatch.setattr(Training, "advance", advance)
        settings |= {"train.max_steps": 96, "train.validations": 32, "split.folds": 1}
        return run_tiny(tmp_path, "nlinear", settings, protocol="auto")[0].record

    return train


@pytest.mark.parametrize("best", [3e-4, 1e-3, 3e-3, 1e-2, 3e-2])
def test_it_finds_the_best_rate_and_trains_on_while_that_helps(scripted, best):
    record = scripted(lambda rate, step: (1 + abs(math.log(rate / best))) / step)
    assert record.train.learning_rate == record.found["learning_rate"] == best
    assert (record.steps, record.selected_step, record.still_improving) == (96, 96, True)
    assert record.train_windows == (96 + 3 * 2 + 12) * 8


def test_a_rate_that_only_starts_well_loses(scripted):
    record = scripted(lambda rate, step: {3e-2: 0.1, 1e-2: 1 / step}.get(rate, 2))
    assert record.train.learning_rate == 1e-2


def test_it_stops_once_a_lower_rate_brings_nothing(scripted):
    record = scripted(lambda rate, step: 1 + abs(step - 18) / 10, **{"train.learning_rate": 0.02})
    assert (record.selected_step, record.steps, record.still_improving) == (18, 48, False)
    assert (record.train.learning_rate, record.found, record.train_windows) == (0.02, {}, 48 * 8)


def test_a_stall_that_a_lower_rate_ends_is_no_reason_to_stop(scripted):
    record = scripted(
        lambda rate, step: 1 / step if rate < 0.02 else 1, **{"train.learning_rate": 0.02}
    )
    assert record.steps == record.selected_step == 96


def test_rates_that_diverge_early_or_late_are_left_behind(scripted):
    def loss(rate, step):
        if rate > 5e-3 or (rate > 2e-3 and step > 30):
            raise DivergedError
        return 1 / (step * rate) if step <= 30 else 1 / step

    record = scripted(loss)
    assert (record.train.learning_rate, record.selected_step) == (3e-3, 96)


def test_a_lower_rate_takes_over_if_both_finalists_diverge(scripted):
    def loss(rate, step):
        if rate > 2e-3 and step > 6:
            raise DivergedError
        return 1 / (step * rate)

    record = scripted(loss)
    assert (record.train.learning_rate, record.selected_step) == (1e-3, 96)


def test_pausing_changes_nothing_after_a_divergence(tmp_path, monkeypatch):
    diverge = "if self.training and torch.rand(()) < 0.03: out = out * torch.nan"
    plugin = write_plugin(tmp_path / "mine.py", diverge)
    settings = {"train.max_steps": 96, "train.validations": 8, "train.learning_rate": 0.01}
    options = {"plugins": plugin, "protocol": "auto", "folds": 1}
    (unpaused,) = run_tiny(tmp_path / "unpaused", "mine", settings, **options)
    validated = {point.step for point in unpaused.details.curve}
    assert not validated >= set(range(12, unpaused.record.steps + 1, 12))  # it did diverge
    monkeypatch.setattr(InProcess, "slice_seconds", 0)
    run_tiny(tmp_path / "paused", "mine", settings, **options)
    assert outcomes(tmp_path / "paused") == outcomes(tmp_path / "unpaused")


def test_the_preview_keeps_the_settings_of_a_protocol_file(bench, folder, monkeypatch):
    Path("own.yaml").write_text("base: auto\nhistory: 24\nmodels: {small: {model: nlinear}}\n")
    command = ["run", "--data", "rig.npz", "--protocol", "own.yaml", "--workers", "0", *ONE_CELL]
    command += ["--folds", "1", "--seeds", "1", "--models", "small", "--set", "train.max_steps=2"]
    monkeypatch.setattr(sys, "argv", ["bench", *command])
    preview = bench(*command).err.partition("For a preview: bench ")[2].splitlines()[0]
    assert "Protocol own: up to 600 steps" in bench(*shlex.split(preview)).out


def test_closed_form_models_promise_no_provisional_tables(bench, folder):
    result = bench(
        "run",
        "--data",
        "rig.npz",
        "--models",
        "mean",
        "--workers",
        0,
        *ONE_CELL,
        "--set",
        "history=24",
    )
    assert result.code == 0 and "provisional" not in result.err


def test_it_is_the_default_and_shows_the_time_and_provisional_tables_first(bench, folder):
    result = bench(*AUTO)
    assert result.code == 0
    preview = result.err.index("--protocol quick")
    assert preview < result.err.lower().index("provisional", preview)
    assert (
        "provisional"
        not in result.out.lower() + Path("results/report/inverse.md").read_text().lower()
    )
    assert list(pd.read_csv("results/results.csv")["status"]) == ["ok"] * 6


def test_stopping_after_a_provisional_table_loses_nothing(bench, folder, monkeypatch):
    bench(*AUTO, "--out", "alone")
    with monkeypatch.context() as patched:
        turns = iter(range(5))

        def set_aside(*arguments, real=Progress.set_aside):
            if next(turns, None) is None:
                raise KeyboardInterrupt
            real(*arguments)

        patched.setattr(Progress, "set_aside", set_aside)
        assert bench(*AUTO).code == 130
    assert "provisional" in Path("results/report/inverse.md").read_text().lower()
    assert bench(*AUTO).err.count("continuing from its checkpoint") == 3
    assert outcomes("results") == outcomes("alone")
