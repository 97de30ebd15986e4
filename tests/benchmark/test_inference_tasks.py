"""What a stored model can depend on under each task, through every way of using it."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from flapbench.benchmark import load
from tests.support import rig_arrays, run_tiny, write_plugin

TASKS = ["forward", "forward+future", "forward+feedback", "forward+future+feedback"]
L, H = 8, 3
DATA = rig_arrays()
DATA["context"] = np.random.default_rng(1).normal(20, 2, (10, 60, 1))
DATA["context_names"] = ["wind"]
U, Y, C = (DATA[name][0] for name in ("kinematics", "loads", "context"))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Ridge gives a weight to every value of its window, so it depends on all that it can."""
    found = run_tiny(
        tmp_path_factory.mktemp("tasks"),
        "ridge",
        {"history": L},
        tasks=TASKS,
        horizons=H,
        data=DATA,
    )
    return {each.record.task: each for each in found if each.record.model == "ridge"}


def arguments(task, start, u=U, y=Y, c=C):
    """Those of `predict` for the window that starts at sample `start` of a recording."""
    now, end = start + L, start + L + H
    return {
        "history": u[None, start:now],
        "future": u[None, now:end] if "+future" in task else None,
        "targets": y[None, start:now] if "+feedback" in task else None,
        "context": c[None, start : end if "+future" in task else now],
    }


def samples_that_matter(call):
    """For each of the inputs, the targets and the context, those whose change moves `call`."""
    recording = [U[:20], Y[:20], C[:20]]
    before, found = call(*recording), [[], [], []]
    for part, sample in np.ndindex(3, 20):
        changed = [each.copy() for each in recording]
        changed[part][sample] += recording[part].std(axis=0)
        if not np.array_equal(call(*changed), before):
            found[part].append(sample)
    return found


@pytest.mark.parametrize("task", TASKS)
def test_a_forecast_depends_on_just_the_samples_of_its_task(runs, task):
    """`predictions` is given whole recordings, and must agree with `predict` and the scores."""
    run, trained = runs[task], load(runs[task].folder)
    (id,) = run.record.split.test

    def forecast_of_samples_12_to_14(u, y, c):
        data = {name: np.array(each) for name, each in DATA.items() if name != "context_names"}
        for name, values in zip(data, (u, y, c), strict=True):
            data[name][int(id), :20] = values
        frame = trained.predictions(data | {"context_names": ["wind"]})
        found = frame[frame["sample"] - frame["step"] == 11]["predicted"].to_numpy()
        expected = trained.predict(**arguments(task, 4, u, y, c))
        np.testing.assert_allclose(
            found.reshape(H, 3) / Y.std(0), expected[0] / Y.std(0), atol=1e-4
        )
        return found

    read = list(range(4, 15 if "+future" in task else 12))
    past = list(range(4, 12)) if "+feedback" in task else []
    assert samples_that_matter(forecast_of_samples_12_to_14) == [read, past, read]

    frame = trained.predictions(DATA)
    assert list(frame) == ["episode", "sample", "step", "channel", "measured", "predicted"]
    mse = ((frame.predicted - frame.measured) ** 2).groupby(frame.channel, observed=True).mean()
    scores = run.record.metrics
    np.testing.assert_allclose(mse, [each.mse for each in scores.per_channel_physical], rtol=1e-3)
    assert len(frame) == scores.windows * H * 3 and set(frame.episode) == {id}


@pytest.mark.parametrize("task", TASKS[1::2])
def test_a_free_run_reads_only_its_first_targets(runs, task):
    trained = load(runs[task].folder)
    found = samples_that_matter(lambda u, y, c: trained.free_run(u, y[:5], c)[5:11])
    assert found == [list(range(11)), list(range(5)) * ("+feedback" in task), list(range(11))]


@pytest.mark.parametrize("task", TASKS[1::2])
@pytest.mark.parametrize("given", [1, 5, 20])
def test_a_free_run_is_predict_fed_its_own_forecasts(runs, task, given):
    trained = load(runs[task].folder)
    u, c = (np.pad(each, [(L, H), (0, 0)], "edge") for each in (U, C))
    y = np.pad(Y[:given], [(L, 0), (0, 0)], "edge")
    for start in range(given, len(U), H):
        y = np.vstack([y, trained.predict(**arguments(task, start, u, y, c))[0]])
    found = trained.free_run(U, Y[:given], {"wind": C[:, 0]})
    np.testing.assert_allclose(found / Y.std(0), y[L : L + len(U)] / Y.std(0), atol=1e-3)
    np.testing.assert_array_equal(found[:given], Y[:given])


