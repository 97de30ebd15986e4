"""Tables and arrays as instruments write them, read by a description and by the starter."""

import c3d
import h5py
import nptdms
import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

from flapbench.protocols.errors import InputError
from flapbench.protocols.sources import load_data, read_recording
from flapbench.protocols.sources.starter import starter

from .rig import ids, load, samples, text, values

CLEAN, OTHER = values(24), values(24, 1)
TIMES = np.arange(24) / 100


def rows(form, first=0, stop=24):
    return "".join(
        form.format(i=i, t=i / 100, x=CLEAN[i, 0], f=CLEAN[i, 1], y=OTHER[i, 0], g=OTHER[i, 1])
        + "\n"
        for i in range(first, stop)
    )


def started(folder):
    (folder / "dataset.yaml").write_text("")
    (folder / "dataset.yaml").write_text(proposed := starter(folder))
    return load_data(folder), yaml.safe_load(proposed)


BLOCK = "Test\t\tat:\t1.5\ts\nt\tx\tf\ns\tmm\tN\n"
LVM = "Channels\t2\t\t\nSamples\t12\t12\t\n***End_of_Header***\t\t\t\nt\tx\tf\tComment\n"
MOTIVE = (
    "Format Version,1.23,Take Name,a\n\n,Type,Rigid Body,Rigid Body,Rigid Body,Rigid Body\n"
    ",Name,wing,wing,wing,wing\n,ID,1,1,1,1\n,,Rotation,Rotation,Position,Position\nFrame,t,X,Y,X,Y\n"
)
TRC = (
    "PathFileType\t4\t(X/Y/Z)\ta.trc\nDataRate\tNumFrames\n100\t24\n"
    "Frame#\tt\ttip\t\troot\t\n\t\tX1\tY1\tX2\tY2\n\n"
)
FORMS = {
    "blocks": (BLOCK + rows("{t}\t{x}\t{f}", 0, 9) + "\n" + BLOCK + rows("{t}\t{x}\t{f}", 9), {}),
    "segments": (LVM + rows("{t}\t{x}\t{f}", 0, 12) + "\t\n" + LVM + rows("{t}\t{x}\t{f}", 12), {}),
    "indexed blocks": (
        ",t,x,f\n" + rows("{i},{t},{x},{f}", 0, 9) + ",t,x,f\n" + rows("{i},{t},{x},{f}", 9),
        {},
    ),
    "footer": (text(CLEAN) + "Mean,0.5,3\nMax,2,4\nEnd of data\n", {}),
    "second table": (text(CLEAN) + "\nResults\nPeak,Width,Area,Mass\n1,2,3,4\n5,6,7,8\n", {}),
    "settings": ("t,x,f,y\n1000,50,\n" + rows("{t},{x},{f},{y}"), {}),
    "padded settings": ("t,x,f,y\n1000,50,250,\n" + rows("{t},{x},{f},{y}"), {}),
    "clock twice": ("t,x,t,f\n" + rows("{t},{x},{t},{f}"), {}),
    "stacked": (
        MOTIVE + rows("{i},{t},{x},{y},{f},{g}"),
        {"kinematics": "Rotation X", "loads": "wing:Position:X"},
    ),
    "markers": (
        TRC + rows("{i}\t{t}\t{x}\t{y}\t{f}\t{g}"),
        {"kinematics": "tip X1", "loads": "X2"},
    ),
    "nested vectors": (
        "# Forces\n# CofR : (0 0 0)\n# Time forces(pressure viscous)\n"
        + rows("{t}  \t(({x} {y}) ({f} {g}))"),
        {"columns": [*"txyfg"]},
    ),
    "named components": (
        "# Time\t(x y)\t(f g)\n" + rows("{t}\t({x} {y})\t({f} {g})"),
        {"time": "Time"},
    ),
    "quoted vectors": (
        "t,q,w\n" + rows('{t},"[{x}, {y}]","({g}, {f})"'),
        {"kinematics": "q_1", "loads": "w_2"},
    ),
    "bare vectors": ("t,q,f\n" + rows("{t},({x}, {y}),{f}"), {"kinematics": "q_1"}),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_one_table(tmp_path, form):
    content, keys = FORMS[form]
    data = load(tmp_path, content, **keys)
    assert_array_equal(samples(data), CLEAN)
    assert (ids(data), data.items[0].cuts, data.info.rate_hz) == (["a"], (), 100)
    data, _ = started(tmp_path)
    assert data.info.rate_hz == 100
    assert (
        {*map(tuple, CLEAN.T)}
        <= {*map(tuple, samples(data).T)}
        <= {*map(tuple, np.c_[CLEAN, OTHER].T)}
    )


def test_a_remark_among_the_rows_loses_none(tmp_path):
    data = load(
        tmp_path,
        "t,x,f\n" + rows("{t},{x},{f}", 0, 9) + "\npaused,briefly\n" + rows("{t},{x},{f}", 9),
    )
    assert_array_equal(samples(data), CLEAN)


def test_a_name_over_several_columns_means_them_all(tmp_path):
    data = load(tmp_path, FORMS["markers"][0], kinematics="tip", loads="root", units={"tip": "mm"})
    assert [(c.name, c.unit) for c in data.info.kinematics] == [("tip X1", "mm"), ("tip Y1", "mm")]
    assert_array_equal(samples(data)[:, [0, 2]], CLEAN)
    found = read_recording(tmp_path / "a.csv", data.info, data.info.loads)
    assert_array_equal(found.samples, data.items[0].loads)


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        (
            FORMS["stacked"][0],
            {"kinematics": "X", "loads": "Y"},
            "Choose from: Rotation X, Position X",
        ),
        (
            "t,x,,,f\n" + rows("{t},{x},{y},{g},{f}"),
            {},
            "'x' is followed by columns with numbers and no",
        ),
        (
            "x,y\n200,50\n" + rows("{x},{y}"),
            {"time": None, "loads": "y"},
            "row 2.*settings.*data_row",
        ),
        (",hip,hip\n" + text(CLEAN) + "\n,toe,toe\n" + text(OTHER), {}, "under another title"),
        (text(CLEAN) + "t,f,x\n" + rows("1{t},{f},{x}"), {}, "row 26: a second header"),
        (
            text(CLEAN) + "error,sensor,lost\n" + rows("1{t},{x},{f}"),
            {},
            "row 26, column 't': 'error'|'sensor'",
        ),
    ],
)
def test_what_stays_ambiguous_is_refused(tmp_path, content, keys, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, content, **keys)


