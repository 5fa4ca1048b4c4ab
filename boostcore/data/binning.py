"""A table as small integers: the bin of every value."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array, issparse, vstack

from boostcore._binning import assign_bins, find_common_bin
from boostcore._columns import Columns
from boostcore._edges import find_edges
from boostcore._sampling import hash_rows
from boostcore._team import Team
from boostcore.data.table import Table

_SAMPLE_ROWS = 100_000
_LEAST_SAMPLE_ROWS_PER_BIN = 16
# As many columns of float64 as share a cache line.
_COLUMNS_READ_TOGETHER = 8
# A column is kept sparse if at most this share of its rows are outside its commonest bin.
_SPARSE_SHARE = 1 / 12
# A few such columns of a dense table are summed faster by sharing bytes with others.
_LEAST_SPARSE_COLUMNS = 64
_DENSIFIED_CELLS = 1 << 22


@dataclass(frozen=True)
class Bins:
    """Each feature's number of bins, and the edges between them (None if they are levels).

    Missing values have one more bin, the last.
    """

    edges: list[np.ndarray | None]
    counts: list[int]


class BinnedColumn(NamedTuple):
    """The bins of all rows or, if `rows` is given, of those; the others are in bin `common`."""

    codes: np.ndarray
    common: int
    rows: np.ndarray | None = None

    def spread(self, n_rows: int) -> np.ndarray:
        """Return the bins of all rows."""
        if self.rows is None:
            return self.codes
        codes = np.full(n_rows, self.common, self.codes.dtype)
        codes[self.rows] = self.codes
        return codes

    def varies(self, n_rows: int) -> bool:
        """Whether the first `n_rows` rows lie in more than one bin."""
        n_stored = n_rows if self.rows is None else int(np.searchsorted(self.rows, n_rows))
        reference = self.codes[0] if n_stored == n_rows else self.common
        return bool((self.codes[:n_stored] != reference).any())


@dataclass(frozen=True)
class BinnedTable:
    """The training rows, followed by any rows that are only for validation."""

    bins: Bins
    columns: list[BinnedColumn]
    n_rows: int
    n_training_rows: int

    def dense_codes(self, feature: int) -> np.ndarray:
        """Return a feature's bin for every row."""
        return self.columns[feature].spread(self.n_rows)

    def beside(self, other: "BinnedTable") -> "BinnedTable":
        """Append the features of a table with the same rows."""
        bins = Bins(self.bins.edges + other.bins.edges, self.bins.counts + other.bins.counts)
        return BinnedTable(bins, self.columns + other.columns, self.n_rows, self.n_training_rows)

    def usable_features(self) -> np.ndarray:
        """Return a mask of the features that are not constant in the training rows."""
        sources = zip(self.bins.edges, self.columns, strict=True)
        usable = [
            (edges is not None and len(edges) > 0) or column.varies(self.n_training_rows)
            for edges, column in sources
        ]
        return np.array(usable)


class Selection(NamedTuple):
    """Some ascending rows of a table, or all of them."""

    table: Table
    rows: np.ndarray | None = None

    @property
    def n_rows(self) -> int:
        return self.table.n_rows if self.rows is None else len(self.rows)

    def columns(self, subset: np.ndarray | None = None) -> Columns:
        """Open a dense table, or only the positions `subset` among the selected rows."""
        rows = self.rows
        if subset is not None:
            rows = subset if rows is None else rows[subset]
        return Columns(self.table.values, self.table.n_rows, rows)

    def sparse(self) -> csc_array:
        values = self.table.values
        matrix = csc_array(np.column_stack(values) if isinstance(values, tuple) else values)
        return matrix if self.rows is None else matrix[self.rows]


def bin_table(
    parts: Sequence[Selection], n_levels: np.ndarray, max_bins: int, team: Team
) -> BinnedTable:
    """Learn bins from the first part, and bin the rows of all parts."""
    n_training_rows = parts[0].n_rows
    share = max(_SAMPLE_ROWS, _LEAST_SAMPLE_ROWS_PER_BIN * max_bins) / n_training_rows
    sampled = hash_rows(0, n_training_rows) < int(share * 2**32) if share < 1 else None
    bin_parts = _bin_sparse if issparse(parts[0].table.values) else _bin_dense
    bins, columns = bin_parts(parts, n_levels, max_bins, sampled, team)
    return BinnedTable(bins, columns, sum(part.n_rows for part in parts), n_training_rows)


def _bins_from(edges: list[np.ndarray | None], n_levels: np.ndarray) -> Bins:
    sources = zip(edges, n_levels.tolist(), strict=True)
    return Bins(edges, [levels if cuts is None else len(cuts) + 1 for cuts, levels in sources])


