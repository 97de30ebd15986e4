"""`bench paper`, `ablate`, `consistency` and `diagnose`, as a user runs them."""

import csv
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch

from flapbench.benchmark import load
from flapbench.benchmark.inference.trained import load_model
from flapbench.benchmark.paper.diagnose import diagnose
from flapbench.benchmark.store import Store, read_results
from flapbench.benchmark.training.objective import Objective
from flapbench.models.builtin.gru import GRU
from flapbench.protocols.simulator.dataset import NOISE_SHARE
from flapbench.protocols.sources import load_data
from flapbench.reports.paper.published import published
from tests.protocols.sources.rig import SHARED, needs_shared
from tests.support import HERE, outcomes, rig_arrays, run_tiny

from ..test_latency import clock  # noqa: F401  (an autouse fixture: nothing is really timed)
from ..wing import simulated_arrays

ONE_CONDITION = ["--force-weights", "0.05", "--smoothness-weights", "0"]


def rows(study, table):
    with Path(f"results/studies/{study}/tables/{table}.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def stored():
    return read_results(Path("results")).runs


def test_the_whole_paper_on_simulated_data(bench, folder):
    np.savez("rig.npz", **simulated_arrays())
    small = ["--models", "gru,bcs-gru", "--horizons", "1,4", "--seeds", "1,2", "--extra-seeds", "3"]
    command = ["paper", *HERE, *small, "--set", "train.max_steps=2"]
    done = bench(*command)
    assert done.code == 0, done.err

    paper = folder / "results/studies/paper"
    markdown, latex = ((paper / f"document.{kind}").read_text("utf-8") for kind in ("md", "tex"))
    tables = {each.stem for each in paper.glob("tables/*.tex")}
    assert tables >= {
        *("claims", "inverse", "forward", "longest", "seeds", "seeds-each", "episodes-mse"),
        *("ablation", "consistency", "consistency-scorers", "oracle", "diagnostics", "published"),
    }
    assert any("latency" in each for each in tables)
    for name in tables:
        assert f"tables/{name}.tex" in latex
        assert "simulated" in (paper / f"tables/{name}.tex").read_text("utf-8"), name
    figures = [each.stem for each in paper.glob("figures/*.png")]
    assert len(figures) == 8
    assert all(f"figures/{name}.png" in markdown and name in latex for name in figures)
    assert "This is not a reproduction" in markdown
    assert markdown.splitlines()[2].startswith("Verdicts on 46 published claims")
    assert done.out.splitlines()[2].startswith("Verdicts on 46 published claims")
    assert "Simulator" in rows("paper", "consistency-scorers")[0]
    assert "Ours" not in rows("paper", "published")[0]

    claims = {row["Claim"]: row["Verdict"] for row in rows("paper", "claims")}
    assert len(claims) == sum(map(len, published().claims.values()))
    assert claims["The oracle has the surrogate’s own error"] == "holds"
    assert claims["H = 32: MSE below GRU’s"] == "not tested"
    assert claims["GPU, batch 512: little memory"] == "undecided"  # a CPU decides nothing
    # The main tables keep equal seeds for all models, and no ablation.
    assert {row["Model"] for row in rows("paper", "inverse")} == {"GRU", "BCS-GRU"}
    assert "seeds 1, 2." in (folder / "results/report/inverse.md").read_text("utf-8")
    assert f"{len(stored())} runs, 0 to train" in bench(*command, "--dry-run").out

    if shutil.which("pdflatex"):
        once = ["pdflatex", "-interaction=nonstopmode", "document.tex"]
        log = subprocess.run(once, cwd=paper, capture_output=True, errors="replace")
        assert log.returncode == 0, log.stdout[-2000:]
        assert "Overfull" not in log.stdout
        assert "undefined" not in log.stdout


def test_an_interrupted_study_ends_as_an_uninterrupted_one(bench, folder, monkeypatch):
    command = ["consistency", *HERE, *ONE_CONDITION, "--seeds", "1"]
    assert bench(*command, "--dry-run").out.splitlines()[-1].startswith("5 runs, 5 to train: about")
    assert not (folder / "results").exists()
    whole = bench(*command, "--out", "whole")

    add = Store.add

    def add_until_fine_tuning(store, finished, replaces):
        add(store, finished, replaces)
        if finished.record.objective:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Store, "add", add_until_fine_tuning)
        assert "the same command continues" in bench(*command).err
    assert len(stored()) == 4
    resumed = bench(*command)
    assert (resumed.code, resumed.out) == (0, whole.out)
    assert outcomes("results") == outcomes("whole")
    # A rig of two angles and three loads, which the simulator cannot score.
    assert [*rows("consistency", "consistency-scorers")[0]][-2:] == ["Own surrogate", "Forward TCN"]
    assert "The data is not the paper’s" in Path("whole/studies/consistency/document.md").read_text(
        "utf-8"
    )


