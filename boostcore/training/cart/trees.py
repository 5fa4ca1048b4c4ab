"""Growing decision trees, one after another, on a table that is coded once.

    data = TrainingSet.prepare(table, schema.n_categories, Targets.of_numbers(y), settings, pool)
    trainer = TreeTrainer(data, pool)
    grown = trainer.grow(key, weights=weights)
    leaves, tree = trainer.leaves(grown), data.with_values(grown)

Threads may share a `TrainingSet`. Each needs a trainer of its own, with `pool.member(worker)`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import issparse

from boostcore._cart.grower import CartGrower
from boostcore._cart.ranks import RankedTable
from boostcore._common.thread_pool import ThreadPool
from boostcore._table.columns import Columns
from boostcore.data.table import Table
from boostcore.model.ensemble import Ensemble, Tree
from boostcore.model.forest import Forest
from boostcore.model.predictor import Predictor
from boostcore.training.limits import count_among_features
from boostcore.training.tree_settings import TreeSettings

_WIDEST_EXPONENT = 200


@dataclass(frozen=True)
class CartSettings(TreeSettings):
    """How the CART engine grows a tree.

    Attributes
    ----------
    criterion, max_features
        As the estimators' parameters.
    random_thresholds : bool
        Whether each feature tries one random threshold, as in extra trees.
    exact_rows, max_bins : int
        Nodes of up to `exact_rows` rows try every threshold. Larger ones try those between at
        most `max_bins` bins of the node's own range of ranks.
    sharpens : bool
        Whether a binned node then tries every threshold in the two bins beside the best one.
    isolates : bool
        Whether a category that a node did not see goes to its lighter child, as a rare one would.
    draws_unknown_side : bool
        Whether such a category goes to a child that is drawn by weight, and not to the heavier.
        The mean of many trees then blends the known categories, as in C4.5 (Quinlan, 1993).
    n_columns : int
        The features from here on are derived. `max_features` counts the columns before them.
    """

    criterion: str
    random_thresholds: bool = False
    max_features: float | str | None = None
    exact_rows: int = 2**31
    max_bins: int = 256
    n_columns: int = 2**31 - 1
    sharpens: bool = False
    isolates: bool = False
    draws_unknown_side: bool = False


@dataclass(frozen=True)
class Targets:
    """A column per output: numbers, or labels that count on through all outputs' classes."""

    columns: np.ndarray
    n_classes: tuple[int, ...] = ()

    @classmethod
    def of_numbers(cls, y: np.ndarray) -> Self:
        return cls(np.ascontiguousarray(y.reshape(len(y), -1), dtype=np.float64))

    @classmethod
    def of_labels(cls, codes: np.ndarray, n_classes: Sequence[int]) -> Self:
        starts = np.cumsum([0, *n_classes[:-1]], dtype=np.int32)
        columns = np.ascontiguousarray(codes.reshape(len(codes), -1) + starts, dtype=np.int32)
        return cls(columns, tuple(n_classes))

    @property
    def n_values(self) -> int:
        """How many numbers a leaf holds: one per class, or else one per output."""
        return sum(self.n_classes) or self.columns.shape[1]

    def take(self, rows: np.ndarray | None) -> Self:
        return self if rows is None else replace(self, columns=self.columns[rows])

    def leaf_values(self, rows: np.ndarray) -> np.ndarray:
        """The values of leaves that hold one of these rows each."""
        if not self.n_classes:
            return self.columns[rows]
        values = np.zeros((len(rows), self.n_values))
        np.put_along_axis(values, self.columns[rows], 1, axis=1)
        return values


class GrownTree(NamedTuple):
    """A tree whose `values` and `impurities` cover only the leaves with mixed targets.

    A leaf's source is a training row with the leaf's targets, or -1 less its row in `values`.
    """

    tree: Tree
    sources: np.ndarray
    impurities: np.ndarray
    split_values: np.ndarray