@pytest.mark.parametrize(
    ("header", "keys"),
    [
        ("t,x,f,t,x,f", {}),
        ("t,x,f,t.1,x.1,f.1", {}),
        ("Run 1,,,Run 2,,\nt,x,f,t,x,f\ns,m,N,s,m,N", {}),
        (
            "t Run #1,x Run #1,f Run #1,t Run #2,x Run #2,f Run #2",
            {
                "time": "t Run #{episode}",
                "kinematics": "x Run #{episode}",
                "loads": "f Run #{episode}",
            },
        ),
        ("t,x_a,f_a,other,x_b,f_b", {"kinematics": "x_{episode}", "loads": "f_{episode}"}),
    ],
)
def test_runs_side_by_side(tmp_path, header, keys):
    content = f"{header}\n" + rows("{t},{x},{f},{t},{y},{g}", 0, 20) + rows("{t},{x},{f},,,", 20)
    for data in [load(tmp_path, content, **keys), *started(tmp_path)[: "other" not in header]]:
        assert len(data.items) == 2
        assert_array_equal(samples(data), CLEAN)
        assert_array_equal(samples(data, 1), OTHER[:20])


def trials(path, **extra):
    fields = [{"x": each[:, 0], "f": each[:, 1], **extra} for each in (CLEAN, OTHER)]
    array = np.array(
        [tuple(each.values()) for each in fields], [(name, object) for name in fields[0]]
    )
    savemat(path, {"trials": array})


def groups(path):
    with h5py.File(path, "w") as file:
        for name, each in {"slow": CLEAN, "fast": OTHER}.items():
            file[f"{name}/t"], file[f"{name}/x"], file[f"{name}/f"] = TIMES.astype(">f8"), *each.T