def test_a_failed_surrogate_is_shown_and_nothing_is_tuned_against_it(bench, folder, monkeypatch):
    validate = Objective.validate
    monkeypatch.setattr(
        Objective, "validate", lambda self: np.nan if type(self.model) is GRU else validate(self)
    )
    done = bench("consistency", *HERE, *ONE_CONDITION, "--seeds", "1")
    assert done.code == 1
    assert "Failed: GRU forward H=1 seed 1" in done.err
    problems = {row["Model"]: row["Status"] for row in rows("consistency", "problems")}
    assert problems == {"GRU": "failed", "λF = 0": "missing", "λF = 0.05": "missing"}
    assert {row["Verdict"] for row in rows("consistency", "claims")} <= {"undecided", "not tested"}


def test_under_auto_there_is_one_split_and_fine_tuning_takes_a_share_of_the_rate_found(
    bench, folder
):
    Path("tiny.yaml").write_text("base: auto\n" + Path("tiny.yaml").read_text())
    command = ["consistency", *HERE, *ONE_CONDITION, "--seeds", "1,2"]
    assert bench(*command).code == 0
    runs = {name: run.record for name, run in stored().items()}
    tuned = [each for each in runs.values() if each.parents]
    assert len(tuned) == 4 and not any(each.fold for each in runs.values())
    for each in tuned:
        found = runs[each.parents[0]].found["learning_rate"]
        assert (each.train.schedule, each.train.learning_rate) == ("fixed", 0.1 * found)
    assert "Seeds" not in rows("consistency", "consistency")[0]  # no row lacks a seed
    assert "0 to train" in bench(*command, "--dry-run").out


def test_models_that_cannot_beat_the_mean_decide_no_claim(bench, folder):
    arrays = rig_arrays(20)
    noise = {
        name: np.random.default_rng(len(name)).normal(size=a.shape) for name, a in arrays.items()
    }
    np.savez("rig.npz", **noise)
    studies = ["--only", "consistency,diagnostics", "--horizons", 4, "--seeds", "1,2"]
    done = bench("paper", *HERE, *studies)
    assert "In 19 of 19 runs the model is no better than the mean" in done.out.replace("\n", " ")
    claims = rows("paper-consistency-diagnostics", "claims")
    decided = [row["Claim"] for row in claims if row["Verdict"] not in ("undecided", "not tested")]
    assert decided == [
        "The oracle has the surrogate’s own error",
        "Base + correction is the output",
    ]


def test_context_is_refused_by_the_study_that_cannot_use_it(bench, folder):
    np.savez("rig.npz", **rig_arrays(), context=np.arange(10.0)[:, None])
    refused = bench("paper", *HERE, "--horizons", 4)
    assert (refused.code, "without context" in refused.err) == (2, True)
    assert bench("paper", *HERE, "--horizons", 4, "--only", "diagnostics").code == 0


@needs_shared
def test_on_the_measured_kinematics_with_simulated_loads(bench, folder):
    motions = torch.load(SHARED / "flapping-wing" / "kinematics_prssm.pt")
    loads = simulated_arrays(motions.numpy())["loads"]
    (folder / "pair").mkdir()
    torch.save(motions, "pair/kinematics_prssm.pt")
    torch.save({"loads": torch.tensor(loads), "simulated": True}, "pair/forces_prssm.pt")
    one = ["--models", "gru", "--horizons", "1", "--seeds", "42"]
    little = ["--set", "train.max_steps=1", "train.validation_windows=8", "split.test=0.002"]
    only = ["--only", "benchmark,consistency"]
    done = bench("paper", "--data", "pair", *HERE[2:], *one, *little, *only)
    assert done.code == 0, done.err
    assert "not a reproduction" in done.out
    assert {run.record.data.kind for run in stored().values()} == {"simulated"}
    *_, oracle = rows("paper-benchmark-consistency", "consistency-scorers")
    assert float(oracle["Simulator"]) == pytest.approx(NOISE_SHARE, rel=0.2)


