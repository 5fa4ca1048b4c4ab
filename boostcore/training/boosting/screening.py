"""Screening the features of a wide table.

Searching all of them takes nearly all of a fit's time, yet successive trees use much the same few.
So only some rounds search them all, and the others keep to an active set: the features that have
gained the most of late. glmnet cycles over an active set in the same way (Friedman, Hastie and
Tibshirani, 2010). docs/defaults.md gives the measurements behind the constants.
"""

import math
from collections.abc import Sequence

import numpy as np

from boostcore._common.thread_pool import ThreadPool
from boostcore._tree import FEATURE_BITS
from boostcore.model.ensemble import Ensemble, Tree
from boostcore.training.boosting.dataset import Dataset

# Features with fewer bins, such as words, are quickly searched and often all have a say.
MANY_BINS = 32
# All features are searched after this many rounds at the latest, and as soon as a round gains
# less than this share of what the last such round did.
_MAX_ROUNDS_APART, _MIN_SHARE_OF_GAIN = 12, 0.6
# A round's gains count this much less with each later round.
_DECAY = 0.9
# The active set has this share of the gains. It is worth laying out up to a share of the features.
_COVERED_GAIN, _MAX_ACTIVE_SHARE = 0.98, 0.6


def screened_features(data: Dataset) -> np.ndarray:
    """Return a mask of the features that take long enough to search for screening to pay."""
    is_dense = np.array([column.rows is None for column in data.table.columns])
    return data.usable & is_dense & (np.array(data.table.bins.counts) >= MANY_BINS)


class FeatureScreen:
    """Chooses each round's features from the earlier trees alone, so a resumed fit does alike."""

    def __init__(self, data: Dataset, kept: Ensemble | None, pool: ThreadPool) -> None:
        self._data, self._pool = data, pool
        self._screened = screened_features(data)
        self._unscreened = data.only(data.usable & ~self._screened, pool)
        self._recent_gains = np.zeros(len(data.usable))
        self._full_gain, self._n_rounds_since = 0.0, 0
        self._active: np.ndarray | None = None
        if kept is not None:
            for first in range(0, kept.n_trees, len(kept.base)):
                self.follow([kept.select(range(first, first + len(kept.base)))])

    @property
    def searches_all(self) -> bool:
        """Whether the next round is to search all features."""
        return self._active is None

    def lay_out_active(self) -> Dataset:
        """Return the table for the rounds up to the next that `searches_all`."""
        assert self._active is not None
        return self._unscreened.with_features(self._active, self._pool)

    def follow(self, trees: Sequence[Tree | Ensemble]) -> None:
        """Take note of a round's trees."""
        features = np.concatenate([one.splits["feature_and_flags"] for one in trees]) & FEATURE_BITS
        gains = np.concatenate([one.gains for one in trees], dtype=np.float64)
        gain = math.fsum(gains)
        self._recent_gains *= _DECAY
        if 0 < gain < math.inf:
            # Kept trees may have derived features that this table lacks.
            n_features = len(self._recent_gains)
            self._recent_gains += np.bincount(features, gains / gain, n_features)[:n_features]
        self._n_rounds_since += 1
        if self._active is None:
            self._full_gain, self._n_rounds_since = gain, 1
            self._active = self._choose_active()
        elif (
            self._n_rounds_since >= _MAX_ROUNDS_APART
            or gain <= _MIN_SHARE_OF_GAIN * self._full_gain
        ):
            self._active = None

    def _choose_active(self) -> np.ndarray | None:
        gains = np.where(self._screened, self._recent_gains, 0)
        order = np.argsort(-gains, kind="stable")
        covered = gains[order].cumsum()
        n_active = int(covered.searchsorted(_COVERED_GAIN * covered[-1])) + 1
        if covered[-1] == 0 or n_active > _MAX_ACTIVE_SHARE * self._screened.sum():
            return None
        active = np.zeros_like(self._screened)
        active[order[:n_active]] = True
        return active
