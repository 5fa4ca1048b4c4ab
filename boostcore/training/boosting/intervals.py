"""Calibrating a regressor's prediction intervals on the errors of its held-out rows."""

import math
from dataclasses import replace

import numpy as np

from boostcore._common.portable_math import exp, log
from boostcore._common.thread_pool import ThreadPool
from boostcore.communicator import ALONE
from boostcore.data.binning.assignment import bin_table
from boostcore.data.binning.binned import BinnedTable
from boostcore.data.binning.bins import Bins
from boostcore.data.selection import Selection
from boostcore.data.table import Table
from boostcore.model.boosting_intervals import (
    BoostingIntervals,
    SpreadGroups,
    Tails,
    spread_categories,
)
from boostcore.model.ensemble import Ensemble
from boostcore.model.links import LOG
from boostcore.training.boosting.dataset import Examples
from boostcore.training.boosting.folds import Folds
from boostcore.training.boosting.held_out_errors import HeldOutErrors, SearchModel
from boostcore.training.boosting.spread import N_SPREAD_FOLDS, NO_FOLD, fit_spread
from boostcore.training.boosting.tasks import Regression
from boostcore.training.boosting.trainer import BoostingRun, Trainer
from boostcore.training.sums import mean

_MAX_FEATURES = 64
_SCORE_BINS = 63
# Fewer rows would leave a fold of the spread empty.
_MIN_ROWS = 2 * N_SPREAD_FOLDS
# In means, errors are capped at this quantile of their sizes, so that a few huge ones don't decide.
_CAP_LEVEL = 0.995
# In smaller groups of like spread, the noise of the tails costs more than their own shape gains.
_MIN_GROUP_ROWS = 1500


def calibrate_intervals(
    trainer: Trainer, model: SearchModel, folds: Folds | None
) -> BoostingIntervals | None:
    """Return None unless the fit is for one amount, and has enough rows that no tree has seen."""
    run = model.run
    if not _has_unseen_rows(trainer, run):
        return None
    if run.dataset.has_validation:
        folds = None  # They are for the training rows alone.
    features = _leading_features(run, trainer.data.source.schema.n_categories)
    held_out = HeldOutErrors.gather(trainer, model, features, _units(folds))
    if len(held_out.errors) < _MIN_ROWS:
        return None

    # If the held-out rows had no say in the model, those that have none in the spread either give
    # the guarantee of split conformal prediction.
    is_exact = run.settings.stopping is None
    spread_folds = _spread_folds(held_out, is_exact)
    cap = _cap(held_out.errors[spread_folds != NO_FOLD])
    scores = Table(len(held_out.scores), 1, held_out.scores[:, None])
    sizes = Examples.of(scores, _sizes(held_out.errors, cap), held_out.weights, ALONE)
    table = _spread_table(run.dataset.table.bins, features, held_out.codes, scores)
    spread = fit_spread(table, sizes, spread_folds, trainer.job.seed)

    ratios, weights = held_out.errors / cap / exp(spread.unseen_scores), held_out.weights
    groups = None
    if is_exact:
        ratios, weights = ratios[spread_folds == NO_FOLD], weights[spread_folds == NO_FOLD]
    elif folds is not None and folds.are_in_order:
        ratios, weights = _for_later_rows(ratios, held_out)
    else:
        if run.phase == "search":
            ratios = ratios * _shrinkage_by_refit(run, held_out, cap)
        groups = _group_by_spread(ratios, weights, spread.unseen_scores + log([cap]))

    n_categories = spread_categories(trainer.data.source.schema.n_categories, features)
    return BoostingIntervals(
        features,
        Ensemble.from_trees(spread.trees, spread.base + log([cap]), n_categories),
        Tails.of(_evenly_weighted(ratios, weights)),
        groups,
        _is_nonnegative(trainer, model),
    )


def _has_unseen_rows(trainer: Trainer, run: BoostingRun) -> bool:
    data, job = trainer.data, trainer.job
    return (
        isinstance(job.task, Regression)
        and data.loss.n_outputs == 1
        and run.held_out_weight > 0
        and not trainer.was_ended
        # The trees that a warm start keeps may have learned from any training row.
        and (job.kept is None or run.dataset.has_validation)
    )


def _leading_features(run: BoostingRun, n_categories: np.ndarray) -> np.ndarray:
    """Return the table's own features that trees may split on, or those with the largest gains."""
    booster = run.boosters[0]
    usable = np.flatnonzero(booster.data.usable[: len(n_categories)])
    if len(usable) <= _MAX_FEATURES:
        return usable
    trees = Ensemble.from_trees(booster.trees, booster.base, n_categories)
    gains = np.bincount(trees.features, trees.gains, len(n_categories))[usable]
    return np.sort(usable[np.argsort(-gains, kind="stable")[:_MAX_FEATURES]])


