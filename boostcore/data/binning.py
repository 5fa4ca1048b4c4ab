"""A table as small integers: the bin of every value."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array, issparse, vstack

from boostcore._binning import assign_bins, assign_stored_bins, find_common_bin
from boostcore._columns import Columns
from boostcore._edges import find_edges, find_stored_edges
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
    """The bins of all rows or, if `rows` is given, of just those outside bin `common`."""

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

    def count_uncommon(self, n_rows: int) -> int:
        """Count those of the first `n_rows` rows that are not in the common bin."""
        if self.rows is None:
            return int(np.count_nonzero(self.codes[:n_rows] != self.common))
        return int(self.rows.searchsorted(n_rows))


# Stands for any sparse column with too few values to fill a leaf.
_EMPTY_COLUMN = BinnedColumn(np.empty(0, np.uint8), 0, np.empty(0, np.int32))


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

    def usable_features(self, least_rows: int = 1) -> np.ndarray:
        """Return a mask of the features with at least that many training rows off their mode."""
        n_rows = self.n_training_rows
        return np.array(
            [
                column is not _EMPTY_COLUMN and column.count_uncommon(n_rows) >= least_rows
                for column in self.columns
            ]
        )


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
    parts: Sequence[Selection], n_levels: np.ndarray, max_bins: int, team: Team, least_rows: int = 1
) -> BinnedTable:
    """Learn bins from the first part, and bin the rows of all parts.

    A numeric sparse column with fewer than `least_rows` training values is taken as all 0.
    """
    n_training_rows = parts[0].n_rows
    share = max(_SAMPLE_ROWS, _LEAST_SAMPLE_ROWS_PER_BIN * max_bins) / n_training_rows
    sampled = hash_rows(0, n_training_rows) < int(share * 2**32) if share < 1 else None
    if issparse(parts[0].table.values):
        sampled = np.ones(n_training_rows, bool) if sampled is None else sampled
        bins, columns = _bin_sparse(_stack(parts), n_levels, max_bins, sampled, least_rows, team)
    else:
        bins, columns = _bin_dense(parts, n_levels, max_bins, sampled, team)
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
    return bins, _store_dense(codes, bins, parts[0].n_rows)


def _dense_pieces(part: Selection) -> Iterator[Columns]:
    if not issparse(part.table.values):
        yield part.columns()
        return
    matrix, step = part.sparse().tocsr(), _DENSIFIED_CELLS // part.table.n_columns + 1
    for start in range(0, part.n_rows, step):
        block = matrix[start : start + step].toarray()
        yield Columns(block, len(block))


def _store_dense(codes: list[np.ndarray], bins: Bins, n_training_rows: int) -> list[BinnedColumn]:
    training = [column[:n_training_rows] for column in codes]
    commons, shares = zip(*map(find_common_bin, training, bins.counts), strict=True)
    columns = list(map(BinnedColumn, codes, commons))
    sparse = np.flatnonzero(np.array(shares) >= 1 - _SPARSE_SHARE)
    for feature in sparse if len(sparse) >= _LEAST_SPARSE_COLUMNS else ():
        rows = np.flatnonzero(codes[feature] != commons[feature]).astype(np.int32)
        columns[feature] = BinnedColumn(codes[feature][rows], commons[feature], rows)
    return columns


def _stack(parts: Sequence[Selection]) -> csc_array:
    matrices = [part.sparse() for part in parts]
    matrix = matrices[0] if len(parts) == 1 else vstack(matrices, format="csc")
    return matrix if matrix.has_sorted_indices else matrix.sorted_indices()


def _bin_sparse(
    matrix: csc_array,
    n_levels: np.ndarray,
    max_bins: int,
    sampled: np.ndarray,
    least_rows: int,
    team: Team,
) -> tuple[Bins, list[BinnedColumn]]:
    """`sampled` has an entry for each training row, and any other rows come after those."""
    rows, bounds = matrix.indices.astype(np.int32, copy=False), matrix.indptr.astype(np.int64)
    starts, stops, stored = bounds[:-1], bounds[1:], Columns((matrix.data,), len(rows))
    n_training = stops - starts
    if matrix.shape[0] > len(sampled):
        n_training = np.diff(np.flatnonzero(rows < len(sampled)).searchsorted(bounds))
    numeric = np.flatnonzero((n_levels < 0) & (n_training >= least_rows))
    spans = starts[numeric], (starts + n_training)[numeric]
    found = find_stored_edges(stored, rows, *spans, sampled.view(np.uint8), max_bins, team)
    edges: list[np.ndarray | None] = [np.empty(0)] * len(n_levels)
    for feature, cuts in zip(numeric.tolist(), found, strict=True):
        edges[feature] = cuts
    for feature in np.flatnonzero(n_levels >= 0).tolist():
        edges[feature] = None
    bins = _bins_from(edges, n_levels)

    kept = np.flatnonzero((n_levels >= 0) | (n_training >= least_rows)).tolist()
    codes = np.empty(len(rows), np.min_scalar_type(max(bins.counts)))
    own_bins = [edges[feature] for feature in kept], [bins.counts[feature] for feature in kept]
    zero_bins = assign_stored_bins(stored, starts[kept], stops[kept], *own_bins, codes, team)
    columns = [_EMPTY_COLUMN] * len(n_levels)
    for feature, zero_bin in zip(kept, zero_bins, strict=True):
        span = slice(starts[feature], stops[feature])
        column = BinnedColumn(codes[span], zero_bin, rows[span])
        columns[feature] = _store_sparse(
            column, bins.counts[feature], matrix.shape[0], len(sampled)
        )
    return bins, columns


def _store_sparse(
    column: BinnedColumn, n_bins: int, n_rows: int, n_training_rows: int
) -> BinnedColumn:
    codes, common, rows = column
    assert rows is not None
    if len(codes) > _SPARSE_SHARE * n_rows:
        codes = column.spread(n_rows).astype(np.min_scalar_type(n_bins), copy=False)
        return BinnedColumn(codes, find_common_bin(codes[:n_training_rows], n_bins)[0])
    uncommon = codes != common
    return column if uncommon.all() else BinnedColumn(codes[uncommon], common, rows[uncommon])
