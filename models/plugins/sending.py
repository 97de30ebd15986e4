"""Pickling what holds a plugin's model, so that workers run the very code that was hashed."""

import atexit
import io
import shutil
import sys
import tempfile
from collections import deque
from contextlib import redirect_stdout
from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from ..registry import adapters
from .code import Code, must_be_picklable
from .package import Package, package_of, plain_name

Files = tuple[tuple[str, bytes], ...]
_KEPT = 16  # packages; a worker uses only its latest few
_received: deque[Package] = deque()


def pickled(value: Any, code: Code | None) -> bytes:
    """For `pickle.loads`, which runs a plugin file afresh. A script travels by value."""
    modules = [sys.modules[name] for name in (code.modules if code else ()) if name in sys.modules]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        with must_be_picklable(code.origin if code else "flapbench"):
            _Pickler(stream := io.BytesIO()).dump(value)
        return stream.getvalue()
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Package):
            return _run, (str(value.file), tuple(value.files.items()))
        module, member = "", ""
        if isinstance(value, ModuleType):
            module = value.__name__
        elif isinstance(value, type | FunctionType) and "<" not in value.__qualname__:
            module, member = str(value.__module__), value.__qualname__
        if package := package_of(module):
            return _member, (package, plain_name(module), member)
        return super().reducer_override(value)


def _member(package: Package, module: str, member: str) -> Any:
    name = f"{package.name}.{module}"
    return resolve_name(f"{name}:{member}") if member else import_module(name)


def _run(file: str, files: Files) -> Package:
    """A new package each time, so that nothing passes between runs in a module's variables."""
    folder = Path(file).parent
    if not all((folder / f).is_file() and (folder / f).read_bytes() == text for f, text in files):
        folder = _copy(files)
    package = Package(folder / Path(file).name, {folder / name: text for name, text in files})
    if len(_received) == _KEPT:
        _received.popleft().forget()
    _received.append(package)
    before = dict(adapters)
    for name in [name for name, adapter in before.items() if adapter.code]:
        del adapters[name]
    try:
        with redirect_stdout(io.StringIO()):  # it was shown when the plugin was first loaded
            package.run()
    finally:
        adapters.clear()
        adapters.update(before)
    return package


@cache
def _copy(files: Files) -> Path:
    """A folder that stands in for the plugin's own, where that is absent or has changed."""
    folder = Path(tempfile.mkdtemp(prefix="flapbench-")).resolve()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    for name, content in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder
