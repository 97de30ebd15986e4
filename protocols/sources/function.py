"""Episodes from a user's own Python function, for files that no description can read."""

import re
import runpy
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ..episodes import Episodes
from ..errors import InputError, unknown
from . import arrays
from .recording import MAX_EPISODES, check_episodes

SPEC = re.compile(r"(.+\.py)(?::(\w+))?")
_EACH = {"kinematics": "kinematics", "loads": "loads", "context": "context", "id": "ids"}


def from_spec(path: Path, name: str | None) -> Episodes:
    """Run the file of `loader.py:function`, and then that function."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")

    def call() -> Any:
        found = runpy.run_path(str(path))
        if not callable(function := found.get(name or "")):
            own = [k for k, v in found.items() if getattr(v, "__module__", "") == "<run_path>"]
            raise InputError(f"give {path}:FUNCTION; {unknown('function', name or '', own)}")
        return function()

    sys.path.insert(0, folder := str(path.resolve().parent))  # it may import the files beside it
    try:
        return from_function(call, f"{path}:{name}", path.stem)
    finally:
        sys.path.remove(folder)


def from_function(function: Callable[[], Any], origin: str, name: str) -> Episodes:
    """`function` returns a mapping of arrays, or its episodes: yielded, listed, or by id."""
    try:
        given = function()
        if isinstance(given, Iterable) and not isinstance(given, Mapping | str):
            given = list(islice(given, MAX_EPISODES + 1))
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [
            each for each in frames if not re.search("runpy|site-packages|flapbench", each.filename)
        ]
        place = f" (in {own[-1].filename}, line {own[-1].lineno})" if own else ""
        raise InputError(f"{origin}: {type(error).__name__}: {error}{place}") from error
    if isinstance(given, Mapping) and not given.keys() & set(arrays.KEYS):
        given = [{"id": id, **_episode(each, origin)} for id, each in given.items()]
    if not isinstance(given, Mapping):
        episodes = given if isinstance(given, list) else [given]
        given = _as_arrays([_episode(each, origin) for each in episodes], origin)
    return arrays.from_mapping({"name": name, **given})


def _episode(given: Any, origin: str) -> Mapping[str, Any]:
    if isinstance(given, tuple | list) and len(given) == 2:
        return dict(zip(arrays.GROUPS, given, strict=True))
    if not isinstance(given, Mapping):
        raise InputError(
            f"{origin}: must give episodes such as {{'kinematics': array, 'loads': array}}, "
            f"and gave a {type(given).__name__}"
        )
    return given


def _as_arrays(episodes: list[Mapping[str, Any]], origin: str) -> dict[str, Any]:
    check_episodes(len(episodes), origin)
    if not episodes:
        raise InputError(f"{origin}: gave no episodes")
    merged: dict[str, Any] = {}
    for key in dict.fromkeys(key for each in episodes for key in each):
        values = [each[key] for each in episodes if key in each]
        if key in (*_EACH, "tags") and len(values) < len(episodes):
            raise InputError(f"{origin}: only some of the episodes have '{key}'")
        if key == "tags":
            merged[key] = {
                t: [v[t] for v in values if t in v] for t in {t: 0 for v in values for t in v}
            }
        elif key in arrays.GROUPS:  # a single channel may be a plain vector
            merged[key] = [np.asarray(v)[:, None] if np.ndim(v) == 1 else v for v in values]
        elif key in _EACH:
            merged[_EACH[key]] = values
        elif all(np.array_equal(each, values[0]) for each in values):
            merged[key] = values[0]
        else:
            raise InputError(f"{origin}: '{key}' must be the same for all episodes")
    return merged
