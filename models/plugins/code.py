"""A plugin's source: its own file and the local modules that it imports, however deeply."""

import ast
import hashlib
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, resolve_name
from pathlib import Path

import cloudpickle

PLUGIN_PREFIX = "flapbench_plugin_"
_LIBRARIES = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]


@dataclass(frozen=True, eq=False)
class Code:
    cls: type
    origin: str  # the file that defines the class
    modules: tuple[str, ...]
    files: Mapping[str, bytes]  # by relative path; empty for a class from a notebook

    @cached_property
    def digest(self) -> str:
        """The same wherever the files lie and whatever their line endings."""
        sources = [text.replace(b"\r\n", b"\n") for text in self.files.values()]
        parts = [self.cls.__qualname__.encode(), *(sources or [cloudpickle.dumps(self.cls)])]
        return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]


def code_of(cls: type) -> Code | None:
    """Read now, while the files are what was just run. None for a built-in model."""
    home = cls.__module__
    if home.startswith("flapbench."):
        return None
    file = getattr(sys.modules.get(home), "__file__", None)
    if not file or not Path(file).is_file():
        return Code(cls, "an interactive session", (), {})
    paths = {home: Path(file)}
    sources: dict[str, bytes] = {}
    while name := next((each for each in paths if each not in sources), None):
        sources[name] = paths[name].read_bytes()
        package = name if paths[name].stem == "__init__" else name.rpartition(".")[0]
        for imported in _imports(sources[name], package):
            if path := _local_file(imported, home):
                paths.setdefault(imported, path)
    files = {_relative_path(name, paths[name]): text for name, text in sources.items()}
    return Code(cls, Path(file).name, tuple(paths), files)


def _imports(source: bytes, package: str) -> Iterator[str]:
    """Every name that may be a module, those imported inside functions included."""
    for node in ast.walk(ast.parse(source)):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            parent = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{parent}.{alias.name}" for alias in node.names]
        for parts in (name.split(".") for name in names):
            yield from (".".join(parts[: depth + 1]) for depth in range(len(parts)))


def _local_file(name: str, home: str) -> Path | None:
    """The source of a module in the plugin's own package or outside any installed library."""
    top = name.partition(".")[0]
    if top != home.partition(".")[0] and (top == "flapbench" or _installed(top)):
        return None
    spec = _find(name)
    return Path(spec.origin) if spec and spec.origin and spec.origin.endswith(".py") else None


def _installed(top: str) -> bool:
    if (spec := _find(top)) is None:
        return True
    places = [spec.origin] if spec.origin else spec.submodule_search_locations or []
    return all(any(map(Path(place).is_relative_to, _LIBRARIES)) for place in places)


def _find(name: str) -> ModuleSpec | None:
    parent = name.rpartition(".")[0]
    # Looking inside a plain module would run it, and it has no modules inside.
    if parent and not getattr(_find(parent), "submodule_search_locations", None):
        return None
    with suppress(ImportError, ValueError):
        return find_spec(name)
    return None


def _relative_path(name: str, path: Path) -> str:
    packages = name.split(".") if path.stem == "__init__" else name.split(".")[:-1]
    return "/".join([*packages, path.name])
