"""Decision trees with what describes their nodes beyond an `Ensemble`."""

from typing import NamedTuple

import numpy as np

from boostcore.model.ensemble import Ensemble


class Forest(NamedTuple):
    """An ensemble whose raw scores are the sum, not the mean, of its trees' predictions.

    Attributes
    ----------
    impurities : float array, one per row of `ensemble.values`
    split_values : 2-D array
        What each split would predict as a leaf. It has no rows if those are means, which follow
        from the leaves.
    """

    ensemble: Ensemble
    impurities: np.ndarray
    split_values: np.ndarray

    def tree(self, index: int) -> "Forest":
        start, end = self.ensemble.tree_starts[index : index + 2]
        ensemble = self.ensemble.select(range(index, index + 1))
        return Forest(ensemble, self.impurities, self.split_values[start:end])

    def followed_by(self, later: "Forest") -> "Forest":
        ensemble = self.ensemble.followed_by(later.ensemble)
        split_values = np.concatenate([self.split_values, later.split_values])
        return Forest(
            ensemble,
            np.concatenate([self.impurities, later.impurities]),
            split_values if len(split_values) == len(ensemble.splits) else split_values[:0],
        )
