"""`invert`, `bench invert` and `bench track`, scored by the rig's own law and not by the model."""

import io

import numpy as np
import pandas as pd
import pytest

from flapbench.benchmark import load
from flapbench.benchmark.store import read_results
from flapbench.protocols.simulator import wing_loads
from flapbench.protocols.simulator.motion import draw_motions
from tests.benchmark.wing import simulated_arrays
from tests.support import run_tiny

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
NAMES = {"kinematics_names": ["angle"], "loads_names": ["force"], "context_names": ["wind"]}


def force(angle, wind):
    """A spring and a damper, with the wind as an offset."""
    return 4 * angle + 20 * np.diff(angle, axis=-2, prepend=angle[..., :1, :]) + wind


def swing(amplitude, rate, phase=0.0):
    return amplitude * np.sin(rate * np.arange(200)[:, None] + phase)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    random = np.random.default_rng(0)
    angle = swing(*random.uniform([0.5, 0.05, 0], [1, 0.15, 6], (20, 3)).T[..., None, None])
    angle += swing(0.1, 0.2, random.uniform(0, 6, (20, 1, 1))) + random.normal(
        0, 0.002, angle.shape
    )
    wind = np.broadcast_to(random.uniform(0, 2, (20, 1, 1)), angle.shape)
    data = {"kinematics": angle, "loads": force(angle, wind), "context": wind, "rate_hz": 50}
    tasks = ["forward+future", "inverse+future"]
    out = tmp_path_factory.mktemp("invert")
    found = run_tiny(out, "ridge", {"history": 6}, tasks=tasks, horizons=2, data=data | NAMES)
    return [each.folder for each in found]


MOTION = swing(0.6, 0.09) + swing(0.15, 0.17, 1)
DESIRED = force(MOTION, 1)[50:]


@pytest.mark.parametrize("samples", [1, 7, 150])
def test_the_kinematics_continue_the_motion_and_give_the_loads(runs, samples):
    found = load(runs[0]).inversion(DESIRED[:samples], MOTION[:50], context={"wind": 1})
    missed = force(np.vstack([MOTION[:50], found.kinematics]), 1)[50:] - DESIRED[:samples]
    assert np.abs(missed).max() < 0.05 * DESIRED.std()
    np.testing.assert_allclose(found.kinematics, MOTION[50 : 50 + samples], atol=0.02)
    assert found.rmse["force"] == pytest.approx(np.sqrt(np.mean(missed**2)), abs=0.02)
    assert found.out_of_reach is None


def test_it_stays_within_the_training_range_unless_told_otherwise(runs):
    trained, large = load(runs[0]), force(3 * MOTION, 1)[50:]
    with pytest.warns(UserWarning, match="out of reach.*'force'"):
        found = trained.invert(large, MOTION[:50], context=[1])
    assert 0.9 < np.abs(found).max() < 1.11
    assert np.abs(np.diff(found, 2, axis=0)).max() < 0.1
    clipped = (3 * MOTION[50:]).clip(found.min(), found.max())
    missed = [np.mean((force(each, 1) - large)[1:] ** 2) for each in (found, clipped)]
    assert missed[0] < missed[1]
    free = trained.inversion(large, 3 * MOTION[:50], context=[1], limits={"angle": (-9, 9)})
    np.testing.assert_allclose(free.kinematics, 3 * MOTION[50:], atol=0.06)
    with pytest.warns(UserWarning, match="within the limits misses 'force'"):
        narrow = trained.invert(DESIRED, context=[1], limits={"angle": (-0.2, 0.2)})
    assert np.abs(narrow).max() <= 0.2


def test_bench_invert_prints_kinematics_and_the_expected_error(bench, runs, folder):
    pd.DataFrame({"force": DESIRED[:, 0]}).to_csv("desired.csv", index=False)
    pd.DataFrame({"angle": MOTION[:50, 0]}).to_csv("start.csv", index=False)
    command = "invert", runs[0], "desired.csv", "--start", "start.csv", "--context", "wind=1"
    result = bench(*command)
    assert "RMSE of force 0.0" in result.err and "reach" not in result.err
    found = pd.read_csv(io.StringIO(result.out))
    np.testing.assert_allclose(found, np.c_[np.arange(150) / 50, MOTION[50:]], atol=0.02)
    assert "out of reach" in bench(*command, "--limit", "angle=-0.2:0.2").err
    result = bench("invert", runs[1], "desired.csv")
    assert result.code == 2 and "--tasks forward+future" in result.err


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"desired": np.ones((9, 2))},
            r"`desired` takes .* \(samples, 1\) with the channels force",
        ),
        ({"desired": [[np.nan]]}, "must be finite"),
        ({"start": 1000 * MOTION}, "`start`, sample .* another unit"),
        ({"context": None}, "context="),
        ({"guess": MOTION}, r"`guess` takes .* \(150, 1\)"),
        ({"limits": {"angel": (0, 1)}}, "Did you mean 'angle'"),
        ({"limits": (-1, 1)}, "maps a channel to its bounds"),
        ({"limits": {"angle": (1, 0)}}, "a low and a higher number"),
    ],
)
def test_a_wrong_argument_says_what_to_pass(runs, changes, message):
    with pytest.raises(ValueError, match=message):
        load(runs[0]).invert(**{"desired": DESIRED, "start": MOTION, "context": [1]} | changes)


def test_bench_track_scores_by_the_simulator(bench, folder):
    motions = draw_motions(np.random.RandomState(0), 10, 448, 25.0).astype(np.float32)
    np.savez("wing.npz", **simulated_arrays(motions))
    small = "--workers", "0", "--set", "history=12", "train.max_steps=2", "train.validations=1"
    result = bench("track", "--model", "ridge", "--data", "wing.npz", *small)
    assert result.code == 0 and "All loads are simulated" in result.out, result.err
    assert (folder / "results/studies/tracking/figures/tracking.pdf").is_file()
    (run,) = (r for r in read_results(folder / "results").runs.values() if r.record.horizon == 1)
    motion = motions[int(*run.record.split.test)].astype(float)
    desired = wing_loads(motion, 25.0)[160:]
    motion[160:] = load(run.folder).inversion(desired, motion[:160]).kinematics
    missed = (wing_loads(motion, 25.0)[160:] - desired)[16:-8] / run.record.scalers.loads.std
    table = pd.read_csv(folder / "results/studies/tracking/tables/tracking.csv")
    assert table["MSE"][3] == pytest.approx(np.mean(missed**2), rel=1e-3)
    assert "needs simulated data" in bench("track", "--data", "rig.npz", *small).err