def _units(folds: Folds | None) -> np.ndarray | None:
    """Return a number for each row, which rows that stay together share."""
    if folds is None or not folds.ties_rows:
        return None
    return folds.keys if folds.units is None else folds.units


def _spread_folds(held_out: HeldOutErrors, spares_half: bool) -> np.ndarray:
    """Deal the rows out to the folds, and keep each unit whole if there are enough."""
    numbers = np.arange(len(held_out.errors))
    if spares_half:
        return np.where(numbers % 2, NO_FOLD, numbers // 2 % N_SPREAD_FOLDS)
    if held_out.units is not None:
        units, unit_of_row = np.unique(held_out.units, return_inverse=True)
        if len(units) >= N_SPREAD_FOLDS:
            numbers = unit_of_row
    return numbers % N_SPREAD_FOLDS


def _spread_table(
    bins: Bins, features: np.ndarray, codes: list[np.ndarray], scores: Table
) -> BinnedTable:
    """Return the held-out rows' features in the fit's own bins, and then their raw scores."""
    table = bin_table([Selection(scores)], np.array([-1]), _SCORE_BINS, ThreadPool())
    if not codes:
        return table
    edges, counts = [bins.edges[j] for j in features], [bins.counts[j] for j in features]
    own = replace(table, bins=Bins(edges, counts, bins.are_binned[features]))
    return own.with_dense(codes).beside(table)


def _cap(errors: np.ndarray) -> float:
    sizes = np.sort(abs(errors))
    return float(sizes[int(_CAP_LEVEL * (len(sizes) - 1))] or sizes[-1] or 1)


def _sizes(errors: np.ndarray, cap: float) -> np.ndarray:
    return np.minimum(abs(errors), cap) / cap


def _for_later_rows(ratios: np.ndarray, held_out: HeldOutErrors) -> tuple[np.ndarray, np.ndarray]:
    """Return ratios and weights for rows that come after all the training rows.

    Only the last block is predicted without later rows, so its errors set the scale if they are
    larger. A drift may go either way, so every error counts with both signs.
    """
    assert held_out.units is not None
    weights, is_last = held_out.weights, held_out.units == held_out.units.max()
    sizes = _sizes(ratios, _cap(ratios))
    usual, last = mean(sizes, weights, ALONE), mean(sizes[is_last], weights[is_last], ALONE)
    if last > usual:
        ratios = ratios * (last / usual)
    return np.append(ratios, -ratios), np.tile(weights, 2)


def _shrinkage_by_refit(run: BoostingRun, held_out: HeldOutErrors, cap: float) -> float:
    """Estimate the factor by which the errors shrink when the held-out rows are learned too.

    The part of the error that training rows do not have falls as one over the root of the rows.
    """
    seen = mean(_sizes(held_out.training_errors, cap), None, ALONE)
    unseen = mean(_sizes(held_out.errors, cap), None, ALONE)
    if seen >= unseen:
        return 1.0
    return 1 - (1 - seen / unseen) * (1 - 1 / math.sqrt(run.refit_weight_ratio))


def _group_by_spread(
    ratios: np.ndarray, weights: np.ndarray, log_spreads: np.ndarray
) -> SpreadGroups | None:
    """Cut the rows into groups of about equal size, or return None if they fill only one."""
    ordered, n_rows = np.sort(log_spreads), len(ratios)
    size = n_rows // max(n_rows // _MIN_GROUP_ROWS, 1)
    # Rows of equal spread stay in one group.
    starts, start = [], ordered.searchsorted(ordered[size - 1], "right")
    while start + _MIN_GROUP_ROWS <= n_rows:
        starts.append(start)
        start = ordered.searchsorted(ordered[min(start + size, n_rows) - 1], "right")
    if not starts:
        return None
    edges = ordered[starts]
    numbers = edges.searchsorted(log_spreads, "right")
    members = (numbers == group for group in range(len(edges) + 1))
    tails = [Tails.of(_evenly_weighted(ratios[rows], weights[rows])) for rows in members]
    return SpreadGroups(edges, tails)


def _evenly_weighted(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return as many values, which count alike and are distributed as the weighted ones."""
    order = np.argsort(values, kind="stable")
    reached = weights[order].cumsum()
    middles = (np.arange(len(values)) + 0.5) * (reached[-1] / len(values))
    return values[order][reached.searchsorted(middles)]


def _is_nonnegative(trainer: Trainer, model: SearchModel) -> bool:
    """An offset or an init can take new rows beyond the targets that were seen."""
    if trainer.data.loss.link is LOG:
        return True
    lowest = trainer.pool.communicator.least(model.targets.min())
    return model.run.boosters[0].start.scores is None and bool(lowest >= 0)
