"""Loading users' models: from files, and from the entry-point group `flapbench.models`."""

import re
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from importlib import invalidate_caches
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

from ..contract import ModelError
from ..registry import adapters
from .code import PLUGIN_PREFIX

# What earlier plugin files imported. It is read afresh, since it may have been edited.
_helpers: set[str] = set()


def load_plugins(files: Iterable[str | Path] = ()) -> None:
    for entry in entry_points(group="flapbench.models"):
        with _blaming(f"the plugin '{entry.name}' ({entry.value})"):
            entry.load()
    homes: dict[str, Path] = {}
    for path in (Path(file).expanduser() for file in files):
        for name in _load_file(path):
            # To the registry, a/model.py and b/model.py look like one file that was reloaded.
            if not homes.setdefault(name, path).samefile(path):
                raise ModelError(f"{path}: the model name '{name}' is taken by {homes[name]}")


def _load_file(path: Path) -> list[str]:
    """Run the file, and return the names of the models that it registers."""
    if not path.is_file():
        raise ModelError(f"{path}: no such plugin file")
    while _helpers:
        sys.modules.pop(_helpers.pop(), None)
    invalidate_caches()
    module = ModuleType(PLUGIN_PREFIX + re.sub(r"\W", "_", path.stem))
    module.__file__ = str(path.resolve())
    sys.modules[module.__name__] = module
    known, imported = set(adapters.values()), set(sys.modules)
    with _blaming(str(path)), _importing_from(path.resolve().parent):
        exec(compile(path.read_bytes(), module.__file__, "exec"), module.__dict__)
    added = [each for each in adapters.values() if each not in known]
    if not added:
        raise ModelError(f'{path} registers no model: put @register("name") above its class')
    local = {name.partition(".")[0] for each in added if each.code for name in each.code.modules}
    _helpers.update(
        name for name in sys.modules.keys() - imported if name.partition(".")[0] in local
    )
    return [each.name for each in added]


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    # Cached bytecode can outlive an edit made within the same second.
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.dont_write_bytecode = before
        # From now on last, so that a file of the user's cannot shadow a library.
        sys.path.remove(str(folder))
        if str(folder) not in sys.path:
            sys.path.append(str(folder))


@contextmanager
def _blaming(plugin: str) -> Iterator[None]:
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [each for each in frames if each.name == "<module>"]
        place = f" ({Path(lines[-1].filename).name}, line {lines[-1].lineno})" if lines else ""
        raise ModelError(
            f"{plugin} cannot be loaded: {type(error).__name__}: {error}{place}"
        ) from error
