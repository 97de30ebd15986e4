"""What users hand over by habit or by mistake gives the right result or one message."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from flapbench.benchmark import load, run
from flapbench.protocols.errors import InputError
from flapbench.protocols.settings import load_protocol, parse_overrides
from flapbench.protocols.sources import load_data
from tests.support import LINEAR_PLUGIN, ONE_CELL, TINY, rig_arrays, run_tiny, write_plugin


def test_run_takes_the_command_lines_lists_and_numpy_values(folder):
    stored = run_tiny("results", "mean, ridge", horizons="1,2", seeds=np.arange(1), plugins=None)
    cells = [(each.record.model, each.record.horizon) for each in stored]
    assert cells == [("mean", 1), ("mean", 2), ("ridge", 1), ("ridge", 2)]


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("horizons", 2.5),
        ("seeds", [None]),
        ("seeds", True),
        ("models", [torch.nn.GRU]),
        ("protocol", {"history": 3}),
        ("overrides", ["history=3"]),
        ("workers", "many"),
    ],
)
def test_run_names_the_argument_that_it_cannot_use(folder, key, value):
    with pytest.raises(InputError, match=f"^run: {key}"):
        run(**{key: value})


@pytest.mark.parametrize("annotation", ["", ": bool", ": 'Undefined'"])
def test_no_means_false_with_or_without_an_annotation(folder, annotation):
    arguments = f"gain=1, gate{annotation} = True"
    Path("mine.py").write_text(LINEAR_PLUGIN.replace("gain: float = 1.0", arguments))
    settings = parse_overrides(["models.mine.gate=no"]) | {"models.mine.gain": np.float32(0.5)}
    (stored,) = run_tiny("results", "mine", settings, plugins="mine.py")
    assert stored.record.hyperparameters == {"gain": 0.5, "gate": False}


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("models.gru.width", True, "should be a number"),
        ("split.seed", True, "should be a number"),
        ("models.gru.width", torch.nn.ReLU(), "give a number, text"),
        ("max_steps", 3, "Did you mean 'train.max_steps'"),
        ("models.gur.width", 3, "models.gur: unknown model"),
    ],
)
def test_a_wrong_setting_is_refused(folder, key, value, message):
    with pytest.raises(InputError, match=message):
        run_tiny("results", "gru", {key: value})


@pytest.mark.parametrize(
    ("argument", "message"),
    [("gain", "models.mine.gain has no value"), ("gain=1, learning_rate=1", "to register()")],
)
def test_a_constructor_that_cannot_work_is_refused(bench, folder, argument, message):
    Path("mine.py").write_text(LINEAR_PLUGIN.replace("gain: float = 1.0", argument))
    result = bench("run", "--plugin", "mine.py", "--models", "mine", *ONE_CELL, *TINY)
    assert result.code == 2 and message in result.err


def test_one_plugin_does_not_replace_another_with_the_same_file_name(bench, folder):
    Path("old").mkdir()
    plugins = [f"--plugin={write_plugin(path)}" for path in ("mine.py", "old/mine.py")]
    result = bench("check", "mine", *plugins)
    assert result.code == 2 and "is taken by mine.py" in result.err


def test_a_protocol_file_may_have_dotted_keys_empty_sections_and_a_number_for_a_name(folder):
    Path("p.yaml").write_text("name: 1.10\nsplit:\ntrain.max_steps: 5\nmodels:\n  gru:\n")
    found = load_protocol("p.yaml")
    assert (found.name, found.models) == ("1.10", {"gru": {}})
    assert found.train == load_protocol("quick", {"train.max_steps": 5}).train
    for text, message in [("trian:", "Did you mean 'train'"), ("train:\n\ta: 1", "not tabs")]:
        Path("p.yaml").write_text(text)
        with pytest.raises(InputError, match=message):
            load_protocol("p.yaml")


def test_data_frames_go_by_column_name_and_masked_values_are_missing():
    arrays = rig_arrays(episodes=2)
    frames = [pd.DataFrame(each, columns=[*"xyz"]) for each in arrays["loads"]]
    masked = np.ma.array(arrays["kinematics"])
    masked[0, 10] = np.ma.masked
    found = load_data({"kinematics": masked, "loads": [frames[0], frames[1][[*"zxy"]]]})
    assert [each.name for each in found.info.loads] == [*"xyz"] and found.items[0].cuts == (10,)
    np.testing.assert_array_equal(found.items[1].loads, arrays["loads"][1])


@pytest.fixture
def named(folder):
    return run_tiny("results", "ridge", data=rig_arrays() | {"loads_names": [*"xyz"]})[0].folder


def test_predict_takes_tensors_and_frames(named):
    trained, windows = load(named), rig_arrays()["loads"][:1, :24]
    frame = pd.DataFrame(windows[0], columns=[*"xyz"]).assign(note="ok")[["note", *"zyx"]]
    for given in (torch.tensor(windows, requires_grad=True), frame, [frame], windows.tolist()):
        np.testing.assert_array_equal(trained.predict(given), trained.predict(windows))
    for given, message in [
        (frame.drop(columns="y"), "unknown column 'y'"),
        (np.ma.masked_greater(windows, 0), "not finite"),
        (windows + 1j, "complex"),
        (windows[0], r"history\[None\]"),
        ("new.csv", "predict_file"),
    ]:
        with pytest.raises(InputError, match=message):
            trained.predict(given)


def test_predict_follows_the_channel_names_in_an_array_file(named):
    trained, loads = load(named), rig_arrays()["loads"][0]
    np.savez("plain.npz", loads=loads)
    np.savez("new.npz", loads=loads[:, ::-1], loads_names=[*"ZYX"])
    pd.testing.assert_frame_equal(*map(trained.predict_file, ["new.npz", "plain.npz"]))
    np.savez("new.npz", loads=loads, loads_names=[*"yzw"])
    with pytest.raises(InputError, match="'x'"):
        trained.predict_file("new.npz")


def test_what_a_model_prints_stays_out_of_the_forecast(bench, folder):
    plugin = write_plugin("mine.py", "print('debug')")
    (stored,) = run_tiny("results", "mine", plugins=plugin)
    np.save("new.npy", rig_arrays()["loads"][0])
    result = bench("predict", stored.folder, "new.npy", "--plugin", plugin)
    assert pd.read_csv(io.StringIO(result.out)).columns[0] == "sample"


def test_the_starter_leaves_out_counters_and_text(bench, folder):
    Path("log.csv").write_text("Sample,t,angle,force,note\n1,0,1,2,ok\n2,1,2,3,ok\n3,2,3,5,slip\n")
    Path("log.yaml").write_text(bench("data", "show", "log.csv").out)
    info = load_data("log.yaml").info
    assert [each.name for each in (*info.kinematics, *info.loads)] == ["angle", "force"]
