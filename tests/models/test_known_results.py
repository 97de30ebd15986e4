"""Stored runs are reused for as long as a model's revision stays, so its results must stay too.

If a change is meant to alter a model's results, raise its `revision` and add the new result here.
"""

import pytest

from flapbench.benchmark import run
from flapbench.models.registry import adapters
from tests.support import BUILT_IN, rig_arrays

# The test MSE, by model and revision.
KNOWN = {
    ("gru", 1): 0.747563,
    ("bcs-gru", 1): 0.599684,
    ("seq2seq", 1): 0.293009,
    ("seq2seq-asl", 1): 0.299416,
    ("tcn", 1): 0.713076,
    ("timesnet", 1): 1.267334,
    ("itransformer", 1): 0.913990,
    ("patchtst", 1): 1.308712,
    ("dlinear", 1): 0.951205,
    ("nlinear", 1): 0.576130,
    ("flapnet", 2): 0.646022,
    ("mean", 1): 0.940401,
    ("ridge", 1): 0.764762,
}
SETTINGS = {"history": 24, "train.max_steps": 12, "train.batch_size": 40, "train.validations": 1}


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    how = {"protocol": "quick", "overrides": SETTINGS, "workers": 0, "device": "cpu"}
    out = tmp_path_factory.mktemp("results")
    rows = run(BUILT_IN, 4, 1, tasks="inverse", data=rig_arrays(), out=out, **how)
    return dict(zip(rows["model"], rows["mse"], strict=True))


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_short_training_ends_where_it_always_has(name, errors):
    """Other CPUs round differently, which moves these far less than another dropout mask would."""
    assert errors[name] == pytest.approx(KNOWN[name, adapters[name].revision], rel=1e-3)
