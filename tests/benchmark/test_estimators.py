"""Classes with `fit` and `predict` on NumPy arrays, and what `bench check` makes of plugins."""

from pathlib import Path

import numpy as np
import pytest

from flapbench.benchmark import load
from flapbench.models import Shape
from flapbench.models.registry import adapters
from tests.support import HERE, ONE_CELL, outcome, rig_arrays, run_tiny, write_plugin
from tests.test_docs import example

PIPELINE = """
import numpy as np
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeRegressor
from flapbench.models import register

def latest(history):
    return history[:, -1]

@register("mine")
class Mine:
    # top
    def __init__(self, shape):
        self.flat = lambda target: target.reshape(len(target), -1)
        parts = DecisionTreeRegressor(max_features=1), KNeighborsRegressor(algorithm="kd_tree")
        self.parts = [make_pipeline(FunctionTransformer(latest), each) for each in parts]

    def fit(self, history, target):
        self.windows = len(history)
        for each in self.parts:
            each.fit(history, self.flat(target))
        # fit

    def predict(self, history):
        return sum(each.predict(history) for each in self.parts) / 2
"""


def write_estimator(top="", fit=""):
    Path("mine.py").write_text(PIPELINE.replace("# top", top).replace("# fit", fit))
    return "mine.py"


def test_the_guides_friction_law_finds_the_true_coefficients_in_physical_units(folder):
    Path("friction.py").write_text(example("friction.py"))
    angles = rig_arrays()["kinematics"].round(3)  # at rest now and then, where the force is zero
    velocity = np.diff(angles[..., 1:], axis=1, prepend=0) * 50
    data = {"kinematics": angles, "kinematics_names": ["tilt", "stroke"], "rate_hz": 50}
    data["loads"] = 3 * np.sign(velocity) + 40 * velocity
    own = {"data": data, "plugins": "friction.py", "tasks": "forward+future"}
    (run,) = run_tiny("results", "friction", {"models.friction.position": "stroke"}, **own)
    estimator = load(run.folder, "friction.py").model.estimator
    np.testing.assert_allclose(estimator.coefficients, [[3], [40]], rtol=1e-4)
    assert run.record.metrics.overall.mse < 1e-9 and run.details.free_run


def test_a_pipeline_is_stored_alike_by_any_process_and_loads_from_the_stored_copy(bench, folder):
    (run,) = run_tiny("results", "mine", plugins=write_estimator())
    (again,) = run_tiny("again", "mine", plugins="mine.py", workers=1)
    assert outcome(run) == outcome(again)
    copy = run.folder / "plugin" / "mine.py"
    arrays, episode = rig_arrays(), int(run.record.split.test[0])
    history = np.stack([arrays["loads"][episode, s : s + 24] for s in range(33)])
    target = np.stack([arrays["kinematics"][episode, s + 24 : s + 28] for s in range(33)])
    missed = np.abs(load(run.folder, copy).predict(history) - target).mean(axis=(0, 1))
    assert missed == pytest.approx([e.mae for e in run.record.metrics.per_channel_physical], 1e-4)
    refused = bench("export", run.folder, "--plugin", copy, "--onnx", "mine.onnx")
    assert (refused.code, "NumPy estimator" in refused.err) == (2, True)


def test_fit_gets_a_bounded_number_of_windows(folder):
    (run,) = run_tiny("results", "mine", plugins=write_estimator("max_windows = 50"))
    assert run.record.train_windows == load(run.folder).model.estimator.windows == 50
    run_tiny("results", "mine", plugins=write_estimator())
    assert adapters["mine"].build(Shape(4096, 8, 1, 1), {}).max_windows * 4096 * 8 * 8 <= 2**28


@pytest.mark.parametrize(
    ("attribute", "name"),
    [
        ("__import__('fractions').Fraction(1, 2)", "fractions.Fraction"),
        ("__import__('sklearn').get_config", "sklearn._config.get_config"),
    ],
)
def test_other_types_load_only_if_the_plugin_names_them(bench, folder, attribute, name):
    command = ["run", "--plugin", "mine.py", "--models", "mine", "--seeds", 1, *ONE_CELL, *HERE]
    write_estimator(fit=f"self.extra = {attribute}")
    refused = bench(*command)
    assert (refused.code, f"trusted = ['{name}']" in refused.err) == (1, True)
    write_estimator(f"trusted = ['{name}']", f"self.extra = {attribute}")
    assert bench(*command).code == 0


@pytest.mark.parametrize(
    ("line", "fails"),
    [
        ("out = out + torch.zeros(out.shape[1])", True),
        ("out = out @ torch.eye(out.shape[1])", True),
        ("out.detach().numpy()", True),
        ("out = out + torch.zeros(out.shape[1]).to(out) + torch.tensor(0.0)", False),
        ("out = out[:, torch.arange(out.shape[1])] * bool(out.isfinite().all())", False),
    ],
)
def test_check_finds_what_would_fail_on_a_gpu(bench, folder, line, fails):
    small = ["--data", "rig.npz", "--tasks", "inverse", "--set", "history=8", "train.max_steps=5"]
    done = bench("check", "mine", "--plugin", write_plugin("mine.py", line), *small)
    assert (done.code, "FAILED  another device" in done.out) == (fails, fails), done.out
    assert ("(mine.py, line " in done.out) == fails
