"""Screening the features of a table that has more of them than rows.

Searching all of them takes nearly all of a fit's time, and most of the splits that they add are
chance. So only some rounds search them all, and the others keep to the features that trees have
used. glmnet cycles over an active set in the same way (Friedman, Hastie and Tibshirani, 2010).
"""

from collections.abc import Callable, Sequence

import numpy as np

from boostcore._common.thread_pool import ThreadPool
from boostcore._tree import FEATURE_BITS
from boostcore.model.ensemble import Tree
from boostcore.training.boosting.dataset import Dataset
from boostcore.training.boosting.tree_maker import TreeMaker

# All features are searched in so many first rounds, and then once in each period of rounds.
_N_FIRST_ROUNDS, _PERIOD = 4, 16


class FeatureScreen:
    """Gives one booster the tree maker for its active set of features."""

    def __init__(
        self, data: Dataset, new_maker: Callable[[Dataset], TreeMaker], pool: ThreadPool
    ) -> None:
        self._data, self._new_maker, self._pool = data, new_maker, pool
        self._maker: TreeMaker | None = None

    def maker_for(self, n_rounds: int, trees: Sequence[Tree]) -> TreeMaker | None:
        """Return None if the round after these `n_rounds` of `trees` is to search all features."""
        if n_rounds < _N_FIRST_ROUNDS or n_rounds % _PERIOD == 0:
            self._maker = None
        elif self._maker is None:
            is_active = np.zeros_like(self._data.usable)
            for tree in trees:
                is_active[tree.splits["feature_and_flags"] & FEATURE_BITS] = True
            if is_active.any():
                self._maker = self._new_maker(self._data.only(is_active, self._pool))
        return self._maker