def _bin_dense(
    parts: Sequence[Selection],
    n_levels: np.ndarray,
    max_bins: int,
    sampled: np.ndarray | None,
    team: Team,
) -> tuple[Bins, list[BinnedColumn]]:
    table = parts[0].columns()
    sample = table if sampled is None else parts[0].columns(np.flatnonzero(sampled))
    numeric = np.flatnonzero(n_levels < 0)
    together = _COLUMNS_READ_TOGETHER if table.row_major else 1
    edges: list[np.ndarray | None] = [None] * len(n_levels)

    def cut(task: int, worker: int) -> None:
        features = numeric[task * together : (task + 1) * together]
        found = find_edges(table, sample, features, max_bins, team.member(worker))
        for feature, cuts in zip(features, found, strict=True):
            edges[feature] = cuts

    team.each(cut, -(-len(numeric) // together))
    bins = _bins_from(edges, n_levels)

    # One allocation is large enough for huge pages, where one per column may not be.
    n_rows = sum(part.n_rows for part in parts)
    byte_columns = iter(np.empty((sum(count < 256 for count in bins.counts), n_rows), np.uint8))
    codes = [
        next(byte_columns) if count < 256 else np.empty(n_rows, np.min_scalar_type(count))
        for count in bins.counts
    ]
    start = 0
    for piece in (piece for part in parts for piece in _dense_pieces(part)):
        assign_bins(piece, edges, bins.counts, [column[start:] for column in codes], team)
        start += piece.n_rows
    return bins, _store_dense(codes, bins)


def _dense_pieces(part: Selection) -> Iterator[Columns]:
    if not issparse(part.table.values):
        yield part.columns()
        return
    matrix, step = part.sparse().tocsr(), _DENSIFIED_CELLS // part.table.n_columns + 1
    for start in range(0, part.n_rows, step):
        block = matrix[start : start + step].toarray()
        yield Columns(block, len(block))


def _store_dense(codes: list[np.ndarray], bins: Bins) -> list[BinnedColumn]:
    commons, shares = zip(*map(find_common_bin, codes, bins.counts), strict=True)
    columns = list(map(BinnedColumn, codes, commons))
    sparse = np.flatnonzero(np.array(shares) >= 1 - _SPARSE_SHARE)
    for feature in sparse if len(sparse) >= _LEAST_SPARSE_COLUMNS else ():
        rows = np.flatnonzero(codes[feature] != commons[feature]).astype(np.int32)
        columns[feature] = BinnedColumn(codes[feature][rows], commons[feature], rows)
    return columns


def _bin_sparse(
    parts: Sequence[Selection],
    n_levels: np.ndarray,
    max_bins: int,
    sampled: np.ndarray | None,
    team: Team,
) -> tuple[Bins, list[BinnedColumn]]:
    matrices = [part.sparse() for part in parts]
    matrix = matrices[0] if len(parts) == 1 else vstack(matrices, format="csc")
    del matrices
    if not matrix.has_sorted_indices:
        matrix = matrix.sorted_indices()
    n_rows, n_training_rows = matrix.shape[0], parts[0].n_rows
    n_sampled = n_training_rows if sampled is None else int(sampled.sum())
    all_rows, starts = matrix.indices.astype(np.int32, copy=False), matrix.indptr.tolist()
    alone, all_edges, columns = team.member(0), [], []
    for feature, n_bins in enumerate(n_levels.tolist()):
        span = slice(starts[feature], starts[feature + 1])
        rows, values, edges, zero_bin = all_rows[span], matrix.data[span], None, 0
        if n_bins < 0:
            count = len(rows) if len(parts) == 1 else int(rows.searchsorted(n_training_rows))
            sample = table = Columns((values[:count],), count)
            if sampled is not None:
                sample = Columns((values[:count],), count, sampled[rows[:count]].nonzero()[0])
            zeros = (n_training_rows - count, n_sampled - sample.n_rows)
            (edges,) = find_edges(table, sample, (0,), max_bins, alone, *zeros)
            n_bins, zero_bin = len(edges) + 1, int(edges.searchsorted(0.0))
        codes = np.empty(len(rows), np.min_scalar_type(n_bins))
        assign_bins(Columns((values,), len(rows)), (edges,), (n_bins,), (codes,), alone)
        all_edges.append(edges)
        columns.append(_store_sparse(BinnedColumn(codes, zero_bin, rows), n_rows))
    return _bins_from(all_edges, n_levels), columns


def _store_sparse(column: BinnedColumn, n_rows: int) -> BinnedColumn:
    if len(column.codes) <= _SPARSE_SHARE * n_rows:
        return column
    return BinnedColumn(column.spread(n_rows), column.common)
