"""From a description to episodes: ids, twins, splits, and new recordings."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from flapbench.protocols.episodes import Channel, Split
from flapbench.protocols.errors import InputError
from flapbench.protocols.sources import load_data, read_recording

from .rig import SHARED, ids, load, needs_shared, samples, text, values

FILES = {
    f"{id}.csv": text(values(seed=seed)) for id, seed in zip("abcde", [0, 1, 2, 3, 0], strict=True)
}


def test_a_long_table_equals_its_files(tmp_path):
    clean = load(tmp_path, {f"{i}.csv": text(values(seed=i)) for i in (10, 2, 1)})
    rows = [f"{row},{i}" for i in (2, 10, 1) for row in text(values(seed=i)).split()[1:]]
    data = load(
        tmp_path, {"all.txt": "\n".join(["t,x,f,Run", *rows])}, files="all.txt", episode="run"
    )
    assert ids(data) == ["1", "2", "10"]
    assert data.info.fingerprint == clean.info.fingerprint


def test_the_fingerprint_follows_content_alone(tmp_path):
    first = load(tmp_path, text(values())).info.fingerprint
    renamed = load(tmp_path, text(values(), header="t,q,f"), name="other", kinematics="q")
    assert renamed.info.fingerprint == first
    assert load(tmp_path, text(values() + 1e-9)).info.fingerprint != first
    assert load(tmp_path, text(values(), np.r_[0:20, 40:60])).info.fingerprint != first


def test_ids_and_names_stay_as_typed(tmp_path):
    names = ["001", "1.10", "2023-06-29", "no"]
    for seed, name in enumerate(names):
        (tmp_path / f"{name}.CSV").write_text(text(values(seed=seed), header="t,1.10,no"))
    (tmp_path / "._001.csv").write_bytes(b"\0")
    (tmp_path / "rig.yml").write_text(
        "files: '*.csv'\nkinematics: [1.10]\nloads: no\nunits: {no: N}\nrate_hz: 1e2\n"
        "split: {train: [001, 1.10], validation: [2023-06-29], test: [no]}"
    )
    data = load_data(tmp_path / "rig.yml")
    assert data.split == Split(train=names[:2], validation=names[2:3], test=names[3:])
    assert (data.info.name, data.info.loads) == ("rig", (Channel(name="no", unit="N"),))


def test_equal_stems_take_their_folder(tmp_path):
    files = {f"{day}/log.csv": text(values(seed=day)) for day in (1, 2)}
    assert ids(load(tmp_path, files, files="**/*.csv")) == ["1/log", "2/log"]


def test_a_twin_passes_on_its_place(tmp_path):
    data = load(tmp_path, FILES, keep_together=[["e", "b"], ["a", "e"]])
    assert (ids(data), data.keep_together) == ([*"abcd"], (("a", "b"),))
    assert "e (same as a)" in data.notes[0]
    data = load(tmp_path, split={"train": ["b"], "validation": ["c"], "test": ["e"]})
    assert data.split.test == ("a",)
    assert "unused: d" in data.notes[1]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"split": {"train": ["a"], "validation": ["b"], "test": ["e"]}}, "one recording, in both"),
        ({"split": {"train": ["a"], "validation": ["b"], "test": ["b"]}}, "'b' is in both"),
        (
            {
                "split": {"train": ["a"], "validation": ["b"], "test": ["c"]},
                "keep_together": [["e", "c"]],
            },
            "against keep_together",
        ),
        ({"keep_together": [["a", "bb"]]}, "unknown episode 'bb'. Did you mean 'b'"),
        ({"rate": 100}, "unknown key 'rate'. Did you mean 'rate_hz'"),
        ({"files": "*.tsv"}, r"nothing matches '\*.tsv'"),
        ({"loads": ["x"]}, "'x' is used twice"),
        ({"time_unit": "ticks"}, "time_unit: choose from"),
        ({"episode_samples": 100}, "shorter than half"),
    ],
)
def test_descriptions_that_cannot_be_followed(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, FILES, **keys)


def test_a_long_recording_is_cut_with_gaps(tmp_path):
    long = values(100)
    data = load(tmp_path, text(long, np.r_[0:40, 60:120]), episode_samples=30, episode_gap=5)
    assert ids(data) == ["a/0", "a/1", "a/2"]
    for index, start in enumerate((0, 35, 70)):
        assert_array_equal(samples(data, index), long[start : start + 30])
    assert [each.cuts for each in data.items] == [(), (5,), ()]
    assert_array_equal(samples(load(tmp_path, episode_samples=30), 1), long[33:63])


def test_a_new_recording_is_read_as_the_training_files_were(tmp_path):
    times = np.r_[0:60, 90:130] * 10
    table = text(np.c_[values(100), np.ones(100)], times, "t,x,f,run")
    data = load(tmp_path, table, time_unit="ms", rate_hz=25, episode="run")
    (new := tmp_path / "new.txt").write_text(text(values(100)[:, 1:], times, "T,F"))
    recording = read_recording(new, data.info, data.info.loads)
    assert_array_equal(recording.samples, data.items[0].loads)
    assert recording.cuts == data.items[0].cuts == (15,)
    assert_allclose(recording.times[14:17], [0.56, 0.9, 0.94])
    with pytest.raises(InputError, match="unknown column 'x'"):
        read_recording(new, data.info, data.info.kinematics)


def test_a_new_recording_at_another_rate_is_refused(tmp_path):
    info = load(tmp_path, text(values())).info
    (new := tmp_path / "new.txt").write_text(text(values(), np.arange(40) / 50))
    with pytest.raises(InputError, match="recorded at 50 Hz, and the data set at 100 Hz"):
        read_recording(new, info, info.loads)


@needs_shared
def test_the_measured_rigs():
    pneumatic = load_data(SHARED / "pneumatic-friction")
    assert len(pneumatic.items) == 51 and "O-ring_3bar" not in ids(pneumatic)
    assert pneumatic.items[ids(pneumatic).index("Circle_3bar")].cuts
    pendulum = load_data(SHARED / "double-pendulum" / "dataset.yaml")
    assert len(pendulum.items) == 10
    assert pendulum.keep_together == (("20230629-154220", "20230629-154548"),)


def test_a_description_can_say_that_its_files_are_simulated(tmp_path):
    assert load(tmp_path, text(values())).info.kind == "recorded"
    assert load(tmp_path, text(values()), simulated=True).info.kind == "simulated"
