"""Arrays, the published forms, and what counts as the paper's data."""

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_array_equal
from scipy.io import savemat

from flapbench.protocols.errors import InputError
from flapbench.protocols.sources import load_data, read_kinematics, read_recording
from flapbench.protocols.sources.catalogue.cache import blob_id, cache_folder
from flapbench.protocols.sources.catalogue.entry import entries

from .rig import SHARED, needs_shared

RANDOM = np.random.default_rng(0)
MOTION, LOADS = RANDOM.normal(size=(4, 20, 3)), 1.23e8 + RANDOM.normal(size=(4, 20, 5))
BOTH = {"kinematics": MOTION, "loads": LOADS}


def save_pair(folder, motion, loads):
    torch.save(motion, folder / "kinematics_x.pt")
    torch.save(loads, folder / "forces_x.pt")


def test_every_form_gives_the_same_data(tmp_path):
    np.savez(tmp_path / "a.npz", **BOTH)
    savemat(tmp_path / "a.mat", {"ds_pos": MOTION, "ds_y_raw": LOADS, "ds_y": LOADS * 0})
    save_pair(tmp_path, torch.tensor(MOTION.T.copy()).permute(2, 1, 0), list(torch.tensor(LOADS)))
    given = load_data(BOTH)
    assert [each.id for each in given.items] == [*"0123"]
    assert_array_equal(given.items[2].loads, LOADS[2])
    for name in ("a.npz", "a.mat", "kinematics_x.pt", "forces_x.pt", "."):
        info = load_data(tmp_path / name).info
        assert (info.fingerprint, info.kind) == (given.info.fingerprint, "recorded")
    for name in ("a.npz", "a.mat", "kinematics_x.pt"):
        assert_array_equal(read_kinematics(tmp_path / name), MOTION)


def test_padding_labels_and_missing_values(tmp_path):
    motion = MOTION.copy()
    motion[0, 15:] = motion[1, 4:6, 2] = np.nan
    labels = {"kinematics_names": [*"abc"], "kinematics_units": ["rad"] * 3}
    np.savez(
        tmp_path / "a.npz", kinematics=motion, loads=LOADS, simulated=True, rate_hz=25, **labels
    )
    data = load_data(tmp_path / "a.npz")
    assert [(len(e.loads), e.cuts) for e in data.items[:3]] == [(15, ()), (18, (4,)), (20, ())]
    assert (data.info.kind, data.info.rate_hz) == ("simulated", 25)
    assert (data.info.kinematics[1].name, data.info.kinematics[1].unit) == ("b", "rad")


def test_a_loggers_code_is_refused_until_it_is_explained():
    motion = MOTION.copy()
    motion[1, 7, 2] = -9999
    coded = BOTH | {"kinematics": motion}
    with pytest.raises(InputError, match="episode 1, sample 7, column 'kinematics_2': -9999"):
        load_data(coded)
    assert load_data(coded | {"missing": [-9999]}).items[1].cuts == (7,)
    assert load_data(coded | {"keep_outliers": ["kinematics_2"]}).items[1].kinematics.min() == -9999


def test_identical_episodes_count_once():
    twice = {group: each[[0, 1, 0]] for group, each in BOTH.items()}
    data = load_data(twice | {"tags": {"seal": [*"abc"]}})
    assert len(data.items) == 2 and "2 (same as 0)" in data.notes[0]
    assert data.info.tags == {"seal": {"0": "a", "1": "b"}}


def test_context_for_each_sample_or_each_episode(tmp_path):
    speeds = np.array([3.0, 4, 5, 6])
    full = np.broadcast_to(speeds[:, None, None], (4, 20, 1))
    tags = np.rec.fromarrays([[1, 1, 2, 2]], names="day")
    np.savez(tmp_path / "a.npz", **BOTH, context=full, context_units=["m/s"], tags=tags)
    data = load_data(tmp_path / "a.npz")
    assert_array_equal(data.items[2].context, np.full((20, 1), 5))
    assert (data.info.context[0].unit, data.info.tags["day"]["2"]) == ("m/s", "2")
    assert data.info.fingerprint != load_data(BOTH).info.fingerprint
    for context in (speeds, speeds[:, None], full[..., 0], pd.DataFrame({"wind": speeds})):
        info = load_data(BOTH | {"context": context}).info
        assert info.fingerprint == data.info.fingerprint
    assert info.context[0].name == "wind"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"loads": LOADS[:3]}, "4 episodes of kinematics, but 3 of loads"),
        ({"loads": LOADS[:, 1:]}, "episode 0: 20 samples of kinematics, 19 of loads"),
        ({"loads": LOADS[0]}, r"shaped \(episodes, samples, channels\)"),
        ({"loads": LOADS.astype(str)}, "must be numbers"),
        ({"loads": [LOADS[0], LOADS[1, :, :2]]}, "5 channels in episode 0 and 2 in episode 1"),
        ({"loads": LOADS * [1, np.nan, 1, 1, 1]}, "episode 0: channel 'loads_1' has no values"),
        ({"loads": LOADS * [1, 1, np.inf, 1, 1]}, "sample 0, channel 'loads_2': .* infinite"),
        ({"loads": None}, "no array 'loads'"),
        ({"load": LOADS}, "Did you mean 'loads'"),
        ({"context": [1, 2, 3]}, "4 episodes of kinematics, but 3 of context"),
        ({"context": [*"abcd"]}, "'context' must be numbers"),
        ({"context": 3}, "'context' must be numbers"),
        ({"tags": {"day": [1, 2]}}, "tag 'day' has 2 entries for 4 episodes"),
        ({"tags": [*"abcd"]}, "'tags' must map"),
        ({"ids": [*"abca"]}, "two episodes have the id 'a'"),
        ({"rate_hz": -1}, "one positive number"),
        ({"loads_names": ["a"]}, "1 entries for 5 channels"),
    ],
)
def test_bad_arrays(change, message):
    with pytest.raises(InputError, match=message):
        load_data(BOTH | change)


