"""Which files a description's patterns match, and the ids and tags that their names give."""

import glob
import re
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from ..errors import InputError
from .description import YAML_SUFFIXES, Description

FIELD = r"\{(\w+)\}"
_WILDCARD = r"\*\*/|\*|\?|\[[^]/]+\]|\{\w+\}"


@dataclass
class FileSet:
    """The files of one recording, each with the position of its pattern in `files`."""

    id: str
    paths: dict[Path, int] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)


def find_files(described: Description, path: Path) -> list[FileSet]:
    """What `files` matches, from the folder of the description at `path`.

    An id depends only on the file's place and its pattern, so adding files renames nothing.
    """
    sets: dict[str, FileSet] = {}
    seen = {(path.parent / described.tags).resolve()} if described.tags else set()
    patterns = [_plain(each) for each in described.files]
    for index, pattern in enumerate(patterns):
        if not (names := matches(pattern, path.parent)):
            raise InputError(f"{path}: files: nothing matches '{pattern}' in {path.parent}")
        for name in names:
            if (file := path.parent / name).resolve() in seen:
                continue
            seen.add(file.resolve())
            id, tags = _identify(name, pattern, patterns) or (Path(name).stem, {})
            if id in sets and "{episode}" not in pattern:  # the earlier pattern keeps the short id
                id, short = _nfc(name.removesuffix(file.suffix)), id
                if id == short or id in sets:
                    other = next(iter(sets[short].paths))
                    raise InputError(f"{path}: {other} and {file} would both be episode '{short}'")
            found = sets.setdefault(id, FileSet(id))
            found.paths[file] = index
            found.tags = tags | found.tags
    paired = {index for index, pattern in enumerate(patterns) if "{episode}" in pattern}
    for each in sets.values():
        if paired & (present := set(each.paths.values())) and paired - present:
            absent = patterns[min(paired - present)]
            raise InputError(f"{next(iter(each.paths))}: has no partner that matches '{absent}'")
    if not sets:
        raise InputError(f"{path}: files: nothing matches but the table of tags")
    return sorted(sets.values(), key=lambda each: natural(each.id))


def files_around(path: Path, described: Description) -> FileSet:
    """A new file, with the partners and tags that the first pattern to fit its name gives it."""
    patterns = [_plain(each) for each in described.files]
    name = path.absolute().as_posix()
    for pattern in patterns:
        # A new recording may lie anywhere, so only the end of the pattern has to fit.
        for depth in range(pattern.count("/") + 1, 0, -1):
            ends = ["/".join(each.split("/")[-depth:]) for each in patterns]
            root, end = Path(*Path(name).parts[:-depth]), "/".join(name.split("/")[-depth:])
            if not (own := _identify(end, ends[patterns.index(pattern)], ends)):
                continue
            found = FileSet(own[0], {path: patterns.index(pattern)}, own[1])
            for index, other in enumerate(ends if "{episode}" in pattern else []):
                for each in matches(other, root):
                    id, tags = _identify(each, other, ends) or ("", {})
                    if id == found.id and each != end:
                        found.paths[root / each] = index
                        found.tags = tags | found.tags
            return found
    # No pattern fits, so a word that only one of them has must say how the file is read.
    words = [{*re.findall(r"[^\W_]+", re.sub(_WILDCARD, " ", each))} for each in patterns]
    words = [each - set.intersection(*words) for each in words]
    named = [index for index, each in enumerate(words) if any(w in path.name for w in each)]
    first, *others = map(described.for_pattern, named or range(len(patterns)))
    if any(each != first for each in others):
        raise InputError(
            f"{path}: the rig's kinds of file differ in time_unit or columns, and this name does "
            f"not say which it is. Put one of these in it: {', '.join(sorted(set.union(*words)))}"
        )
    return FileSet(path.stem, {path: named[0] if named else 0})


