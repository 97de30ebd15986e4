"""Patterns for a folder's recordings: which files pair up, and which parts of a name are tags."""

import glob
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

from ...errors import InputError
from ..patterns import is_recording, matches, natural
from .columns import ProposedColumns, guess_columns

_NOT_DATA = ("", ".md", ".pdf", ".png", ".jpg", ".py", ".m", ".json", ".license", ".tdms_index")
_LOOKED_AT = 12  # files from each end of the folder


def propose_files(path: Path) -> tuple[dict[str, ProposedColumns], list[str]]:
    """The columns of each pattern's files, and remarks for the user."""
    if not path.is_dir():
        return {path.name: guess_columns(path)}, []
    for depth in ("*", "*/*", "*/*/*"):
        files = [
            f for f in path.glob(depth) if is_recording(f) and f.suffix.lower() not in _NOT_DATA
        ]
        names = sorted((each.relative_to(path).as_posix() for each in files), key=natural)
        kinds: dict[str, ProposedColumns] = {}
        for name in dict.fromkeys([*names[:_LOOKED_AT], *names[-_LOOKED_AT:]]):
            with suppress(InputError):
                found = guess_columns(path / name)
                if found.channels and not found.is_tags:
                    kinds[name] = found
        if kinds:
            break
    else:
        if not (
            files := sorted(
                f for f in path.rglob("*") if is_recording(f) and f.suffix.lower() not in _NOT_DATA
            )
        ):
            raise InputError(f"{path}: the folder holds no recordings")
        return {files[0].name: guess_columns(files[0])}, []
    if paired := _paired(kinds, path):
        return paired, []
    [(suffix, _)] = Counter(Path(name).suffix.lower() for name in kinds).most_common(1)
    kinds = {name: kind for name, kind in kinds.items() if Path(name).suffix.lower() == suffix}
    first = next(iter(kinds.values()))
    first.channels = [
        n for n in first.channels if all(n in k.channels for k in kinds.values())
    ] or first.channels
    own = [name for name in names if Path(name).suffix.lower() == suffix]
    for name in own:
        if re.search("condition|tags", name) and name not in kinds:
            first.keys["tags"] = name
    own = [name for name in own if name != first.keys.get("tags")]
    pattern = _with_fields([name.removesuffix(Path(name).suffix) for name in own]) + suffix
    count = len(matches(pattern, path)) if "{" in pattern else 0
    if count == len(own):
        return {pattern: first}, []
    remark = f"For tags from {count} of the {len(own)} names, use files: '{pattern}'"
    return {depth + suffix: first}, [remark] if 2 * count > len(own) else []


def _paired(kinds: dict[str, ProposedColumns], folder: Path) -> dict[str, ProposedColumns]:
    """Patterns for files with different columns whose names begin or end alike."""
    firsts: dict[str, ProposedColumns] = {}
    for name, kind in kinds.items():
        own = set(kind.channels)
        alike = (own <= set(k.channels) or own >= set(k.channels) for k in firsts.values())
        if not any(alike) or (
            kind.positional and all(k.positional != kind.positional for k in firsts.values())
        ):
            firsts[name] = kind
    if len(firsts) < 2:
        return {}
    for number, kind in enumerate(firsts.values(), 1):
        kind.number_as(number)
    stems = [re.split(r"([-_. /])", name.removesuffix(Path(name).suffix)) for name in firsts]
    options = []
    for order in (1, -1):
        columns = zip(*(stem[::order] for stem in stems), strict=False)
        count = next(
            (i for i, words in enumerate(columns) if len(set(words)) > 1), min(map(len, stems))
        )
        if episode := "".join(stems[0][::order][:count][::order]).strip("-_. /"):
            parts = (
                name.partition(episode) if order == 1 else name.rpartition(episode)
                for name in firsts
            )
            field = "*/" * episode.count("/") + "{episode}"
            options.append([glob.escape(a) + field + glob.escape(b) for a, _, b in parts])
    patterns = max(options, key=lambda each: len(matches(each[0], folder)), default=list(firsts))
    return dict(zip(patterns, firsts.values(), strict=True))


def _with_fields(stems: list[str]) -> str:
    """A pattern for most of `stems`, with a field for each part whose values recur."""
    words = [re.split(r"([_/])", stem) for stem in stems]
    [(separators, _)] = Counter(tuple(each[1::2]) for each in words).most_common(1)
    pattern = []
    for index, values in enumerate(
        zip(*(w for w in words if tuple(w[1::2]) == separators), strict=True)
    ):
        # A number with the same letters around it, as in 3bar, is a value and its name.
        around = {
            match.groups() if (match := re.fullmatch(r"(\D*?)-?[\d.]+(\D*)", v)) else None
            for v in values
        }
        before, after = (len(around) == 1 and around.pop()) or ("", "")
        name = re.sub(r"\W|^episode$", "", before or after) or f"tag{index // 2 + 1}"
        if len(set(values)) == 1:
            pattern.append(glob.escape(values[0]))
        elif len(set(values)) < len(values) and f"{{{name}}}" not in "".join(pattern):
            pattern.append(f"{glob.escape(before)}{{{name}}}{glob.escape(after)}")
        else:
            pattern.append("*")
    return "".join(pattern)
