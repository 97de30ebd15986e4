import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flapbench.protocols.episodes import DataInfo, Episode, Episodes
from flapbench.protocols.scaling import Scaler
from flapbench.protocols.settings import SplitSettings, load_protocol
from flapbench.protocols.splits import split_episodes

INFO = DataInfo(name="rig", fingerprint="", kind="recorded", kinematics=(), loads=())


def split(lengths, keep_together=(), **settings):
    items = [Episode(str(i), np.zeros((n, 1)), np.zeros((n, 1))) for i, n in enumerate(lengths)]
    return split_episodes(Episodes(INFO, tuple(items), keep_together), SplitSettings(**settings), 8)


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
