"""Target statistics of categorical columns, which no training row sees its own target in."""

from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np

from boostcore._loss import HELD_OUT
from boostcore._sampling import hash_rows
from boostcore._team import Team
from boostcore.data.binning import BinnedTable, Selection, bin_table
from boostcore.data.table import Table
from boostcore.model.statistics import LevelStatistics

_N_FOLDS = 5
# A level's mean is shrunk as if this many average rows were added to it.
PRIOR_ROWS = 5.0
# Columns with fewer levels are learned as well from splits alone.
_LEAST_LEVELS = 12
_LEAST_LEVELS_IN_A_PAIR = 30
_LEAST_ROWS_PER_KEY = 1.05
_MOST_TARGETS = 4
# The means are noisy, so finer bins would only give splits more noise to choose from.
_BINS = 63
_MOST_FEATURES = 80
# A pair can have a key for every row, so large tables get fewer pairs.
_MOST_PAIRED_ROWS = 8_000_000


@dataclass(frozen=True)
class _Group:
    columns: tuple[int, int]
    keys: np.ndarray
    key_of_row: np.ndarray


@dataclass(frozen=True)
class StatisticsPlan:
    """Which statistics a table gets. `targets` are centred and scaled anew for each use."""

    groups: list[_Group]
    targets: np.ndarray
    folds: np.ndarray

    @classmethod
    def choose(
        cls, table: BinnedTable, targets: np.ndarray, units: np.ndarray | None, seed: int
    ) -> Self | None:
        """Plan for the columns with the most levels. Rows of one of `units` share a fold."""
        n_rows, targets = table.n_training_rows, targets[:_MOST_TARGETS]
        groups = _choose_groups(table, _MOST_FEATURES // (len(targets) + 1))
        if not groups:
            return None
        folds = (hash_rows(seed + 1, table.n_rows) % _N_FOLDS).astype(np.uint8)
        if units is not None:
            folds[:n_rows] = folds[units]
        return cls(groups, targets, folds)

    @property
    def n_features(self) -> int:
        return len(self.groups) * (len(self.targets) + 1)

    def compute(
        self, table: BinnedTable, weights: np.ndarray | None, roles: np.ndarray | None, team: Team
    ) -> tuple[LevelStatistics, BinnedTable]:
        """Return the statistics of the training rows, and the derived features in bins.

        A training row gets the means of the other folds, and any other row those of all folds.
        """
        trains = np.ones(table.n_rows, bool) if roles is None else roles < HELD_OUT
        weights = trains.astype(np.float64) if weights is None else trains * weights.astype(float)
        excess = self.targets - np.average(self.targets, axis=1, weights=weights)[:, None]
        excess *= weights / np.maximum(abs(excess[:, trains]).max(axis=1), 1e-300)[:, None]
        folds = np.where(trains, self.folds, _N_FOLDS)
        derived = np.empty((len(self.groups), len(excess) + 1, table.n_rows), np.float32)
        found: dict[int, tuple[np.ndarray, np.ndarray]] = {}

        def summarise(index: int, worker: int) -> None:
            found[index] = _summarise(self.groups[index], excess, weights, folds, derived[index])

        team.each(summarise, len(self.groups))
        keys, values = zip(*(found[index] for index in range(len(found))), strict=True)
        statistics = LevelStatistics(
            np.array([group.columns for group in self.groups], np.int32),
            np.cumsum([0, *map(len, keys)]),
            np.concatenate(keys),
            np.concatenate(values),
        )
        return statistics, _bin(derived.reshape(-1, table.n_rows).T, table.n_training_rows, team)


def class_indicators(labels: np.ndarray, n_training_rows: int) -> np.ndarray:
    """Return 0 and 1 for the commonest classes, in an order that renaming them cannot change."""
    classes, firsts, counts = np.unique(labels[:n_training_rows], True, return_counts=True)
    chosen = classes[np.lexsort((firsts, -counts))][: 1 if len(classes) == 2 else _MOST_TARGETS]
    return (labels == chosen[:, None]).astype(np.float64)


def _choose_groups(table: BinnedTable, most: int) -> list[_Group]:
    n_rows = table.n_training_rows

    def count_keys(codes: np.ndarray) -> int:
        """Count the distinct training codes, or return 0 if nearly every row has its own."""
        count = int(np.count_nonzero(np.bincount(codes[:n_rows])))
        return count if count * _LEAST_ROWS_PER_KEY <= n_rows else 0

    categorical = [column for column, edges in enumerate(table.bins.edges) if edges is None]
    sizes = {column: count_keys(table.dense_codes(column)) for column in categorical}
    by_size = sorted(categorical, key=lambda column: -sizes[column])
    singles = [column for column in by_size if sizes[column] >= _LEAST_LEVELS][:most]
    pairs = sorted(
        combinations([column for column in singles if sizes[column] >= _LEAST_LEVELS_IN_A_PAIR], 2),
        key=lambda pair: -sizes[pair[0]] * sizes[pair[1]],
    )[: min(most - len(singles), _MOST_PAIRED_ROWS // n_rows)]
    groups = (_group(table, both) for both in [*zip(singles, singles, strict=True), *pairs])
    return [group for group in groups if count_keys(group.key_of_row)]


def _group(table: BinnedTable, columns: tuple[int, int]) -> _Group:
    # Keys put missing values first, where bins put them last.
    first, second = (
        (table.dense_codes(column).astype(np.int64) + 1) % (table.bins.counts[column] + 1)
        for column in columns
    )
    if columns[0] == columns[1]:
        return _Group(columns, np.arange(first.max() + 1) * (2**32 + 1), first.astype(np.int32))
    keys, key_of_row = np.unique(first << 32 | second, return_inverse=True)
    return _Group(columns, keys, key_of_row.astype(np.int32))


def _summarise(
    group: _Group, excess: np.ndarray, weights: np.ndarray, folds: np.ndarray, derived: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fill a group's `derived` features; return the keys that training rows have, and values."""
    cells = group.key_of_row.astype(np.intp) * (_N_FOLDS + 1) + folds

    def sum_outside_each_fold(values: np.ndarray) -> np.ndarray:
        sums = np.bincount(cells, values, len(group.keys) * (_N_FOLDS + 1)).reshape(
            -1, _N_FOLDS + 1
        )
        return sums.sum(axis=1, keepdims=True) - sums

    divisors = np.maximum(sum_outside_each_fold(weights), 0) + PRIOR_ROWS
    means = [sum_outside_each_fold(target) / divisors for target in excess]
    for feature, mean in zip(derived, means, strict=False):
        feature[:] = mean.take(cells)
    trains = folds < _N_FOLDS
    counts = np.bincount(group.key_of_row[trains], minlength=len(group.keys))
    # A new row is not among those counted, so a training row does not count itself either.
    derived[-1] = counts.take(group.key_of_row) - trains
    values = np.column_stack([*(mean[:, _N_FOLDS] for mean in means), counts]).astype(np.float32)
    return group.keys[counts > 0], values[counts > 0]


def _bin(features: np.ndarray, n_training_rows: int, team: Team) -> BinnedTable:
    blocks = [block for block in np.split(features, [n_training_rows]) if len(block)]
    parts = [Selection(Table(len(block), features.shape[1], block)) for block in blocks]
    return bin_table(parts, np.full(features.shape[1], -1), _BINS, team)
