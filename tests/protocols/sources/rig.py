"""Small recordings and their descriptions."""

from pathlib import Path

import numpy as np
import pytest
import yaml

from flapbench.protocols.sources import load_data

SHARED = Path(__file__).parents[4] / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the measured data is absent")


def values(count=40, seed=0):
    """Columns x and f, with four decimals."""
    return (np.random.default_rng(seed).normal(size=(count, 2)) * [1, 2000]).round(4)


def text(samples, times=None, header="t,x,f"):
    times = np.arange(len(samples)) / 100 if times is None else times
    rows = (",".join(map(str, [t, *row])) for t, row in zip(times, samples, strict=True))
    return "\n".join([header, *rows]) + "\n"


def load(folder, contents=None, /, **keys):
    """Write `contents` (one file's, or several by name), describe the folder and load it."""
    for name, content in (
        {"a.csv": contents} if isinstance(contents, str | bytes) else contents or {}
    ).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    described = {"files": "*.csv", "time": "t", "kinematics": ["x"], "loads": ["f"]} | keys
    (folder / "dataset.yaml").write_text(yaml.safe_dump(described))
    return load_data(folder)


def samples(data, index=0):
    return np.hstack([data.items[index].kinematics, data.items[index].loads])


def ids(data):
    return [each.id for each in data.items]
