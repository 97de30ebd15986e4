"""From a column of time stamps, as numbers or as dates and times of day, to seconds."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..description import TICKS_PER_SECOND, Unsettled
from ..recording import Times
from ..tables.cells import Cells, RawColumn, floats, is_text, matches, tidy

DAY = 86_400
_CLOCK = (
    r"(?i)^(?P<date>.*?[^\d:])??(?:(?P<h>\d+):)?(?P<m>\d\d?):(?P<s>\d\d?(?:[.,]\d+|:\d{3,})?)"
    r"(?: ?(?P<half>[ap])\.? ?m\.?)?(?: ?(?P<zone>[a-z]{1,4})\b)?"
    r"(?: ?(?P<sign>[-+])(?P<zone_h>\d\d?):?(?P<zone_m>\d\d)?)?(?P<rest>[ ,(\[].*)?$"
)
# A time of day without colons, as in 20240305T140310 or 05.03.2024 14.03.10, and its rewriting.
_COMPACT = (
    r"^(20\d\d(?:0[1-9]|1[0-2])[0-3]\d[T_ -]?|\d+[-./]\d+[-./]\d+[T_ -])"
    r"([0-2]\d)[-._]?([0-5]\d)[-._]?([0-5]\d)(?:[-._,](\d+))?(Z|[-+][\d:]+)?$",
    r"\1 \2:\3:\4.\50\6",
)
# Hours ahead of UTC. Any other name counts as 0, which matters only where two zones meet.
_ZONES = {
    **{"cet": 1, "cest": 2, "mez": 1, "mesz": 2, "bst": 1, "eet": 2, "eest": 3, "jst": 9},
    **{"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7},
}
_UNITS = {
    "ns": "ns|nsecs?|nanos(ec(ond)?s?)?",
    "us": "[uµμ]s|usecs?|micros(ec(ond)?s?)?",
    "ms": "ms|msecs?|millis(ec(ond)?s?)?",
    "s": "s|secs?|seconds?",
    "min": "mins?|minutes?",
    "h": r"hrs?|hours?|(?<=[(\[])h",
}


def clock_times(column: RawColumn) -> Times | None:
    """Seconds since the first day began in UTC, or None if the column holds plain numbers."""
    cells = column.cells
    if pa.types.is_duration(cells.type):
        return floats(cells.cast(pa.duration("ns")).cast(pa.int64())) / 1e9
    if not (is_text(cells) or pa.types.is_temporal(cells.type)):
        return None
    opening = tidy(cells.drop_null()[:1000]).drop_null()
    if len(opening) and matches(opening, _COMPACT[0]).all():
        cells = pc.replace_substring_regex(tidy(cells), *_COMPACT)
    elif not pc.any(pc.match_substring(opening if len(opening) else tidy(cells), ":")).as_py():
        return None
    cells = tidy(cells)
    parts = pc.extract_regex(cells, _CLOCK)
    valid = np.asarray(cells.is_valid())
    for index in np.flatnonzero(valid & np.asarray(parts.is_null()))[:1]:
        column.refuse(index, "is not a clock time such as 14:03:59.25")
    parts = parts.filter(valid)

    def number(key: str) -> Times:
        digits = pc.replace_substring(pc.replace_substring(parts.field(key), ",", "."), ":", ".")
        return np.nan_to_num(floats(pc.if_else(pc.equal(digits, ""), None, digits)))

    def text(key: str) -> tuple[list[str], Cells]:
        encoded = parts.field(key).dictionary_encode()
        return [each.lower() for each in encoded.dictionary.to_pylist()], np.asarray(
            encoded.indices
        )

    def by_text(key: str, values: dict[str, int]) -> Times:
        names, codes = text(key)
        return np.asarray(np.array([values.get(name, 0) for name in names], float)[codes])

    hours, minutes, seconds = map(number, "hms")
    (dates, date), (_, rest), half = text("date"), text("rest"), by_text("half", {"a": 1, "p": 2})
    cycle = DAY
    if text("h")[0] == [""]:  # two fields are minutes and seconds, except after a date
        if any(dates):
            hours, minutes, seconds = minutes, seconds, hours
        else:
            cycle = 3600
    clock = 3600 * np.where(half, hours % 12 + 12 * (half - 1), hours) + 60 * minutes + seconds
    ahead = by_text("sign", {"+": 1, "-": -1}) * (number("zone_h") + number("zone_m") / 60)
    # Only differences matter, so a date is never parsed and 01/02 cannot be misread.
    steps, dated = (
        np.diff(clock),
        (np.diff(date) != 0) | (np.diff(rest) != 0) & (np.diff(ahead) == 0),
    )
    turns = np.where(np.abs(steps) > 0.9 * cycle, -np.sign(steps), dated)
    times = np.full(len(cells), np.nan)
    times[valid] = (
        clock + cycle * np.r_[0, turns.cumsum()] - 3600 * (ahead + by_text("zone", _ZONES))
    )
    return times


def in_seconds(
    stamps: Times, column: RawColumn, stated: str | None, rate_hz: float | None
) -> Times:
    """Numbers in the `stated` unit, or else in the one that their heading or their size shows."""
    stamps = _past_overflows(stamps)
    shown, step = _shown_unit(column, stamps), _step(stamps)
    unit = stated or shown or "s"
    if step:
        hz = TICKS_PER_SECOND[unit] / step
        # Loggers that wait minutes between samples count whole minutes.
        slow = unit == "s" != shown and hz <= 0.01 and step % 60
        fast = TICKS_PER_SECOND[unit] > 1 and not shown and hz >= 50_000
        absurd = slow or fast or (shown not in (None, unit) and not 0.5 < hz < 20_000)
        confirmed = rate_hz and 0.1 < hz / rate_hz < 100
        if absurd and not confirmed and (likely := likely_unit(column, stamps)) != unit:
            raise Unsettled(
                f"{column.path}, column '{column.name}': in {unit}, the stamps give {hz:.4g} Hz, "
                f"and with `time_unit: {likely}`, {TICKS_PER_SECOND[likely] / step:.4g} Hz. "
                "If the first is right, confirm it with `rate_hz`",
                time_unit=likely,
            )
    return stamps / TICKS_PER_SECOND[unit]


def _past_overflows(stamps: Times) -> Times:
    """A microcontroller's counter overflows and runs on, which is no new run."""
    steps = np.diff(stamps)
    if not (steps < -60_000).any():
        return stamps
    sizes = 2.0 ** np.array([[16], [24], [32]])
    overflows = np.abs(steps + sizes) <= 3 * np.nanmedian(steps)
    return np.asarray(stamps + np.r_[0, (overflows * sizes).sum(axis=0).cumsum()])


