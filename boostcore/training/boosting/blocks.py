"""Cutting rows in order into blocks, for folds that keep neighbours together."""

import numpy as np

from boostcore._common.sampling import hash_rows
from boostcore.data.binning.binned import BinnedTable
from boostcore.training.boosting.folds import N_FOLDS, Folds

_ROWS_FOR_SHORT_BLOCKS = 2000
_MAX_FEATURES_FOR_EDGES = 100


def blocks_by_time(table: BinnedTable, feature: int) -> Folds:
    """Cut the rows into blocks of time with about equally many, whatever their order.

    Rows without a time go to random blocks, since they would otherwise pass for the latest.
    """
    counts = table.count_training_rows(feature)[:-1]
    n_blocks = _count_blocks(table.n_all_training_rows)
    block_of_bin = (counts.cumsum() - counts) * n_blocks // (counts.sum() + 1)
    block_of_bin = np.unique(block_of_bin, return_inverse=True)[1]
    codes = table.dense_codes(feature)[: table.n_training_rows]
    blocks, is_missing = block_of_bin.take(codes, mode="clip"), codes == len(counts)
    if is_missing.any():
        draws = hash_rows(0, len(codes), table.first_row)[is_missing]
        blocks[is_missing] = draws % (block_of_bin[-1] + 1)
    return Folds.of_blocks("time", blocks, table.communicator)


def blocks_by_position(table: BinnedTable, usable: np.ndarray) -> Folds:
    """Cut the rows into runs of about equal length, where neighbours are least alike.

    An entity whose rows lay in two blocks would give its own targets away.
    """
    n_rows, communicator = table.n_all_training_rows, table.communicator
    n_blocks = _count_blocks(n_rows)
    rows = np.arange(table.n_training_rows) + table.first_row
    # Each row may become the start of the block whose even start is nearest.
    nearest = (2 * rows * n_blocks + n_rows) // (2 * n_rows)
    distances = abs(rows - nearest * n_rows // n_blocks)
    # The row whose features change most wins, and among equals the nearest.
    scores = _changes(table, usable) * n_rows - distances
    best, starts = np.full(n_blocks + 1, -n_rows), np.full(n_blocks + 1, n_rows)
    np.maximum.at(best, nearest, scores)
    is_best = scores == communicator.greatest(best)[nearest]
    np.minimum.at(starts, nearest[is_best], rows[is_best])
    blocks = np.searchsorted(communicator.least(starts)[1:-1], rows, "right")
    return Folds.of_blocks("blocks", blocks, communicator)


def steps_of(codes: np.ndarray, table: BinnedTable) -> np.ndarray:
    """Return how each of this process's codes differs from the one before it in the whole table."""
    communicator, codes = table.communicator, codes.astype(np.int32)
    earlier = np.concatenate([codes[:1], *communicator.gather(codes[-1:])[: communicator.rank]])
    return np.diff(codes, prepend=earlier[-1:] if len(codes) else earlier[:0])


def _count_blocks(n_rows: int) -> int:
    """Several blocks let each fold span all the rows, but neighbours leak across every edge."""
    return min(N_FOLDS * (2 if n_rows < _ROWS_FOR_SHORT_BLOCKS else 4), n_rows)


def _changes(table: BinnedTable, usable: np.ndarray) -> np.ndarray:
    """Count in bits how surprising it is that these features change from the row before.

    An entity's attributes change seldom, and all at once.
    """
    bits = np.zeros(table.n_training_rows, np.int64)
    for feature in np.flatnonzero(usable)[:_MAX_FEATURES_FOR_EDGES].tolist():
        changes = steps_of(table.dense_codes(feature)[: table.n_training_rows], table) != 0
        n_changes = int(table.communicator.sum(np.count_nonzero(changes)))
        bits += changes * ((table.n_all_training_rows // max(n_changes, 1)).bit_length() - 1)
    return bits
