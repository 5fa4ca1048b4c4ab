"""What a regression forest keeps of its training rows, for intervals and for quantiles."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from boostcore._common.thread_pool import run_with_pool
from boostcore.model.forest import Forest
from boostcore.model.forest_intervals import ForestIntervals
from boostcore.model.leaf_targets import LeafTargets
from boostcore.model.predictor import Predictor
from boostcore.threads import count_threads
from boostcore.training.cart.dependent_rows import hold_out_dependent_rows
from boostcore.training.cart.forest import ForestPlan, WatchedRows, grow_forest, leaves_by_tree
from boostcore.training.progress import Progress
from boostcore.training.sampling import bootstrap_weights, draw_without_replacement

# With so many scores, the coverage of a 90% interval varies by 0.7 points from fit to fit.
_MAX_CALIBRATION_ROWS = 2000
# The share of all pairs of a row and a tree that are scored, and the trees that always are.
_MAX_SHARE_SCORED, _MIN_SCORING_TREES = 0.5, 50
# A trial forest is small, to keep its cost down. Fewer trees than the least would show no spread.
_TREES_PER_TRIAL_TREE, _MIN_TRIAL_TREES = 12, 4


def watching_rows(plan: ForestPlan) -> ForestPlan:
    """Have a forest of one target note the rows for `calibrate_intervals`, if it draws any."""
    sampler = plan.sampler
    if sampler.n_draws is None or plan.inputs.targets.n_values > 1:
        return plan
    positions = _draw_calibration_rows(sampler.seed, sampler.n_rows)
    return replace(plan, watched=WatchedRows(sampler, positions, plan.trees.stop))


def calibrate_intervals(
    plan: ForestPlan, forest: Forest, n_jobs: int | None
) -> ForestIntervals | None:
    """Score rows that some trees have not seen. Return None if there are none.

    Those are the watched rows out of bag, unless rows in the bag would give their targets away.
    """
    if plan.watched is None:
        return None
    inputs, n_trees = plan.inputs, forest.ensemble.n_trees
    is_held_out = run_with_pool(count_threads(n_jobs), partial(hold_out_dependent_rows, plan))
    if is_held_out is None:
        positions, unseen = plan.watched.positions, plan.watched.left_out()
        unseen = unseen[:, : _count_scoring_trees(n_trees, len(positions) / plan.sampler.n_rows)]
        forest = forest._replace(ensemble=forest.ensemble.select(range(unseen.shape[1])))
        is_scored = unseen.any(axis=1)
        if not is_scored.any():
            return None
        positions, unseen = positions[is_scored], unseen[is_scored]
    else:
        forest = _grow_trial_forest(plan, np.flatnonzero(~is_held_out), n_jobs)
        held_out = np.flatnonzero(is_held_out)
        positions = held_out[_draw_calibration_rows(plan.sampler.seed, len(held_out))]
        unseen = np.ones((len(positions), forest.ensemble.n_trees), bool)
    table = inputs.table.take(positions if inputs.rows is None else inputs.rows[positions])
    leaves = Predictor(forest.ensemble).leaves(table, n_jobs) + forest.ensemble.first_leaves
    y = inputs.targets.columns[positions, 0]
    criterion = inputs.settings.criterion
    intervals = ForestIntervals.calibrated(forest, criterion, leaves, unseen, y, n_trees)
    return intervals._replace(is_nonnegative=bool(inputs.targets.columns.min() >= 0))


def _draw_calibration_rows(seed: int, n_rows: int) -> np.ndarray:
    return draw_without_replacement(seed, n_rows, min(n_rows, _MAX_CALIBRATION_ROWS))


def _count_scoring_trees(n_trees: int, share_of_rows: float) -> int:
    """Scoring all of a small table's rows in all trees would add a fifth to its fit."""
    affordable = int(n_trees * _MAX_SHARE_SCORED / share_of_rows)
    return min(max(affordable, _MIN_SCORING_TREES), n_trees)


def _grow_trial_forest(plan: ForestPlan, positions: np.ndarray, n_jobs: int | None) -> Forest:
    """Grow a few trees like those of the plan, on only some of its rows."""
    inputs, sampler = plan.inputs.take(positions), plan.sampler
    assert sampler.n_draws is not None
    sampler = replace(
        sampler,
        rows=inputs.rows,
        n_rows=len(positions),
        n_draws=max(sampler.n_draws * len(positions) // sampler.n_rows, 1),
        weights=bootstrap_weights(inputs.weights),
    )
    n_trees = min(max(plan.trees.stop // _TREES_PER_TRIAL_TREE, _MIN_TRIAL_TREES), plan.trees.stop)
    trial, silent = ForestPlan(inputs, sampler, range(n_trees)), Progress("", None, -1)
    return run_with_pool(count_threads(n_jobs), partial(grow_forest, trial, silent))


def gather_leaf_targets(plan: ForestPlan, forest: Forest, n_jobs: int | None) -> LeafTargets:
    """Find the targets that each leaf was grown on, with the weights that they had there."""
    inputs, sampler = plan.inputs, plan.sampler
    weights = sampler.remaining_weights(inputs.weights)
    if weights is None:
        weights = np.ones(sampler.n_rows)

    def trees() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for tree, leaves in enumerate(leaves_by_tree(forest.ensemble, inputs.table, n_jobs)):
            counts = sampler.counts(tree)
            weighted_leaves = leaves if inputs.rows is None else leaves[inputs.rows]
            yield weighted_leaves, weights if counts is None else weights * counts

    return LeafTargets.of(inputs.targets.columns[:, 0], trees())