@pytest.mark.parametrize("task", TASKS[1::2])
def test_the_stored_free_run_starts_each_stretch_from_one_history(tmp_path, task):
    data = rig_arrays()
    data["loads"][:, 25] = np.nan
    run = run_tiny(tmp_path, "ridge", {"history": L}, tasks=task, horizons=H, data=data)[-1]
    (errors,) = run.details.free_run.episodes
    u, y = (data[name][int(errors.episode)] for name in ("kinematics", "loads"))
    trained = load(run.folder)
    runs = [trained.free_run(u[each], y[each][:L])[L:] for each in (slice(25), slice(26, 60))]
    measured = np.vstack([y[L:25], y[26 + L :]])
    mse = np.square(np.vstack(runs) - measured).mean(axis=0)
    np.testing.assert_allclose([each.mse for each in errors.channels], mse, rtol=1e-3)
    np.testing.assert_allclose([c.variance for c in errors.channels], measured.var(0), rtol=1e-4)
    example = run.details.free_run.example
    assert (errors.samples, example.start) == (len(measured), 25 + L)  # of those kept
    np.testing.assert_allclose(example.predicted / Y.std(0), runs[1] / Y.std(0), atol=1e-3)


def test_a_blow_up_is_recorded_and_the_run_is_kept(folder):
    """Each forecast is a hundred times the last target, so the second passes 1,000 spreads."""
    plugin = write_plugin("mine.py", "out = 0 * out + 100 * (history[:, -1, -3:].abs() + 1)")
    Path(plugin).write_text(Path(plugin).read_text() + "    feedback_skip = False\n")
    task = "forward+future+feedback"
    run = run_tiny("results", "mine", {"history": L}, tasks=task, horizons=1, plugins=plugin)[0]
    (errors,) = run.details.free_run.episodes
    assert (errors.blew_up_at, errors.channels) == (L + 1, ())
    assert len(run.details.free_run.example.predicted) == 1
    with pytest.warns(UserWarning, match="blew up at sample 9"):
        found = load(run.folder, plugin).free_run(U, Y[:L])
    assert np.isfinite(found[:9]).all() and np.isnan(found[9:]).all()


def test_ridge_without_a_penalty_is_the_least_squares_arx_model(tmp_path):
    from scipy.signal import lfilter

    random = np.random.default_rng(0)
    u = random.normal(2, 3, (10, 200, 1))
    y = lfilter([0.5, 0.2], [1, -1.2, 0.5], u, axis=1) + random.normal(7, 0.1, u.shape)
    settings = {"history": 4, "models.ridge.penalty": 0}
    data = {"kinematics": u, "loads": y}
    run = run_tiny(tmp_path, "ridge", settings, tasks=TASKS[3], horizons=1, data=data)[-1]

    def regressors(episode):
        rows = [
            [*u[episode, t - 4 : t + 1, 0], *y[episode, t - 4 : t, 0], 1] for t in range(4, 200)
        ]
        return np.array(rows)

    train, (test,) = (
        [int(id) for id in ids] for ids in (run.record.split.train, run.record.split.test)
    )
    design = np.vstack([regressors(each) for each in train])
    weights = np.linalg.lstsq(design, y[train, 4:, 0].ravel(), rcond=None)[0]
    trained = load(run.folder)
    found = trained.predictions(data)["predicted"]
    np.testing.assert_allclose(found, regressors(test) @ weights, atol=1e-4)
    simulated = list(y[test, :4, 0])
    for t in range(4, 200):
        simulated.append(weights @ [*u[test, t - 4 : t + 1, 0], *simulated[-4:], 1])
    np.testing.assert_allclose(trained.free_run(u[test], y[test, :4])[:, 0], simulated, atol=1e-4)


@pytest.mark.parametrize("task", TASKS)
def test_a_stream_gives_what_predict_gives(runs, task):
    trained = load(runs[task].folder)
    stream, wind = trained.stream(context={"wind": 21}), np.full_like(C, 21)
    for t in range(14):
        future = U[t + 1 : t + 1 + H] if "+future" in task and t >= L - 1 else None
        targets = Y[t] if "+feedback" in task else None
        with pytest.raises(ValueError, match="not finite"):  # and it is forgotten
            stream.push([np.nan, 0], future, targets)
        found = stream.push(U[t], future, targets)
        if t < L - 1:
            assert found is None
        else:
            expected = trained.predict(**arguments(task, t + 1 - L, c=wind))
            np.testing.assert_array_equal(found, expected[0])


