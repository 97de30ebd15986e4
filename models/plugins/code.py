"""What a plugin consists of: its source, the local modules that it imports, and its settings."""

import ast
import hashlib
import os
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, resolve_name
from pathlib import Path
from pickle import PicklingError

import cloudpickle

from ..contract import ModelError
from .package import Package, package_of, plain_name
from .settings_files import may_hold_settings, named_files, needed_by, watching

_LIBRARIES = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
_CODE_AND_CACHES = (".py", ".pyc", ".nbi", ".nbc")
_SETTINGS = (".json", ".yaml", ".yml", ".toml", ".ini", ".cfg")


@dataclass(frozen=True, eq=False)
class Code:
    cls: type
    origin: str  # the file that registers the class
    # Files by their path from `root`. A class from a notebook has none.
    files: Mapping[str, bytes] = field(default_factory=dict)
    sources: tuple[str, ...] = ()  # the class's module and those that it imports, however deeply
    settings: tuple[str, ...] = ()  # the other files that they name
    root: Path | None = None
    package: Package | None = None  # that of a plugin file
    modules: tuple[str, ...] = ()  # otherwise, the modules that workers may be unable to import

    @cached_property
    def digest(self) -> str:
        """The same wherever the files lie and whatever their line endings."""
        sources = [self.files[name] for name in self.sources]
        if not sources:
            with must_be_picklable(self.origin):
                return _digest([self.cls.__qualname__.encode(), cloudpickle.dumps(self.cls)])
        settings = [name.encode() + b"\0" + self.files[name] for name in self.settings]
        # The parts stay apart, since format 1 stored only the first.
        parts = [self.cls.__qualname__.encode(), *sources], settings
        return ".".join(_digest(map(_unix_lines, part)) for part in parts if part)

    def reading_known_files(self) -> AbstractContextManager[None]:
        return watching(self.check_known)

    def check_known(self, path: Path) -> None:
        """Refuse to read a file of the plugin's that its digest does not cover."""
        # In a worker, the package may lie elsewhere.
        root = self.package.file.parent if self.package else self.root
        whole = Path(os.path.normpath(path.absolute()))
        if path.suffix in _CODE_AND_CACHES or _is_installed(whole) or not may_hold_settings(path):
            return
        own = whole.relative_to(root) if root and whole.is_relative_to(root) else None
        if (name := (own or path).as_posix()) in self.files:
            if _unix_lines(path.read_bytes()) != _unix_lines(self.files[name]):
                raise ModelError(f"{path} is not the file that {self.origin} was loaded with")
        elif own and not name.startswith("."):
            raise ModelError(
                f"{self.origin} reads {name}, which would not be stored with its runs. "
                f'Write "{name}" as one string, as in Path(__file__).parent / "{name}".'
            )
        elif path.suffix in _SETTINGS and any(
            path.name.encode() in self.files[each] for each in self.sources
        ):
            raise ModelError(
                f"{self.origin} reads {whole}, which would not be stored with its runs. "
                "Keep it in the model's own folder."
            )


def code_of(cls: type) -> Code | None:
    """Read now, while the files are what was just run. None for a built-in model."""
    home = cls.__module__
    if home.startswith("flapbench."):
        return None
    file = getattr(sys.modules.get(home), "__file__", None)
    if not file or not Path(file).is_file():
        return Code(cls, "an interactive session")
    package, path = package_of(home), Path(file).absolute()
    root = package.file.parent if package else _root(home, path)
    read = package.read if package else Path.read_bytes
    sources = paths = _imported(home, path, root, package)
    if package and path != package.file:  # the class is defined in a helper
        paths = sources | _imported(f"{package.name}.{package.main}", package.file, root, package)

    named: set[Path] = set()
    for name, each in paths.items():
        code = ast.parse(read(each)).body
        named |= named_files(
            needed_by(cls.__name__, code) if name == "__main__" else code, each, root
        )
    settings = {each.relative_to(root).as_posix(): each for each in named - {*paths.values()}}
    files = {_relative_path(name, each): read(each) for name, each in paths.items()}
    files |= {name: read(each) for name, each in settings.items()}
    if package:
        package.files |= files
    return Code(
        cls,
        package.file.name if package else path.name,
        files,
        tuple(dict.fromkeys(_relative_path(name, each) for name, each in sources.items())),
        tuple(sorted(settings)),
        root,
        package,
        () if package else tuple(name for name in paths if _root(name, paths[name]) == root),
    )


@contextmanager
def must_be_picklable(origin: str) -> Iterator[None]:
    try:
        yield
    except (PicklingError, TypeError) as error:
        raise ModelError(
            f"the model from {origin} cannot be sent to a worker: {error}. Create such objects "
            "inside the model, not at the top of its file."
        ) from error


def _digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]


def _unix_lines(content: bytes) -> bytes:
    return content.replace(b"\r\n", b"\n")


def _imported(home: str, path: Path, root: Path, package: Package | None) -> dict[str, Path]:
    """The module `home` and the local modules that it imports, by full name, nearest first."""
    paths, waiting = {home: path}, [home]
    for name in waiting:
        source = package.read(paths[name]) if package else paths[name].read_bytes()
        parent = name if paths[name].stem == "__init__" else name.rpartition(".")[0]
        for imported in _imports(source, parent):
            imported = package.resolve(imported) if package else imported
            if imported not in paths and (found := _local_file(imported, home, root)):
                paths[imported] = found
                waiting.append(imported)
    return paths


def _imports(source: bytes, package: str) -> Iterator[str]:
    """Every name that may be a module, those imported inside functions included."""
    for node in ast.walk(ast.parse(source)):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                parent = resolve_name("." * node.level + (node.module or ""), package)
                names = [f"{parent}.{alias.name}" for alias in node.names]
        for parts in (name.split(".") for name in names):
            yield from (".".join(parts[: depth + 1]) for depth in range(len(parts)))


def _local_file(name: str, home: str, root: Path) -> Path | None:
    """The source of a module in the plugin's own package, or else outside any library."""
    top = name.partition(".")[0]
    if top != home.partition(".")[0] and (top == "flapbench" or _is_library(top, root)):
        return None
    origin = spec.origin if (spec := _find(name)) else None
    return Path(origin).absolute() if origin and origin.endswith(".py") else None


def _is_library(top: str, root: Path) -> bool:
    """Whether it is installed, or on PYTHONPATH and not beside the plugin."""
    if (spec := _find(top)) is None:
        return True
    entries = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    on_path = {Path(each).resolve() for each in entries} - {root.resolve()}
    places = map(Path, spec.submodule_search_locations or filter(None, [spec.origin]))
    return all(_is_installed(each) or each.parent.resolve() in on_path for each in places)


def _is_installed(path: Path) -> bool:
    return any(map(path.is_relative_to, _LIBRARIES))


def _find(name: str) -> ModuleSpec | None:
    parent = name.rpartition(".")[0]
    # Looking inside a plain module would run it, and it has no modules inside.
    if parent and not getattr(_find(parent), "submodule_search_locations", None):
        return None
    with suppress(ImportError, ValueError):
        return find_spec(name)
    return None


def _relative_path(name: str, path: Path) -> str:
    parts = plain_name(name).split(".")
    return "/".join([*(parts if path.stem == "__init__" else parts[:-1]), path.name])


def _root(name: str, path: Path) -> Path:
    """The folder from which a module was imported."""
    return path.parents[_relative_path(name, path).count("/")]
