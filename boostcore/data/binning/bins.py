"""Learning each column's bin edges: from a whole table, or from digests of its pieces."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csc_array

from boostcore._common.sampling import hash_rows
from boostcore._common.thread_pool import ThreadPool
from boostcore._table.bin_edges import (
    edges_from_distinct_values,
    find_distinct_values,
    find_edges,
    find_stored_edges,
)
from boostcore._table.columns import Columns
from boostcore.data.selection import Selection

_SAMPLE_ROWS = 100_000
_MIN_SAMPLE_ROWS_PER_BIN = 16
# As many columns of float64 as share a cache line.
_COLUMNS_READ_TOGETHER = 8
# A shorter column is not worth a task of its own.
_MIN_ROWS_PER_TASK = 4096


@dataclass(frozen=True)
class Bins:
    """Each feature's number of bins, and the edges between them (None if they are categories).

    Missing values have one more bin, the last. A feature that is not among those that `are_binned`
    is taken as constant.
    """

    edges: list[np.ndarray | None]
    counts: list[int]
    are_binned: np.ndarray

    @classmethod
    def of(
        cls, n_categories: np.ndarray, features: np.ndarray, found: Iterable[np.ndarray]
    ) -> Self:
        """Take the edges found for some numeric features."""
        categories, no_edges = n_categories.tolist(), np.empty(0)
        edges = [no_edges if count < 0 else None for count in categories]
        for feature, own_edges in zip(features.tolist(), found, strict=True):
            edges[feature] = own_edges
        pairs = zip(edges, categories, strict=True)
        counts = [count if own_edges is None else len(own_edges) + 1 for own_edges, count in pairs]
        are_binned = n_categories >= 0
        are_binned[features] = True
        return cls(edges, counts, are_binned)

    def __add__(self, other: Self) -> Self:
        are_binned = np.append(self.are_binned, other.are_binned)
        return type(self)(self.edges + other.edges, self.counts + other.counts, are_binned)


def sampled_rows(n_rows: int, first_row: int, n_all_rows: int, max_bins: int) -> np.ndarray:
    """Return a mask of the rows, among a run of the table's, that give the quantiles."""
    share = max(_SAMPLE_ROWS, _MIN_SAMPLE_ROWS_PER_BIN * max_bins) / n_all_rows
    if share >= 1:
        return np.ones(n_rows, bool)
    return hash_rows(0, n_rows, first_row) < int(share * 2**32)


def learn_dense_bins(
    rows: Selection, n_categories: np.ndarray, max_bins: int, pool: ThreadPool
) -> Bins:
    table, sampled = rows.columns(), sampled_rows(rows.n_rows, 0, rows.n_rows, max_bins)
    sample = table if sampled.all() else rows.take(np.flatnonzero(sampled)).columns()
    numeric = np.flatnonzero(n_categories < 0)
    together = _COLUMNS_READ_TOGETHER if table.row_major or table.n_rows < _MIN_ROWS_PER_TASK else 1
    found: list[np.ndarray] = [np.empty(0)] * len(numeric)

    def find(task: int, subpool: ThreadPool) -> None:
        span = slice(task * together, (task + 1) * together)
        found[span] = find_edges(table, sample, numeric[span], max_bins, subpool)

    # The samples that are held at once take no more memory than the bins will: 2 bytes a cell.
    n_tasks = -(-len(numeric) // together)
    affordable = max(n_tasks * 2 * table.n_rows // (8 * sample.n_rows), 2)
    pool.divide(max(min(pool.size, n_tasks, affordable), 1)).each(find, n_tasks)
    return Bins.of(n_categories, numeric, found)


def learn_sparse_bins(
    matrix: csc_array, n_categories: np.ndarray, max_bins: int, min_rows: int, pool: ThreadPool
) -> Bins:
    """Columns with fewer than `min_rows` stored values get no edges."""
    rows, bounds = matrix.indices.astype(np.int32, copy=False), matrix.indptr.astype(np.int64)
    numeric = np.flatnonzero((n_categories < 0) & (np.diff(bounds) >= min_rows))
    sampled = sampled_rows(matrix.shape[0], 0, matrix.shape[0], max_bins).view(np.uint8)
    stored, spans = Columns((matrix.data,), len(rows)), (bounds[numeric], bounds[numeric + 1])
    found = find_stored_edges(stored, rows, *spans, sampled, max_bins, pool)
    return Bins.of(n_categories, numeric, found)


class _Runs(NamedTuple):
    """Some values of each column, end to end."""

    values: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, columns: Sequence[np.ndarray]) -> "_Runs":
        return cls(np.concatenate(columns), np.cumsum([0, *map(len, columns)]))

    def column(self, j: int) -> np.ndarray:
        return self.values[self.starts[j] : self.starts[j + 1]]


@dataclass(frozen=True)
class Digest:
    """All that the bins need to know of one piece of a table."""

    n_rows: int
    n_sampled: int
    distinct_values: _Runs
    sample: _Runs

    @classmethod
    def of(cls, rows: Selection, sampled: np.ndarray, max_bins: int, pool: ThreadPool) -> Self:
        values, chosen = rows.table.values, rows.take(np.flatnonzero(sampled))
        if rows.is_sparse:
            matrix, drawn = rows.sparse(), chosen.sparse()
            table, sample = Columns((matrix.data,), matrix.nnz), _Runs(drawn.data, drawn.indptr)
            runs = [(0, start, stop) for start, stop in pairwise(matrix.indptr.tolist())]
        else:
            columns = values if isinstance(values, tuple) else values.T
            table, sample = rows.columns(), _Runs.of([one[chosen.rows] for one in columns])
            runs = [(j, 0, rows.n_rows) for j in range(table.n_columns)]
        distinct_values = _Runs.of(find_distinct_values(table, runs, rows.n_rows, max_bins, pool))
        return cls(rows.n_rows, chosen.n_rows, distinct_values, sample)


def bins_from_digests(digests: Sequence[Digest], n_categories: np.ndarray, max_bins: int) -> Bins:
    """Return the bins of the table that the pieces make up."""
    numeric = np.flatnonzero(n_categories < 0)
    columns = (
        (
            [one.distinct_values.column(j) for one in digests],
            [one.sample.column(j) for one in digests],
        )
        for j in numeric.tolist()
    )
    n_rows, n_sampled = sum(one.n_rows for one in digests), sum(one.n_sampled for one in digests)
    return Bins.of(
        n_categories, numeric, edges_from_distinct_values(columns, n_rows, n_sampled, max_bins)
    )
