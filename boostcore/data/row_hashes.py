"""A random number for each row that depends on its values alone."""

import zlib
from typing import Any

import numpy as np
from scipy import sparse

from boostcore.data.readers.arrays import as_array
from boostcore.data.readers.column import Column
from boostcore.data.readers.containers import open_table


def hash_row_values(X: Any, seed: int) -> np.ndarray:
    """Hash each row into a uint64, alike in any batch and any container."""
    if len(getattr(X, "shape", ())) != 2:
        X = as_array(X, "X").reshape(len(X), -1)
    if not sparse.issparse(X):
        opened = open_table(X)
        columns = (opened.read(opened.series(j)) for j in range(opened.shape[1]))
        X = np.column_stack([as_numbers(column) for column in columns])
    cells = sparse.coo_array(X, dtype=np.float64, copy=True)
    cells.sum_duplicates()
    cells.eliminate_zeros()
    bits = np.where(np.isnan(cells.data), np.nan, cells.data).view(np.uint64)
    sums = np.full(cells.shape[0], seed, np.uint64)
    np.add.at(sums, cells.row, _mix(bits + _mix(cells.col.astype(np.uint64))))
    return _mix(sums)


def as_numbers(column: Column) -> np.ndarray:
    """Return a column as float64, with a hash in the place of each text."""
    if column.content != "text":
        return column.numbers().astype(np.float64, copy=False)
    entries, rows = column.dictionary()
    texts = [*entries, None]
    return np.array([np.nan if t is None else zlib.crc32(ascii(t).encode()) for t in texts])[rows]


def _mix(bits: np.ndarray) -> np.ndarray:
    """The output function of SplitMix64."""
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> 31)
