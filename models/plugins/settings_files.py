"""The other files that a plugin reads from its folder, such as settings or pretrained weights."""

import ast
import glob
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

_on_read: ContextVar[Callable[[Path], None] | None] = ContextVar("on_read", default=None)


def named_files(code: list[ast.stmt], module: Path, root: Path) -> set[Path]:
    """The files under `root` that the text in a module's `code` can name."""
    patterns = {pattern for statement in code for pattern in _patterns(statement, module)}
    folders = {root, module.parent}
    for _ in range(2):  # as in `HERE / "settings" / "large" / "a.json"`
        folders |= {each for each in _matches(folders, patterns, root) if each.is_dir()}
    return {each for each in _matches(folders, patterns, root) if may_hold_settings(each)}


def may_hold_settings(path: Path) -> bool:
    """A log or an empty marker file comes and goes as a model runs, and must not retrain it."""
    return path.is_file() and path.suffix != ".log" and path.stat().st_size > 0


def needed_by(name: str, script: list[ast.stmt]) -> list[ast.stmt]:
    """The statements that a script's class depends on. The others may name data and results."""
    wanted, needed = {name}, []
    for _ in range(2):  # a method may use what is defined below its class
        for statement in reversed(script):
            names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
            defined = {each.id for each in names if isinstance(each.ctx, ast.Store)}
            if wanted & ({statement.name} if hasattr(statement, "name") else defined):
                needed.append(statement)
                wanted |= {each.id for each in names}
    return needed


@contextmanager
def watching(on_read: Callable[[Path], None] | None) -> Iterator[None]:
    """Call `on_read` with each path that is opened for reading in this block."""
    _install_hook()
    token = _on_read.set(on_read)
    try:
        yield
    finally:
        _on_read.reset(token)


def _patterns(node: ast.AST, module: Path) -> Iterator[str]:
    if isinstance(node, ast.If) and "__name__" in ast.unparse(node.test):
        return  # it does not run in a plugin
    if isinstance(node, ast.Call) and _writes(node):
        return  # a log of the plugin's own must not retrain it
    if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
        yield from (f"{text.replace('.', '/')}.py" for text in map(_text, node.args[:1]) if text)
    elif text := _text(node):
        yield from (text, glob.escape(module.stem) + text)  # the second is for `with_suffix`
    else:
        for child in ast.iter_child_nodes(node):
            yield from _patterns(child, module)


def _writes(call: ast.Call) -> bool:
    function = ast.unparse(call.func).rpartition(".")[2]
    modes = {_text(each) for each in [*call.args, *(each.value for each in call.keywords)]}
    opens = function == "open" and not modes.isdisjoint(["w", "wb", "a", "ab"])
    return opens or function.startswith(("write", "save", "touch", "to_csv"))


def _text(node: ast.AST) -> str:
    """A string as a pattern. The fields of an f-string match any name."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return glob.escape(node.value) if len(node.value) < 200 else ""
    if isinstance(node, ast.JoinedStr):
        text = "".join(_text(each) or "*" for each in node.values).removeprefix("*/")
        return text if "." in text and not text.endswith("*") else ""
    return ""


def _matches(folders: set[Path], patterns: set[str], root: Path) -> Iterator[Path]:
    for folder in folders:
        for pattern in patterns:
            for match in glob.glob(pattern, root_dir=folder):  # noqa: PTH207 (any text is safe)
                path = Path(os.path.normpath(folder / match))
                if path.is_relative_to(root) and not Path(match).is_absolute():
                    yield path


@cache
def _install_hook() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and (on_read := _on_read.get()):
            path, _, flags = arguments
            if not isinstance(path, int) and not flags & (os.O_WRONLY | os.O_RDWR):
                with watching(None):  # `on_read` may read too
                    on_read(Path(os.fsdecode(path)))

    sys.addaudithook(hook)
