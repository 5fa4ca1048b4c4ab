"""A table as small integers: the bin of every value."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csc_array

from boostcore._table.binning import count_codes, find_common_bin
from boostcore.communicator import Communicator
from boostcore.data.binning.bins import Bins

# A column is kept sparse if at most this share of its rows are outside its commonest bin.
_SPARSE_SHARE = 1 / 12
# A few such columns of a dense table are summed faster by sharing bytes with others.
_MIN_SPARSE_COLUMNS = 64
_ROWS_TO_FIND_THE_COMMON_BIN = 1024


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
        return int(self.rows.searchsorted(n_rows)) if len(self.rows) else 0


# Stands for any sparse column with too few values to fill a leaf.
_EMPTY_COLUMN = BinnedColumn(np.empty(0, np.uint8), 0, np.empty(0, np.int32))


@dataclass(frozen=True)
class BinnedTable:
    """This process's training rows, followed by any rows that are only for validation.

    Its first row is number `first_row` among the training rows of all processes. They agree on each
    column's common bin, and on whether the column is sparse.
    """

    bins: Bins
    columns: list[BinnedColumn]
    n_rows: int
    n_training_rows: int
    communicator: Communicator
    first_row: int
    n_all_rows: int
    n_all_training_rows: int

    @classmethod
    def outline(
        cls, bins: Bins, n_rows: int, n_training_rows: int, communicator: Communicator
    ) -> Self:
        """Return a table that has no columns yet."""
        first_row, n_training = communicator.place(n_training_rows)
        n_all_rows = communicator.sum(n_rows)
        return cls(
            bins, [], n_rows, n_training_rows, communicator, first_row, n_all_rows, n_training
        )

    def with_dense(self, codes: list[np.ndarray]) -> Self:
        """Take every row's bin in each column."""
        commons, shares = zip(*self._common_bins(codes, self.bins.counts), strict=True)
        columns = list(map(BinnedColumn, codes, commons))
        sparse = np.flatnonzero(np.array(shares) >= 1 - _SPARSE_SHARE)
        for feature in sparse if len(sparse) >= _MIN_SPARSE_COLUMNS else ():
            rows = np.flatnonzero(codes[feature] != commons[feature]).astype(np.int32)
            columns[feature] = BinnedColumn(codes[feature][rows], commons[feature], rows)
        return replace(self, columns=columns)

    def with_sparse(self, codes: csc_array) -> Self:
        """Take the bins of a sparse table's stored values. The other cells hold 0."""
        rows, bounds = codes.indices.astype(np.int32, copy=False), codes.indptr.tolist()
        n_stored = self.communicator.sum(np.diff(bounds))
        is_dense, counts = n_stored > _SPARSE_SHARE * self.n_all_rows, self.bins.counts
        columns, spread = [_EMPTY_COLUMN] * len(counts), {}
        for j in np.flatnonzero(self.bins.are_binned).tolist():
            span, edges = slice(bounds[j], bounds[j + 1]), self.bins.edges[j]
            own, common = codes.data[span], 0 if edges is None else bisect_left(edges, 0)
            columns[j] = BinnedColumn(own, common, rows[span])
            if is_dense[j]:
                dtype = np.min_scalar_type(counts[j])
                spread[j] = columns[j].spread(self.n_rows).astype(dtype, copy=False)
            elif np.count_nonzero(uncommon := own != common) < len(own):
                columns[j] = BinnedColumn(own[uncommon], common, rows[span][uncommon])
        found = self._common_bins(list(spread.values()), [counts[j] for j in spread])
        for (j, own), (common, _) in zip(spread.items(), found, strict=True):
            columns[j] = BinnedColumn(own, common)
        return replace(self, columns=columns)

    def _common_bins(self, codes: list[np.ndarray], counts: list[int]) -> list[tuple[int, float]]:
        step = self.n_all_training_rows // _ROWS_TO_FIND_THE_COMMON_BIN | 1
        spaced = slice(-self.first_row % step, self.n_training_rows, step)
        samples = self.communicator.combine(
            [column[spaced] for column in codes],
            lambda *both: list(map(np.concatenate, zip(*both, strict=True))),
        )
        return list(map(find_common_bin, samples, counts))

    def dense_codes(self, feature: int) -> np.ndarray:
        """Return a feature's bin for every row."""
        return self.columns[feature].spread(self.n_rows)

    def count_training_rows(self, feature: int) -> np.ndarray:
        """Count all processes' training rows in each of a feature's bins."""
        column, n_stored = self.columns[feature], self.n_training_rows
        if column.rows is not None:
            n_stored = column.count_uncommon(self.n_training_rows)
        counts = count_codes(column.codes[:n_stored], self.bins.counts[feature])
        counts[column.common] += self.n_training_rows - n_stored
        return self.communicator.sum(counts)

    def beside(self, other: Self) -> Self:
        """Append the features of a table with the same rows."""
        return replace(self, bins=self.bins + other.bins, columns=self.columns + other.columns)

    def usable_features(self, min_rows: int = 1) -> np.ndarray:
        """Return a mask of the features with at least that many training rows off their mode."""
        counts, binned = np.zeros(len(self.columns), np.int64), np.flatnonzero(self.bins.are_binned)
        counts[binned] = [
            self.columns[j].count_uncommon(self.n_training_rows) for j in binned.tolist()
        ]
        return self.communicator.sum(counts) >= min_rows
