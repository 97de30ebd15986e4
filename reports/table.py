"""The one table type. All its text is plain: each renderer escapes it for its own format."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

import numpy as np

Rank = Literal["best", "second"]
MAX_DECIMALS = 6


@dataclass(frozen=True)
class Cell:
    text: str
    value: float | None = None  # unrounded, for CSV and for sorting
    spread: float | None = None
    rank: Rank | None = None
    upper: float | None = None  # of an interval, whose lower end is `value`
    mark: str = ""  # a sign after the text, which the caption explains


@dataclass(frozen=True)
class Table:
    name: str  # a file stem and a LaTeX label: lower-case letters, digits and hyphens
    title: str
    caption: str
    header: tuple[str, ...]
    rows: tuple[tuple[Cell, ...], ...]
    grouped: bool = False  # by the first column, with a rule between blocks
    note: str = ""  # the method, under the table

    @property
    def numeric(self) -> list[bool]:
        """Whether each column holds numbers."""
        columns = range(len(self.header))
        return [any(row[each].value is not None for row in self.rows) for each in columns]

    @property
    def blocks(self) -> list[list[tuple[Cell, ...]]]:
        blocks: dict[str, list[tuple[Cell, ...]]] = {}
        for row in self.rows:
            blocks.setdefault(row[0].text if self.grouped else "", []).append(row)
        return list(blocks.values())


EMPTY = Cell("–")


def number(value: float | None, spec: str = ",") -> Cell:
    if value is None or math.isnan(value):
        return EMPTY
    text = format(value, spec)
    return Cell(re.sub("^-", "−" * bool(re.search("[1-9]", text)), text), value)  # never −0.00


def percent(fraction: float) -> Cell:
    return number(fraction, ".1%" if abs(fraction) < 10 else ".0%")


def share(some: int, total: int) -> Cell:
    return Cell(f"{some} of {total}", some)


def span(low: Cell, high: Cell) -> Cell:
    return Cell(f"[{low.text}, {high.text}]", low.value, upper=high.value)


def mean_cells(
    samples: Sequence[Sequence[float]],
    digits: int | None = None,
    ranked: bool = True,
    *,
    spreads: Sequence[Sequence[float]] | None = None,
    complement: bool = False,
) -> list[Cell]:
    """A column of mean ± sample standard deviation, the two best unrounded means marked.

    `digits` counts decimals; by default the smallest mean shows three significant digits. The ± is
    over `spreads` if they are given. With `complement` the values are one minus an error, like R².
    """
    means = [fmean(each) for each in samples if each]
    spec = format_for(means, digits)
    if complement:  # enough decimals to show how far from one the best is
        least = min((1 - each for each in means if each < 1), default=1)
        spec = f".{min(max(1 - math.floor(math.log10(least)), 3), MAX_DECIMALS)}f"
        spec = spec if digits is None else f".{digits}f"
    names: tuple[Rank, Rank] = ("best", "second")
    # Nothing is best alone, or second of two.
    places = names[: len(means) - 1] if ranked else ()
    ranks = dict(zip(sorted(set(means), reverse=complement), places, strict=False))

    def cell(values: Sequence[float], varied: Sequence[float]) -> Cell:
        mean = fmean(values)
        spread = float(np.std(varied, ddof=1)) if len(varied) > 1 else None
        # A deterministic model gives the same value for every seed.
        varies = spread is not None and spread > 1e-9 * abs(mean)
        text = " ± ".join(number(each, spec).text for each in (mean, spread)[: 1 + varies])
        return Cell(text, mean, spread, ranks.get(mean))

    columns = zip(samples, samples if spreads is None else spreads, strict=True)
    return [cell(values, varied) if values else EMPTY for values, varied in columns]


def format_for(values: Sequence[float], digits: int | None = None) -> str:
    """One format for a column, in which no value but zero prints as zero."""
    sizes = [abs(each) for each in values if each and math.isfinite(each)] or [1.0]
    first = -math.floor(math.log10(min(sizes)))  # the decimal of the first non-zero digit
    decimals = max(first + 2, 0) if digits is None else max(first, digits)
    if decimals > max(MAX_DECIMALS, digits or 0) or max(sizes) >= 1e7:
        return f".{2 if digits is None else digits}e"
    return f".{decimals}f"
