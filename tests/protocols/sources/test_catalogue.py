"""The named data sets. Downloads come from a server on the loopback interface only."""

import functools
import http.server
import shutil
import threading
import zipfile

import h5py
import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from scipy.io import loadmat, savemat

from flapbench.benchmark.cli import main
from flapbench.protocols.dataset import Dataset
from flapbench.protocols.errors import InputError
from flapbench.protocols.settings import load_protocol
from flapbench.protocols.sources import load_data
from flapbench.protocols.sources.catalogue import cache, entry
from flapbench.protocols.task import Task

from .rig import SHARED, load, needs_shared, text, values

NAME = "flapping-wing-5khz"


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FLAPBENCH_CACHE", str(tmp_path / "cache"))


def publish(monkeypatch, name, folder):
    """Let the files in `folder` stand in for the published ones."""
    for file in (blobs := entry.entries()[name].files):
        monkeypatch.setitem(blobs, file, cache.blob_id(folder / file))


def measured(name):
    """Put the measured files in the cache by hand, and load them."""
    shutil.copytree(SHARED / name, cache.cache_folder(name))
    data = load_data(name)
    assert data.info.catalogue == name
    dataset = Dataset.of(data, load_protocol("quick"))
    assert dataset.history == data.suggested["history"]
    dataset.require_windows(max(data.suggested["horizons"]))
    assert all(map(Task.named, data.suggested["tasks"]))
    return data.info, {each.id: each for each in data.items}


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The folder that stands in for the published one."""
    (folder := tmp_path / "served" / entry.entries()[NAME].source).mkdir(parents=True)
    random = torch.Generator().manual_seed(0)
    for file, channels in zip(entry.entries()[NAME].files, (3, 4), strict=True):
        torch.save([torch.rand(n, channels, generator=random) for n in (5, 9)], folder / file)
    publish(monkeypatch, NAME, folder)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(entry, "HOST", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield folder
        server.shutdown()


def test_blob_ids_are_gits(tmp_path):
    (tmp_path / "a").write_bytes(b"hello\n")
    assert cache.blob_id(tmp_path / "a") == "ce013625030ba8dba906f756967f9e9ca394464a"


def test_fetch_then_use(served, capsys):
    with pytest.raises(InputError, match=f"`bench data fetch {NAME}`, or .*/kinematics_clean.pt"):
        load_data(NAME)
    assert main(["data", "fetch", NAME]) == 0
    assert "cite Sharvit, Karl and Beatus" in capsys.readouterr().out
    data = load_data(NAME)
    assert [each.loads.shape for each in data.items] == [(5, 4), (9, 4)]
    assert (data.info.name, data.info.rate_hz) == (NAME, 5000)
    assert main(["data", "fetch", NAME]) == 0
    assert "GET" not in capsys.readouterr().err


def test_a_damaged_copy_is_refused_and_then_replaced(served, capsys):
    (cache.download(NAME) / "forces_clean.pt").write_bytes(b"damaged")
    with pytest.raises(InputError, match="is not the published file"):
        load_data(NAME)
    cache.download(NAME, progress=True)
    assert "100%" in capsys.readouterr().err
    assert len(load_data(NAME).items) == 2


def test_a_wrong_download_is_not_kept(served, tmp_path):
    (served / "forces_clean.pt").write_bytes(b"something else")
    with pytest.raises(InputError, match="not the published file"):
        cache.download(NAME)
    assert [each.name for each in (tmp_path / "cache" / NAME).iterdir()] == ["kinematics_clean.pt"]


def test_a_failed_download_says_what_to_do_by_hand(served):
    (served / "forces_clean.pt").unlink()
    with pytest.raises(
        InputError, match=r"by hand and put them in .*cache.*\n.* from .*/forces_clean\.pt"
    ):
        cache.download(NAME)


def test_addresses():
    osu, pendulum = (entry.entries()[name] for name in ("osu-airfoils", "double-pendulum"))
    assert osu.url("s809.zip").endswith("c93/OSU%20Data/s809.zip")
    assert pendulum.url("20230629-143339.csv").endswith("/20230629-143339/trajectory.csv")


def test_a_described_folder_goes_before_the_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "silverbox").mkdir()
    own = load(tmp_path / "silverbox", text(values()))
    assert load_data("silverbox").info == own.info


def test_a_benchmark_has_its_official_ranges(monkeypatch):
    (folder := cache.cache_folder("silverbox")).mkdir(parents=True)
    index = np.arange(131_072.0)
    savemat(folder / "SNLS80mV.mat", {"V1": index, "V2": -index})
    publish(monkeypatch, "silverbox", folder)
    data = load_data("silverbox")
    assert {e.id: (e.kinematics[0, 0], 1 - e.loads[-1, 0]) for e in data.items} == {
        "train": (40_650, 96_000),
        "validation": (96_000, 105_712),
        "multisine": (105_712, 127_400),
        "arrow": (100, 40_575),
        "arrow-no-extrapolation": (100, 32_100),
    }
    assert data.split.test == ("multisine", "arrow", "arrow-no-extrapolation")
    assert data.info.free_run_start == 50


@needs_shared
def test_the_benchmarks_match_their_files():
    _, episodes = measured("silverbox")
    file = loadmat(SHARED / "silverbox" / "SNLS80mV.mat")
    assert_array_equal(
        episodes["arrow"].samples.T, np.vstack([file["V1"], file["V2"]])[:, 100:40575]
    )
    _, episodes = measured("wiener-hammerstein")
    names = [f"WienerHammerstein_{part}.hdf5" for part in ("train", "valid", "test")]
    files = [h5py.File(SHARED / "wiener-hammerstein" / name) for name in names]
    whole = np.hstack([[file["u"][:], file["y"][:]] for file in files]).T
    assert_array_equal(np.vstack([each.samples for each in episodes.values()]), whole[5200:184000])
    assert len(episodes["test"].loads) == 78_800


@needs_shared
def test_the_airfoils_match_their_files():
    info, episodes = measured("osu-airfoils")
    expected = {}
    for path in (SHARED / "osu-airfoils").glob("*.zip"):
        archive = zipfile.ZipFile(path)
        for name in (each for each in archive.namelist() if each[0] in "CG"):
            lines = archive.read(name).decode().splitlines()
            for at in (at for at, line in enumerate(lines) if line.startswith("RUN")):
                rows = [line.split(",")[2:] for line in lines[at + 8 : at + 128]]
                conditions = [lines[at + 4].split()[-1], lines[at + 3].split()[-2]]
                id = f"{path.stem}/{name.partition('_')[0]}/{lines[at].split()[1]}"
                expected[id] = np.array([row + conditions for row in rows], float)
    assert episodes.keys() == expected.keys() and len(expected) == 432
    for id, rows in expected.items():
        assert_array_equal(episodes[id].samples[:, :6], rows)
    spike = "s801/G5h75/504"
    assert episodes[spike].loads[:, 0].max() == 4.73
    ones = [c.name for c, x in zip(info.context, episodes[spike].context[0], strict=True) if x == 1]
    assert ones == ["airfoil=s801", "surface=grit"]
    assert (info.tags["amplitude"][spike], info.tags["frequency"][spike]) == ("5.5", "high")


@needs_shared
@pytest.mark.parametrize(
    ("name", "count", "id", "options", "columns"),
    [
        ("pneumatic-friction", 51, "Kidney_lc_3bar", {}, [4, 5, 6]),
        (
            "double-pendulum",
            10,
            "20230629-154220",
            {"delimiter": ",", "skiprows": 1},
            [1, 2, 3, 4, -4, -3],
        ),
    ],
)
def test_the_tables_match_their_files(name, count, id, options, columns):
    info, episodes = measured(name)
    rows = {*map(tuple, np.loadtxt(SHARED / name / f"{id}.csv", **options)[:, columns])}
    loaded = {*map(tuple, episodes[id].samples)}
    # Each tick of the even clock takes the latest row, so a few rows are passed over.
    assert len(episodes) == count and loaded <= rows and len(loaded) > 0.95 * len(rows)
    tags = {tag: values[id] for tag, values in info.tags.items()}
    assert tags == ({"seal": "Kidney_lc", "pressure": "3"} if count == 51 else {})
