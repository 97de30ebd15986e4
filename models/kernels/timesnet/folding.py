"""For each frequency, where the steps of a series lie in the tiles of its folded grid."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy import float32 as f32
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ..core.jit import Array, helper
from ..core.rows import add_row, copy_row
from .winograd import transforms

# For each (place in the tile, tile), a row of some array. One outside the array stands for zeros.
Table = NDArray[np.int32]


class Fold(NamedTuple):
    by_column: int  # 1 if the lines are the grid's columns, 0 if its rows
    line: int  # tiles in a line
    inputs: Table  # the steps that the first convolution reads
    hidden: Table  # the outputs of the first that the second reads
    outputs: Table  # the steps that the second writes, counted from `start`


class Folds(NamedTuple):
    """Every `Fold` in two arrays, which a kernel can take."""

    entries: NDArray[np.int64]  # by frequency less one: by_column, line, and the edges of 3 tables
    tables: Table
    reads: int
    writes: int
    most_hidden: int  # cells


@cache
def folds(steps: int, size: int, start: int) -> Folds:
    """For two convolutions of `size`, of whose result only the steps from `start` are wanted."""
    writes, reads = transforms(size).outputs.shape
    periods = steps // np.arange(1, steps // 2 + 1)
    distinct, which = np.unique(periods, return_inverse=True)
    each = [_fold(steps, int(period), size // 2, writes, start) for period in distinct]
    tables = [table.ravel() for fold in each for table in fold[2:]]
    edges = np.cumsum([0, *map(len, tables)])
    entries = np.array([(*fold[:2], *edges[3 * i : 3 * i + 4]) for i, fold in enumerate(each)])
    most_hidden = writes * max(fold.hidden.shape[1] for fold in each)
    return Folds(entries[which], np.concatenate(tables), reads, writes, most_hidden)


def _fold(steps: int, period: int, reach: int, writes: int, start: int) -> Fold:
    # The last row is completed by cells beyond the series: zeros in, but like any other inside.
    grid = np.arange(steps + -steps % period).reshape(-1, period)
    rows, columns = np.divmod(np.arange(start, steps), period)
    top, left = max(rows[0] - 2 * reach, 0), max(columns.min() - 2 * reach, 0)
    grid = grid[top:, left : columns.max() + 2 * reach + 1]
    by_column = grid.shape[0] > grid.shape[1]  # long lines waste least of their last tile
    lines, first = (grid.T, 0) if by_column else (grid, rows[0] - top)
    length, line = lines.shape[1], -(-lines.shape[1] // writes)

    def tiled(cells: NDArray[np.signedinteger], margin: int) -> Table:
        padding = (0, 0), (margin, margin + line * writes - length)
        padded = np.pad(cells, padding, constant_values=-1)
        tiles = sliding_window_view(padded, writes + 2 * margin, axis=1)[:, ::writes]
        return tiles.reshape(-1, writes + 2 * margin).T.astype(np.int32)

    hidden_lines = len(lines) - max(first - reach, 0)
    hidden = np.arange(writes * hidden_lines * line).reshape(writes, hidden_lines, line)
    hidden = hidden.transpose(1, 2, 0).reshape(hidden_lines, -1)[:, :length]
    outputs = tiled(lines[first:] - start, 0)
    return Fold(int(by_column), line, tiled(lines, reach), tiled(hidden, reach), outputs)


@helper
def fold_at(folds: Folds, frequency: int) -> Fold:
    by_column, line, a, b, c, d = folds.entries[frequency - 1]
    return Fold(
        by_column,
        line,
        folds.tables[a:b].reshape(folds.reads, -1),
        folds.tables[b:c].reshape(folds.reads, -1),
        folds.tables[c:d].reshape(folds.writes, -1),
    )


@helper
def gather(rows: Array, table: Table) -> Array:
    cells, zeros = table.ravel(), np.zeros((1, rows.shape[1]), f32)
    tiled = np.empty((len(cells), rows.shape[1]), f32)
    for cell in range(len(cells)):
        if 0 <= cells[cell] < len(rows):
            copy_row(rows, cells[cell], tiled, cell)
        else:
            copy_row(zeros, 0, tiled, cell)
    return tiled.reshape(len(table), -1, rows.shape[1])


@helper
def scatter(tiled: Array, table: Table, rows: Array) -> None:
    """The reverse of `gather`: adds to `rows`."""
    cells, flat = table.ravel(), tiled.reshape(-1, rows.shape[1])
    for cell in range(len(cells)):
        if 0 <= cells[cell] < len(rows):
            add_row(flat, cell, rows, cells[cell])
