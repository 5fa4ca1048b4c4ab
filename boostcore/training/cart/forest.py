"""Growing independent trees on all threads, and predicting the rows that each left out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from threading import Lock
from typing import TypeVar

import numpy as np

from boostcore._common.thread_pool import ThreadPool
from boostcore.data.schema import Schema
from boostcore.data.table import Table
from boostcore.model.ensemble import Ensemble, narrowed
from boostcore.model.forest import Forest
from boostcore.model.predictor import Predictor
from boostcore.training.cart.inputs import CartInputs
from boostcore.training.cart.trees import GrownTree, Targets, TrainingSet, TreeTrainer
from boostcore.training.progress import Progress
from boostcore.training.sampling import Sampler, growth_key
from boostcore.training.weights import weigh_classes

_Result = TypeVar("_Result")

_TREES_ROUTED_AT_ONCE = 16
# Nodes with more rows are binned. Averaging the trees makes up for the coarser thresholds.
_EXACT_ROWS = 32
_MAX_BINS = 128
# A tree no deeper than this may have no later split with which to correct a coarse threshold.
_SHALLOW = 12


def for_each_tree(
    function: Callable[[int, int], _Result], trees: range, pool: ThreadPool, progress: Progress
) -> list[_Result]:
    """Return `function(tree, worker)` for each tree, whichever thread computed it."""
    results: dict[int, _Result] = {}
    lock = Lock()

    def run(index: int, worker: int) -> None:
        results[index] = function(trees[index], worker)
        with lock:
            progress.advance()

    pool.each(run, len(trees))
    return [results[index] for index in range(len(trees))]


class WatchedRows:
    """Notes which of a few rows each tree left out, so that its draw need not be made again."""

    def __init__(self, sampler: Sampler, positions: np.ndarray, n_trees: int) -> None:
        self._sampler, self.positions = sampler, positions
        self._left_out: list[np.ndarray | None] = [None] * n_trees

    def note(self, tree: int, counts: np.ndarray | None) -> None:
        if counts is not None:
            self._left_out[tree] = counts[self.positions] == 0

    def left_out(self) -> np.ndarray:
        """Return a mask of rows by trees. Those grown earlier or on another worker draw again."""
        for tree, mask in enumerate(self._left_out):
            if mask is None:
                self.note(tree, self._sampler.counts(tree))
        return np.array(self._left_out).T


@dataclass(frozen=True)
class ForestPlan:
    """The numbers of the trees that a fit adds, and all that decides how they grow.

    With `balances_draws`, the classes get equal weight within each tree's draw.
    """

    inputs: CartInputs
    sampler: Sampler
    trees: range
    balances_draws: bool = False
    watched: WatchedRows | None = None

    def prepare(self, pool: ThreadPool) -> TrainingSet:
        """Rank the table, once for all trees."""
        limits = self.inputs.settings.limits
        is_shallow = limits.max_depth is not None and limits.max_depth <= _SHALLOW
        sharpens = is_shallow or limits.max_leaf_nodes is not None
        return self.inputs.prepare(
            pool,
            exact_rows=_EXACT_ROWS,
            max_bins=_MAX_BINS,
            sharpens=sharpens,
            draws_unknown_side=True,
        )

    def grow(
        self, data: TrainingSet, trees: range, pool: ThreadPool, progress: Progress
    ) -> list[GrownTree]:
        """Grow some of the trees, each on one thread."""
        trainers: dict[int, TreeTrainer] = {}
        remaining_weights = self.sampler.remaining_weights(self.inputs.weights)

        def grow_one(tree: int, worker: int) -> GrownTree:
            if worker not in trainers:
                trainers[worker] = TreeTrainer(data, pool.member(worker))
            key, counts = growth_key(self.sampler.seed, tree), self.sampler.counts(tree)
            if self.watched is not None:
                self.watched.note(tree, counts)
            weights = remaining_weights
            if self.balances_draws:
                weights = _balance_classes(self.inputs.targets, weights, counts)
            features = drawn_features(self.sampler, tree, self.inputs.schema)
            return compact(trainers[worker].grow(key, weights, counts, features))

        return for_each_tree(grow_one, trees, pool, progress)


def grow_forest(plan: ForestPlan, progress: Progress, pool: ThreadPool) -> Forest:
    data = plan.prepare(pool)
    return data.join(plan.grow(data, plan.trees, pool, progress))


def drawn_features(sampler: Sampler, tree: int, schema: Schema) -> np.ndarray | None:
    """Return a tree's drawn columns and the features derived from them, or None for all."""
    columns = sampler.features(tree)
    if len(columns) == sampler.n_features:
        return None
    is_drawn = np.zeros(sampler.n_features, dtype=bool)
    is_drawn[columns] = True
    return np.flatnonzero(is_drawn[schema.origins])


def _balance_classes(
    targets: Targets, weights: np.ndarray | None, counts: np.ndarray | None
) -> np.ndarray:
    """Return weights that give every class the same total in a draw with these `counts`."""
    if weights is None:
        weights = np.ones(len(targets.columns))
    drawn = weights if counts is None else weights * counts
    classes = np.arange(targets.n_values)
    for labels in targets.columns.T:
        weights = weights * weigh_classes("balanced", classes, labels, drawn)[labels]
    return weights


def compact(grown: GrownTree) -> GrownTree:
    """Narrow the arrays that describe a tree but take no part in its predictions."""
    tree = grown.tree._replace(
        gains=_to_single_precision(grown.tree.gains),
        leaf_counts=narrowed(grown.tree.leaf_counts),
        leaf_weights=_narrow(grown.tree.leaf_weights),
    )
    return grown._replace(tree=tree, impurities=_to_single_precision(grown.impurities))


def _narrow(amounts: np.ndarray) -> np.ndarray:
    if (whole := narrowed(amounts)) is not amounts:
        return whole
    return _to_single_precision(amounts) if amounts.min() > 1e-30 else amounts


def _to_single_precision(amounts: np.ndarray) -> np.ndarray:
    largest = amounts.max(initial=0)
    return amounts.astype(np.float32) if largest == 0 or 1e-20 < largest < 1e30 else amounts


def leaves_by_tree(ensemble: Ensemble, table: Table, n_jobs: int | None) -> Iterator[np.ndarray]:
    """Yield every row's leaf in one tree after another, without holding those of all trees."""
    for first in range(0, ensemble.n_trees, _TREES_ROUTED_AT_ONCE):
        trees = range(first, min(first + _TREES_ROUTED_AT_ONCE, ensemble.n_trees))
        yield from Predictor(ensemble.select(trees)).leaves(table, n_jobs).T


def out_of_bag_scores(
    ensemble: Ensemble,
    table: Table,
    sampler: Sampler,
    n_jobs: int | None,
) -> np.ndarray:
    """Average each row's leaves over the trees that did not draw it; NaN if none."""
    totals = np.zeros((table.n_rows, len(ensemble.base)))
    n_trees = np.zeros(table.n_rows, dtype=np.int32)
    drawn = np.zeros(table.n_rows, dtype=np.uint32)
    rows = slice(None) if sampler.rows is None else sampler.rows
    first_leaves = ensemble.first_leaves
    for tree, leaves in enumerate(leaves_by_tree(ensemble, table, n_jobs)):
        counts = sampler.counts(tree)
        drawn[rows] = 1 if counts is None else counts
        left_out = np.flatnonzero(drawn == 0)
        found = first_leaves[tree] + leaves[left_out]
        totals[left_out] += ensemble.values.take(ensemble.leaf_values[found], axis=0)
        n_trees += drawn == 0
    return totals / np.where(n_trees, n_trees, np.nan)[:, None]