def likely_unit(column: RawColumn, stamps: Times) -> str:
    """The unit that the column shows, or else the one that gives a rig's usual rate."""
    limits = {"s": 0.999, "ms": 500, "us": 500_000, "ns": np.inf}
    return _shown_unit(column, stamps) or next(u for u in limits if _step(stamps) < limits[u])


def _step(stamps: Times) -> float:
    known = stamps[np.isfinite(stamps)][:10_000]
    span = max(len(known) // 8, 1)
    return float(abs(np.median(known[span:] - known[:-span]))) / span if len(known) > 1 else 0


def _shown_unit(column: RawColumn, stamps: Times) -> str | None:
    for unit, spellings in _UNITS.items():
        if any(re.search(rf"(?i)(^|[\W_])({spellings})\W*$", part) for part in column.parts):
            return unit
    first = stamps[np.argmax(np.isfinite(stamps))] if len(stamps) else 0
    # The seconds since 1970 of the years 2001 to 2039, or a spreadsheet's days since 1900.
    since_1970 = (u for u in ("ns", "us", "ms", "s") if 1e9 < first / TICKS_PER_SECOND[u] < 2.2e9)
    return next(since_1970, "d" if 36_000 < first < 60_000 and 0 < _step(stamps) < 1.9e-5 else None)
