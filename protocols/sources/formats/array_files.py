"""Named arrays from .npz, .npy, .mat and .pt files. Nothing in a file is ever run."""

import pickle
import struct
import warnings
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from ...files import check_size, reading

ARRAY_SUFFIXES = (".npz", ".npy", ".mat", ".pt")
_COMPRESSED = 15  # MATLAB's tag for a zlib stream


def read_arrays(path: Path, names: Collection[str] | None = None) -> dict[str, Any]:
    """The file's variables, or only `names`. A file of one bare array calls it `data`."""
    suffix = path.suffix.lower()
    with reading(path, f"a {suffix} file"), warnings.catch_warnings(action="ignore"):
        if suffix == ".mat":
            return _matlab(path, names)
        content = _torch(path) if suffix == ".pt" else _numpy(path, names)
    return content if isinstance(content, dict) else {"data": content}


def _numpy(path: Path, names: Collection[str] | None) -> Any:
    try:
        content = np.load(path, allow_pickle=False)
        if isinstance(content, np.ndarray):
            return content
        with content:
            return {name: content[name] for name in content if names is None or name in names}
    except ValueError as error:
        if "pickle" not in str(error):
            raise
        raise InputError(
            f"{path}: holds no plain arrays. Python objects could run code and are never loaded; "
            "save numeric arrays, padding shorter episodes with NaN"
        ) from None


def _torch(path: Path) -> Any:
    import torch

    size = 0

    def plain(value: Any) -> Any:
        nonlocal size
        # Views and repeated references can stand for far more than the file holds.
        size += value.nbytes if isinstance(value, torch.Tensor) else 1024
        check_size(path, size)
        if isinstance(value, dict):
            return {key: plain(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [plain(each) for each in value]
        if isinstance(value, torch.Tensor):
            return (value.float() if value.dtype == torch.bfloat16 else value).numpy(force=True)
        return value

    try:
        return plain(torch.load(path, map_location="cpu", weights_only=True))
    except pickle.UnpicklingError:
        raise InputError(
            f"{path}: holds something other than tensors, which could run code and is never loaded"
        ) from None


def _matlab(path: Path, names: Collection[str] | None) -> dict[str, Any]:
    import h5py
    from pymatreader import read_mat

    # Both versions compress, so the size on disk says little.
    sizes: list[int] = []
    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            file.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
    else:
        sizes = list(_unpacked_sizes(path))
    check_size(path, sum(sizes))
    content = read_mat(path, variable_names=None if names is None else list(names))
    return {name: value for name, value in content.items() if not name.startswith("__")}


def _unpacked_sizes(path: Path) -> Iterator[int]:
    """The bytes that each compressed variable of a version 5 file declares."""
    with path.open("rb") as file:
        order = {b"IM": "<", b"MI": ">"}.get(file.read(128)[126:])
        while order and len(tag := file.read(8)) == 8:
            kind, size = struct.unpack(f"{order}II", tag)
            end = file.tell() + size
            if kind == _COMPRESSED:
                inner = zlib.decompressobj().decompress(file.read(4096), 8)
                yield struct.unpack(f"{order}II", inner)[1]
            file.seek(end)
