"""Copies of a recording stay together, and separate runs do not."""

import numpy as np
import pytest
import yaml
from scipy.signal import lfilter

from flapbench.protocols.errors import InputError
from flapbench.protocols.sources import load_data

from .rig import SHARED, needs_shared


def unrelated(random, samples, pole=0.95):
    values = lfilter([1], np.poly([pole] * 2), random.normal(size=(samples + 500, 2)), axis=0)[500:]
    return values / values.std(axis=0)


def repeated(random, samples, noise=0.01, period=97.3):
    """One commanded motion, which is logged exactly, and its load with a sensor's noise."""
    motion = np.sin(2 * np.pi * np.arange(samples) / period)
    return np.column_stack([motion, motion**3 + random.normal(0, noise, samples)])


def from_arrays(recordings):
    return load_data(
        {"kinematics": [x[:, :1] for x in recordings], "loads": [x[:, 1:] for x in recordings]}
    )


def from_files(folder, recordings, **keys):
    for name, rows in recordings.items():
        np.savetxt(folder / f"{name}.csv", rows, "%.17g", ",", header="t,x,f", comments="")
    keys |= {"files": "*.csv", "time": "t", "kinematics": ["x"], "loads": ["f"]}
    (folder / "dataset.yaml").write_text(yaml.safe_dump(keys))
    return load_data(folder)


def timed(values, rate_hz=100):
    return np.column_stack([np.arange(len(values)) / rate_hz, values])


def with_dropout(values):
    return np.where(np.arange(len(values))[:, None] % 150 == 149, np.nan, values)


EXPORTS = {
    "digits cut off": lambda x: np.trunc(1000 * x) / 1000,
    "a row lost": lambda x: np.delete(x, len(x) // 2, axis=0),
    "a row corrected": lambda x: x + (np.arange(len(x)) == 100)[:, None],
    "six decimals": lambda x: x.round(6),
    "one decimal": lambda x: x.round(1),
    "three digits": lambda x: np.char.mod("%.3g", x).astype(float),
    "float32": lambda x: x.astype("f4"),
    "trimmed": lambda x: x[3:],
    "a rounded excerpt": lambda x: x[211:290].round(2).astype("f4"),
    "overlapping": lambda x: np.vstack([x[-90:], x[::-1]]),
    "missing values": with_dropout,
}


@pytest.mark.parametrize("export", EXPORTS.values(), ids=EXPORTS)
def test_each_export_joins_its_recording(export):
    random = np.random.default_rng(0)
    recordings = [unrelated(random, 400) for _ in range(10)]
    data = from_arrays(recordings + [export(each) for each in recordings])
    assert {*map(frozenset, data.keep_together)} == {
        frozenset([str(index), str(index + 10)]) for index in range(10)
    }
    assert "stay in one partition: (0 and 10), " in data.notes[0]


@pytest.mark.parametrize(("noise", "decimals"), [(0.01, 12), (1e-4, 12), (0.01, 2), (0.002, 2)])
def test_a_copy_is_told_from_other_runs_of_its_motion(tmp_path, noise, decimals):
    random = np.random.default_rng(1)
    runs = {f"r{n}": timed(repeated(random, 500, noise).round(decimals)) for n in range(12)}
    data = from_files(tmp_path, runs | {"copy": runs["r7"][45:]}, rate_hz=100)
    assert data.keep_together == (("copy", "r7"),)


@pytest.mark.parametrize("recorded_hz", [100, 500])
@pytest.mark.parametrize("motion", ["square", "broadband"])
def test_runs_of_a_rough_motion_are_no_copies(tmp_path, motion, recorded_hz):
    random = np.random.default_rng(6)
    square = np.sign(np.sin(np.arange(2000) / 60))
    command = square if motion == "square" else unrelated(random, 2000, 0.9)[:, 0]
    runs = {
        f"r{n}": timed(np.c_[command, command + random.normal(0, 0.01, 2000)], recorded_hz)
        for n in range(4)
    }
    assert from_files(tmp_path, runs, rate_hz=100).keep_together == ()


def test_idle_stretches_are_no_copies():
    random = np.random.default_rng(2)
    recordings = np.zeros((30, 900, 2))
    recordings[..., 1] = random.random((30, 900)) < 0.01  # a coarse sensor's flicker
    recordings[:, 400:500] = [unrelated(random, 100) for _ in recordings]
    assert from_arrays(recordings).keep_together == ()
    assert from_arrays([*recordings, recordings[4, 7:]]).keep_together == (("30", "4"),)


def test_a_copy_cut_at_other_offsets(tmp_path):
    random = np.random.default_rng(3)
    a, b = (timed(unrelated(random, 640)) for _ in range(2))
    data = from_files(tmp_path, {"a": a, "b": b, "c": a[100:]}, episode_samples=200)
    # The parts of a start at 0, 220 and 440, and those of c at 100, 320 and 540.
    overlapping = [(0, 0), (1, 0), (1, 1), (2, 1), (2, 2)]
    assert set(data.keep_together) == {(f"a/{i}", f"c/{j}") for i, j in overlapping}


@pytest.mark.parametrize(
    ("recorded_hz", "jitter", "dropped"),
    [(1000, 0, 3), (1000, 0, 5), (1000, 0, 10), (250, 0, 1), (40, 0, 1), (98, 0.3, 7)],
)
@pytest.mark.parametrize("make", [unrelated, repeated])
def test_a_copy_resampled_from_a_later_start(tmp_path, make, recorded_hz, jitter, dropped):
    random = np.random.default_rng(4)
    samples = 4 * recorded_hz
    options = {"period": 0.973 * recorded_hz} if make is repeated else {}
    runs = {f"r{n}": timed(make(random, samples, **options), recorded_hz) for n in range(5)}
    for each in runs.values():
        each[:, 0] += random.uniform(-jitter, jitter, samples) / recorded_hz
    data = from_files(tmp_path, runs | {"copy": runs["r2"][dropped:]}, rate_hz=100)
    assert data.keep_together == (("copy", "r2"),)


def test_a_fixed_split_may_not_separate_copies(tmp_path):
    random = np.random.default_rng(5)
    a, b, c = (timed(unrelated(random, 300)) for _ in range(3))
    files = {"a": a, "b": b, "c": c, "start": a[:140], "end": a[160:]}
    split = {"train": ["b", "start"], "validation": ["c"], "test": ["end"]}
    with pytest.raises(InputError, match="separates end, start, which hold the same samples"):
        from_files(tmp_path, files, split=split)
    split = {"train": ["b"], "validation": ["c"], "test": ["a", "end"]}
    assert from_files(tmp_path, files, split=split).split.test == ("a", "end")


@needs_shared
def test_the_measured_wing_motions_are_no_copies():
    import torch

    motion = torch.load(SHARED / "flapping-wing" / "kinematics_prssm.pt")
    assert load_data({"kinematics": motion[..., :2], "loads": motion[..., 2:]}).keep_together == ()


def test_noise_free_sines_in_another_phase_are_separate_runs_but_a_rounded_one_is_a_copy():
    phases = np.arange(300)[:, None] / 7 + np.arange(4)[:, None, None]
    runs = list(np.concatenate([np.sin(phases), np.cos(phases)], axis=2).round(4))
    assert from_arrays([*runs, runs[1].round(2)]).keep_together == (("1", "4"),)
