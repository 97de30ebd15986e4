"""For each frequency, where the steps of a series lie in the tiles of its folded grid."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from ..core.compiler import Index
from .winograd import transforms


class FoldedTiles(NamedTuple):
    """The four tables are (tile, place in the tile). Each holds rows from 1 on, or 0 for none."""

    by_column: Any  # 1 if the lines are the grid's columns, 0 if its rows
    line: Any  # tiles in a line
    inputs: Any  # the steps that the first convolution reads
    hidden: Any  # the cells that it writes
    active: Any  # those of them that the second reads
    outputs: Any  # the steps that the second writes, counted from `start`


class Folds(NamedTuple):
    """Every `FoldedTiles` in a few arrays, which a kernel can take."""

    entries: Any  # by frequency less one: the period's index, by_column, line, the tables' lengths
    inputs: Any  # by period, each padded to the longest
    hidden: Any
    active: Any
    outputs: Any

    def at(self, frequency: Index) -> FoldedTiles:
        period, by_column, line, *lengths = (self.entries[frequency - 1, i] for i in range(7))
        tables = (each[period, :length] for each, length in zip(self[1:], lengths, strict=True))
        return FoldedTiles(by_column, line, *tables)


@cache
def folds(steps: int, size: int, start: int) -> Folds:
    """For two convolutions of `size`, of whose result only the steps from `start` are wanted."""
    writes = len(transforms(size).outputs)
    periods, which = np.unique(steps // np.arange(1, steps // 2 + 1), return_inverse=True)
    each = [_fold(steps, int(period), size // 2, writes, start) for period in periods]
    entries = torch.tensor([(i, *fold[:2], *map(len, fold[2:])) for i, fold in enumerate(each)])
    tables = zip(*(map(torch.tensor, fold[2:]) for fold in each), strict=True)
    padded = (torch.nn.utils.rnn.pad_sequence([*table], batch_first=True) for table in tables)
    return Folds(entries[which], *padded)


def _fold(steps: int, period: int, reach: int, writes: int, start: int) -> FoldedTiles:
    # The last row is completed by cells beyond the series: zeros in, but like any other inside.
    grid = np.arange(steps + -steps % period).reshape(-1, period)
    rows, columns = np.divmod(np.arange(start, steps), period)
    top, left = max(rows[0] - 2 * reach, 0), max(columns.min() - 2 * reach, 0)
    grid = np.where(grid < steps, grid + 1, 0)[top:, left : columns.max() + 2 * reach + 1]
    by_column = grid.shape[0] > grid.shape[1]  # long lines waste least of their last tile
    lines, first = (grid.T, 0) if by_column else (grid, rows[0] - top)
    length, line = lines.shape[1], -(-lines.shape[1] // writes)

    def tiled(cells: np.ndarray, margin: int) -> np.ndarray:
        padded = np.pad(cells, ((0, 0), (margin, margin + line * writes - length)))
        tiles = sliding_window_view(padded, writes + 2 * margin, axis=1)[:, ::writes]
        return tiles.reshape(-1, writes + 2 * margin)

    hidden_lines = len(lines) - max(first - reach, 0)
    hidden = 1 + np.arange(hidden_lines * line * writes).reshape(hidden_lines, -1)[:, :length]
    outputs = np.maximum(lines[first:] - start, 0)
    tables = tiled(lines, reach), tiled(hidden, 0), tiled(hidden, reach), tiled(outputs, 0)
    return FoldedTiles(int(by_column), line, *tables)
