"""An estimator's attributes as a skops archive: arrays and the names of types, and never code."""

import io
import re
import sys
from collections import defaultdict
from collections.abc import Callable
from importlib import import_module
from itertools import count
from typing import Any
from zipfile import ZipFile, ZipInfo

import skops.io

from ..contract import ModelError

SCHEMA = "schema.json"
# In place of the name under which the plugin was imported, which differs from process to process.
PLUGIN = "<plugin>"
# skops numbers objects by their addresses, and names the files of the archive after them.
_ADDRESS = re.compile(r'(?<="__id__": )\d+|(?<="file": ")[\w-]+(?=\.(?:npy|npz|bin)")')


def dump(attributes: dict[str, Any], owner: type) -> bytes:
    """Equal attributes give equal bytes."""
    try:
        archive = skops.io.dumps(attributes)
    except Exception as error:
        raise ModelError(f"the attributes of {owner.__name__} cannot be stored: {error}") from error
    numbers: dict[str, str] = defaultdict(map(str, count(1)).__next__)

    def steady(schema: str) -> str:
        schema = _ADDRESS.sub(lambda found: numbers[found[0]], schema)
        return _with_module(schema, _package(owner), PLUGIN)

    return _rewritten(archive, steady, numbers)


def load(archive: bytes, owner: type) -> dict[str, Any]:
    """Only if every type in it is one that skops, scikit-learn or the plugin vouches for."""
    archive = _rewritten(archive, lambda schema: _with_module(schema, PLUGIN, _package(owner)), {})
    names = skops.io.get_untrusted_types(data=archive)
    if foreign := [name for name in names if not _trusted(name, owner)]:
        raise ModelError(
            f"the stored {owner.__name__} holds {', '.join(foreign)}. Loading that could run its "
            f"code, so the class must allow it: trusted = {foreign}. A lambda cannot be stored."
        )
    return dict(skops.io.loads(archive, trusted=names))


def _trusted(name: str, owner: type) -> bool:
    if name in getattr(owner, "trusted", ()):
        return True
    module, _, attribute = name.rpartition(".")
    own = module.partition(".")[0] == _package(owner)
    if not (own or module.startswith("sklearn.")):
        return False
    found = getattr(sys.modules.get(module) if own else import_module(module), attribute, None)
    # Defined there and not merely imported. Of scikit-learn, the parts of models and no functions.
    return getattr(found, "__module__", None) == module and (own or isinstance(found, type))


def _package(owner: type) -> str:
    return owner.__module__.partition(".")[0]


def _with_module(schema: str, old: str, new: str) -> str:
    return re.sub(rf'(?<="__module__": "){re.escape(old)}(?=[."])', new, schema)


def _rewritten(archive: bytes, edit: Callable[[str], str], stems: dict[str, str]) -> bytes:
    """With its schema edited, its files renamed, and no dates."""
    buffer = io.BytesIO()
    with ZipFile(io.BytesIO(archive)) as old, ZipFile(buffer, "w") as new:
        new.writestr(ZipInfo(SCHEMA), edit(old.read(SCHEMA).decode()))
        for name in (each for each in old.namelist() if each != SCHEMA):
            stem, dot, suffix = name.partition(".")
            new.writestr(ZipInfo(stems.get(stem, stem) + dot + suffix), old.read(name))
    return buffer.getvalue()
