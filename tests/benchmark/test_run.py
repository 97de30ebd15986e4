"""`bench run` as its users meet it."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from flapbench.benchmark import run
from tests.support import ONE_CELL, TINY, rig_arrays, run_tiny

HERE = [*TINY, "--workers", 0]


def test_a_sweep_ends_in_tables_and_is_never_repeated(bench, folder):
    command = (
        "run",
        "--models",
        "GRU",
        "Seq2Seq+ASL,dlinear",
        "--horizons",
        "1, 4",
        "--seeds",
        "1,2",
    )
    first = bench(*command, *HERE)
    assert first.code == 0
    assert all(part in first.out for part in ("Seq2Seq+ASL", "±", "rig", "tiny"))
    assert "\x1b" not in first.err and "[24/24]" in first.err
    rows = pd.read_csv("results/results.csv")
    assert len(rows) == 24 and set(rows["status"]) == {"ok"}
    assert set(rows["train_windows"]) == {48}
    assert all(
        (folder / f"results/report/{t}.{s}").exists()
        for t in ("inverse", "forward")
        for s in ("md", "tex")
    )

    written = {path: path.stat().st_mtime_ns for path in folder.glob("results/runs/*/*")}
    again = bench(*command, *HERE)
    assert (again.code, again.out) == (0, first.out)
    assert "Nothing to train" in again.err
    assert written == {path: path.stat().st_mtime_ns for path in folder.glob("results/runs/*/*")}
    assert not any(path.stat().st_mode & 0o222 for path in written)


def test_changing_one_models_setting_retrains_that_model_only(tmp_path):
    def names(**changes):
        return [each.record.name for each in run_tiny(tmp_path, ["dlinear", "gru"], changes)]

    before, after = names(), names(**{"models.GRU.width": 8})
    assert before[0] == after[0] and before[1] != after[1]
    assert names(**{"models.gru.width": 64.0, "name": "renamed", "finetune.steps": 7}) == before


def test_two_settings_of_one_model_stand_side_by_side(bench, folder):
    result = bench(
        "run",
        "--models",
        "gru,Slim=gru",
        "--set",
        "models.slim.width=8",
        *ONE_CELL,
        "--seeds",
        1,
        *HERE,
    )
    assert "GRU" in result.out and "Slim" in result.out and "±" not in result.out
    records = [json.loads(path.read_text()) for path in folder.glob("results/runs/*/record.json")]
    assert {each["label"]: each["hyperparameters"]["width"] for each in records} == {
        "GRU": 64,
        "Slim": 8,
    }


def test_a_dry_run_lists_and_estimates_but_writes_nothing(bench, folder):
    result = bench("run", "--models", "dlinear,ridge", *ONE_CELL, "--dry-run", *HERE)
    assert result.code == 0 and "6 runs, 6 to train: about" in result.out
    assert not (folder / "results").exists()


def with_constant_channel(arrays):
    arrays["loads"][..., 1] = 0.1
    return arrays


def with_empty_channel(arrays):
    arrays["loads"][..., 1] = np.nan
    return arrays


@pytest.mark.parametrize(
    ("arguments", "change", "message"),
    [
        ("--models gruu", None, "Did you mean 'gru'"),
        ("--models tcn=gru", None, "cannot label"),
        ("--tasks backward", None, "unknown task"),
        ("--horizons 0", None, "a horizon is from 1"),
        ("--horizons 99999", None, "a horizon is from 1"),
        ("--horizons 1.5", None, "not a whole number"),
        ("--horizons 40", None, "needs 64 samples"),
        ("--seeds 99999999999", None, "a seed is from 0"),
        ("--threads 0", None, "--threads"),
        ("--plugin none.py", None, "none.py: no such"),
        ("--out rig.npz", None, "rig.npz"),
        ("--colour red", None, "--colour"),
        ("--set train.max_step=3", None, "Did you mean 'train.max_steps'"),
        ("--set train.max_steps=0", None, "train.max_steps"),
        ("--set train.max_steps", None, "KEY=VALUE"),
        ("--set models.gru.widht=3", None, "Did you mean 'models.gru.width'"),
        ("--set models.gru.width=wide", None, "models.gru.width"),
        ("--set models.gru.width=0", None, "width"),
        ("--set models.gru.learning_rate=-1", None, "learning_rate"),
        ("--set models.grus.width=3", None, "unknown model 'grus'"),
        ("--set history=1000000", None, "history"),
        ("--set history=60", None, "too short"),
        ("", with_constant_channel, "is constant"),
        ("", with_empty_channel, "no values"),
        ("", lambda arrays: {name: each[:2] for name, each in arrays.items()}, "too few episodes"),
    ],
)
def test_bad_input_gets_one_message_before_anything_is_written(
    bench, folder, arguments, change, message
):
    if change:
        np.savez("rig.npz", **change(rig_arrays()))
    result = bench("run", *arguments.split(), *TINY)
    assert (result.code, result.out) == (2, "")
    assert message in result.err and len(result.err.splitlines()) == 1
    assert not (folder / "results").exists()


def test_a_missing_file_is_named(bench, folder):
    for option in ("--data", "--protocol"):
        result = bench("run", option, "absent.yaml")
        assert result.code == 2 and "absent.yaml" in result.err


def test_three_episodes_suffice_and_python_takes_numpy_numbers(tmp_path):
    rows = run(
        "mean",
        np.array([2]),
        np.int64(3),
        data=rig_arrays(episodes=3),
        protocol="quick",
        overrides={"history": 8},
        workers=0,
        out=tmp_path,
    )
    assert list(rows["windows"]) == [51, 51]


def test_models_lists_sizes_settings_and_sources(bench):
    listing = bench("models").out
    assert all(part in listing for part in ("seq2seq-asl", "parameters", "width=64", "Bai"))


def test_help_report_and_verify_never_import_torch(tmp_path):
    run_tiny(tmp_path, "mean")
    script = f"""
import sys
from flapbench.benchmark.cli import main
main(["--help"])
assert not {{"numpy", "pydantic"}} & set(sys.modules)
assert main(["verify", {str(tmp_path)!r}]) == main(["report", {str(tmp_path)!r}]) == 0
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-P", "-c", script], check=True, capture_output=True)
