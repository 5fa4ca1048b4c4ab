"""The rows that a booster learns from, binned once however often they are boosted."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from boostcore._common.thread_pool import ThreadPool
from boostcore._hist.layout import Layout
from boostcore.communicator import Communicator
from boostcore.data.binning.binned import BinnedTable
from boostcore.data.binning.feature_groups import FeatureGroup, arrange_feature_groups
from boostcore.data.selection import Selection
from boostcore.data.table import Table
from boostcore.training.boosting.derived_plan import DerivedFeatures, DerivedPlan
from boostcore.training.weights import relative_weights, weighted_rows


@dataclass(frozen=True)
class Examples:
    """This process's rows of positive weight, with a row of `targets` for each target column.

    `all_targets` has those of the rows of weight 0 as well.
    """

    rows: Selection
    targets: np.ndarray
    weights: np.ndarray | None
    communicator: Communicator
    all_targets: np.ndarray

    @classmethod
    def of(
        cls,
        table: Table,
        targets: np.ndarray,
        weights: np.ndarray | None,
        communicator: Communicator,
    ) -> Self:
        """Leave out the rows of weight 0, so that they can affect nothing."""
        rows = weighted_rows(weights)
        kept = targets = np.ascontiguousarray(np.atleast_2d(targets.T), dtype=np.float64)
        if rows is not None and weights is not None:
            kept, weights = targets.take(rows, axis=1), weights[rows]
        weights = relative_weights(weights, communicator)
        return cls(Selection(table, rows), kept, weights, communicator, targets)

    def by_target(self) -> list[Self]:
        """Return the examples of each target column alone."""
        return [replace(self, targets=column[None]) for column in self.targets]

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
    """This process's training rows and then its validation rows, with targets and weights for both.

    Its own counts of rows are those of all processes.
    """

    table: BinnedTable
    groups: list[FeatureGroup]
    usable: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None
    plan: DerivedPlan | None = None
    derived: DerivedFeatures | None = None

    @classmethod
    def of(
        cls, table: BinnedTable, parts: list[Examples], min_rows: int, pool: ThreadPool, lean: bool
    ) -> Self:
        """Features that cannot give a leaf `min_rows` rows are left out."""
        usable = table.usable_features(min_rows)
        groups = arrange_feature_groups(table, usable, pool, lean)
        targets = parts[0].targets if len(parts) == 1 else np.hstack([p.targets for p in parts])
        return cls(table, groups, usable, targets, joined_weights(parts))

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
        return Layout(self.table, self.groups)

    def without(self, features: list[int]) -> Self:
        """Keep trees from splitting on some features."""
        usable = self.usable.copy()
        usable[features] = False
        groups = [group for group in self.groups if usable[list(group.sources)].any()]
        return replace(self, groups=groups, usable=usable)

    def only(self, usable: np.ndarray, pool: ThreadPool) -> Self:
        """Lay out a few of the features anew, so that trees spend no time on the others."""
        return replace(self, groups=arrange_feature_groups(self.table, usable, pool), usable=usable)

    def with_features(self, added: np.ndarray, pool: ThreadPool) -> Self:
        """Lay out further features, beside those that are usable.

        In a lean table, their columns then lie in the new groups, whose narrower rows are routed
        faster.
        """
        table = replace(self.table, columns=list(self.table.columns))
        is_lean = not all(table.columns[j].codes.flags.c_contiguous for j in np.flatnonzero(added))
        groups = self.groups + arrange_feature_groups(table, added, pool, is_lean)
        return replace(self, table=table, groups=groups, usable=self.usable | added)

    def with_derived(
        self, roles: np.ndarray | None, start: np.ndarray | None, pool: ThreadPool
    ) -> Self:
        """Add any features of `plan`, as `DerivedPlan.compute` gives them."""
        if self.plan is None:
            return self
        kept = self.without(self.plan.unsplit)
        if not self.plan.n_features:
            return kept
        derived = self.plan.compute(self.table, roles, start, pool)
        table, added = self.table.beside(derived.table), derived.table.usable_features()
        if self.plan.may_leak:
            added = np.zeros_like(added)
        usable = np.append(kept.usable, np.zeros_like(added))
        wider = replace(kept, table=table, usable=usable, derived=derived)
        return wider.with_features(np.append(np.zeros_like(kept.usable), added), pool)
