"""Which derived columns a fit learns from the target, and computing them for given rows."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from boostcore._common.thread_pool import ThreadPool
from boostcore.data.binning.assignment import bin_table
from boostcore.data.binning.binned import BinnedTable
from boostcore.data.selection import Selection
from boostcore.data.table import Table
from boostcore.features.derived import DerivedColumns
from boostcore.training.boosting.fold_targets import TargetSource
from boostcore.training.boosting.target_encoding import Categories, fit_encodings
from boostcore.training.boosting.text_scoring import TextColumn

# The estimates are noisy, so finer bins would only give splits more noise to choose from.
_N_BINS = 63


class DerivedFeatures(NamedTuple):
    """What the model stores, and the rows' features in bins.

    For a warm start, `values` has the features themselves, with a row for each.
    """

    columns: tuple[DerivedColumns, ...]
    table: BinnedTable
    values: np.ndarray | None


@dataclass(frozen=True)
class DerivedPlan:
    """The `groups` are encoded for the first `n_encoded_targets`, and the `texts` scored for all.

    Trees must not split on the categories of the `unsplit` columns. A warm start stores the `kept`
    columns again, and if `kept_values` are given, they are the rows' features. If those
    `may_leak` the rows' own targets, new trees must not split on them.
    """

    source: TargetSource
    n_encoded_targets: int
    groups: list[Categories]
    texts: list[TextColumn]
    unsplit: list[int]
    kept: tuple[DerivedColumns, ...] = ()
    kept_values: np.ndarray | None = None
    may_leak: bool = False

    @property
    def sources(self) -> np.ndarray:
        """The two table features behind each derived feature."""
        if self.kept:
            return np.concatenate([one.sources for one in self.kept])
        crossed = [
            group.columns for group in self.groups for _ in range(self.n_encoded_targets + 1)
        ]
        scored = [(text.column, text.column) for text in self.texts for _ in self.source.chosen]
        return np.array(crossed + scored, np.intp).reshape(-1, 2)

    @property
    def n_features(self) -> int:
        return len(self.sources)

    def compute(
        self,
        table: BinnedTable,
        roles: np.ndarray | None,
        start: np.ndarray | None,
        pool: ThreadPool,
    ) -> DerivedFeatures:
        """Learn from the rows that `roles` lets train, and from what the `start` scores leave."""
        if self.kept_values is not None:
            return DerivedFeatures(self.kept, _bin(self.kept_values, table, pool), self.kept_values)
        targets = self.source.prepare(roles, start)
        estimates = np.empty((self.n_features, table.n_rows), np.float32)
        columns: list[DerivedColumns] = []
        scales: list[float] = []
        centers: list[float] = []
        if self.groups:
            encoded = targets.first(self.n_encoded_targets)
            # The last feature of each group is a count.
            scales += [*encoded.units.scales, 1.0] * len(self.groups)
            centers += [*encoded.units.centers, 0.0] * len(self.groups)
            own, ties_rows = estimates[: len(scales)], self.source.ties_rows
            columns.append(fit_encodings(table, self.groups, encoded, ties_rows, own, pool))
        for text in self.texts:
            own = estimates[len(scales) : len(scales) + len(targets.excess)]
            columns.append(text.fit(targets, own, pool))
            scales += list(targets.units.scales)
            centers += list(targets.units.centers)

        binned = _bin(estimates, table, pool)
        binned = replace(
            binned, bins=replace(binned.bins, edges=_in_units(binned.bins.edges, scales, centers))
        )
        if self.kept:
            return DerivedFeatures(
                self.kept, binned, np.array(_in_units(estimates, scales, centers))
            )
        return DerivedFeatures(tuple(columns), binned, None)


def _in_units(rows: list | np.ndarray, scales: list[float], centers: list[float]) -> list:
    each = zip(rows, scales, centers, strict=True)
    return [row.astype(np.float64) * scale + center for row, scale, center in each]


def _bin(features: np.ndarray, table: BinnedTable, pool: ThreadPool) -> BinnedTable:
    blocks = [block for block in np.split(features.T, [table.n_training_rows]) if len(block)]
    parts = [Selection(Table(len(block), len(features), block)) for block in blocks]
    return bin_table(parts, np.full(len(features), -1), _N_BINS, pool)
