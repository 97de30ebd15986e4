"""Loading users' models: from files, and from the entry-point group `flapbench.models`."""

import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from importlib.metadata import entry_points
from itertools import product
from pathlib import Path

from ..contract import ModelError
from ..registry import adapters
from .package import Package
from .settings_files import watching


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
    known = set(adapters.values())
    read: list[Path] = []
    with _blaming(str(path)), watching(lambda each: read.append(each.absolute())):
        Package(path.resolve()).run()
    added = [each for each in adapters.values() if each not in known]
    if not added:
        raise ModelError(f'{path} registers no model: put @register("name") above its class')
    for code, each in product(filter(None, (each.code for each in added)), read):
        code.check_known(each)
    return [each.name for each in added]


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
