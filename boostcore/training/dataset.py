"""The rows that a booster learns from, binned once however often they are boosted."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from boostcore._layout import Layout
from boostcore._team import Team
from boostcore.data.bands import Band, arrange_bands
from boostcore.data.binned import BinnedTable
from boostcore.data.selection import Selection
from boostcore.data.table import Table
from boostcore.model.statistics import LevelStatistics
from boostcore.peers import Peers
from boostcore.training.statistics import StatisticsPlan
from boostcore.training.weights import relative_weights, weighted_rows


@dataclass(frozen=True)
class Examples:
    """This peer's rows of positive weight, with a row of `targets` for each target column."""

    rows: Selection
    targets: np.ndarray
    weights: np.ndarray | None
    peers: Peers

    @classmethod
    def of(
        cls, table: Table, targets: np.ndarray, weights: np.ndarray | None, peers: Peers
    ) -> Self:
        """Leave out the rows of weight 0, so that they can affect nothing."""
        rows = weighted_rows(weights)
        if rows is not None and weights is not None:
            targets, weights = targets[rows], weights[rows]
        targets = np.ascontiguousarray(np.atleast_2d(targets.T), dtype=np.float64)
        return cls(Selection(table, rows), targets, relative_weights(weights, peers), peers)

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
    """This peer's training rows and then its validation rows, with targets and weights for both.

    Its own counts of rows are those of all peers.
    """

    table: BinnedTable
    bands: list[Band]
    usable: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None
    plan: StatisticsPlan | None = None
    statistics: LevelStatistics | None = None

    @classmethod
    def of(
        cls, table: BinnedTable, parts: list[Examples], least_rows: int, team: Team, lean: bool
    ) -> Self:
        """Features that cannot give a leaf `least_rows` rows are left out."""
        usable = table.usable_features(least_rows)
        bands = arrange_bands(table, usable, team, lean)
        targets = parts[0].targets if len(parts) == 1 else np.hstack([p.targets for p in parts])
        return cls(table, bands, usable, targets, joined_weights(parts))

    @property
    def n_rows(self) -> int:
        return self.table.n_all_rows

    @property
    def n_training_rows(self) -> int:
        return self.table.n_all_training_rows

    @property
    def has_validation(self) -> bool:
        return self.n_rows > self.n_training_rows

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.table, self.bands)

    def with_statistics(self, roles: np.ndarray | None, team: Team) -> Self:
        """Add any features of `plan`, as the training rows among `roles` give them."""
        if self.plan is None or not self.plan.groups:
            return self
        statistics, derived = self.plan.compute(self.table, self.weights, roles, team)
        table, added = self.table.beside(derived), derived.usable_features()
        bands = self.bands + arrange_bands(table, np.append(self.usable & False, added), team)
        usable = np.append(self.usable, added)
        return replace(self, table=table, bands=bands, usable=usable, statistics=statistics)