def test_missing_sources(tmp_path):
    with pytest.raises(InputError, match="Did you mean 'simulated'"):
        load_data("simulate")
    torch.save(torch.tensor(MOTION), tmp_path / "kinematics_x.pt")
    with pytest.raises(InputError, match=r"forces_x\.pt: no such file"):
        load_data(tmp_path)


def test_a_new_recording_without_a_description(tmp_path):
    info = load_data(BOTH | {"kinematics_names": [*"abc"], "rate_hz": 25}).info
    np.save(tmp_path / "bare.npy", MOTION[0])
    np.savez(tmp_path / "named.npz", kinematics=MOTION[:1, :, ::-1], kinematics_names=[*"cba"])
    np.savetxt(tmp_path / "table.csv", MOTION[0, :, ::-1], delimiter=",", header="c,b,a")
    for name in ("bare.npy", "named.npz", "table.csv"):
        assert_array_equal(
            read_recording(tmp_path / name, info, info.kinematics).samples, MOTION[0]
        )
    with pytest.raises(InputError, match="3 channels, but"):
        read_recording(tmp_path / "bare.npy", info, info.loads)
    np.savez(tmp_path / "many.npz", **BOTH)
    with pytest.raises(InputError, match="holds 4 episodes"):
        read_recording(tmp_path / "many.npz", info, info.loads)


@needs_shared
def test_only_the_published_loads_are_the_papers(tmp_path, monkeypatch):
    monkeypatch.setenv("FLAPBENCH_CACHE", str(tmp_path / "cache"))
    motion = torch.load(SHARED / "flapping-wing" / "kinematics_prssm.pt")
    loads = torch.randn(548, 470, 5, generator=torch.Generator().manual_seed(0))
    save_pair(tmp_path, motion, loads)
    info = load_data(tmp_path).info
    assert (info.kind, info.rate_hz, info.loads[0].name) == ("unverified", 25, "Fx")
    # From here on, these loads stand in for the published ones.
    blobs = entries()["flapping-wing"].files
    monkeypatch.setitem(blobs, "forces_prssm.pt", blob_id(tmp_path / "forces_x.pt"))
    assert load_data(tmp_path).info.kind == "paper"

    def kind_of_mat(loads, **marks):
        error = 1 + RANDOM.uniform(-6e-8, 6e-8, (548, 470, 1))
        arrays = {"ds_pos": motion.numpy() * error, "ds_y_raw": loads.numpy() * error}
        savemat(tmp_path / "a.mat", arrays | marks)
        return load_data(tmp_path / "a.mat").info.kind

    assert kind_of_mat(loads) == "unverified"
    cache_folder("flapping-wing").mkdir(parents=True)
    (tmp_path / "forces_x.pt").rename(cache_folder("flapping-wing") / "forces_prssm.pt")
    assert kind_of_mat(loads) == "paper"
    assert kind_of_mat(loads * 1.001) == "unverified"
    assert kind_of_mat(loads, simulated=True) == "simulated"
    for other in (motion * 1.001, motion.flip(0), motion.flip(2)):
        assert load_data({"kinematics": other, "loads": loads}).info.kind == "recorded"
    assert load_data({"kinematics": motion, "loads": loads[..., :4]}).info.kind == "recorded"


def test_fingerprints_are_those_of_stored_runs():
    values = np.arange(24.0).reshape(2, 6, 2)
    info = load_data({"kinematics": values, "loads": -values}).info
    assert info.fingerprint == "d3b54ee140c668fdec63513b80fea6331cc5482c3231ad976c995e1b00902d98"
