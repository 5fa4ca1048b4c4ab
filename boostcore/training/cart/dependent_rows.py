"""The rows on which to judge a forest, if its out-of-bag errors would flatter it.

They do where a row's neighbours in time, or its copies, are in the bag. The evidence is that by
which a booster chooses its folds.
"""

import math

import numpy as np
from scipy.stats import rankdata

from boostcore._common.thread_pool import ThreadPool
from boostcore.communicator import ALONE
from boostcore.data.binning.assignment import bin_table
from boostcore.data.selection import Selection
from boostcore.training.boosting import automatic
from boostcore.training.boosting.dataset import Dataset, Examples
from boostcore.training.boosting.folds import Folds
from boostcore.training.boosting.inferred_folds import infer_folds
from boostcore.training.boosting.losses.regression import SquaredError
from boostcore.training.boosting.settings import HistogramSettings
from boostcore.training.cart.forest import ForestPlan
from boostcore.training.limits import GrowthLimits
from boostcore.training.weights import relative_weights

_HELD_OUT_SHARE = 0.15
_MAX_BINS = 255


def hold_out_dependent_rows(plan: ForestPlan, pool: ThreadPool) -> np.ndarray | None:
    """Mark the latest of the plan's rows, or some with all their copies, or else return None."""
    folds = _infer_folds(plan, pool)
    # The rows of a frequency table that share features have other targets, so none flatters.
    if folds is None or folds.kind == "counts":
        return None
    if folds.are_in_order:
        assert folds.units is not None
        n_blocks = len(folds.keys)
        is_held_out = folds.units >= n_blocks - math.ceil(_HELD_OUT_SHARE * n_blocks)
    else:
        is_held_out = folds.held_out(_HELD_OUT_SHARE, 0)
    return is_held_out if is_held_out.any() and not is_held_out.all() else None


def _infer_folds(plan: ForestPlan, pool: ThreadPool) -> Folds | None:
    inputs = plan.inputs
    rows, schema = Selection(inputs.table, inputs.rows), inputs.schema
    # Ranks keep outliers from taking up the pilot fit.
    targets = rankdata(inputs.targets.columns.T, axis=1)
    examples = Examples(rows, targets, relative_weights(inputs.weights), ALONE, targets)
    min_rows = automatic.min_samples_leaf(rows.n_rows, searches=True)
    table = bin_table([rows], schema.n_categories, _MAX_BINS, pool, min_rows)
    dataset = Dataset.of(table, [examples], min_rows, pool, lean=False)
    tree = HistogramSettings(
        limits=GrowthLimits(min_samples_leaf=min_rows),
        monotone_constraints=np.zeros(schema.n_features, np.int8),
    )
    return infer_folds(
        dataset, schema.instants, SquaredError(examples), tree, plan.sampler.seed, pool
    )
