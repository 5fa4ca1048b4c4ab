"""The rows that a booster learns from, binned once however often they are boosted."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from boostcore._layout import Layout
from boostcore._team import Team
from boostcore.data.bands import arrange_bands
from boostcore.data.binning import BinnedTable, Selection, bin_table
from boostcore.data.table import Table
from boostcore.model.statistics import LevelStatistics
from boostcore.training.statistics import StatisticsPlan
from boostcore.training.weights import relative_weights, weighted_rows

MOST_ROWS = 2**31 - 1


@dataclass(frozen=True)
class Examples:
    """Rows of positive weight, with a row of `targets` for each target column."""

    rows: Selection
    targets: np.ndarray
    weights: np.ndarray | None

    @classmethod
    def of(cls, table: Table, targets: np.ndarray, weights: np.ndarray | None) -> Self:
        """Leave out the rows of weight 0, so that they can affect nothing."""
        if table.n_rows > MOST_ROWS:
            raise ValueError(f"X has {table.n_rows:,} rows; the limit is {MOST_ROWS:,}.")
        rows = weighted_rows(weights)
        if rows is not None and weights is not None:
            targets, weights = targets[rows], weights[rows]
        targets = np.ascontiguousarray(np.atleast_2d(targets.T), dtype=np.float64)
        return cls(Selection(table, rows), targets, relative_weights(weights))

    def select(self, values: np.ndarray) -> np.ndarray:
        """Keep the examples' entries of an array with one for each row of the table."""
        return values if self.rows.rows is None else values[self.rows.rows]


def joined_weights(parts: list[Examples]) -> np.ndarray | None:
    if all(part.weights is None for part in parts):
        return None
    each = [np.ones(part.rows.n_rows) if part.weights is None else part.weights for part in parts]
    return np.concatenate(each, dtype=np.float32)


@dataclass(frozen=True)
class Dataset:
    """Training rows followed by validation rows, with targets and weights for both."""

    table: BinnedTable
    layout: Layout
    usable: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None
    plan: StatisticsPlan | None = None
    statistics: LevelStatistics | None = None

    @classmethod
    def prepare(
        cls, parts: list[Examples], n_levels: np.ndarray, max_bins: int, least_rows: int, team: Team
    ) -> Self:
        """Bin the parts. Features that cannot give a leaf `least_rows` rows are left out."""
        table = bin_table([part.rows for part in parts], n_levels, max_bins, team, least_rows)
        usable = table.usable_features(least_rows)
        layout = Layout(table, arrange_bands(table, usable, team))
        targets = parts[0].targets if len(parts) == 1 else np.hstack([p.targets for p in parts])
        return cls(table, layout, usable, targets, joined_weights(parts))

    def with_statistics(self, roles: np.ndarray | None, team: Team) -> Self:
        """Add any features of `plan`, as the training rows among `roles` give them."""
        if self.plan is None:
            return self
        statistics, derived = self.plan.compute(self.table, self.weights, roles, team)
        table = self.table.beside(derived)
        usable = np.concatenate([self.usable, derived.usable_features()])
        layout = Layout(table, arrange_bands(table, usable, team))
        return replace(self, table=table, layout=layout, usable=usable, statistics=statistics)
