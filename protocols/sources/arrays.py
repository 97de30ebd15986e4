"""Episodes from arrays: given in Python, in an .npz, or in the wing data's published forms."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..episodes import Channel, DataInfo, Episodes, Group, Samples
from ..errors import InputError, unknown
from . import wing
from .collect import collect
from .description import Undescribed
from .formats.array_files import read_arrays
from .marks import without_marks
from .objects import as_numbers, column_labels
from .recording import MAX_EPISODES, Recording, check_episodes, check_values, cut_at_missing

GROUPS: tuple[Group, Group] = ("kinematics", "loads")
PARTS = (*GROUPS, "context")
KEYS = (
    *PARTS,
    "name",
    "ids",
    "tags",
    "missing",
    "keep_outliers",
    "simulated",
    "rate_hz",
    *(f"{group}_{label}" for group in PARTS for label in ("names", "units")),
)


def from_mapping(arrays: Mapping[str, Any]) -> Episodes:
    for key in arrays:
        if key not in KEYS:
            raise InputError(f"data: {unknown('key', str(key), KEYS)}")
    given = {group: arrays.get(group) for group in PARTS}
    first = {
        g: each[0] if isinstance(each, Sequence) and each else each for g, each in given.items()
    }
    names = {f"{g}_names": labels for g in first if (labels := column_labels(first[g]))}
    return _episodes(names | dict(arrays), "arrays", "data")


def from_file(path: Path, name: str | None = None, rate_hz: float | None = None) -> Episodes:
    """An .npz or .mat, or either file of a pair such as kinematics_x.pt and forces_x.pt."""
    arrays: dict[str, Any] = {"rate_hz": rate_hz}
    pair = _pair(path)
    for group, file in pair.items() or [(None, path)]:
        arrays |= _read(file, group)
    stem = (path.stem.partition("_")[2] or path.resolve().parent.name) if pair else path.stem
    return _episodes(arrays, name or stem, str(path), pair.values())


def read_group(path: Path, group: str) -> tuple[list[Samples], list[str], float | None]:
    """One group's episodes, with their channel names and rate if the file has them.

    The file may hold a single (samples, channels) array.
    """
    arrays = _read(path, group)
    if getattr(arrays.get(group), "ndim", None) in (1, 2):
        arrays[group] = [np.column_stack([arrays[group]])]
    names = [str(name).strip() for name in np.ravel(arrays.get(f"{group}_names", []))]
    return _as_episodes(arrays, group, str(path)), names, _number(arrays, "rate_hz", str(path))


def _read(path: Path, bare: str | None) -> dict[str, Any]:
    """A file's arrays under our keys. An array with no name is the group `bare`."""
    aliases = {name: group for group, name in wing.MAT_VARIABLES.items()} | {"data": bare or ""}
    return {aliases.get(k, k): v for k, v in read_arrays(path, (*KEYS, *aliases)).items()}


def _as_episodes(arrays: Mapping[str, Any], group: str, origin: str) -> list[Samples]:
    """A group's (samples, channels) arrays, as float32 or float64."""
    if arrays.get(group) is None:
        error = InputError if arrays.keys() & set(GROUPS) else Undescribed
        raise error(f"{origin}: there is no array '{group}'")
    expected = f"{origin}: '{group}' must be numbers shaped (episodes, samples, channels)"
    try:
        given = list(islice(arrays[group], MAX_EPISODES + 1))
        labels = column_labels(given[0]) if given else []
        episodes = [as_numbers(each, labels) for each in given]
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{expected}: {error}") from None
    check_episodes(len(episodes), origin)
    if not episodes:
        raise InputError(f"{expected}, but has no episodes")
    for index, each in enumerate(episodes):
        if each.ndim != 2 or each.dtype.kind not in "fiub" or not each.size:
            raise InputError(f"{expected}, but episode {index} is {each.dtype.name} {each.shape}")
        if each.shape[1] != episodes[0].shape[1]:
            raise InputError(
                f"{origin}: '{group}' has {episodes[0].shape[1]} channels in episode 0 "
                f"and {each.shape[1]} in episode {index}"
            )
    check_values(sum(each.size for each in episodes), origin)
    return [each.astype("f4" if each.dtype == "f4" else "f8", copy=False) for each in episodes]


def as_recording(samples: Samples, names: list[str], origin: str) -> Recording:
    if samples.shape[1] != len(names):
        raise InputError(
            f"{origin}: {samples.shape[1]} channels, but {', '.join(names)} are needed"
        )
    rows, cuts = cut_at_missing(samples, names, origin)
    return Recording(samples[rows], cuts)


