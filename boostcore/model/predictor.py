"""Raw scores, leaves and SHAP values of an ensemble for the rows of a table."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from boostcore._common.thread_pool import ThreadPool, run_with_pool
from boostcore._inference.bitset_traversal import (
    MAX_TOP_SPLITS,
    MAX_WHOLE_LEAVES,
    BitsetTraversal,
    TreeTops,
)
from boostcore._inference.decision_path import DecisionPaths
from boostcore._inference.interventional_shap import InterventionalShap
from boostcore._inference.rows import Rows
from boostcore._inference.shap import Shap
from boostcore._inference.shap_plan import ShapPlan
from boostcore._inference.single_row import RowScorer
from boostcore._inference.stored_trees import StoredTrees
from boostcore._inference.tree_walk import Walk
from boostcore.data.table import Table
from boostcore.model.blocks import row_blocks
from boostcore.model.conditions import SplitSlots, plan_conditions
from boostcore.model.ensemble import Ensemble
from boostcore.threads import count_threads

_Result = TypeVar("_Result")

# Work is counted in steps of one row down one split, which take two or three nanoseconds.
_STEPS_PER_THREAD = 50_000
# SIMD explains up to this many rows as fast as one, so they need no second thread.
_SHAP_ROWS = 4
# Derived features, and the SHAP values of pairs of columns, are made for so many cells at a time.
_CELLS_AT_ONCE = 1 << 22
# The tops of deep trees are cut down, though not below this many splits, if their conditions would
# take more slots than stay in the processor's cache.
_MIN_TOP_SPLITS = 160
_CACHED_SLOTS = 24_000
_DENSE = (np.ndarray, tuple)


def _run(work: Callable[[ThreadPool], _Result], steps: float, n_jobs: int | None) -> _Result:
    """Run `work` on as many threads as its number of steps is worth."""
    n_threads = int(steps // _STEPS_PER_THREAD)
    return run_with_pool(min(n_threads, count_threads(n_jobs)) if n_threads > 1 else 1, work)


def cost_of_tree_tops(trees: StoredTrees, n_splits: int) -> int:
    """Return how many steps of walking take as long as preparing the bitset traversal.

    Trees that are too large for it have their tops cut out, which costs more and saves less.
    """
    is_cut = trees.max_leaves > MAX_WHOLE_LEAVES
    return n_splits * (1000 if is_cut else 40) + len(trees.used_features) * 10_000


class Predictor:
    """Routes rows through one ensemble. Safe to call from several threads at once.

    What is prepared on first use never changes afterwards, so threads that race to prepare it
    only repeat each other's work.
    """

    def __init__(self, ensemble: Ensemble) -> None:
        self.ensemble = ensemble
        self._steps_walked = 0.0

    def __reduce__(self) -> tuple[type, tuple[Ensemble]]:
        return type(self), (self.ensemble,)

    @cached_property
    def trees(self) -> StoredTrees:
        """The ensemble as the kernels read it."""
        return StoredTrees(self.ensemble)

    @cached_property
    def row_scorer(self) -> RowScorer:
        """What scores a single row of the ensemble's features."""
        return RowScorer(self.trees)

    @cached_property
    def decision_paths(self) -> DecisionPaths:
        """Where the leaves are among the nodes."""
        return DecisionPaths(self.trees)

    @cached_property
    def _tree_tops(self) -> TreeTops | None:
        tree_tops, slots = self._plan_tree_tops(MAX_TOP_SPLITS)
        n_slots = slots.conditions.n_slots if slots else math.inf
        if n_slots > _CACHED_SLOTS and not tree_tops.are_whole:
            max_splits = int(MAX_TOP_SPLITS * _CACHED_SLOTS / n_slots)
            tree_tops, slots = self._plan_tree_tops(max(max_splits, _MIN_TOP_SPLITS))
        if slots is None:
            return None
        tree_tops.use_slots(*slots)
        return tree_tops

    def _plan_tree_tops(self, max_splits: int) -> tuple[TreeTops, SplitSlots | None]:
        tree_tops = TreeTops(self.trees, max_splits)
        return tree_tops, plan_conditions(self.ensemble, np.asarray(tree_tops.splits))

    @cached_property
    def _shap_plan(self) -> ShapPlan:
        return ShapPlan(self.trees, self.ensemble.credits.players.astype(np.int32))

    def scores(
        self, table: Table, n_jobs: int | None, as_probabilities: bool = False
    ) -> np.ndarray:
        """Return the raw scores, one column per output, or else their `class_probabilities`."""
        if table.n_rows == 1 and isinstance(table.values, _DENSE):
            if self.ensemble.derived:
                table = self._features(table)
            return self.row_scorer.score(table.values, as_probabilities)
        result = np.empty((table.n_rows, max(self.trees.n_outputs, 1 + as_probabilities)))
        return self._route(table, result, n_jobs, as_probabilities)

    def leaves(self, table: Table, n_jobs: int | None) -> np.ndarray:
        """Return each row's leaf in each tree, counted from that tree's left."""
        return self._route(table, np.empty((table.n_rows, self.trees.n_trees), np.int32), n_jobs)

    def nodes(self, table: Table, n_jobs: int | None) -> np.ndarray:
        """Return each row's leaf in each tree, as its number among that tree's nodes."""
        leaves = self.leaves(table, n_jobs)
        return _run(partial(self.decision_paths.nodes, leaves), leaves.size / 2, n_jobs)

    def paths(self, table: Table, n_jobs: int | None) -> tuple[np.ndarray, np.ndarray]:
        """Return the nodes that each row passes in all trees, as the indices of a CSR matrix."""
        steps = table.n_rows * self.trees.steps_per_row
        return _run(partial(self.decision_paths.paths, self.leaves(table, n_jobs)), steps, n_jobs)

    def staged_scores(
        self, table: Table, trees_per_stage: int, n_jobs: int | None
    ) -> Iterator[np.ndarray]:
        """Yield the raw scores after each further `trees_per_stage` trees."""
        trees, rows = self.trees, Rows(self._features(table).values, table.n_rows)
        scores = np.empty((table.n_rows, trees.n_outputs))
        steps = table.n_rows * trees.steps_per_row * trees_per_stage / max(trees.n_trees, 1)
        for first in range(0, trees.n_trees, trees_per_stage):
            walk = Walk(trees, rows, scores, range(first, first + trees_per_stage))
            _run(walk.run, steps, n_jobs)
            yield scores.copy()

    def contributions(
        self, table: Table, interactions: bool, n_jobs: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return SHAP values by row, column (twice for pairs) and output, and their base."""
        plan, credits, n_axes = self._shap_plan, self.ensemble.credits, 1 + interactions
        values = np.empty((table.n_rows, *[self.ensemble.n_columns] * n_axes, self.trees.n_outputs))
        by_player = (*[plan.n_players] * n_axes, self.trees.n_outputs)
        for rows, block in self._blocks(table, math.prod(by_player)):
            found = np.empty((block.n_rows, *by_player)) if credits.pairs else values[rows]
            steps = block.n_rows * len(self.ensemble.splits) if block.n_rows > _SHAP_ROWS else 0
            _run(Shap(self.trees, Rows(block.values, block.n_rows), found, plan).run, steps, n_jobs)
            if credits.pairs:
                for axis in range(1, 1 + n_axes):
                    found = credits.by_column(found, axis)
                values[rows] = found
        return values, plan.expected_scores

    def contributions_against(
        self, table: Table, background: Table, weights: np.ndarray, n_jobs: int | None
    ) -> np.ndarray:
        """Return by row, column and output a weighted sum of SHAP values against background rows.

        `weights` is by output, row and background row. Its first axis may have length 1.
        """
        plan, n_outputs = self._shap_plan, self.trees.n_outputs
        values = np.empty((table.n_rows, self.ensemble.n_columns, n_outputs))
        others = Rows(self._features(background).values, background.n_rows)
        for rows, block in self._blocks(table, plan.n_players * n_outputs):
            own, own_weights = (
                Rows(block.values, block.n_rows),
                np.ascontiguousarray(weights[:, rows]),
            )
            found = np.zeros((block.n_rows, plan.n_players, n_outputs))
            job = InterventionalShap(self.trees, own, found, plan, others, own_weights)
            _run(job.run, block.n_rows * background.n_rows * self.trees.steps_per_row, n_jobs)
            values[rows] = self.ensemble.credits.by_column(found, 1)
        return values

    def _blocks(self, table: Table, further_cells: int = 0) -> Iterator[tuple[slice, Table]]:
        """Yield runs of rows with all their features, so few that memory stays flat."""
        max_rows = table.n_rows
        if self.ensemble.derived:
            max_rows = _CELLS_AT_ONCE // (self.ensemble.n_derived_features + further_cells) + 1
        for rows, block in row_blocks(table, max_rows):
            yield rows, self._features(block)

    def _features(self, table: Table) -> Table:
        return table.with_derived(self.ensemble.derived) if self.ensemble.derived else table

    def _route(
        self, table: Table, result: np.ndarray, n_jobs: int | None, as_probabilities: bool = False
    ) -> np.ndarray:
        for rows, block in self._blocks(table):
            self._route_block(block, result[rows], n_jobs, as_probabilities)
        return result

    def _tree_tops_once_repaid(self, steps: float, n_splits: int) -> TreeTops | None:
        """Prepare the tree tops only once walking has cost as much: many models predict once."""
        if "_tree_tops" not in self.__dict__:
            self._steps_walked += steps
            if self._steps_walked < cost_of_tree_tops(self.trees, n_splits):
                return None
        return self._tree_tops

    def _route_block(
        self, table: Table, result: np.ndarray, n_jobs: int | None, as_probabilities: bool
    ) -> None:
        trees, rows = self.trees, Rows(table.values, table.n_rows)
        steps = table.n_rows * trees.steps_per_row
        # The bitset traversal visits every split of the tree tops, however few the rows are.
        top_splits = min(len(self.ensemble.splits), MAX_WHOLE_LEAVES * trees.n_trees)
        tree_tops = self._tree_tops_once_repaid(steps, top_splits) if steps > top_splits else None
        if tree_tops and tree_tops.are_whole:
            steps = top_splits + table.n_rows * (trees.n_trees + table.n_columns) / 2
            _run(
                BitsetTraversal(trees, rows, result, tree_tops, as_probabilities).run, steps, n_jobs
            )
        else:
            walk = Walk(trees, rows, result, range(trees.n_trees), tree_tops, as_probabilities)
            _run(walk.run, steps, n_jobs)


# Gives a table's SHAP values and base values in a predictor's trees, with the outputs last.
Explainer = Callable[[Predictor, Table], tuple[np.ndarray, np.ndarray]]