@dataclass(frozen=True)
class TrainingSet:
    """Rows, coded for the search for splits, and their targets."""

    table: Table
    rows: np.ndarray | None
    n_categories: np.ndarray
    ranks: RankedTable
    targets: Targets
    settings: CartSettings

    @classmethod
    def prepare(
        cls,
        table: Table,
        n_categories: np.ndarray,
        targets: Targets,
        settings: CartSettings,
        pool: ThreadPool,
        rows: np.ndarray | None = None,
        lazy: bool = False,
    ) -> Self:
        """Code the table, or only its `rows`. Targets, weights and counts are for those rows.

        A `lazy` set is for one thread, and for a tree that will look at few of the columns.
        """
        n_rows, spaced = len(targets.columns), settings.random_thresholds
        if issparse(table.values):
            matrix = (table.values if rows is None else table.values[rows]).tocsc()  # type: ignore
            matrix.sort_indices()
            starts = matrix.indptr.astype(np.int64)
            stored_rows = np.require(matrix.indices, np.int32, "C")
            columns = Columns((matrix.data,), len(matrix.data))
            ranks = RankedTable(columns, n_rows, n_categories, spaced, pool, starts, stored_rows)
        else:
            columns = Columns(table.values, table.n_rows, rows)
            ranks = RankedTable(columns, n_rows, n_categories, spaced, pool, lazy=lazy)
        return cls(table, rows, n_categories, ranks, targets, settings)

    def with_values(self, grown: GrownTree) -> Tree:
        """Return the tree with a row of values for every leaf."""
        is_mixed = grown.sources < 0
        values = self.targets.leaf_values(np.where(is_mixed, 0, grown.sources))
        values[is_mixed] = grown.tree.values[~grown.sources[is_mixed]]
        return grown.tree._replace(values=values)

    def join(self, trees: Sequence[GrownTree]) -> Forest:
        """Put trees together. Leaves of one class, or of the same row, share their values."""
        targets = self.targets
        ensemble = Ensemble.from_trees(
            [grown.tree for grown in trees], np.zeros(targets.n_values), self.n_categories
        )
        is_source = np.zeros(len(targets.columns) + 1, dtype=bool)
        for grown in trees:
            is_source[np.maximum(grown.sources, -1)] = True
        rows = np.flatnonzero(is_source[:-1])
        places = np.zeros(len(targets.columns), dtype=np.int64)
        if len(targets.n_classes) == 1:
            _, firsts, places[rows] = np.unique(targets.columns[rows, 0], True, True)
            rows = rows[firsts]
        else:
            places[rows] = np.arange(len(rows))
        first_mixed = np.cumsum([len(rows)] + [len(grown.impurities) for grown in trees])
        leaf_values = [
            np.where(grown.sources < 0, first + ~grown.sources, places[grown.sources]).astype("u4")
            for grown, first in zip(trees, first_mixed, strict=False)
        ]
        return Forest(
            replace(
                ensemble,
                values=np.concatenate([targets.leaf_values(rows), ensemble.values]),
                leaf_values=np.concatenate(leaf_values),
            ),
            np.concatenate([np.zeros(len(rows), "f4"), *(grown.impurities for grown in trees)]),
            np.concatenate([grown.split_values for grown in trees]),
        )


def _in_other_unit(settings: CartSettings, exponent: int) -> CartSettings:
    """Return the settings for targets times 2 to the `exponent`."""
    exponent *= 2 if settings.criterion == "squared_error" else 1
    with np.errstate(over="ignore", under="ignore"):
        least, cost = np.ldexp([settings.min_impurity_decrease, settings.ccp_alpha], exponent)
    return replace(settings, min_impurity_decrease=least, ccp_alpha=cost)


class TreeTrainer:
    """Grows trees with all threads of a pool, and reuses its scratch space."""

    def __init__(self, data: TrainingSet, pool: ThreadPool) -> None:
        self._data = data
        columns, n_values = data.targets.columns, data.targets.n_values
        settings, criterion = data.settings, data.settings.criterion
        unit = (1 / math.log(2) if criterion in ("entropy", "log_loss") else 1) / columns.shape[1]
        if criterion == "gini" and data.targets.n_classes == (2,):
            columns, unit = columns.astype(np.uint8), 2
        # Targets whose squares would leave the range of floats get another unit, and so do gains.
        self._exponent = math.frexp(max(float(columns.max()), -float(columns.min())))[1]
        if abs(self._exponent) > _WIDEST_EXPONENT:
            columns = np.ldexp(columns, -self._exponent)
            settings = _in_other_unit(settings, -self._exponent)
        else:
            self._exponent = 0
        self._grower = CartGrower(data.ranks, columns, n_values, unit, settings, pool)
        self._all_features = np.arange(data.table.n_columns, dtype=np.int32)

    def grow(
        self,
        key: int,
        weights: np.ndarray | None = None,
        counts: np.ndarray | None = None,
        features: np.ndarray | None = None,
    ) -> GrownTree:
        """Grow a tree whose random draws all follow from the 64-bit `key`.

        A row weighs its float64 weight times its uint32 count, and is left out if that is 0.
        The largest weight lies between 1e-50 and 1e50. Splits use only the ascending `features`.
        """
        grower, settings = self._grower, self._data.settings
        allowed = self._all_features if features is None else features.astype(np.int32)
        n_columns = int(allowed.searchsorted(settings.n_columns))
        n_drawn = count_among_features(settings.max_features, n_columns, len(allowed))
        grower.grow(key, weights, counts, allowed, n_drawn)
        sources, values, impurities = grower.export_values()
        # Medians, unlike means, do not follow from the leaves.
        is_median = settings.criterion == "absolute_error"
        split_values = grower.export_split_values() if is_median else np.empty((0, values.shape[1]))
        if self._exponent:
            values, split_values = (np.ldexp(v, self._exponent) for v in (values, split_values))
        return GrownTree(Tree(*grower.export(), values), sources, impurities, split_values)

    def leaves(self, grown: GrownTree) -> np.ndarray:
        """Return each training row's leaf in the tree that was grown last, left out or not."""
        leaves, data = self._grower.export_leaves(), self._data
        if leaves is not None:
            return leaves
        leaves = Predictor(data.join([grown]).ensemble).leaves(data.table, n_jobs=1)[:, 0]
        return leaves if data.rows is None else leaves[data.rows]
