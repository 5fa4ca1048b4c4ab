"""Putting a table's values into their bins."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy.sparse import csc_array, vstack

from boostcore._common.thread_pool import ThreadPool
from boostcore._table.binning import assign_bins, assign_stored_bins
from boostcore._table.columns import Columns
from boostcore.data.binning.binned import BinnedTable
from boostcore.data.binning.bins import (
    Bins,
    Digest,
    bins_from_digests,
    learn_dense_bins,
    learn_sparse_bins,
    sampled_rows,
)
from boostcore.data.selection import Selection

_DENSIFIED_CELLS = 1 << 22


def bin_table(
    parts: Sequence[Selection],
    n_categories: np.ndarray,
    max_bins: int,
    pool: ThreadPool,
    min_rows: int = 1,
) -> BinnedTable:
    """Learn bins from the first part, and bin the rows of all parts.

    A numeric sparse column with fewer than `min_rows` training values is taken as all 0.
    """
    training, communicator = parts[0], pool.communicator
    matrices = [part.sparse() for part in parts if training.is_sparse]
    if communicator.size > 1:
        sampled = sampled_rows(training.n_rows, *communicator.place(training.n_rows), max_bins)
        digests = communicator.gather(Digest.of(training, sampled, max_bins, pool))
        bins = bins_from_digests(digests, n_categories, max_bins)
    elif training.is_sparse:
        bins = learn_sparse_bins(matrices[0], n_categories, max_bins, min_rows, pool)
    else:
        bins = learn_dense_bins(training, n_categories, max_bins, pool)
    table = BinnedTable.outline(
        bins, sum(part.n_rows for part in parts), training.n_rows, communicator
    )
    if training.is_sparse:
        return table.with_sparse(sparse_codes(stack(matrices), bins, pool))
    return table.with_dense(dense_codes(parts, bins, pool))


def dense_codes(parts: Sequence[Selection], bins: Bins, pool: ThreadPool) -> list[np.ndarray]:
    """Return each column's bins for the rows of all parts."""
    # One allocation is large enough for huge pages, where one per column may not be.
    n_rows = sum(part.n_rows for part in parts)
    byte_columns = iter(np.empty((sum(count < 256 for count in bins.counts), n_rows), np.uint8))
    codes = [
        next(byte_columns) if count < 256 else np.empty(n_rows, np.min_scalar_type(count))
        for count in bins.counts
    ]
    write_codes(parts, bins, codes, pool)
    return codes


def write_codes(
    parts: Iterable[Selection], bins: Bins, codes: list[np.ndarray], pool: ThreadPool
) -> None:
    """Fill each column's `codes`, which must have room for the rows of all parts."""
    start = 0
    for piece in (piece for part in parts for piece in _dense_pieces(part)):
        assign_bins(piece, bins.edges, bins.counts, [column[start:] for column in codes], pool)
        start += piece.n_rows


def _dense_pieces(part: Selection) -> Iterator[Columns]:
    if not part.is_sparse:
        yield part.columns()
        return
    matrix, step = part.sparse().tocsr(), _DENSIFIED_CELLS // part.table.n_columns + 1
    for start in range(0, part.n_rows, step):
        block = matrix[start : start + step].toarray()
        yield Columns(block, len(block))


def sparse_codes(matrix: csc_array, bins: Bins, pool: ThreadPool) -> csc_array:
    """Return a matrix that stores the bin of each stored value."""
    bounds, features = matrix.indptr.astype(np.int64), np.flatnonzero(bins.are_binned)
    codes = np.zeros(matrix.nnz, np.min_scalar_type(max(bins.counts)))
    assign_stored_bins(
        Columns((matrix.data,), matrix.nnz),
        bounds[features],
        bounds[features + 1],
        [bins.edges[feature] for feature in features.tolist()],
        [bins.counts[feature] for feature in features.tolist()],
        codes,
        pool,
    )
    return csc_array((codes, matrix.indices, matrix.indptr), matrix.shape)


def stack(matrices: Sequence[csc_array]) -> csc_array:
    matrix = matrices[0] if len(matrices) == 1 else vstack(matrices, format="csc")
    return matrix if matrix.has_sorted_indices else matrix.sorted_indices()
