"""A first description of a folder or file of recordings, for the user to edit."""

import glob
import textwrap
from pathlib import Path
from typing import Any

import yaml

from ...errors import InputError
from ...schema import validate
from ..description import TICKS_PER_SECOND, Description, Unsettled
from ..patterns import kind_of
from ..user_data import from_description
from .columns import ProposedColumns, is_load
from .files import propose_files

_COMMENTS = {
    "files": "absolute, or from this file's folder; a {field} is a tag, so name it",
    "columns": "the file names no columns, or not all: name them in order",
    "kinematics": "the motion",
    "loads": "forces and torques",
    "time_unit": "ns, us, ms, s, min, h or d",
}
_OPTIONAL = {
    "time": "COLUMN  # needed to find dropouts",
    "rate_hz": "100  # resample to this rate",
    "episode": "COLUMN  # if a file holds several",
    "episode_samples": "2000  # cut long recordings into episodes",
    "units": "{COLUMN: N}",
}


def starter(path: Path) -> str:
    """YAML that names every channel of `path`, with a guess at what each one is."""
    folder = path if path.is_dir() else path.parent
    kinds, remarks = propose_files(path)
    # The shell has made an empty dataset.yaml if the output is on its way there.
    inside = any(each.stat().st_size == 0 for each in folder.glob("dataset.y*ml"))
    root = str(folder.resolve())
    root = "" if inside else glob.escape(root) if path.is_dir() else root
    files = [(Path(root) / pattern).as_posix() for pattern in kinds]
    keys = {"name": path.resolve().stem, "files": _one_or_all(files)} | _roles(kinds, path)
    if unused := [name for kind in kinds.values() for name in kind.unused]:
        remarks.append(f"Left out, as counters, stamps or text: {', '.join(dict.fromkeys(unused))}")

    # Reading the files shows which further keys they need.
    for _ in range(8):
        try:
            from_description(folder / "dataset.yaml", validate(Description, keys, "the starter"))
        except Unsettled as question:
            remarks.append(f"A guess, to be checked: {question}")
            if "missing" in question.keys:
                question.keys["missing"] += keys.get("missing", [])
            if question.keys.items() <= keys.items():
                break
            keys = {key: each for key, each in (keys | question.keys).items() if each is not None}
        except InputError as error:
            remarks.append(f"With all these columns, the files are refused: {error}")
            break
        else:
            break
    return "\n".join(
        [
            "# Check every line: which column is what is only a guess.",
            *(_line(key, value) for key, value in keys.items()),
            *(f"# {key}: {example}" for key, example in _OPTIONAL.items() if key not in keys),
            *(f"# {line}" for remark in remarks for line in textwrap.wrap(remark, 98)),
        ]
    )


def _roles(kinds: dict[str, ProposedColumns], path: Path) -> dict[str, Any]:
    """The keys that say what each column is."""
    every = [name for kind in kinds.values() for name in kind.channels]
    # A name that two paired files share takes the file's own word in front.
    own = [
        [f"{kind_of(pattern)}/{name}" if every.count(name) > 1 else name for name in kind.channels]
        for pattern, kind in kinds.items()
    ]
    channels = [name for names in own for name in names]
    if len(channels) < 2:
        raise InputError(f"{path}: found neither the arrays kinematics and loads, nor two columns")
    guesses = (
        [name for name in channels if is_load(name)],
        [
            name
            for pattern, names in zip(kinds, own, strict=True)
            if is_load(pattern)
            for name in names
        ],
        own[-1],
    )
    loads = next((each for each in guesses if 0 < len(each) < len(channels)), channels[-1:])
    keys: dict[str, Any] = {}
    if any(kind.positional for kind in kinds.values()):
        lists = [kind.positional for kind in kinds.values()]
        keys["columns"] = lists if lists[1:] else lists[0]
    keys |= {"kinematics": [name for name in channels if name not in loads], "loads": loads}
    if all(kind.clocks for kind in kinds.values()):
        units = {name: unit for kind in kinds.values() for name, unit in kind.clocks.items()}
        by_file = [unit for kind in kinds.values() for unit in kind.clocks.values()]
        listed = by_file if len(units) == 1 else list(units.values())
        ends = [end for kind in kinds.values() for end in kind.ends]
        if max(ends) < 2 * min(ends):  # one unit, in which the slow sensors only seem to be finer
            listed = [min(listed, key=TICKS_PER_SECOND.__getitem__)]
        keys |= {
            "time": _one_or_all(list(units)),
            "time_unit": listed if len({*listed}) > 1 else listed[0],
        }
    for kind in kinds.values():
        keys |= kind.keys
    return keys


def _one_or_all(values: list[str]) -> str | list[str]:
    return values if values[1:] else values[0]


def _line(key: str, value: Any) -> str:
    text = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=10**6)
    return f"{key}: {text.strip()[1:-1]}" + (f"  # {_COMMENTS[key]}" if key in _COMMENTS else "")
