"""Input in other units, or at another rate, is not taken in silence."""

import numpy as np
import pandas as pd
import pytest

from flapbench.benchmark import load
from tests.support import run_tiny

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def motion(seconds, hertz=0.5):
    angle = 0.3 * np.sin(2 * np.pi * hertz * seconds)
    return pd.DataFrame({"ms": 1000 * seconds, "angle": angle, "force": 5 * angle**2})


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guard")
    for index in range(10):
        motion(np.arange(400) / 100, 0.4 + index / 30).to_csv(folder / f"{index}.csv", index=False)
    (folder / "rig.yaml").write_text(
        'files: "*.csv"\ntime: ms\ntime_unit: ms\nrate_hz: 100\n'
        "kinematics: [angle]\nloads: [force]\n"
    )
    return run_tiny(folder / "out", "ridge", tasks="forward", data=folder / "rig.yaml")[0].folder


WINDOW = motion(np.arange(24) / 100 + 0.2)[["angle"]].to_numpy()[None]


@pytest.mark.parametrize("wrong", [WINDOW * 1000, np.degrees(WINDOW), WINDOW + 273])
def test_other_units_are_refused_until_the_check_is_off(run, wrong):
    with pytest.raises(ValueError, match=r"channel 'angle'.*about -0.3 to 0.3.*check=False"):
        load(run).predict(wrong)
    assert np.isfinite(load(run, check=False).predict(wrong)).all()


def test_extrapolation_and_impacts_pass_and_a_logger_code_does_not(run):
    trained, struck = load(run), WINDOW.copy()
    trained.predict(5 * WINDOW)
    struck[0, 10:14, 0] += [30, -20, 10, -4]
    trained.predict(struck)
    struck[0, 10] = -9999
    with pytest.raises(ValueError, match="sample 10, channel 'angle': -9999"):
        trained.predict(struck)


def test_a_frame_at_another_rate_is_refused(run):
    trained, right, slow = load(run), motion(np.arange(24) / 100), motion(np.arange(24) / 10)
    for frame in (right, right.rename(columns={"ms": "Time"}), right.assign(ms=range(24))):
        trained.predict(frame)
    stamped = slow.set_index(pd.to_datetime(slow.pop("ms"), unit="ms"))
    for frame in (motion(np.arange(24) / 10), stamped):
        with pytest.raises(ValueError, match=r"10 samples a second.*trained on 100"):
            trained.predict(frame)


def test_an_array_at_a_tenth_of_the_rate_gets_a_warning(run):
    with pytest.warns(UserWarning, match="channel 'angle' changes .* sampled at 100 Hz"):
        load(run).predict(motion(np.arange(24) / 10)[["angle"]].to_numpy()[None])


def test_a_file_in_other_units_is_refused(bench, run, tmp_path):
    table = motion(np.arange(100) / 100)
    table.assign(angle=table.angle * 1000).to_csv(tmp_path / "new.csv", index=False)
    result = bench("predict", run, tmp_path / "new.csv")
    assert (result.code, result.out) == (2, "")
    assert all(each in result.err for each in ("new.csv, sample", "'angle'", "--no-check"))
    assert bench("predict", run, tmp_path / "new.csv", "--no-check").code == 0


def test_a_file_at_a_tenth_of_the_rate_is_refused_and_a_faster_one_is_not(bench, run, tmp_path):
    for rate_hz, code in {10: 2, 60: 0, 1000: 0}.items():
        motion(np.arange(2 * rate_hz) / rate_hz).to_csv(tmp_path / "new.csv", index=False)
        result = bench("predict", run, tmp_path / "new.csv")
        assert result.code == code and ("10 samples a second" in result.err) == bool(code)
