import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from flapbench.benchmark import load
from flapbench.benchmark.store import read_results
from flapbench.models import ModelError, Shape
from flapbench.models.plugins.loading import load_plugins
from flapbench.models.plugins.sending import pickled
from flapbench.models.registry import adapters
from tests.support import LINEAR_PLUGIN, ONE_CELL, TINY, run_tiny, write_plugin


def write_layered_plugin(folder, factor):
    """A plugin that reaches `factor` through a folder of its own called `models`."""
    (folder / "models").mkdir(parents=True, exist_ok=True)
    (folder / "models" / "outer.py").write_text("from .inner import FACTOR\n")
    (folder / "models" / "inner.py").write_text(f"FACTOR = {factor}\n")
    return write_plugin(
        folder / "mine.py", "out = out * outer.FACTOR", "from models import outer\n"
    )


@pytest.fixture(autouse=True)
def without_the_repositorys_folders(monkeypatch):
    here = str(Path(__file__).parents[2])
    monkeypatch.setattr(sys, "path", [each for each in sys.path if each != here])


def test_editing_a_plugin_or_what_it_imports_retrains_it_but_moving_it_does_not(folder):
    def train(plugin):
        return run_tiny("results", "mine", plugins=plugin)[0].record

    first = train(write_layered_plugin(folder / "a", 1))
    assert train(write_layered_plugin(folder / "b", 1)).name == first.name
    second = train(write_layered_plugin(folder / "b", 2))
    assert second.name != first.name and second.metrics != first.metrics
    plugin = folder / "b" / "mine.py"
    plugin.write_text(plugin.read_text().replace("self.gain *", "-self.gain *"))
    assert train(plugin).name not in (first.name, second.name)


def test_a_run_names_its_plugin_and_keeps_a_copy_that_loads_it(bench, folder):
    (stored,) = run_tiny("results", "mine", plugins=write_layered_plugin(folder / "a", 1))
    del adapters["mine"]
    assert bench("verify").code == 0
    with pytest.raises(ValueError, match=r"mine\.py, which is not loaded"):
        load(stored.folder)
    with pytest.raises(ValueError, match="has changed since"):
        load(stored.folder, write_layered_plugin(folder / "a", 2))
    assert load(stored.folder, stored.folder / "plugin" / "mine.py").record == stored.record


def write_with_helper(folder, name, factor, where):
    """A plugin whose forecast is `factor`, which it takes from the `layers.py` beside it."""
    folder.mkdir()
    (folder / "layers.py").write_text(f"FACTOR = {factor}\n")
    top, line = {
        "top": ("import layers\n", "pass"),
        "method": ("", "import layers"),
        "by name": ("import importlib\n", "layers = importlib.import_module('layers')"),
    }[where]
    path = write_plugin(folder / f"{name}.py", f"{line}; out = 0 * out + layers.FACTOR", top)
    path.write_text(path.read_text().replace('"Mine"', f'"{name}"'))
    return path


def forecast(trained):
    return trained.model(torch.zeros(1, 24, 3)).mean().item()


@pytest.mark.parametrize("workers", [0, 1])
def test_each_plugin_has_its_own_helpers(folder, workers):
    ways = {"a": "top", "b": "top", "c": "method", "d": "method", "e": "by name", "f": "by name"}
    plugins = [
        write_with_helper(folder / name, name, 10 * index, ways[name])
        for index, name in enumerate(ways, 1)
    ]
    runs = run_tiny("results", list(ways), plugins=plugins, workers=workers)
    runs.sort(key=lambda each: each.record.model)
    loaded = [load(each.folder, each.folder / "plugin" / each.record.plugin) for each in runs]
    assert [forecast(each) for each in loaded] == [10, 20, 30, 40, 50, 60]
    # The targets are standardised, so the error of a large constant is about its square.
    errors = [each.record.metrics.overall.mse**0.5 for each in runs]
    assert errors == pytest.approx([10, 20, 30, 40, 50, 60], abs=1)


@pytest.mark.parametrize(
    ("file", "path"),
    [
        ("last.json", "Path(__file__).with_name('last.json')"),
        ("mine.json", "Path(__file__).with_suffix('.json')"),
        ("settings/1.0.json", "Path(__file__).parent / 'settings' / f'{self.gain}.json'"),
    ],
)
def test_a_settings_file_is_part_of_its_plugin(folder, file, path):
    (folder / "a" / "settings").mkdir(parents=True)
    line = f"out = 0 * out + float(({path}).read_text())"
    plugin = write_plugin(folder / "a" / "mine.py", line, "from pathlib import Path\n")
    (folder / "a" / "notes.txt").write_text("not read")
    runs = []
    for value in "12":
        (folder / "a" / file).write_text(value)
        runs += run_tiny("results", "mine", plugins=plugin)
    assert runs[0].record.model_revision != runs[1].record.model_revision
    assert {name for name in runs[0].record.files if "/" in name} == {
        "plugin/mine.py",
        f"plugin/{file}",
    }
    assert forecast(load(runs[0].folder, runs[0].folder / "plugin" / "mine.py")) == 1


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("next(Path(__file__).parent.glob('*.json'))", r'Write "last\.json"'),
        ("Path('a/last.json')", r'Write "last\.json"'),
        ("Path(__file__).parents[1] / 'above.json'", "Keep it in the model's own folder"),
    ],
)
def test_settings_that_would_not_be_stored_are_refused_on_loading(folder, path, message):
    (folder / "a").mkdir()
    for name in ("a/last.json", "above.json"):
        (folder / name).write_text("1")
    top = f"from pathlib import Path\nGAIN = int(({path}).read_text())\n"
    with pytest.raises(ModelError, match=message):
        load_plugins([write_plugin(folder / "a" / "mine.py", "out = out * GAIN", top)])


