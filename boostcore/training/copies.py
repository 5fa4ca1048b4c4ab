"""Finding rows that are copies of each other, which a hold-out must not separate."""

import numpy as np

from boostcore.data.binning import BinnedTable

_LEAST_SHARE_OF_COPIES = 0.02
_LEAST_AGREEMENT = 0.9
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def find_copies(table: BinnedTable, targets: np.ndarray) -> np.ndarray | None:
    """Number the distinct training rows in order of appearance, if many are copied; else None.

    Rows count as copies if they share their targets and are alike far more often than the
    columns' frequencies explain. New rows will repeat the likenesses that chance does explain.
    """
    n_rows = table.n_training_rows
    prints = np.zeros(table.n_rows, np.uint64)
    for feature, column in enumerate(table.columns):
        rows = slice(None) if column.rows is None else column.rows
        # Only a column's uncommon rows change, which is all that a sparse one stores.
        change = (column.codes.astype(np.uint64) - np.uint64(column.common)) * _MULTIPLIER
        prints[rows] += change * np.uint64(pow(int(_MULTIPLIER), 2 * feature + 1, 2**64))
    if (
        n_rows - np.count_nonzero(np.diff(np.sort(prints[:n_rows])))
        < _LEAST_SHARE_OF_COPIES * n_rows
    ):
        return None
    _, firsts, inverse = np.unique(prints[:n_rows], return_index=True, return_inverse=True)
    originals, n_copies = firsts[inverse], n_rows - len(firsts)
    n_differing = np.count_nonzero((targets[:, :n_rows] != targets[:, originals]).any(axis=0))
    if n_differing > (1 - _LEAST_AGREEMENT) * n_copies or 10 * _chance_pairs(table) > n_copies:
        return None
    return np.unique(originals, return_inverse=True)[1]


def _chance_pairs(table: BinnedTable) -> float:
    """How many pairs of equal training rows independent columns would make."""
    n_rows = table.n_training_rows
    pairs = n_rows * n_rows / 2
    for feature in range(len(table.columns)):
        counts = np.bincount(table.dense_codes(feature)[:n_rows])
        pairs *= float(((counts / n_rows) ** 2).sum())
        if pairs < 1:
            break
    return pairs
