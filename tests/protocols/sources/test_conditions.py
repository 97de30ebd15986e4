"""Ids, tags, context, and the marks that loggers write in place of a reading."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from flapbench.protocols.errors import InputError
from flapbench.protocols.sources import read_recording

from .rig import ids, load, samples, text, values

NAMES = ["PK_1bar", "PK_7bar", "O_lc_1bar", "O_lc_7bar"]
RIG = {f"{name}.csv": text(values(seed=seed)) for seed, name in enumerate(NAMES)}
PATTERN = "{seal}_{pressure}bar.csv"


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("**/*.csv", "**/*.csv", ["monday/r00", "tuesday/r00"]),
        ("{day}/*.csv", "{day}/*.csv", ["monday/r00", "tuesday/r00"]),
        ("*/{episode}.csv", "*/{episode}.csv", ["monday/r00", "tuesday/r00"]),
        ("monday/*.csv", ["monday/*.csv", "tuesday/*.csv"], ["r00", "tuesday/r00"]),
    ],
)
def test_adding_a_folder_renames_nothing(tmp_path, before, after, expected):
    assert ids(load(tmp_path, {"monday/r00.csv": text(values())}, files=before)) == expected[:1]
    assert ids(load(tmp_path, {"tuesday/r00.csv": text(values(seed=1))}, files=after)) == expected


def test_adding_a_labelled_file_renames_nothing(tmp_path):
    def labelled(seed):
        return text(np.c_[values(seed=seed), np.arange(40) // 20], header="t,x,f,run")

    first = ids(load(tmp_path, {"b.csv": labelled(0)}, episode="run"))
    assert ids(load(tmp_path, {"a.csv": labelled(1)}, episode="run"))[2:] == first


def test_tags_become_context_and_parts_inherit_them(tmp_path):
    table = "Conditions\n\nEpisode;oil\nPK_1bar.csv;0,5\nPK_7bar;2\nO_*;3\nunused;9\n"
    keys = {"files": PATTERN, "tags": "c.csv", "context": ["seal", "oil", "t"], "time": None}
    data = load(tmp_path, RIG | {"c.csv": table}, episode_samples=18, **keys)
    assert [c.name for c in data.info.context] == ["seal=O_lc", "seal=PK", "oil", "t"]
    last = data.items[-1]
    assert (last.id, last.part_of, data.info.tags["pressure"][last.id]) == (
        "PK_7bar/1",
        "PK_7bar",
        "7",
    )
    assert_array_equal(last.context[0], [0, 1, 2, 0.2])

    def read(name, **tags):
        (tmp_path / name).write_text(RIG["PK_1bar.csv"])
        return read_recording(tmp_path / name, data.info, data.info.channels[::-1], tags).samples[1]

    assert_array_equal(read("PK_1bar.csv"), [0.01, 0.5, 1, 0, *values()[1, ::-1]])
    assert_array_equal(read("O_lc_9bar.csv")[1:4], [3, 0, 1])
    assert_array_equal(read("new.csv", seal="PK", oil=4)[1:4], [4, 1, 0])
    with pytest.raises(InputError, match="needs a value for the tag 'oil'"):
        read("new.csv", seal="PK")
    with pytest.raises(InputError, match="unknown seal 'X'"):
        read("X_1bar.csv", oil=1)


def test_a_split_by_pattern_leaves_the_other_partitions_empty(tmp_path):
    split = load(tmp_path, RIG, split={"test": "*_7bar"}).split
    assert (split.train, split.validation, split.test) == ((), (), ("O_lc_7bar", "PK_7bar"))
    with pytest.raises(InputError, match=r"split.test: nothing matches '\*_8bar'"):
        load(tmp_path, split={"test": ["*_8bar"]})


def test_every_episode_needs_its_row_of_tags(tmp_path):
    with pytest.raises(InputError, match="no row for episode 'O_lc_1bar'"):
        load(tmp_path, RIG | {"c.csv": "episode,oil\nPK*,1"}, tags="c.csv")


@pytest.mark.parametrize(
    "marks",
    [[9.9e37], [-9999], [-999.9] * 30, [65535, -32768, 9.91e37], [-54321.5], [3e12, 4e13, 7e11]],
)
def test_marks_are_refused_until_declared(tmp_path, marks):
    marked = [values(100, seed) for seed in range(3)]
    for each in marked[1:]:
        each[5 : 5 + len(marks), 0] = marks
    files = {f"{seed}.csv": text(each) for seed, each in enumerate(marked)}
    with pytest.raises(InputError, match=r"1\.csv, row \d+, column 'x'.*keep_outliers") as refusal:
        load(tmp_path, files)
    codes = str(refusal.value).partition("missing: [")[2].partition("]")[0].split(", ")
    data = load(tmp_path, missing=codes)
    assert_array_equal(samples(data, 1), np.delete(marked[1], range(5, 5 + len(marks)), axis=0))
    assert data.items[1].cuts == (5,)
    assert_array_equal(samples(load(tmp_path, keep_outliers="x"), 1), marked[1])


@pytest.mark.parametrize("rest", [0, 0.001])
@pytest.mark.parametrize("decay", [[1], 0.5 ** np.arange(12)])
def test_impacts_load(tmp_path, rest, decay):
    files = {}
    for seed in range(4):
        signal = values(seed=seed)
        signal[:, 1] = rest * signal[:, 0]
        signal[9 : 9 + len(decay), 1] += (213.4 + 200 * seed) * np.array(decay)
        files[f"{seed}.csv"] = text(signal)
    data = load(tmp_path, files)
    assert samples(data, 3)[9, 1] > 800
    assert_array_equal(
        read_recording(tmp_path / "3.csv", data.info, data.info.loads).samples, data.items[3].loads
    )


def test_a_code_is_refused_though_it_lies_under_a_thousand_ranges_away(tmp_path):
    marked = values(100) * [10, 1]
    marked[5, 0] = -6999
    with pytest.raises(InputError, match=r"row 7, column 'x': -6999 lies far"):
        load(tmp_path, text(marked))
