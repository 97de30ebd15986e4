"""Overload marks and loggers' codes, which are not measurements and would set the scaler."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..episodes import Samples
from ..errors import InputError, unknown
from .description import Unsettled
from .recording import INFINITE

Float = TypeVar("Float", bound=np.floating[Any])
Values = NDArray[np.float64]
_ENDS = 32  # how many of a recording's lowest and highest values are looked at
_FAR = 1000  # times the reach of the other values
# The digits of the usual codes, at any scale: runs of one digit, and the limits of integers.
_CODE = re.compile(
    r"9{3,}[0-8]?|[67]999|99925|([1-8])\1{3,}|3276[78]|6553[56]|838860[78]|214748\d*|429496\d*"
)


def as_missing(values: NDArray[Float], codes: Iterable[float]) -> NDArray[Float]:
    """NaN in place of each code, even if float32 has rounded it."""
    for code in codes:
        values = np.where(np.isclose(values, code, rtol=1e-7, atol=0), np.nan, values)
    return values


def without_marks(
    episodes: Sequence[Samples],
    names: Sequence[str],
    origin: str,
    missing: Collection[float] = (),
    keep_outliers: Collection[str] = (),
) -> list[Samples]:
    """The (samples, channels) arrays with NaN for the codes in `missing`. Others are refused."""
    for name in set(keep_outliers) - set(names):
        raise InputError(f"{origin}: keep_outliers: {unknown('channel', name, names)}")
    episodes = [as_missing(each, missing) for each in episodes]
    starts = np.cumsum([0, *map(len, episodes)])

    def place(index: int) -> str:
        episode = np.searchsorted(starts, index, side="right") - 1
        return f"{origin}, episode {episode}, sample {index - starts[episode]}"

    marks = Marks()
    for column, name in enumerate(names):
        if name not in keep_outliers:
            marks.add(name, np.concatenate([each[:, column] for each in episodes]), place)
    marks.check()
    return episodes


class Marks:
    """Judges each channel over all recordings, since one of them may hold the only impact."""

    def __init__(self, whole: bool = True) -> None:
        """Unless they are a `whole` data set, a lone far value may be usual in the others."""
        self._lone = 2 if whole else 0
        self._outlines: dict[str, list[Values]] = {}
        self._places: dict[tuple[str, float], str] = {}

    def add(self, name: str, values: Samples, place: Callable[[int], str]) -> None:
        """`place` says where in the user's data the value at an index stands."""
        distinct = np.unique(values).astype(np.float64)
        distinct = distinct[np.abs(distinct) < INFINITE]
        outline = np.r_[distinct[:_ENDS], distinct[:: len(distinct) // 128 + 1], distinct[-_ENDS:]]
        self._outlines.setdefault(name, []).append(outline)
        for mark in _marks(np.unique(outline), self._lone):
            self._places.setdefault((name, mark), place(int(np.argmax(values == mark))))

    def check(self) -> None:
        suspects = {name for name, _ in self._places}
        found = {
            name: _marks(np.unique(np.concatenate(self._outlines[name])), self._lone)
            for name in suspects
        }
        marks = [(name, mark) for name, mark in self._places if mark in found[name]]
        codes = list(dict.fromkeys(_shown(mark) for _, mark in marks))
        for name, mark in marks[:1]:
            raise Unsettled(
                f"{self._places[name, mark]}, column '{name}': {_shown(mark)} lies far from "
                "the rest, like an overload mark or a logger's code. If it means no reading, "
                f"set `missing: [{', '.join(codes[:8])}]`; if true, `keep_outliers: [{name}]`",
                missing=codes,
            )


def _marks(distinct: Values, lone: int) -> list[float]:
    """Those of a channel's sorted, distinct values that no sensor of that range would give."""
    is_code = np.zeros(len(distinct), bool)
    for index in {*range(len(distinct))[:8], *range(len(distinct))[-8:]}:
        is_code[index] = _is_code(distinct[index])
    codes, others = distinct[is_code], distinct[~is_code]
    if not len(others):
        return list(codes.tolist()) if len(codes) == 1 else []
    # An impact passes through the values in between, or else each one has a size of its own.
    distance = np.abs(others - np.median(others))
    reach = np.sort(distance)[len(others) // 2 :]
    far = np.abs(others) >= 1e30
    for edge in reach[:-1][(reach[1:] > _FAR * reach[:-1]) & (reach[1:] >= 100)]:
        beyond = distance > edge
        few = beyond.sum() <= lone and (~beyond).sum() >= 8
        if few or distance[beyond].min() > max(_FAR**2 * edge, 1e9):
            far |= beyond
    if len(usual := others[~far]):
        gaps = np.maximum(usual[0] - codes, codes - usual[-1])
        codes = codes[gaps > max(np.ptp(usual), np.abs(usual).max() / 2)]
    return [*codes.tolist(), *others[far].tolist()]


def _is_code(value: float) -> bool:
    digits = f"{abs(value):.6e}".partition("e")[0].replace(".", "").rstrip("0")
    if digits in ("1", "99"):  # such round numbers are ordinary unless negative or huge
        return value >= 1e9 or value <= (-99 if digits == "99" else -1000)
    return abs(value) > 99 and bool(_CODE.fullmatch(digits))


def _shown(mark: float) -> str:
    return f"{mark:.0f}" if mark.is_integer() and abs(mark) < 1e12 else f"{mark:.8g}"
