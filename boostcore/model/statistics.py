"""Numeric features that a model derives from categorical columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array, hstack

from boostcore._columns import Columns
from boostcore._statistics import look_up
from boostcore.data.table import Table


@dataclass(frozen=True, eq=False)
class LevelStatistics:
    """For some categorical columns and pairs of them, a row of numbers for each known level.

    The numbers are an ensemble's features after the table's own: `width` for each group in turn.
    They are 0 for a level, or a pair of levels, that has no key.

    Attributes
    ----------
    groups : int32 array of shape (n_groups, 2)
        The two columns of each group. A single column is named twice.
    starts : int64 array, one per group and one more
        Where each group's keys start. Every group has some.
    keys : int64 array
        Ascending in each group: `(first + 1) * 2**32 + second + 1` for level codes, or -1 if
        missing, in the two columns.
    values : float32 array of shape (n_keys, width)
        How far the level's mean of each target lies above the overall mean, and last its rows.
    """

    groups: np.ndarray
    starts: np.ndarray
    keys: np.ndarray
    values: np.ndarray

    @property
    def width(self) -> int:
        return self.values.shape[1]

    @property
    def n_features(self) -> int:
        return len(self.groups) * self.width

    def extend(self, table: Table) -> Table:
        """Append the derived features to a table."""
        values, n_rows = table.values, table.n_rows
        if isinstance(values, np.ndarray | tuple):
            own = values if isinstance(values, tuple) else tuple(values.T)
            values = (*own, *look_up(self, Columns(values, n_rows)))
        else:
            used, places = np.unique(self.groups, return_inverse=True)
            narrowed = replace(self, groups=places.astype(np.int32).reshape(-1, 2))
            derived = look_up(narrowed, Columns(values[:, used].toarray(), n_rows))
            values = hstack([values, csr_array(derived.T)], format="csr")
        return Table(n_rows, table.n_columns + self.n_features, values)

    def players(self, n_columns: int) -> np.ndarray:
        """Number who is credited with each feature: its column, or after those its pair."""
        is_pair = self.groups[:, 0] != self.groups[:, 1]
        by_group = np.where(is_pair, n_columns + is_pair.cumsum() - 1, self.groups[:, 0])
        return np.concatenate([np.arange(n_columns), by_group.repeat(self.width)])

    def credit_columns(self, by_player: np.ndarray, axis: int) -> np.ndarray:
        """Give half of each pair's amount to either of its columns."""
        pairs = self.groups[self.groups[:, 0] != self.groups[:, 1]]
        n_columns = by_player.shape[axis] - len(pairs)
        by_column, by_pair = np.split(np.moveaxis(by_player, axis, 0).copy(), [n_columns])
        for columns, amounts in zip(pairs, by_pair, strict=True):
            by_column[columns] += amounts / 2
        return np.ascontiguousarray(np.moveaxis(by_column, 0, axis))

    def labels(self, columns: Sequence[str]) -> list[str]:
        """Name the derived features, given the names of the table's columns."""
        kinds = ["mean"] if self.width == 2 else [f"mean {k}" for k in range(self.width - 1)]
        subjects = (
            " × ".join(str(columns[j]) for j in dict.fromkeys(group))
            for group in self.groups.tolist()
        )
        return [f"{kind}({subject})" for subject in subjects for kind in (*kinds, "rows")]