def test_each_ablation_is_bcs_gru_with_its_own_settings_changed(bench, folder):
    (whole,) = run_tiny("results", "bcs-gru")
    done = bench("ablate", *HERE, "--horizons", "4", "--seeds", "1")
    assert "Runs to train: 9 (already stored: 1)" in done.err
    runs = {run.record.label: run for run in stored().values() if run.record.model == "bcs-gru"}
    usual = whole.record.hyperparameters.items()
    assert {
        label: dict(run.record.hyperparameters.items() - usual) for label, run in runs.items()
    } == {
        "BCS-GRU": {},
        "Unrestricted fusion": {"fusion": True},
        "Unbounded residual": {"bound": False, "scale": "none", "gate": False},
        "Multi-band": {"bands": 3},
        "Two layers": {"layers": 2},
        "No bound": {"bound": False},
        "No channel scale": {"scale": "step"},
        "No step scale": {"scale": "channel"},
        "No gate": {"gate": False},
    }
    scales = {
        name: load_model(runs[f"No {name} scale"]).corrector.scale for name in ("step", "channel")
    }
    assert (scales["step"].shape, scales["channel"].shape) == ((1, 2), (4, 1))
    assert len({run.record.metrics.overall.mse for run in runs.values()}) == 9
    assert {row["Model"] for row in rows("ablation", "ablation")} == {"GRU", *runs}

    refused = bench("diagnose", runs["Unrestricted fusion"].folder, "--data", "rig.npz")
    assert (refused.code, "without fusion" in refused.err) == (2, True)


def test_a_diagnosis_is_of_the_runs_own_test_forecasts(bench, folder):
    (run,) = run_tiny("results", "bcs-gru", tasks="forward")
    record, arrays = run.record, rig_arrays()
    found = diagnose(run, load_data(arrays))
    assert found.mismatch < 1e-5
    assert found.final_mse == pytest.approx(record.metrics.overall.mse, rel=1e-5)

    def windows(group, first, length):
        scaled = getattr(record.scalers, group).scale(arrays[group][int(found.episode)])
        return torch.tensor(np.array([scaled[s : s + length] for s in range(first, first + 33)]))

    assert record.split.test == (found.episode,)
    with torch.no_grad():
        base, correction, _, gate = load_model(run).decompose(windows("kinematics", 0, 24))
    needed = windows("loads", 24, 4) - base
    expected = {
        "alignment": torch.cosine_similarity(correction, needed, dim=0),
        "ratio": correction.abs().sum(0) / base.abs().sum(0),
        "correction": correction.abs().mean(0),
        "gate": gate.mean(0),
    }
    for name, grid in expected.items():
        np.testing.assert_allclose(getattr(found, name), grid, atol=1e-5, rtol=1e-4)
    assert found.start == 24 + needed.square().mean((1, 2)).median(0).indices
    history = arrays["kinematics"][int(found.episode), None, found.start - 24 : found.start]
    forecast = record.scalers.loads.scale(load(run.folder).predict(history)[0])
    np.testing.assert_allclose(found.example_base + found.example_correction, forecast, atol=1e-4)

    assert bench("diagnose", run.folder, "--data", "rig.npz").code == 0
    assert len([*folder.glob(f"results/studies/diagnostics-{record.name}/figures/*.png")]) == 3
    np.savez("other.npz", **rig_arrays(seed=1))
    refused = bench("diagnose", run.folder, "--data", "other.npz")
    assert (refused.code, "Give that data with --data" in refused.err) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("paper --only ablations", "ablation"),
        ("paper --horizons 1,40", "40"),
        ("paper --folds 3", "a single split"),
        ("ablate --hold-out speed", "a single split"),
        ("consistency --data simulated", "one --data"),
        ("consistency --force-weights 0.1,much", "--force-weights"),
        ("consistency --force-weights nan", "--force-weights"),
        ("consistency --smoothness-weights=-1", "--smoothness-weights"),
        ("consistency --set finetune.force_weight=0", "the control always runs"),
        ("ablate --horizons 4 --set models.bcs-gru.fusion=true", "cannot be built"),
    ],
)
def test_bad_input_is_refused_before_training(bench, folder, arguments, message):
    done = bench(*arguments.split(), *HERE)
    assert (done.code, message in done.err) == (2, True), done.err
    assert not (folder / "results").exists()
