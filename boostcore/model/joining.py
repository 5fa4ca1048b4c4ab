"""Appending one ensemble's trees to another's."""

from dataclasses import replace

import numpy as np

from boostcore._tree import CATEGORICAL_FLAG
from boostcore.model.ensemble import Ensemble


def join(first: Ensemble, second: Ensemble) -> Ensemble:
    """Return the ensemble whose scores are the sums of the two's."""
    splits = second.splits.copy()
    splits["threshold"][(splits["feature_and_flags"] & CATEGORICAL_FLAG) != 0] += len(first.levels)
    moved = replace(
        second,
        tree_starts=second.tree_starts[1:] + len(first.splits),
        splits=splits,
        leaf_values=second.leaf_values + np.uint32(len(first.values)),
    )
    names = vars(first).keys() - {"n_levels", "base"}
    joined = {name: np.concatenate([getattr(first, name), getattr(moved, name)]) for name in names}
    return replace(first, base=first.base + second.base, **joined)