def test_a_library_may_read_its_own_settings_beside_a_plugin(folder, monkeypatch):
    (folder / "libraries").mkdir()
    (folder / "libraries" / "styles.py").write_text("open('stylerc').close()")
    (folder / "stylerc").write_text("1")
    monkeypatch.syspath_prepend(folder / "libraries")
    monkeypatch.setenv("PYTHONPATH", str(folder / "libraries"))
    load_plugins([write_plugin(folder / "mine.py", "pass", "import styles\n")])
    assert set(adapters["mine"].code.files) == {"mine.py"}


def test_a_file_that_the_source_does_not_name_is_refused(folder):
    Path("last.json").write_text("1")
    source = LINEAR_PLUGIN.replace("= shape, gain", "= shape, int(open('last' + '.json').read())")
    Path("mine.py").write_text(source)
    load_plugins(["mine.py"])
    with pytest.raises(ModelError, match=r'reads last\.json, .* Write "last\.json"'):
        adapters["mine"].build(Shape(24, 3, 4, 2), {})


def test_a_worker_runs_the_files_as_they_were_loaded_and_imports_libraries(folder, monkeypatch):
    (folder / "site").mkdir()
    (folder / "site" / "lab_library.py").write_text("import threading\nlock = threading.Lock()\n")
    monkeypatch.setenv("PYTHONPATH", str(folder / "site"), prepend=os.pathsep)
    monkeypatch.syspath_prepend(folder / "site")
    plugin = write_with_helper(folder / "a", "a", 7, "method")
    plugin.write_text("import lab_library\n" + plugin.read_text())
    load_plugins([plugin])
    adapter = adapters["a"]
    assert list(adapter.code.files) == ["a.py", "layers.py"]
    shutil.rmtree(folder / "a")
    worker = (
        "import pickle, sys, torch; from flapbench.models import Shape;"
        "model = pickle.load(sys.stdin.buffer).build(Shape(1, 1, 1, 1), {});"
        "print(model(torch.zeros(1, 1, 1)).item())"
    )
    sent = pickled(adapter, adapter.code)
    assert subprocess.check_output([sys.executable, "-c", worker], input=sent).strip() == b"7.0"


def test_a_model_that_is_sent_twice_shares_nothing_with_itself(folder):
    load_plugins(
        [write_plugin("mine.py", "seen.append(1); out = 0 * out + len(seen)", "seen = []")]
    )
    adapter = adapters["mine"]
    for _ in range(12):
        model = pickle.loads(pickled(adapter, adapter.code)).build(Shape(1, 1, 1, 1), {})
        assert model(torch.zeros(1, 1, 1)).item() == 1
    assert adapters["mine"] is adapter


def test_digests_are_those_of_stored_runs(folder):
    load_plugins([write_layered_plugin(folder / "a", 1)])
    assert adapters["mine"].version == "1+1571e6db75739283"


def test_a_class_from_a_helper_is_stored_with_the_file_that_registers_it(folder):
    Path("layers.py").write_text(LINEAR_PLUGIN.replace('@register("Mine")', ""))
    Path("my-model.py").write_text("import layers\nlayers.register('mine')(layers.Mine)\n")
    (stored,) = run_tiny("results", "mine", plugins="my-model.py")
    assert (
        load(stored.folder, stored.folder / "plugin" / stored.record.plugin).record.model == "mine"
    )


