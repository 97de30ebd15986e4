"""Vectors in brackets, such as `(1 2 3)` or `"[1, 2, 3]"`, rewritten as plain columns."""

import re
from collections.abc import Sequence

from ..description import DELIMITERS
from .header import is_data, split
from .names import words

_NUMBER = r"[-+]?(?:[\d.]+(?:e[-+]?\d+)?|nan)"
_VECTOR = re.compile(rf'"?[(\[][(\[ ]*({_NUMBER}(?:[ ,;]+{_NUMBER})+),? *[)\]]+"?', re.IGNORECASE)


def flattened(text: str, opening: list[str], wanted: Sequence[str] | None) -> str:
    """The text with a column for each component. A vector's name `f` becomes `f[1]`, `f[2]`, …"""
    if not re.search(r"[(\[]", "".join(opening)):
        return text
    rows = [i for i, line in enumerate(opening) if _VECTOR.search(line) and line[0] not in "#%"]
    if not rows or 2 * len(rows) < sum(map(bool, opening[rows[0] :])):
        return text
    sample = opening[rows[len(rows) // 2]]
    whole = _VECTOR.sub(lambda match: f"0×{len(_components(match))}", sample)
    delimiter = max(DELIMITERS.values(), key=lambda each: len(split(whole, each)))
    sizes = [int(cell.partition("0×")[2] or 1) for cell in split(whole, delimiter)]
    *lines, body = text.split("\n", rows[0])
    for index, line in enumerate(lines):
        names = split(re.sub(r"^\s*[#%]+ +", "", line), delimiter)
        if len(names) == len(sizes) and not is_data(names):
            own = [
                n
                for name, size in zip(names, sizes, strict=True)
                if size > 1
                for n in (name, *_names(name, size))
            ]
            unused = wanted is not None and not {*map(words, own)} & {*map(words, wanted)}
            if unused and len(split(sample, delimiter)) == len(sizes):  # each is one cell already
                return text
            lines[index] = delimiter.join(
                f'"{n}"' for own in map(_names, names, sizes) for n in own
            )
        elif delimiter == " ":  # the names may be in brackets too
            lines[index] = re.sub(r"(?<!\S)\(+|\)+(?!\S)", "", line)
    body = body.replace("\t", " ") if delimiter == " " else body
    return "\n".join([*lines, _VECTOR.sub(lambda match: delimiter.join(_components(match)), body)])


def _names(name: str, size: int) -> list[str]:
    listed = re.split("[ ,;]+", name.strip("()[]")) if size > 1 else [name]
    return (
        listed
        if len(listed) == size and (size == 1 or name[0] in "([")
        else [f"{name}[{i + 1}]" for i in range(size)]
    )


def _components(match: re.Match[str]) -> list[str]:
    return re.split("[ ,;]+", match[1])
