"""Choosing a tree's splits from a sample of a large table's rows.

The sample stands for all rows in the search alone. Leaves get their values, counts and weights from
all rows. docs/defaults.md gives the measurements behind the constants.
"""

import math
from dataclasses import replace

import numpy as np

from boostcore._common.sampling import derive_key
from boostcore._common.thread_pool import ThreadPool
from boostcore._hist.grower import HistogramGrower
from boostcore._hist.routed_leaves import sample_next_tree
from boostcore._hist.routing import MAX_ROUTED_LEAVES
from boostcore._losses.gradients import HELD_OUT
from boostcore.training.boosting.dataset import Dataset
from boostcore.training.boosting.losses.base import Loss
from boostcore.training.boosting.row_sampling import chance_line
from boostcore.training.boosting.rows import RowState
from boostcore.training.boosting.settings import BoostingSettings
from boostcore.training.limits import GrowthLimits

# A sample may add as much noise to the search as a table of this many rows has. More noise chooses
# enough splits to slow down learning.
MIN_NOISE_ROWS, NOISE_ROWS_PER_LEAF = 100_000, 7_500
# Beyond these, a split has more ways to fit that noise, and needs more rows.
_PLAIN_FEATURES, _PLAIN_CATEGORIES = 32, 128
# Where less than this share of the loss is left, small errors in the splits begin to show in it.
NOISY_SHARE_OF_LOSS = 0.4
# Below this share of the rows, the passes over all of them take nearly all the time.
MIN_SHARE = 0.03
# A costly feature has too many bins to share a byte, and too few rows in its commonest to skip it.
_MIN_COSTLY_BINS, _MIN_COSTLY_SHARE = 17, 0.1
# A side of a split is rare unless the sample is expected to hold this many of its rows.
_MIN_SAMPLED_PER_SIDE = 40
# Most of the sample follows the gradients, and most of the rest the hessians.
_PART_NOT_BY_GRADIENT, _EVEN_PART_OF_REST = 0.125, 0.25
_ROWS_TO_SET_CHANCES = 2048


class SplitSampler:
    """Has each tree grown on a sample that adds the noise of `noise_rows` of the `n_rows` rows.

    Rows that are `rare` are always drawn. With a share over `max_share`, all rows are used instead.
    """

    def __init__(
        self,
        rows: RowState,
        n_rows: int,
        noise_rows: float,
        max_share: float,
        rare: np.ndarray,
        constant_loss: float,
    ) -> None:
        self._rows, self._n_rows, self._noise_rows = rows, n_rows, noise_rows
        self._max_share, self._constant_loss = max_share, constant_loss
        self._rare = rare.view(np.uint8)
        self._spaced = rows.spaced(min_rows=_ROWS_TO_SET_CHANCES)
        self.share = 1.0

    def follow(self, training_loss: float) -> None:
        """Set the share of the rows for the next round."""
        self.share = 1.0
        if training_loss > 0:
            factor = max(NOISY_SHARE_OF_LOSS * self._constant_loss / training_loss, 1.0)
            share = _share_for(self._noise_rows * factor, self._n_rows)
            self.share = share if share <= self._max_share else 1.0

    def prepare(self, grower: HistogramGrower, number: int, output: int) -> bool:
        """Tell the grower which rows a tree of round `number` gets. Return whether they are few."""
        chances = self._chances(output) if self.share < 1 else None
        # Like rounding, the draw does not depend on the seed.
        sample_next_tree(grower, chances, self._rare, derive_key(1, number) >> 32)
        return chances is not None

    def _chances(self, output: int) -> tuple[float, float, float]:
        rows, join = self._rows, self._rows.communicator.join
        gradients = join(abs(rows.gradients[output].take(self._spaced)))
        hessians = join(rows.hessians[output].take(self._spaced))
        rest, per_gradient = chance_line(gradients, self.share, _PART_NOT_BY_GRADIENT)
        least, per_hessian = chance_line(hessians, rest, _EVEN_PART_OF_REST)
        return least, per_gradient, per_hessian