def matching_ids(given: str, ids: Collection[str]) -> list[str]:
    """The ids that a user's id or pattern means. The folders in front may be left out."""
    if (given := _nfc(given)) in ids:
        return [given]
    return [id for id in ids if fnmatchcase(id, given)] or [
        id for id in ids if fnmatchcase(id, f"*/{given}")
    ]


def kind_of(pattern: str) -> str:
    """The word that sets a pattern's files apart: `force` for `{episode}_force.csv`."""
    path = Path(re.sub(_WILDCARD, "", _plain(pattern).replace("{episode}.", "_.")))
    return path.stem.strip("-_. ") or (path.suffix[1:] if "/" not in pattern else path.parent.name)


def is_recording(path: Path) -> bool:
    """Not a description, a hidden file, or the lock file of an open workbook."""
    hidden = path.name.startswith((".", "~$"))
    return path.is_file() and not hidden and path.suffix.lower() not in YAML_SUFFIXES


def natural(text: str) -> tuple[list[int | str], str]:
    """A sorting key that puts run2 before run10."""
    parts = re.split(r"([0-9]{1,30})", text)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], text


def _plain(pattern: str) -> str:
    return Path(pattern.replace("\\", "/")).expanduser().as_posix()


def _nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def matches(pattern: str, folder: Path) -> list[str]:
    if (folder / pattern).is_file():  # a file's own name may hold brackets
        return [pattern]
    wildcard = re.sub(rf"({FIELD})+", "*", pattern)
    suffix = Path(wildcard).suffix
    any_case = re.sub(r"[a-zA-Z](?=\w*$)", lambda c: f"[{c[0]}{c[0].swapcase()}]", suffix)
    wildcard = wildcard.removesuffix(suffix) + any_case
    names = glob.glob(wildcard, root_dir=folder, recursive=True)  # noqa: PTH207
    found = [Path(name).as_posix() for name in names if is_recording(folder / name)]
    if re.search(FIELD, pattern):
        found = [name for name in found if _identify(name, pattern, [pattern])]
    return sorted(found, key=natural)


def _identify(name: str, pattern: str, patterns: list[str]) -> tuple[str, dict[str, str]] | None:
    """The id and the tags of the file `name`, or None if it doesn't fit `pattern`."""
    name, pattern = _nfc(name), _nfc(pattern)
    if not (match := re.fullmatch("".join(_regex(pattern)), name, re.IGNORECASE)):
        return None
    groups = {key: value.strip("/") for key, value in match.groupdict().items()}
    tags = {key[4:]: value for key, value in groups.items() if key.startswith("tag_")}
    if tags.pop("episode", None):
        # Folders, and the fields before {episode} in every pattern, tell equal episodes apart.
        keys = list(groups)[: list(groups).index("tag_episode") + 1]
        own = [k for k in keys if k[:4] == "dir_" or all(f"{{{k[4:]}}}" in p for p in patterns)]
        return "/".join(filter(None, map(groups.get, own or keys))), tags
    folders = re.sub(r"\[[][*?]\]", "_", pattern).split("/")[:-1]
    varying = [i for i, each in enumerate(folders) if re.search(_WILDCARD, each)]
    if name == pattern or not varying:
        return Path(name).stem, tags
    first = varying[0] if Path(pattern).is_absolute() or pattern.startswith("..") else 0
    return "/".join(name.split("/")[first:]).removesuffix(Path(name).suffix), tags


def _regex(pattern: str) -> Iterator[str]:
    """The pattern's pieces, with a group for each field and for each wildcard in a folder."""
    pieces = re.split(f"({_WILDCARD})", pattern)
    for index, piece in enumerate(pieces):
        if index % 2 == 0:
            yield re.escape(piece)
        elif piece[0] == "{":
            name = f"tag_{piece[1:-1]}"
            yield f"(?P={name})" if piece in pieces[:index] else f"(?P<{name}>[^/]+)"
        else:
            regex = {"**/": "(?:.*/)?", "*": "[^/]*"}.get(piece, "[^/]")
            yield f"(?P<dir_{index}>{regex})" if "/" in "".join(pieces[index:]) else regex