@pytest.mark.parametrize(
    ("name", "save", "keys"),
    [
        (
            "a.mat",
            lambda p: trials(p, t=TIMES),
            {"time": "trials.t", "kinematics": "trials.x", "loads": "trials.f"},
        ),
        ("a.mat", trials, {"time": None}),
        ("a.h5", groups, {}),
        (
            "a.mat",
            lambda p: savemat(p, {"t": TIMES, "d": np.dstack([CLEAN, OTHER])}),
            {"kinematics": "d_1_{episode}", "loads": "d_2_{episode}"},
        ),
    ],
)
def test_runs_in_arrays(tmp_path, name, save, keys):
    save(tmp_path / name)
    data = load(tmp_path, files=name, **keys)
    assert {samples(data, i).tobytes() for i in (0, 1)} == {CLEAN.tobytes(), OTHER.tobytes()}
    if "d_1" not in str(keys) and name == "a.mat":
        assert len(started(tmp_path)[0].items) == 2


def test_simulink_signals_and_matrices(tmp_path):
    matrices = np.random.default_rng(0).normal(size=(3, 3, 24))
    signals = np.array(
        [(matrices, "pose"), (CLEAN[:, 1], "force")], [("values", object), ("label", object)]
    )
    savemat(tmp_path / "a.mat", {"scope": {"time": TIMES, "signals": signals}})
    for pose, force in (("pose", "force"), ("scope.signals.values_1", "scope.signals.values_2")):
        data = load(tmp_path, files="a.mat", time="scope.time", kinematics=pose, loads=force)
        assert_array_equal(samples(data), np.c_[matrices.reshape(9, 24).T, CLEAN[:, 1]])
    assert samples(started(tmp_path)[0]).shape == (24, 10)


