"""Choosing feature crosses: pairs of columns whose combinations get target and count encodings.

Trees are slow to learn an effect that each combination has by itself, as a shop may in each year.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from boostcore._common.sums import total
from boostcore._losses.gradients import HELD_OUT
from boostcore.communicator import Communicator
from boostcore.data.binning.binned import BinnedTable
from boostcore.training.boosting.fold_targets import FoldTargets, divide, outside
from boostcore.training.boosting.rows import RowState
from boostcore.training.boosting.target_encoding import (
    MAX_UNMERGED_BINS,
    PRIOR_ROWS,
    Categories,
    Pair,
    category_codes,
    count_codes,
)
from boostcore.training.sums import mean

MIN_EVIDENCE = 3.0
# Fewer combinations are learned as well from splits alone.
_MIN_COMBINATIONS = 200
_MAX_COLUMNS = 40
_MAX_CANDIDATES = 60
_MAX_PAIRS = 4
_MIN_SHARE_EXPLAINED = 0.01
# In rows' worth of squared residuals: chance alone explains about one.
_MIN_ROWS_EXPLAINED = 20
# Residuals are whole numbers, so that their sums are exact. This is their root mean square.
_RESIDUAL_STEPS = 256
# Cells are grouped by their rows: 0, 1, 2 to 3, 4 to 7, and more.
_N_SIZE_GROUPS = 5


class Addition(NamedTuple):
    """What finer categories add to coarser ones, when both predict rows from the other folds.

    `share` is the share of the targets' variance that they explain besides. `evidence` is in
    standard deviations of what chance gives, and is negative if they mislead.
    """

    share: float
    evidence: float


def measure_additions(
    fine: Categories, coarser: list[np.ndarray], targets: FoldTargets
) -> list[Addition]:
    """Return what `fine` adds to coarser categories, given each one's `means_outside_folds`."""

    def summed(values: np.ndarray) -> float:
        return total(values, targets.communicator)

    weights, means = _weights_and_means(fine, targets)
    shrinkage = weights / (weights + PRIOR_ROWS)
    own = divide(targets.excess, targets.weights)
    variance, additions = summed((own * targets.excess).sum(axis=0)), []
    for coarse_means in coarser:
        changes = (means - coarse_means) * shrinkage
        products = (changes * (own - coarse_means)).sum(axis=0) * targets.weights
        product = summed(products)
        squares = summed((changes * changes).sum(axis=0) * targets.weights)
        # This is doubled because two rows of a category each count in the other's product.
        spread = math.sqrt(2 * summed(products * products))
        if spread and squares * variance:
            additions.append(Addition(product * product / (squares * variance), product / spread))
        else:
            additions.append(Addition(0.0, 0.0))
    return additions


def weigh_crosses(
    table: BinnedTable, pairs: list[Pair], targets: FoldTargets
) -> Iterator[tuple[Categories, bool]]:
    """Yield each cross, with its credit shared by what each column adds, and whether both add.

    If one column is noise, the cross is nearly the other's encoding, and trees would use either.
    """

    @cache
    def means_of(column: int) -> np.ndarray:
        return means_outside_folds(Categories.of(table, (column, column)), targets)

    for pair in pairs:
        cross = Categories.of(table, pair)
        by_second, by_first = measure_additions(cross, list(map(means_of, pair)), targets)
        if both := by_first.share + by_second.share:
            cross = replace(cross, share=by_first.share / both)
        # Means that reliably mislead inform the trees as well.
        yield cross, min(abs(by_first.evidence), abs(by_second.evidence)) > MIN_EVIDENCE


def means_outside_folds(group: Categories, targets: FoldTargets) -> np.ndarray:
    """For each target and row, the mean of the row's category in the other folds."""
    return _weights_and_means(group, targets)[1]