def test_entry_points_and_a_script_without_a_main_guard_reach_the_workers(folder):
    info = folder / "theirs-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: theirs\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[flapbench.models]\ntheirs = theirs\n")
    (folder / "theirs.py").write_text(LINEAR_PLUGIN.replace('"Mine"', '"theirs"'))
    (folder / "script.py").write_text(
        LINEAR_PLUGIN + "from flapbench.benchmark import run\n"
        "run(['mine', 'theirs'], 4, 1, tasks='inverse', data='rig.npz', "
        "protocol='tiny.yaml', workers=1)\n"
    )
    subprocess.run([sys.executable, "script.py"], check=True)
    runs = read_results(folder / "results").runs.values()
    assert {each.record.plugin for each in runs} == {"script.py", "theirs.py"}
    assert not any("plugin/rig.npz" in each.record.files for each in runs)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1", "registers no model"),
        ("\n\nimport absent_library", "line 3"),
        ("def (", "SyntaxError"),
        (LINEAR_PLUGIN.replace('"Mine"', '"GRU"'), "already taken"),
        (LINEAR_PLUGIN.replace('("Mine")', ""), 'write @register("name")'),
    ],
)
def test_a_plugin_that_cannot_be_loaded_is_bad_input(bench, folder, source, message):
    Path("mine.py").write_text(source)
    result = bench("run", "--plugin", "mine.py", "--models", "mine", *TINY)
    assert result.code == 2 and "mine.py" in result.err and message in result.err


def test_lazy_tied_and_complex_weights_and_odd_defaults_train_and_load(folder):
    Path("mine.py").write_text("""
import torch
from torch import nn
from flapbench.models import register

@register("mine")
class Mine(nn.Module):
    def __init__(self, shape, sizes: tuple[int, ...] = (4, 4), activation=nn.ReLU):
        super().__init__()
        assert isinstance(sizes, tuple)
        self.filter = nn.Parameter(torch.ones(shape.history // 2 + 1, 1, dtype=torch.cfloat))
        tied = nn.Linear(*sizes)
        self.layers = nn.Sequential(
            nn.Flatten(), nn.LazyLinear(sizes[0]), activation(), tied, tied,
            nn.LazyLinear(shape.horizon * shape.outputs), nn.Unflatten(1, (shape.horizon, -1)),
        )

    def forward(self, history):
        return self.layers(torch.fft.irfft(torch.fft.rfft(history, dim=1) * self.filter, dim=1))
""")
    (stored,) = run_tiny("results", "mine", {"models.mine.sizes": [6, 6]}, plugins="mine.py")
    assert stored.record.hyperparameters == {"sizes": [6, 6], "activation": "ReLU"}
    assert load(stored.folder).model.filter.imag.any()


def test_a_forecast_that_would_broadcast_fails_its_run(bench, folder):
    write_plugin("mine.py", "return out.view(len(out), self.shape.horizon, -1)[:, :1]")
    result = bench(
        "run", "--plugin", "mine.py", "--models", "mine", *ONE_CELL, *TINY, "--workers", 0
    )
    assert result.code == 1 and "not (batch, horizon, outputs) = (8, 4, 2)" in result.err


@pytest.mark.parametrize(
    ("fault", "check"),
    [
        ("return out", "shapes for every task"),
        ("out = out + (0 * self.layer.bias).sqrt()", "finite gradients"),
        ("out = out - out.mean(0)", "batch independence"),
        ("out = out + self.training * os.urandom(1)[0] * 1e-3", "seeding"),
        ("out = out + vars(self).setdefault('shift', torch.rand(()))", "save and load"),
        ("self.gain += self.training", "resuming"),
        ("out = 0 * out", "learning"),
    ],
)
def test_check_finds_each_fault_and_says_how_to_fix_it(bench, folder, fault, check):
    result = bench("check", "mine", "--plugin", write_plugin("mine.py", fault))
    assert result.code == 1
    assert "Fix: " in result.out.partition(f"FAILED  {check}")[2]


@pytest.mark.parametrize(
    ("line", "sound"),
    [
        ("out = nn.functional.dropout(out, 0.1, self.training)", True),
        ("self.gain += 0.1 * self.training", False),
        ("out = out * out.abs().max().item() ** 0", False),
        ("out = out + (not self.training) * int.from_bytes(os.urandom(3))", False),
    ],
)
def test_check_tries_a_promise_to_be_replayable(bench, folder, line, sound):
    plugin = Path(write_plugin("mine.py", line))
    plugin.write_text(plugin.read_text() + "    replayable = True\n")
    result = bench("check", "mine", "--plugin", plugin)
    assert "replaying" in result.out
    assert result.out.count("FAILED") == result.out.count("remove `replayable`") == (not sound)


def test_a_notebooks_model_that_cannot_be_sent_is_one_message(tmp_path):
    source = "import threading\nLOCK = threading.Lock()\n" + LINEAR_PLUGIN.replace("# more", "LOCK")
    exec(source, {"__name__": "notebook"})
    with pytest.raises(ValueError, match="cannot be sent to a worker"):
        run_tiny(tmp_path, "mine")


def test_a_plugins_own_log_and_marker_files_do_not_retrain_it(folder):
    top = "import pathlib\nLOG, STOP = pathlib.Path('calls.log'), pathlib.Path('stop')\n"
    plugin = write_plugin("mine.py", "LOG.write_text(str(out.sum())); STOP.touch()", top)
    first, second = (run_tiny("results", "mine", plugins=plugin)[0] for _ in range(2))
    assert first.record == second.record
