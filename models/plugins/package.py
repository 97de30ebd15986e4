"""A plugin file and the modules beside it, imported as a package of their own.

Within the package `import layers` means the plugin's own `layers.py`, wherever the statement
stands. Other plugins and the rest of the program never see that module.
"""

import builtins
import re
import sys
import uuid
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from importlib import import_module, invalidate_caches
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec, module_from_spec, spec_from_loader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from .settings_files import watching

_packages: dict[str, "Package"] = {}


class Package:
    def __init__(self, file: Path, sources: Mapping[Path, bytes] | None = None) -> None:
        self.file, self.name = file, f"flapbench_plugin_{uuid.uuid4().hex}"
        self.main = re.sub(r"\W", "_", file.stem)
        self.folders = [str(file.parent)]
        self.files: dict[str, bytes] = {}  # what workers need, by relative path
        self._sources = dict(sources or {})
        self._path_before: list[str] | None = None
        self._importlib = ModuleType("importlib")
        vars(self._importlib).update(vars(sys.modules["importlib"]), import_module=self._by_name)
        self.builtins = vars(builtins) | {"__import__": self._import}

    def run(self) -> None:
        """Run the plugin file. Folders that it adds to `sys.path` join the package instead."""
        if _Finder not in map(type, sys.meta_path):
            sys.meta_path.insert(0, _Finder())
        invalidate_caches()
        _packages[self.name] = self
        spec = ModuleSpec(self.name, None)
        spec.submodule_search_locations = self.folders
        sys.modules[self.name] = module_from_spec(spec)
        self._path_before = list(sys.path)
        try:
            import_module(f"{self.name}.{self.main}")
        finally:
            self._join_added_folders()
            sys.path[:], self._path_before = self._path_before, None

    def forget(self) -> None:
        for name in [each for each in sys.modules if package_of(each) is self]:
            del sys.modules[name]
        del _packages[self.name]

    def read(self, path: Path) -> bytes:
        """A file as it was first read, so that the code which runs is the code that was hashed."""
        if path not in self._sources:
            self._sources[path] = path.read_bytes()
        return self._sources[path]

    def resolve(self, name: str) -> str:
        """The full name of the module that the plugin calls `name`."""
        top = name.partition(".")[0]
        if top in sys.stdlib_module_names or top in ("flapbench", "__main__", self.name):
            return name
        self._join_added_folders()
        spec = PathFinder.find_spec(top, self.folders)
        # A library goes before a mere folder, and before a plugin that is named after it.
        if spec and spec.origin in (None, str(self.file)):
            library = sys.modules[top].__spec__ if top in sys.modules else find_spec(top)
            spec = None if library and library.origin not in (None, spec.origin) else spec
        return f"{self.name}.{name}" if spec else name

    def _join_added_folders(self) -> None:
        added = [each for each in sys.path if each not in (self._path_before or sys.path)]
        self.folders += [each for each in map(str, added) if each not in self.folders]

    def _by_name(self, name: str, package: str | None = None) -> ModuleType:
        return import_module(name if name.startswith(".") else self.resolve(name), package)

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] = (),
        level: int = 0,
    ) -> ModuleType:
        full = name if level else self.resolve(name)
        # What a library reads as it is imported is none of the plugin's settings.
        with watching(None) if full == name and not level else nullcontext():
            module = builtins.__import__(full, globals, locals, fromlist, level)
        if full != name and not fromlist:  # `import a.b` binds a
            return sys.modules[f"{self.name}.{name.partition('.')[0]}"]
        return self._importlib if module.__name__ == "importlib" else module


def package_of(module: str) -> Package | None:
    return _packages.get(module.partition(".")[0])


def plain_name(module: str) -> str:
    """A module's name as its plugin writes it."""
    return module.partition(".")[2] if package_of(module) else module


class _Finder(MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not (package := package_of(name)):
            return None
        if plain_name(name) == package.main:  # its file may have any name
            return spec_from_loader(name, _Loader(name, str(package.file)), is_package=False)
        spec = PathFinder.find_spec(name, path)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
        return spec


class _Loader(SourceFileLoader):
    def get_code(self, name: str) -> CodeType:
        # Never from cached bytecode, which can outlive an edit made within the same second.
        source = _packages[name.partition(".")[0]].read(Path(self.path))
        return compile(source, self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = _packages[self.name.partition(".")[0]].builtins
        super().exec_module(module)
