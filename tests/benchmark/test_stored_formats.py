"""Result folders that earlier releases wrote. They are never regenerated."""

import hashlib
import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from flapbench.benchmark import load
from flapbench.benchmark.store import read_results, read_run
from flapbench.models.registry import adapters
from flapbench.protocols import settings
from flapbench.protocols.record import RunSpec
from flapbench.protocols.sources import load_data
from tests.support import REPOSITORY, rig_arrays, run_tiny


@pytest.fixture(
    params=sorted((REPOSITORY / "tests" / "fixtures").glob("format-*")), ids=lambda p: p.name
)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "results")


@pytest.fixture
def same_data(stored, monkeypatch):
    """The fixtures' rig under its stored fingerprint, since sines differ in the last bit by CPU."""
    info = read_run(next(stored.glob("runs/ridge-inverse-h2-*"))).record.data
    episodes = replace(load_data(rig_arrays(samples=40)), info=info)
    monkeypatch.setattr("flapbench.benchmark.sweep.sweep.load_data", lambda _: episodes)


def test_it_verifies_and_reports_the_same_numbers(bench, stored):
    before = pd.read_csv(stored / "results.csv")
    (stored / "results.csv").unlink()
    assert bench("verify", stored).out.startswith(f"{sum(before['status'] == 'ok')} runs are whole")
    assert bench("report", stored).code == 0
    pd.testing.assert_frame_equal(pd.read_csv(stored / "results.csv")[before.columns], before)
    assert "BCS-GRU" in (stored / "report" / "latency.md").read_text()


def test_every_run_predicts_what_it_did(stored):
    expected = np.load(stored / "forecasts.npz")
    for folder in (stored / "runs").iterdir():
        trained = load(folder, plugins=folder.glob("plugin/*.py"))
        task = trained.record.task
        more = {
            key.partition(":")[2]: expected[key] for key in expected if key.startswith(f"{task}:")
        }
        gap = trained.predict(expected[task], **more) - expected[folder.name]
        assert np.abs(gap / trained.scalers[1].std).max() < 1e-4, folder.name


def requests(stored):
    """The runs that can still be asked for: an earlier revision of a built-in model only loads."""
    for name, run in read_results(stored).runs.items():
        record = run.record
        if record.plugin or record.model_revision == adapters[record.model].version:
            yield name, RunSpec(**{field: getattr(record, field) for field in RunSpec.model_fields})


def test_stored_names_are_those_of_the_folders_and_of_todays_requests(stored):
    results = read_results(stored)
    assert sorted(results.runs) == sorted(
        path.parent.name for path in stored.glob("*/*/record.json")
    )
    for name, spec in requests(stored):
        assert spec.changed().name == name


def test_a_new_setting_renames_a_run_only_away_from_its_default(stored):
    class Wider(settings.TrainSettings):
        momentum: float = 0.9

    for name, spec in requests(stored):
        assert spec.changed(train=Wider(**dict(spec.train))).name == name
        assert spec.changed(train=Wider(**dict(spec.train), momentum=0.5)).name != name


def test_old_runs_are_reused_and_never_rewritten_while_new_ones_join(stored, same_data):
    def contents():
        return {path: path.read_bytes() for path in stored.glob("runs/*/*.*")}

    before = contents()
    old, new = run_tiny(stored, "ridge", horizons=2, seeds=[1, 2])
    assert old.folder / "record.json" in before and new.folder / "record.json" not in before
    assert before.items() <= contents().items()
    assert old.record.setup == new.record.setup


def test_a_run_of_a_newer_format_is_named_skipped_and_left_alone(bench, stored, same_data):
    (run,) = stored.glob("runs/ridge-inverse-h2-*")
    record = json.loads((run / "record.json").read_text()) | {"format": 99, "novelty": 1}
    content = json.dumps(record).encode()
    (run / "record.json").write_bytes(content)
    (run / "record.sha256").write_text(f"{hashlib.sha256(content).hexdigest()}  record.json\n")
    (stored / "plans" / "later.json").write_text('{"format": 99}')
    verified, reported = bench("verify", stored), bench("report", stored)
    assert (verified.code, reported.code) == (0, 0)
    assert all(
        name in text for name in (run.name, "later") for text in (verified.out, reported.err)
    )
    assert len(run_tiny(stored, ["ridge", "mean"], horizons=2)) == 1
    assert (run / "record.json").read_bytes() == content