def test_frames_give_targets_and_context_by_name(runs):
    trained = load(runs[TASKS[3]].folder)
    names = [each.name for each in trained.record.data.channels]
    frame = pd.DataFrame(np.c_[U, Y, C], columns=names).iloc[:, ::-1]
    expected = trained.predict(**arguments(TASKS[3], 0))
    np.testing.assert_array_equal(trained.predict(frame[:L], frame[L : L + H]), expected)
    np.testing.assert_array_equal(
        trained.free_run(frame, frame[:L]), trained.free_run(U, Y[:L], context=C)
    )


def test_an_array_of_future_inputs_is_never_read_as_context(tmp_path):
    data = {**DATA, "kinematics": DATA["kinematics"][..., :1] + 20}
    (run,) = run_tiny(tmp_path, "ridge", {"history": L}, tasks=TASKS[1], horizons=H, data=data)
    u = data["kinematics"][0]
    frame = pd.DataFrame({run.record.data.kinematics[0].name: u[:, 0], "wind": C[:, 0]})
    with pytest.raises(ValueError, match=r"context=\{'wind': …\}"):
        load(run.folder).predict(frame[:L], u[None, L : L + H])


@pytest.fixture(scope="module")
def logged(tmp_path_factory):
    """Runs on files with a clock in ms, a column of context, and a text tag in their names."""
    folder = tmp_path_factory.mktemp("logged")
    for index in range(10):
        table = np.hstack([DATA[each][index] for each in ("kinematics", "loads", "context")])
        frame = pd.DataFrame(table, columns=[*"abxyz", "wind"]).assign(ms=20 * np.arange(60))
        frame.to_csv(folder / f"{['oil', 'air'][index % 2]}_{index}.csv", index=False)
    (folder / "dataset.yaml").write_text(
        'files: "{fluid}_*.csv"\ntime: ms\ntime_unit: ms\nkinematics: [a, b]\nloads: [x, y, z]\n'
        "context: [wind, fluid]\n"
    )
    options = {"tasks": TASKS[1::2], "horizons": H, "data": folder}
    found = run_tiny(folder / "out", "ridge", {"history": L}, **options)
    runs = {each.record.task: each.folder for each in found if each.record.model == "ridge"}
    return runs, folder / "oil_0.csv"


def test_columns_and_context_supply_each_other(logged):
    trained, frame = load(logged[0][TASKS[3]]), pd.read_csv(logged[1])
    oil, tagged = {"fluid": "oil"}, frame.assign(fluid="oil")
    given = arguments(TASKS[3], 0)
    expected = trained.predict(**given | {"context": oil | {"wind": given["context"][..., 0]}})
    stream = trained.stream(oil)
    pushed = [stream.push(frame.iloc[t], frame[t + 1 : t + 1 + H]) for t in range(L)]
    for found in (
        trained.predict(tagged[:L], tagged[L : L + H]),
        trained.predict([tagged[:L]] * 2, [tagged[L : L + H]] * 2)[1:],
        trained.predict(frame[:L], frame[L : L + H], context=oil),
        trained.predict(**given | {"context": tagged[: L + H]}),
        trained.predict(**given | {"context": oil | {"wind": frame.wind[: L + H]}}),
        trained.free_run(frame, frame[:L], oil)[None, L : L + H],
        trained.free_run(tagged, frame[:L])[None, L : L + H],
        pushed[-1][None],
    ):
        np.testing.assert_allclose(found / Y.std(0), expected / Y.std(0), atol=1e-3)
    assert stream.push(U[L], U[:H], Y[L], context={"wind": 20}) is not None  # still in oil


def test_bench_invert_takes_a_text_tag_and_prints_what_the_commands_read(bench, logged, folder):
    run, file = logged[0][TASKS[1]], logged[1]
    done = bench("invert", run, file)
    assert done.code == 0, done.err
    found = load(run).inversion(pd.read_csv(file), context={"fluid": "oil"}).kinematics
    np.testing.assert_allclose(pd.read_csv(io.StringIO(done.out))[["a", "b"]], found, atol=1e-3)
    Path("found.csv").write_text(done.out)
    assert bench("invert", run, file, "--start", "found.csv").code == 0
    predict = "predict", run, "found.csv", "--context", "fluid=oil"
    assert "--context fluid=VALUE" in bench(*predict[:-1], "wind=20").err
    assert "--context wind=VALUE" in bench(*predict).err
    loads = pd.read_csv(io.StringIO(bench(*predict, "wind=20").out))
    expected = load(run).free_run(found, Y[:9], {"fluid": "oil", "wind": 20})[9:]
    np.testing.assert_allclose(loads[[*"xyz"]] / Y.std(0), expected / Y.std(0), atol=0.01)
    np.testing.assert_allclose(loads.time_s, np.arange(9, 60) / 50)
    feedback = "predict", logged[0][TASKS[3]], *predict[2:], "wind=20"
    assert "reads the targets' own history" in bench(*feedback).err