def _weights_and_means(group: Categories, targets: FoldTargets) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the weight of its category in the other folds, and its means there."""
    cells = targets.cells(group.codes)
    weights, *sums = (
        outside(targets.sum_by_cell(cells, len(group.keys), values)).take(cells)
        for values in (targets.weights, *targets.excess)
    )
    return weights, divide(np.array(sums), weights)


def find_pairs(
    table: BinnedTable, allowed: np.ndarray, known: set[Pair], rows: RowState
) -> list[Pair]:
    """Return those pairs of `allowed` columns that best predict the held-out rows' gradients."""
    candidates = [pair for pair in _candidates(table, allowed) if pair not in known]
    gradients, communicator = rows.gradients[0].astype(np.float64), table.communicator
    size = math.sqrt(mean(gradients * gradients, None, communicator)) if candidates else 0
    if not size:
        return []
    assert rows.roles is not None
    residuals = np.rint((gradients / size).clip(-4, 4) * _RESIDUAL_STEPS)
    sides = np.flatnonzero(rows.roles < HELD_OUT), np.flatnonzero(rows.roles == HELD_OUT)
    codes = {j: category_codes(table, j) for j in sorted(set().union(*candidates))}
    training_codes, held_out_codes = ({j: own[side] for j, own in codes.items()} for side in sides)
    training_residuals, held_out_residuals = (residuals[side] for side in sides)
    n_held_out = communicator.sum(len(held_out_residuals))
    held_out_residuals -= np.rint(communicator.sum(held_out_residuals.sum()) / n_held_out)

    def share_explained(first: int, second: int) -> float:
        # Very many combinations share cells, which only blurs them a little.
        stride = count_codes(table, second)
        n_cells = min(count_codes(table, first) * stride, 4 * table.n_all_rows + 1)
        cells, wanted = (
            (own[first] * stride + own[second]) % n_cells
            for own in (training_codes, held_out_codes)
        )
        counts, sums = (
            communicator.sum(np.bincount(cells, values, n_cells))[wanted]
            for values in (None, training_residuals)
        )
        return _share_explained(
            held_out_residuals, np.rint(sums / (counts + PRIOR_ROWS)), counts, communicator
        )

    shares = {pair: share_explained(*pair) for pair in candidates}
    min_share = max(_MIN_SHARE_EXPLAINED, _MIN_ROWS_EXPLAINED / n_held_out)
    best = sorted(candidates, key=lambda pair: -shares[pair])[:_MAX_PAIRS]
    return [pair for pair in best if shares[pair] > min_share]


def _candidates(table: BinnedTable, allowed: np.ndarray) -> list[Pair]:
    """Pairs with the most combinations. A continuous column goes only with a categorical one."""
    edges, counts = table.bins.edges, table.bins.counts
    sizes = {j: count_codes(table, j) for j in np.flatnonzero(allowed).tolist()}

    def may_pair(first: int, second: int) -> bool:
        return sizes[first] * sizes[second] >= _MIN_COMBINATIONS and (
            edges[first] is None
            or edges[second] is None
            or max(counts[first], counts[second]) <= MAX_UNMERGED_BINS
        )

    columns = sorted(sizes, key=lambda j: -sizes[j])[:_MAX_COLUMNS]
    pairs = [pair for pair in combinations(sorted(columns), 2) if may_pair(*pair)]
    return sorted(pairs, key=lambda pair: -sizes[pair[0]] * sizes[pair[1]])[:_MAX_CANDIDATES]


def _share_explained(
    residuals: np.ndarray, means: np.ndarray, counts: np.ndarray, communicator: Communicator
) -> float:
    """How much of the residuals a cell's mean explains, or else its number of rows."""
    products = residuals * means, means * means, residuals * residuals
    summed = communicator.sum(np.array([one.sum() for one in products])).tolist()
    product, mean_squares, residual_squares = summed
    by_means = product * abs(product) / max(mean_squares, 1)
    groups = np.minimum(np.frexp(counts)[1], _N_SIZE_GROUPS - 1)
    sums = communicator.sum(np.bincount(groups, residuals, _N_SIZE_GROUPS))
    sizes = communicator.sum(np.bincount(groups, None, _N_SIZE_GROUPS))
    by_counts = math.fsum(sums * sums / (sizes + 1))
    return max(by_means, by_counts) / max(residual_squares, 1)