def choose_split_sampler(
    data: Dataset,
    loss: Loss,
    settings: BoostingSettings,
    max_leaves: int | None,
    constant_loss: float | None,
    pool: ThreadPool,
) -> SplitSampler | None:
    """Return a sampler if that can save time at about the same loss, and else None.

    `constant_loss` is the summed loss of the best constant, if that is known.
    """
    rows, limits = loss.rows, replace(settings.tree.limits, max_leaf_nodes=max_leaves)
    if _max_leaves(limits) > MAX_ROUTED_LEAVES or not _allow_sampling(loss, settings):
        return None
    noise_rows = _noise_rows(data, _max_leaves(limits), loss.n_outputs)
    if _share_for(noise_rows, data.n_training_rows) > _max_share(int(data.usable.sum())):
        return None
    is_training = np.ones(data.table.n_rows, bool) if rows.roles is None else rows.roles < HELD_OUT
    n_training = pool.communicator.sum(np.count_nonzero(is_training))
    share, max_share = _share_for(noise_rows, n_training), _max_share(_count_costly(data))
    if share > max_share:
        return None
    rare = _rare_rows(data, max(_MIN_SAMPLED_PER_SIDE, 2 * limits.min_samples_leaf) / share)
    max_share -= pool.communicator.sum(np.count_nonzero(rare & is_training)) / n_training
    if share > max_share:
        return None
    if constant_loss is None:
        constant_loss = _constant_loss(loss, pool)
    return SplitSampler(rows, n_training, noise_rows, max_share, rare, constant_loss)


def _allow_sampling(loss: Loss, settings: BoostingSettings) -> bool:
    """Leaves must be Newton steps, and no limit may rest on a sum that a sample only estimates.

    Limits on counts hold, since a leaf has at least the rows that it has in the sample.
    """
    tree = settings.tree
    limits_sums = (
        tree.min_hessian
        or tree.min_weight_fraction_leaf
        or tree.min_impurity_decrease
        or tree.ccp_alpha
    )
    # A log-likelihood has no zero, so it does not tell how much of it is noise.
    suits_loss = loss.is_smooth and not loss.is_log_likelihood
    return settings.may_sample_splits and suits_loss and not limits_sums


def _max_leaves(limits: GrowthLimits) -> float:
    by_depth = np.inf if limits.max_depth is None else 2.0 ** min(limits.max_depth, 64)
    return min(limits.max_leaf_nodes or np.inf, by_depth)


def _noise_rows(data: Dataset, max_leaves: float, n_outputs: int) -> float:
    bins = data.table.bins
    n_categories = [bins.counts[j] for j in np.flatnonzero(data.usable) if bins.edges[j] is None]
    ways = max(
        data.usable.sum() / _PLAIN_FEATURES, max(n_categories, default=0) / _PLAIN_CATEGORIES
    )
    by_leaves = max(MIN_NOISE_ROWS, NOISE_ROWS_PER_LEAF * max_leaves)
    return by_leaves * math.sqrt(n_outputs * max(ways, 1))


def _share_for(noise_rows: float, n_rows: int) -> float:
    """Drawing m of n rows adds a variance of 1 / m - 1 / n, which is to be 1 / `noise_rows`."""
    return max(noise_rows / (noise_rows + n_rows), MIN_SHARE)


def _max_share(n_costly_features: int) -> float:
    """With a larger share, the extra passes over all rows cost about what the sample saves."""
    return 0.7 - 2 / max(n_costly_features, 1)


def _count_costly(data: Dataset) -> int:
    is_dense = data.table.usable_features(int(_MIN_COSTLY_SHARE * data.n_training_rows))
    has_many_bins = np.array(data.table.bins.counts) >= _MIN_COSTLY_BINS
    return int(np.count_nonzero(data.usable & is_dense & has_many_bins))


def _rare_rows(data: Dataset, min_rows: float) -> np.ndarray:
    """Return a mask of the rows that one split can put on a side with under `min_rows` rows."""
    rare = np.zeros(data.table.n_rows, bool)
    for feature in np.flatnonzero(data.usable).tolist():
        counts, column = data.table.count_training_rows(feature), data.table.columns[feature]
        sides = counts.copy()
        if data.table.bins.edges[feature] is not None:
            present = counts[:-1]
            sides[:-1] = np.minimum(present.cumsum(), present[::-1].cumsum()[::-1])
        is_rare = sides < min_rows
        if counts[is_rare].any():
            stored = slice(None) if column.rows is None else column.rows
            rare[stored] |= is_rare[column.codes]
    return rare


def _constant_loss(loss: Loss, pool: ThreadPool) -> float:
    """With this, a warm start draws the same samples as one longer fit."""
    rows, training = loss.rows, loss.rows.training()
    constant = loss.baseline(rows.targets[:, training], rows.weights_of(training))
    scores = np.repeat(constant[:, None], rows.scores.shape[1], axis=1)
    gradients, hessians = np.empty_like(rows.gradients), np.empty_like(rows.hessians)
    plain = loss.following(replace(rows, scores=scores, gradients=gradients, hessians=hessians))
    return plain.evaluate(pool).training