def _episodes(
    arrays: Mapping[str, Any], name: str, origin: str, files: Iterable[Path] = ()
) -> Episodes:
    parts: dict[str, list[Samples]] = {g: _as_episodes(arrays, g, origin) for g in GROUPS}
    lengths = [len(each) for each in parts["kinematics"]]
    if arrays.get("context") is not None:
        parts["context"] = _context(arrays["context"], lengths, origin)
    for group, given in parts.items():
        if len(given) != len(lengths):
            raise InputError(
                f"{origin}: {len(lengths)} episodes of kinematics, but {len(given)} of {group}"
            )
    channels = {g: _channels(arrays, g, given[0].shape[1], origin) for g, given in parts.items()}
    names = [channel.name for group in channels.values() for channel in group]
    if len(set(names)) < len(names):
        raise InputError(f"{origin}: the channel names must differ, but are {', '.join(names)}")
    ids = _texts(arrays.get("ids", range(len(lengths))), len(lengths), f"{origin}: 'ids'")
    if len(set(ids)) < len(ids):
        raise InputError(f"{origin}: two episodes have the id '{Counter(ids).most_common()[0][0]}'")
    for group, given in parts.items():
        for id, length, each in zip(ids, lengths, given, strict=True):
            if len(each) != length:
                raise InputError(
                    f"{origin}, episode {id}: {length} samples of kinematics, "
                    f"{len(each)} of {group}"
                )
    missing = np.ravel(arrays.get("missing", []))
    if missing.dtype.kind not in "fiu":
        raise InputError(f"{origin}: 'missing' must be numbers")
    true_outliers = np.ravel(arrays.get("keep_outliers", [])).astype(str).tolist()
    joined = [np.hstack(each) for each in zip(*parts.values(), strict=True)]
    joined = without_marks(joined, names, origin, missing.tolist(), true_outliers)
    counts = [len(channels[group]) for group in GROUPS]
    episodes = [
        as_recording(samples, names, f"{origin}, episode {id}").episode(id, *counts)
        for id, samples in zip(ids, joined, strict=True)
    ]

    rate_hz, simulated = (_number(arrays, key, origin) for key in ("rate_hz", "simulated"))
    if rate_hz == 0:
        raise InputError(f"{origin}: 'rate_hz' must be greater than 0")
    kind: Literal["paper", "unverified", "recorded"] = "recorded"
    if wing.has_measured_kinematics(episodes):
        kind = "paper" if wing.has_published_loads(episodes, files) else "unverified"
        rate_hz = rate_hz or 25.0
        for group, known in zip(GROUPS, (wing.KINEMATICS, wing.LOADS), strict=True):
            channels[group] = channels[group] if f"{group}_names" in arrays else known
    info = DataInfo(
        name=str(arrays.get("name", name)),
        fingerprint="",
        kind="simulated" if simulated else kind,
        kinematics=channels["kinematics"],
        loads=channels["loads"],
        context=channels.get("context", ()),
        rate_hz=rate_hz,
        tags=_tags(arrays.get("tags"), ids, origin),
    )
    return collect(info, episodes)


def _context(given: Any, lengths: list[int], origin: str) -> list[Samples]:
    """Context for each sample, from that or from one row of constants for each episode."""
    if column_labels(given):  # a data frame with a row for each episode
        given = as_numbers(given)

    def by_sample() -> Iterator[Any]:
        for each, length in zip(given, chain(lengths, repeat(1)), strict=False):
            if np.ndim(each) > 1:
                yield each
            elif len(row := np.atleast_1d(as_numbers(each))) == length:
                yield row[:, None]
            else:
                yield np.broadcast_to(row, (length, len(row)))

    return _as_episodes({"context": by_sample()}, "context", origin)


def _tags(given: Any, ids: list[str], origin: str) -> dict[str, dict[str, str]]:
    """Tags from a mapping, a data frame or a structured array, with a value for each episode."""
    if given is None:
        return {}
    names = given.dtype.names if isinstance(given, np.ndarray) else column_labels(given)
    if not (names or isinstance(given, Mapping)):
        raise InputError(f"{origin}: 'tags' must map each tag's name to a value for each episode")
    values = {n: _texts(given[n], len(ids), f"{origin}: tag '{n}'") for n in names or given}
    return {str(name): dict(zip(ids, each, strict=True)) for name, each in values.items()}


def _channels(
    arrays: Mapping[str, Any], group: str, count: int, origin: str
) -> tuple[Channel, ...]:
    defaults = {
        f"{group}_names": [f"{group}_{index}" for index in range(count)],
        f"{group}_units": [""] * count,
    }
    names, units = (
        _texts(arrays.get(key, default), count, f"{origin}: '{key}'", "channels")
        for key, default in defaults.items()
    )
    return tuple(Channel(name=name, unit=unit) for name, unit in zip(names, units, strict=True))


def _texts(given: Any, count: int, origin: str, counted: str = "episodes") -> list[str]:
    texts = [each.strip() for each in np.ravel(given).astype(str)]
    if len(texts) != count:
        raise InputError(f"{origin} has {len(texts)} entries for {count} {counted}")
    return texts


def _number(arrays: Mapping[str, Any], key: str, origin: str) -> float | None:
    if arrays.get(key) is None:
        return None
    value = np.ravel(arrays[key])
    if value.size != 1 or value.dtype.kind not in "fiub" or not 0 <= value[0] < np.inf:
        expected = "true or false" if key == "simulated" else "one positive number"
        raise InputError(f"{origin}: '{key}' must be {expected}")
    return float(value[0])


def _pair(path: Path) -> dict[Group, Path]:
    for prefix in wing.PT_PREFIXES.values():
        if path.suffix.lower() == ".pt" and path.name.startswith(prefix):
            rest = path.name.removeprefix(prefix)
            return {group: path.with_name(wing.PT_PREFIXES[group] + rest) for group in GROUPS}
    return {}
