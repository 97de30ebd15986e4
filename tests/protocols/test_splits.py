import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flapbench.protocols.dataset import Dataset
from flapbench.protocols.episodes import Channel, DataInfo, Episode, Episodes, Split
from flapbench.protocols.errors import InputError
from flapbench.protocols.scaling import Scaler
from flapbench.protocols.settings import load_protocol

INFO = DataInfo(name="rig", fingerprint="", kind="recorded", kinematics=(), loads=())
SEALS = {str(i): "abc"[i % 3] for i in range(30)}
TAGS = {"seal": SEALS, "pressure": {str(i): str(i // 6) for i in range(30)}}


def episode(id, samples=9, part_of=None):
    return Episode(id, np.zeros((samples, 1)), np.zeros((samples, 1)), part_of=part_of)


def numbered(count):
    return [episode(str(index)) for index in range(count)]


def parts(recordings, count):
    return [episode(f"{name}/{i}", part_of=name) for name in recordings for i in range(count)]


def dataset(items, together=(), fixed=None, tags=None, context=(), **settings):
    info = INFO.model_copy(update={"tags": tags or {}, "context": context})
    episodes = Episodes(info, tuple(items), together, fixed and Split(**fixed))
    return Dataset.of(episodes, load_protocol("quick", {"history": 8, "split": settings}))


def split(lengths, together=(), **settings):
    items = [episode(str(index), samples) for index, samples in enumerate(lengths)]
    return dataset(items, together, **settings).splits[0]


def partition_of(split):
    return {id: name for name, ids in split for id in ids}


@pytest.mark.parametrize(
    ("count", "sizes"), [(548, [438, 55, 55]), (10, [8, 1, 1]), (3, [1, 1, 1])]
)
def test_the_shares_are_80_10_10_with_at_least_one_each(count, sizes):
    assert [len(ids) for _, ids in split([9] * count)] == sizes


def test_only_the_split_seed_changes_the_split():
    assert split([9] * 40) == split([50] * 40) != split([9] * 40, seed=1)


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.integers(1, 20), max_size=12),
    st.lists(st.lists(st.integers(0, 11).map(str), min_size=2, max_size=3).map(tuple), max_size=4),
    st.floats(0.01, 0.49),
)
def test_each_usable_episode_is_in_one_partition_with_its_group(lengths, groups, share):
    lengths = [*lengths, *[9] * 15]
    parts = [set(ids) for _, ids in split(lengths, tuple(groups), validation=share, test=share)]
    usable = [str(index) for index, length in enumerate(lengths) if length > 8]
    assert all(parts) and sorted(each for part in parts for each in part) == sorted(usable)
    assert all(sum(not part.isdisjoint(group) for part in parts) <= 1 for group in groups)


@pytest.mark.parametrize(
    ("count", "folds"), [(548, 1), (300, 1), (290, 5), (51, 5), (4, 4), (3, 3)]
)
def test_auto_cross_validates_unless_one_split_tests_thirty_groups(count, folds):
    assert len(dataset(numbered(count), folds="auto").splits) == folds


@settings(derandomize=True, deadline=None, max_examples=50)
@given(
    st.integers(2, 6),
    st.lists(st.lists(st.integers(0, 29).map(str), min_size=2, max_size=3).map(tuple), max_size=5),
    st.sampled_from([None, TAGS]),
    st.integers(0, 9),
)
def test_folds_test_every_group_once_and_never_separate_one(folds, together, tags, seed):
    splits = dataset(numbered(30), tuple(together), tags=tags, folds=folds, seed=seed).splits
    assert len(splits) == folds
    assert sorted(id for each in splits for id in each.test) == sorted(SEALS)
    for each in splits:
        assert all(ids for _, ids in each) and sum(len(ids) for _, ids in each) == 30
        assert all(len({partition_of(each)[id] for id in group}) == 1 for group in together)


@pytest.mark.parametrize("seed", range(4))
def test_folds_are_balanced_over_tags(seed):
    for each in dataset(numbered(30), tags=TAGS, folds=5, seed=seed).splits:
        assert sorted(SEALS[id] for id in each.test) == list("aabbcc")
        assert len({TAGS["pressure"][id] for id in each.test}) >= 4


def test_holding_out_a_tag_tests_each_value_unseen():
    splits = dataset(numbered(30), tags=TAGS, hold_out="seal").splits
    assert [{SEALS[id] for id in each.test} for each in splits] == [{"a"}, {"b"}, {"c"}]
    assert [len(each.test) for each in splits] == [10] * 3


@pytest.mark.parametrize(("folds", "most"), [(1, 3), (5, 4)])
def test_adding_a_recording_moves_few_others(folds, most):
    def places(count):
        splits = dataset(numbered(count), folds=folds).splits
        tested = {id: fold for fold, each in enumerate(splits) for id in each.test}
        return tested if folds > 1 else partition_of(splits[0])

    for count in range(20, 40):
        before, after = places(count), places(count + 1)
        assert sum(before[id] != after[id] for id in before) <= most


@pytest.mark.parametrize("folds", [1, "auto"])
def test_the_parts_of_a_recording_stay_together(folds):
    data = dataset(parts("abcdef", 7), folds=folds)
    assert sorted(map(len, data.info.groups)) == [7] * 6
    for each in data.splits:
        assert len({(id[0], name) for id, name in partition_of(each).items()}) == 6


def test_a_lone_recording_is_divided_in_time_order():
    ids = [f"log/{index}" for index in range(70)]
    (only,) = dataset(parts(["log"], 70)).splits
    assert only == Split(train=ids[:56], validation=ids[56:63], test=ids[63:])
    folds = dataset(parts(["log"], 70), folds="auto").splits
    assert [list(each.test) for each in folds] == [ids[at : at + 14] for at in range(56, -1, -14)]


@pytest.mark.parametrize(
    ("fixed", "sizes"),
    [
        ({"test": ["0", "1"]}, [15, 2, 3]),  # with the copy of "0"
        ({"validation": ["5"]}, [17, 1, 2]),
        ({"train": list(map(str, range(12)))}, [12, 4, 4]),
        ({"train": list(map(str, range(18))), "test": ["18", "19"]}, [16, 2, 2]),
    ],
)
def test_partitions_that_the_data_leaves_out_are_filled_from_the_rest(fixed, sizes):
    (only,) = dataset(numbered(20), (("0", "2"),), fixed).splits
    assert sum(len(ids) for _, ids in only) == len(partition_of(only)) == 20
    assert all(abs(len(ids) - size) <= 1 for (_, ids), size in zip(only, sizes, strict=True))
    assert partition_of(only)["0"] == partition_of(only)["2"]
    assert set(fixed.get("test", ())) <= set(only.test)


def test_a_fixed_test_set_keeps_its_single_split_under_auto():
    assert len(dataset(numbered(9), fixed={"test": ["0"]}, folds="auto").splits) == 1


@pytest.mark.parametrize(
    ("items", "options", "message"),
    [
        (numbered(4), {"folds": 5}, "5 folds need as many groups of episodes, and there are 4"),
        (numbered(3), {"folds": 2}, "too few episodes"),
        (numbered(2), {"folds": "auto"}, "too few episodes"),
        (parts("ab", 9), {"together": (("a/0", "b/4"),)}, "too few episodes"),
        (numbered(9), {"folds": 3, "fixed": {"test": ["0"]}}, "fixes the test episodes"),
        (numbered(9), {"folds": 0}, "a number of folds"),
        (numbered(9), {"hold_out": "seal"}, "unknown tag 'seal': there are none"),
        (numbered(30), {"tags": TAGS, "hold_out": "seel"}, "Did you mean 'seal'"),
        (numbered(6), {"tags": TAGS, "hold_out": "pressure"}, "the same value"),
        (numbered(31), {"tags": TAGS, "hold_out": "seal"}, "30 has no value"),
        (numbered(30), {"tags": TAGS, "hold_out": "seal", "folds": 5}, "omit --folds"),
        (numbered(30), {"tags": TAGS, "hold_out": "seal", "together": (("0", "1"),)}, "differ"),
        (
            numbered(30),
            {
                "tags": TAGS,
                "hold_out": "seal",
                "context": [Channel(name="a", tag="seal", value="a")],
            },
            "is a context channel",
        ),
    ],
)
def test_a_split_that_cannot_be_made_is_one_message(items, options, message):
    with pytest.raises(InputError, match=message):
        dataset(items, **options)


def test_a_tiny_signal_on_a_large_offset_scales_correctly():
    signal = np.random.default_rng(0).normal(size=(500, 2))
    physical = signal * [1e-6, 1e-3] + [0, 1e6]
    scaler = Scaler.fit([physical[:100], physical[100:]])
    np.testing.assert_allclose(
        scaler.scale(physical), (signal - signal.mean(0)) / signal.std(0), atol=1e-5
    )
    assert (abs(scaler.unscale(scaler.scale(physical)) - physical) / scaler.std).max() < 1e-5


def test_a_protocol_file_changes_its_base_and_set_changes_the_file(tmp_path):
    (tmp_path / "mine.yaml").write_text("base: standard\ntrain:\n  batch_size: 32\n")
    protocol = load_protocol(tmp_path / "mine.yaml", {"train.learning_rate": 1e-3})
    train = protocol.train
    assert (protocol.name, train.max_steps, train.batch_size, train.learning_rate) == (
        "mine",
        6000,
        32,
        1e-3,
    )
    paper = load_protocol("paper").train
    assert (paper.max_epochs, paper.patience, paper.batch_size, paper.max_steps) == (
        2000,
        100,
        512,
        None,
    )
