"""A first description of a folder or file of recordings, for the user to edit."""

import glob
import re
from collections import Counter
from pathlib import Path

import yaml

from ..errors import InputError
from .description import Description
from .patterns import is_recording, natural
from .tables.cells import holds_words
from .tables.read import column_names, read_table

_NOT_DATA = ("", ".md", ".pdf", ".png", ".jpg", ".py", ".m", ".json", ".license")
_TIME = r"t|(time|timestamp|zeit|datetime|clock)([^a-z].*)?"
_EPISODE = r"episode|trial|run"
_COUNTER = r"[#%]? ?(sample|index|frame|row)s?"
_LOAD = r".*(force|torque|moment|load|lift|drag|thrust).*|(tau|[fm][xyz]?)([^a-z].*)?"


def starter(path: Path) -> str:
    """YAML that names every column of `path`, with a guess at what each one is."""
    first, files = _files(path)
    names, has_header = column_names(first)

    if len(names) < 2:
        raise InputError(f"{first}: found neither the arrays kinematics and loads, nor two columns")

    def matching(pattern: str) -> list[str]:
        return [name for name in names if re.fullmatch(pattern, name, re.IGNORECASE)]

    time, episode = matching(_TIME)[:1], matching(_EPISODE)[:1]
    channels = [name for name in dict.fromkeys(names) if name not in time + episode]
    unused = matching(_COUNTER) + (_word_columns(first, channels) if has_header else [])
    channels = [name for name in channels if name not in unused]
    loads = [name for name in matching(_LOAD) if name in channels]
    loads = loads if 0 < len(loads) < len(channels) else channels[-1:]
    unit = re.search(r"(?<![a-z])[mun]s(?![a-z])", "".join(time).lower())
    lines = [
        "# Check every line: which column is what is only a guess.",
        _line("name", path.resolve().stem),
        _line("files", files, "absolute, or from this file's folder"),
        *([] if has_header else [_line("columns", names, "no header found: name them in order")]),
        _line("kinematics", [name for name in channels if name not in loads], "the motion"),
        _line("loads", loads, "forces and torques"),
        *([f"# Left out, as counters or text: {unused}"] if unused else []),
        _line("time", *time) if time else "# time: COLUMN  # needed to find dropouts",
        _line("time_unit", unit[0] if unit else "s", "ns, us, ms, s, min, h or d"),
        "# rate_hz: 100  # resample to this rate",
        _line("episode", *episode) if episode else "# episode: COLUMN  # if a file holds several",
        "# episode_samples: 2000  # cut long recordings into episodes",
        "# units: {COLUMN: N}",
    ]
    return "\n".join(lines)


def _word_columns(path: Path, names: list[str]) -> list[str]:
    try:
        described = Description.model_construct(files=(), kinematics=(), loads=())
        table = read_table(path, names, described)
    except InputError:  # the edited description may settle it
        return []
    return [name for name in names if holds_words(table, name)]


def _files(path: Path) -> tuple[Path, str]:
    """One file to look at, and the pattern for all of its kind."""
    folder = path if path.is_dir() else path.parent
    # The shell has made an empty dataset.yaml if the output is on its way there.
    inside = any(each.stat().st_size == 0 for each in folder.glob("dataset.y*ml"))
    root = Path() if inside else folder.resolve()
    if not path.is_dir():
        return path, (root / path.name).as_posix()
    for pattern in ("*", "*/*"):
        files = [
            f for f in path.glob(pattern) if is_recording(f) and f.suffix.lower() not in _NOT_DATA
        ]
        if files:
            [(suffix, _)] = Counter(sorted(f.suffix.lower() for f in files)).most_common(1)
            first = min(
                (f for f in files if f.suffix.lower() == suffix), key=lambda f: natural(str(f))
            )
            return first, (Path(glob.escape(str(root))) / f"{pattern}{suffix}").as_posix()
    raise InputError(f"{path}: the folder holds no recordings")


def _line(key: str, value: str | list[str], comment: str = "") -> str:
    text = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=10**6)
    return f"{key}: {text.strip()[1:-1]}" + (f"  # {comment}" if comment else "")
