"""`bench data show`."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from flapbench.benchmark.cli import main
from flapbench.protocols.sources import load_data

from .rig import load, samples, text, values


def test_show_counts_and_draws(tmp_path, capsys):
    times = np.r_[0:15, 30:55] / 100
    files = {f"${id}_^$.csv": text(values(seed=id % 3), times) for id in range(4)}
    load(tmp_path, files, units={"f": "N"})
    png = tmp_path / "a.png"
    options = ["--set", "history=10", "--horizons", "1,8", "--png", str(png)]
    assert main(["data", "show", str(tmp_path), *options]) == 0
    shown = capsys.readouterr().out
    assert re.search(r"episodes +3, of 40 samples\nrate +100 Hz\ndropouts +3,", shown)
    assert "$3_^$ (same as $0_^$)" in shown and "f [N]" in shown
    assert re.search(r"test +\S+ +1 +20 +8\n", shown)  # stretches of 15 and 25 samples
    assert png.read_bytes().startswith(b"\x89PNG")


def test_data_that_cannot_be_split_is_still_shown(tmp_path, capsys):
    load(tmp_path, text(values()))
    assert main(["data", "show", str(tmp_path)]) == 2
    out, err = capsys.readouterr()
    assert "episode a" in out and "too short" in err


@pytest.mark.parametrize("inside", [True, False])
@pytest.mark.parametrize("header", ["Rig 3\n\nTime [ms],no,Force: 1\nms,°,N", ""])
def test_the_starter_loads(tmp_path, capsys, inside, header):
    (logs := tmp_path / "logs [1]").mkdir()
    (logs / "README.md").write_text("notes")
    for seed in range(2):
        content = text(values(seed=seed), 10 * np.arange(40), header)
        (logs / f"{seed}.csv").write_text(content, encoding="utf-8")
    target = (logs if inside else tmp_path) / "dataset.yaml"
    target.touch()  # as the shell does for `>`
    assert main(["data", "show", str(logs)]) == 0
    target.write_text(capsys.readouterr().out, encoding="utf-8")
    data = load_data(target)
    assert_array_equal(samples(data, 1)[:, -2:], values(seed=1))
    assert data.info.rate_hz == 100
