"""Nested arrays, as MATLAB, HDF5 and the like hold them, as a table's columns."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ...errors import InputError
from ..formats.instruments import Waveform
from .cells import Cells, RawTable
from .names import Heading, heading

MAX_COLUMNS = 100_000
_MATLAB_OBJECT = 0xDD000000  # the first of the numbers that stand for a table or other object


def variables_table(path: Path, content: Mapping[str, Any], columns: Sequence[str]) -> RawTable:
    """Vectors by name, also inside structs. A matrix `q` gives `q_1`, `q_2`, …, or `columns`."""
    headings: list[Heading] = []
    vectors: list[Any] = []
    clocks: dict[int, tuple[float, float]] = {}
    hint = ""
    for name, parts, value in _leaves("", (), content):
        if isinstance(value, Waveform):
            clocks[len(vectors)], value = (value.start, value.step), value.values
        array = np.squeeze(value) if value.size > 1 else value
        if array.dtype == np.uint32 and array.size and array.flat[0] == _MATLAB_OBJECT:
            hint = (
                f"'{parts[0]}' is a MATLAB table or other object, which only MATLAB can read. "
                "Save it with `writetable`, or as a struct of arrays"
            )
        elif array.ndim == 1:
            headings.append(Heading(name, parts))
            vectors.append(array)
        elif array.ndim > 1 and array.size:
            array = np.moveaxis(array, np.argmax(array.shape), -1)  # time is the longest side
            if len(vectors) + array[..., 0].size > MAX_COLUMNS:
                raise InputError(f"{path}: over the limit of {MAX_COLUMNS:,} columns")
            listed = array.shape[:-1] == (len(columns),)
            if listed and heading(columns[0]) in headings:
                raise InputError(f"{path}: more than one variable could hold '{columns[0]}'")
            for number, index in enumerate(np.ndindex(array.shape[:-1])):
                own = Heading(f"{name}_{number + 1}", (*parts, *(str(i + 1) for i in index)))
                headings.append(heading(columns[number]) if listed else own)
                vectors.append(array[index])

    def cells(index: int) -> Cells:
        vector = vectors[index]
        if vector.dtype.kind not in "fiubMm":
            return pa.array(
                [each.decode() if isinstance(each, bytes) else str(each) for each in vector]
            )
        return pa.array(vector.astype(vector.dtype.newbyteorder("="), copy=False))

    return RawTable(path, headings, cache(cells), clocks=clocks, hint=hint)


def _leaves(
    name: str, parts: tuple[str, ...], value: Any
) -> Iterator[tuple[str, tuple[str, ...], Any]]:
    """Each array with its name and the levels above it. An item of a list is the level `#1`."""
    if isinstance(value, np.ndarray) and value.dtype.names:
        value = {field: value[field] for field in value.dtype.names}
    if isinstance(value, Mapping):
        if "s0" in value and "arr" in value:  # SciPy keeps an object's name inside it
            parts = (*parts[:-1], re.sub(r"^\[?b?'|'\]?$", "", str(value["s0"])))
        for field, each in value.items():
            inner = f"{name}.{field}".removeprefix("."), (*parts, str(field))
            for leaf, levels, array in _leaves(*inner, each):
                yield leaf, _labelled(levels, len(parts), value), array
    elif isinstance(value, np.ndarray | Waveform):
        yield name, parts, value
    elif isinstance(value, list) and value and all(isinstance(each, str) for each in value):
        yield name, parts, np.array(value)
    elif isinstance(value, list):
        for number, each in enumerate(value, 1):
            yield from _leaves(f"{name}_{number}", (*parts, f"#{number}"), each)


def _labelled(levels: tuple[str, ...], depth: int, struct: Mapping[str, Any]) -> tuple[str, ...]:
    """Simulink keeps each signal's name beside its values; it becomes one more level."""
    label, below = struct.get("label"), depth + 1
    if levels[depth:below] != ("values",):
        return levels
    if isinstance(label, list) and levels[below:] and levels[below][0] == "#":
        label, below = label[int(levels[below][1:]) - 1], below + 1
    return (*levels[:below], label, *levels[below:]) if isinstance(label, str) and label else levels