def test_a_matlab_table_is_named(tmp_path):
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        table = file.create_dataset("T", data=np.array([[0xDD000000, 2, 1, 1, 1, 1]], np.uint32))
        table.attrs["MATLAB_class"] = np.bytes_("table")
    with (tmp_path / "a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    with pytest.raises(InputError, match=r"'T' is a MATLAB table.*writetable"):
        load(tmp_path, files="a.mat")


@pytest.mark.parametrize("second", ["a_1.tdms", "a_2.tdms"])
def test_tdms_waveforms_bring_their_clocks(tmp_path, second):
    def channel(name, step, start):
        began = np.datetime64("2024-01-01T23:59:59", "us") + np.timedelta64(start, "s")
        properties = {"wf_increment": step, "wf_start_time": began}
        return nptdms.ChannelObject("rig", name, start + np.arange(0, 3, step), properties)

    for name, each in [("a_1.tdms", channel("x", 0.01, 0)), (second, channel("f", 0.002, 1))]:
        with nptdms.TdmsWriter(tmp_path / name, "a") as writer:
            writer.write_segment([each])
    data = load(tmp_path, files=sorted({"{episode}_1.tdms", "{episode}" + second[1:]}), time=None)
    assert (data.info.rate_hz, len(samples(data))) == (100, 200)
    assert_allclose(*samples(data)[30:].T, atol=1e-3)


def test_c3d_markers_and_analog_channels(tmp_path):
    writer = c3d.Writer(point_rate=100, analog_rate=400)
    writer.set_start_frame(51)
    frames = np.empty((90, 2), object)
    for frame in range(90):
        point = np.array([[frame, 2, 3, -1 if frame == 80 else 0, 0]], np.float32)
        frames[frame, 0], frames[frame, 1] = point, frame + np.arange(4)[None] / 4
    writer.add_frames(frames)
    writer.set_point_labels(["tip"])
    writer.set_analog_labels(["Fz"])
    with (tmp_path / "a.c3d").open("wb") as file:
        writer.write(file)
    data = load(tmp_path, files="*.c3d", time=None, kinematics="tip", loads="Fz")
    assert (data.info.rate_hz, data.items[0].cuts) == (100, (80,))
    x, y, _, force = samples(data)[30:80].T
    assert_allclose(x, force, atol=0.05)
    assert_allclose(y, 2)
    frames = np.arange(200.0)[:, None]
    files = ["{episode}.c3d", "{episode}.csv"]
    data = load(tmp_path, text(frames - 50, header="t,f"), files=files, kinematics="tip.x")
    assert_allclose(*samples(data).T)


@pytest.mark.parametrize(
    "names",
    [
        ("{}_mocap.csv", "{}_ft.csv"),
        ("mocap_{}.csv", "ft_{}.csv"),
        ("{}/mocap.csv", "{}/ft.csv"),
        ("mocap/{}.csv", "ft/{}.csv"),
        ("{}.mocap", "{}.ft"),
    ],
)
def test_the_starter_pairs_files(tmp_path, names):
    for seed, run in enumerate(("run1", "run2")):
        slow, fast = 1.7e18 + 1e7 * np.arange(40), 1e3 * (1.7e9 + np.arange(80) / 200)
        contents = (
            text(np.c_[np.arange(40), values(40, seed)], slow, "%time,seq,x,angle"),
            text(np.c_[values(80, seed), fast + 3], fast, "stamp_ms,x,Fz,received time"),
        )
        for name, content in zip(names, contents, strict=True):
            (path := tmp_path / name.format(run)).parent.mkdir(exist_ok=True)
            path.write_text(content)
    data, _ = started(tmp_path)
    assert (ids(data), data.info.rate_hz) == (["run1", "run2"], 100)
    assert {c.name for c in data.info.channels} == {"mocap/x", "angle", "ft/x", "Fz"}


def test_the_starter_pairs_topics_in_a_folder_for_each_run(tmp_path):
    for seed, run in enumerate(("run1", "run2")):
        (tmp_path / run).mkdir()
        for index, (topic, name) in enumerate([("pose", "x"), ("wrench", "Fz")]):
            content = text(values(40, seed)[:, [index]], header=f"time,{name}")
            (tmp_path / run / f"robot-{topic}.csv").write_text(content)
    data, _ = started(tmp_path)
    assert ids(data) == ["run1/robot", "run2/robot"]
    assert_array_equal(samples(data, 1), values(40, 1))


def test_the_starter_proposes_tags_and_keeps_a_late_marker(tmp_path):
    for seed, name in enumerate(["PK_1bar", "PK_7bar", "O_1bar", "O_7bar"]):
        late = np.where(np.arange(540) < 510, np.nan, values(540, 9 + seed)[:, 0])
        content = text(np.c_[values(540, seed), late], header="").replace("nan", "")
        (tmp_path / f"{name}.csv").write_text(content)
    data, proposed = started(tmp_path)
    assert proposed["files"] == "{tag1}_{bar}bar.csv" and len(proposed["columns"]) == 4
    assert data.info.tags["bar"]["O_7bar"] == "7"


def test_episodes_from_a_function(tmp_path):
    (tmp_path / "scale.py").write_text("GAIN = 2")
    (tmp_path / "loader.py").write_text(
        "import numpy as np\nfrom scale import GAIN\n\ndef rig():\n    for n in (5, 7):\n"
        "        q = np.arange(n)\n"
        "        yield dict(id=f'n{n}', kinematics=q, loads=GAIN * q, tags={'n': n}, rate_hz=50)\n"
        "\ndef broken():\n    return 1 / 0\n"
    )
    data = load_data(f"{tmp_path}/loader.py:rig")
    assert (ids(data), data.info.rate_hz, data.info.tags) == (
        ["n5", "n7"],
        50,
        {"n": {"n5": "5", "n7": "7"}},
    )
    by_id = load_data(lambda: {each.id: (each.kinematics, each.loads) for each in data.items})
    assert by_id.info.fingerprint == data.info.fingerprint
    for name, message in {
        "broken": "ZeroDivisionError.*loader.py, line 10",
        "rg": "Did you mean 'rig'",
    }.items():
        with pytest.raises(InputError, match=message):
            load_data(f"{tmp_path}/loader.py:{name}")


def test_settings_with_a_decimal_are_no_sample(tmp_path):
    content = text(values(), header="t,x,f\n0,250.5,50000.0")
    with pytest.raises(InputError, match=r"row 2.*looks like settings"):
        load(tmp_path, content, time=None)
    assert_array_equal(samples(load(tmp_path, time=None, data_row=3)), values())
