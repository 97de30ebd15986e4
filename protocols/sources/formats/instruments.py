"""Named arrays from HDF5, TDMS and C3D files."""

import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...files import check_size


class Waveform(NamedTuple):
    """Evenly spaced values that bring their own clock, in seconds."""

    values: NDArray[Any]
    start: float
    step: float


def read_instrument(path: Path) -> dict[str, Any]:
    """Nested mappings of arrays and waveforms."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return _READERS[path.suffix.lower()](path)
    except ModuleNotFoundError:
        raise InputError(f"{path}: needs `pip install 'flapbench[formats]'`") from None


def _hdf5(path: Path) -> dict[str, Any]:
    import h5py

    found: dict[str, Any] = {}
    with h5py.File(path) as file:
        items: dict[str, Any] = {}
        file.visititems(items.__setitem__)
        arrays = {name: each for name, each in items.items() if isinstance(each, h5py.Dataset)}
        check_size(path, sum(each.nbytes for each in arrays.values()))
        for name, array in arrays.items():
            *groups, last = name.split("/")
            level = found
            for group in groups:
                level = level.setdefault(group, {})
            level[last] = array[()]
    return found


def _tdms(path: Path) -> dict[str, Any]:
    from nptdms import TdmsFile

    channels = [each for group in TdmsFile.read(path).groups() for each in group.channels()]
    began = {
        c.path: c.properties["wf_start_time"] for c in channels if "wf_start_time" in c.properties
    }
    found: dict[str, Any] = {}
    for channel in channels:
        values, step = channel[:], channel.properties.get("wf_increment", 1)
        start = channel.properties.get("wf_start_offset", 0.0)
        if began:  # as a time of day, so that it can be joined with another file's
            first = min(began.values())
            since = began.get(channel.path, first) - first.astype("datetime64[D]")
            start += since / np.timedelta64(1, "s")
        # LabVIEW writes a step of 1 for values that have no clock.
        found.setdefault(channel.group_name, {})[channel.name] = (
            Waveform(values, start, step) if 0 < step != 1 else values
        )
    return found


def _c3d(path: Path) -> dict[str, Any]:
    import c3d

    with path.open("rb") as file:
        reader = c3d.Reader(file)
        _, points, analog = zip(*reader.read_frames(), strict=True)
    if len(points) < reader.frame_count:
        raise InputError(f"{path}: ends after {len(points)} of its {reader.frame_count} frames")
    found: dict[str, Any] = {}
    start = (int(reader.first_frame) - 1) / float(reader.point_rate)  # a cropped trial's is not 0
    markers = np.array(points)  # (frames, markers, x y z and residual)
    markers[markers[..., 3] < 0] = np.nan  # no camera saw it
    for name, marker in zip(
        reader.point_labels if reader.point_used else (), markers.transpose(1, 2, 0), strict=False
    ):
        axes = zip("xyz", marker, strict=False)
        found[name.strip()] = {
            axis: Waveform(each, start, 1 / float(reader.point_rate)) for axis, each in axes
        }
    for name, values in zip(
        reader.analog_labels if reader.analog_used else (), np.hstack(analog), strict=False
    ):
        name = name.strip()
        found[f"{name}.{len(found)}" if name in found else name] = Waveform(
            values, start, 1 / float(reader.analog_rate)
        )
    return found


_READERS = {".h5": _hdf5, ".hdf5": _hdf5, ".hdf": _hdf5, ".tdms": _tdms, ".c3d": _c3d}
INSTRUMENT_SUFFIXES = tuple(_READERS)