def test_a_lone_file_of_a_pair_is_read_in_its_own_time_unit(bench, folder):
    for index, (u, y) in enumerate(zip(DATA["kinematics"], DATA["loads"], strict=True)):
        for kind, values, tick in [("motion", u, 0.02), ("force", y, 20)]:
            frame = pd.DataFrame({"t": tick * np.arange(60), kind: values[:, 0]})
            frame.to_csv(f"run{index}_{kind}.csv", index=False)
    Path("rig.yaml").write_text(
        'files: ["run{episode}_motion.csv", "run{episode}_force.csv"]\ntime: t\n'
        "time_unit: [s, ms]\nkinematics: [motion]\nloads: [force]\n"
    )
    (run,) = run_tiny("out", "ridge", {"history": L}, data="rig.yaml")
    expected = bench("predict", run.folder, "run9_force.csv").out
    for name in ("new_force.csv", "new.csv"):
        frame.to_csv(name, index=False)
    assert bench("predict", run.folder, "new_force.csv").out == expected != ""
    assert "one of these in it: force, motion" in bench("predict", run.folder, "new.csv").err


def test_bench_predict_takes_a_tag_from_the_name_or_the_command(bench, folder):
    for index, (u, y) in enumerate(zip(DATA["kinematics"], DATA["loads"], strict=True)):
        table = pd.DataFrame(np.c_[u, y + index % 2], columns=[*"abxyz"])
        table.to_csv(f"{['oil', 'air'][index % 2]}_{index}.csv", index=False)
    Path("rig.yaml").write_text(
        'files: "{fluid}_*.csv"\nkinematics: [a, b]\nloads: [x, y, z]\ncontext: [fluid]\n'
    )
    run = run_tiny("out", "ridge", {"history": L}, tasks=TASKS[3], horizons=H, data="rig.yaml")[-1]
    trained = load(run.folder)
    for fluid, options in {"oil": [], "air": ["--context", "fluid=air"]}.items():
        found = pd.read_csv(io.StringIO(bench("predict", run.folder, "oil_0.csv", *options).out))
        given = arguments(TASKS[3], 60 - L - H) | {"context": {"fluid": fluid}}
        np.testing.assert_allclose(found[[*"xyz"]][-H:], trained.predict(**given)[0], atol=1e-3)
        assert list(found["sample"]) == list(range(9, 60))
    with pytest.raises(ValueError, match="unknown fluid 'water'"):
        trained.predict(**given | {"context": {"fluid": "water"}})
    assert (
        "Did you mean 'fluid'"
        in bench("predict", run.folder, "oil_0.csv", "--context", "fluids=air").err
    )


def test_onnx_takes_the_arguments_of_predict(bench, runs, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    run = runs[TASKS[3]]
    result = bench("export", run.folder, "--onnx", tmp_path / "model.onnx")
    assert f"context (batch, {L + H}, [wind])" in result.out, result.err
    given = {name: each.astype("f4") for name, each in arguments(TASKS[3], 7).items()}
    (found,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, given)
    expected = load(run.folder).predict(**given)
    np.testing.assert_allclose(found / Y.std(0), expected / Y.std(0), atol=1e-3)


@pytest.mark.parametrize(
    ("task", "changes", "message"),
    [
        (TASKS[1], {"future": None}, r"inputs over the horizon. Pass `future=` with 3 samples"),
        (TASKS[2], {"targets": None}, r"targets' own history. Pass `targets=` with 8 samples"),
        (TASKS[2], {"future": U[None, :H]}, r"train with --tasks forward\+future\+feedback"),
        (TASKS[1], {"future": U[:H]}, r"shape \(1, 3, 2\).*pass future\[None\]"),
        (TASKS[3], {"targets": Y[None, : L + H]}, r"`targets` takes .* \(1, 8, 3\)"),
        (TASKS[0], {"context": None}, r"context=\{'wind': …\}"),
        (TASKS[0], {"context": {"wnd": 3}}, "Did you mean 'wind'"),
        (TASKS[0], {"context": {"wind": [1, 2]}}, r"shape \(1,\) or \(1, 8\)"),
    ],
)
def test_a_wrong_argument_says_what_to_pass(runs, task, changes, message):
    with pytest.raises(ValueError, match=message):
        load(runs[task].folder).predict(**arguments(task, 0) | changes)


def test_a_free_run_says_what_to_pass_or_train(runs):
    with pytest.raises(ValueError, match=r"Train with --tasks forward\+future\+feedback"):
        load(runs[TASKS[2]].folder).free_run(U, Y[:L], C)
    with pytest.raises(ValueError, match="pass `initial`"):
        load(runs[TASKS[3]].folder).free_run(U, context=C)
