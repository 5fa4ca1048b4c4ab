"""Target and count encodings, computed out of fold so that no row sees its own target.

The means are shrunk as in Micci-Barreca, "A preprocessing scheme for high-cardinality categorical
attributes in classification and prediction problems" (2001). Prokhorenkova et al., "CatBoost:
unbiased boosting with categorical features" (2018), call them target statistics, and show how a
row's own target misleads a booster.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from boostcore._common.thread_pool import ThreadPool
from boostcore.communicator import Communicator
from boostcore.data.binning.binned import BinnedTable
from boostcore.features.encodings import Encodings, identifier_codes
from boostcore.training.boosting.fold_targets import FoldTargets, outside, over_folds

# A category's mean is shrunk as if this many average rows were added to it.
PRIOR_ROWS = 5.0
# A numeric column's bins serve as its categories. More than this many are merged, into about half.
MAX_UNMERGED_BINS = 64

Pair = tuple[int, int]


@dataclass(frozen=True)
class Categories:
    """The categories of a column, which is then named twice, or of a cross of two columns.

    `keys` and `share` are as in `Encodings`. `codes` holds each row's position among the keys.
    """

    columns: Pair
    keys: np.ndarray
    codes: np.ndarray
    share: float = 0.5
    are_identifiers: bool = False

    @classmethod
    def of(cls, table: BinnedTable, columns: Pair) -> Self:
        first = category_codes(table, columns[0])
        if columns[0] == columns[1]:
            keys = np.arange(count_codes(table, columns[0])) * (2**32 + 1)
            return cls(columns, keys, first.astype(np.int32))
        keys = first << 32 | category_codes(table, columns[1])
        return cls(columns, *_number_keys(keys, table.communicator))

    @classmethod
    def of_identifiers(cls, column: int, numbers: np.ndarray, communicator: Communicator) -> Self:
        """Take each whole number of a numeric column as a category."""
        keys = (identifier_codes(numbers) + 1) * (2**32 + 1)
        return cls((column, column), *_number_keys(keys, communicator), are_identifiers=True)

    def count_rows(self, targets: FoldTargets) -> np.ndarray:
        """Return the training rows of each category in each fold."""
        return targets.sum_by_cell(targets.cells(self.codes), len(self.keys), targets.trains)


def _number_keys(keys: np.ndarray, communicator: Communicator) -> tuple[np.ndarray, np.ndarray]:
    """Return all processes' distinct keys, and the position of each of these among them."""
    own_keys, places = np.unique(keys, return_inverse=True)
    all_keys = communicator.combine(own_keys, np.union1d)
    return all_keys, all_keys.searchsorted(own_keys).astype(np.int32)[places]


def recurring_share(counts: np.ndarray) -> float:
    """From `Categories.count_rows`, the share of rows whose category is in another fold too."""
    return counts[outside(counts) > 0].sum() / counts.sum()


def _bins_per_category(table: BinnedTable, column: int) -> int:
    count = table.bins.counts[column]
    if table.bins.edges[column] is None or count <= MAX_UNMERGED_BINS:
        return 1
    return -(-2 * count // MAX_UNMERGED_BINS)


def count_codes(table: BinnedTable, column: int) -> int:
    """Return the number of values that `category_codes` can give."""
    return 1 + -(-table.bins.counts[column] // _bins_per_category(table, column))


def category_codes(table: BinnedTable, column: int) -> np.ndarray:
    """Number each row's category from 1, with 0 if it is missing, where bins put that last."""
    by_bin = np.arange(table.bins.counts[column]) // _bins_per_category(table, column) + 1
    return np.append(by_bin, 0).take(table.dense_codes(column))


def fit_encodings(
    table: BinnedTable,
    groups: list[Categories],
    targets: FoldTargets,
    ties_rows: bool,
    features: np.ndarray,
    pool: ThreadPool,
) -> Encodings:
    """Return the training rows' encodings, and fill a row of `features` for each of theirs.

    A training row gets the means of the other folds, and any other row those that are returned.
    """
    by_group = features.reshape(len(groups), -1, table.n_rows)
    found: dict[int, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}

    def encode(index: int, worker: int) -> None:
        found[index] = _encode(groups[index], targets, ties_rows, by_group[index])

    # Processes must take the groups in the same order.
    (pool if pool.communicator.size == 1 else pool.member(0)).each(encode, len(groups))
    keys, values, unknown = zip(*(found[index] for index in sorted(found)), strict=True)
    crossed = {j for group in groups if len(set(group.columns)) > 1 for j in group.columns}
    return Encodings(
        *targets.units,
        np.array([group.columns for group in groups], np.int32),
        np.cumsum([0, *map(len, keys)]),
        np.concatenate(keys),
        np.concatenate(values),
        np.array(unknown),
        np.array([group.share for group in groups]),
        np.array([group.are_identifiers for group in groups]),
        *_numeric_edges(table, sorted(crossed)),
    )


def _encode(
    group: Categories,
    targets: FoldTargets,
    ties_rows: bool,
    features: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fill a group's features. Return its known keys, their values, and an unknown key's."""
    cells, n_keys = targets.cells(group.codes), len(group.keys)
    weights = outside(targets.sum_by_cell(cells, n_keys, targets.weights))
    tables = [
        (outside(targets.sum_by_cell(cells, n_keys, excess)) - mean * weights)
        / (weights + PRIOR_ROWS)
        for excess, mean in zip(targets.excess, targets.means, strict=True)
    ]
    rows = targets.sum_by_cell(cells, n_keys, targets.trains)
    tables.append(_count_other_rows(rows, ties_rows))
    is_known, unknown = over_folds(rows) > 0, np.zeros(len(tables), np.float32)
    if group.columns[0] == group.columns[1]:
        # With no rows and the overall mean, an unknown category would look like the rarest ones.
        unknown[:] = [_median(by_cell[rows > 0], rows[rows > 0]) for by_cell in tables]
    for feature, by_cell, value in zip(features, tables, unknown, strict=True):
        by_cell[~is_known, -1] = value
        feature[:] = by_cell.take(cells)
    values = np.column_stack([by_cell[is_known, -1] for by_cell in tables]).astype(np.float32)
    return group.keys[is_known], values, unknown


def _count_other_rows(rows: np.ndarray, ties_rows: bool) -> np.ndarray:
    """A new row is not among those counted, so a training row does not count itself either."""
    counts = outside(rows)
    if ties_rows:
        # Nor does it count the rows that are tied to it. The other folds stand for all.
        n_folds = np.count_nonzero(rows.any(axis=0))
        counts[:, :-1] = counts[:, :-1] * n_folds // max(n_folds - 1, 1)
    else:
        counts[:, :-1] = np.maximum(over_folds(rows) - 1, 0)[:, None]
    return counts


def _median(values: np.ndarray, n_rows: np.ndarray) -> float:
    order = values.argsort(kind="stable")
    rows_so_far = n_rows[order].cumsum()
    return float(values[order[rows_so_far.searchsorted(rows_so_far[-1] / 2)]])


def _numeric_edges(table: BinnedTable, columns: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Return those of the columns that are numeric, and the edges between their categories."""
    found = {j: edges for j in columns if (edges := table.bins.edges[j]) is not None}
    padded = np.full((len(found), MAX_UNMERGED_BINS - 1), np.inf)
    for row, (column, edges) in zip(padded, found.items(), strict=True):
        step = _bins_per_category(table, column)
        row[: len(edges) // step] = edges[step - 1 :: step]
    return np.array(list(found), np.int32), padded
