"""Which rows early stopping holds out."""

from collections.abc import Sequence

import numpy as np

from boostcore._sampling import hash_rows
from boostcore.training.dataset import Examples

# A row this many times beyond the 90th percentile would decide the held-out loss by itself.
_OUTLYING = 30


def hold_out(
    n_rows: int, share: float, strata: np.ndarray | None, key: int, fold: int = 0
) -> np.ndarray:
    """Return a mask of `share` of each stratum's rows, leaving at least one of each to train on."""
    hashes = hash_rows(key, n_rows)
    held_out = np.zeros(n_rows, dtype=bool)
    for rows in _members(strata):
        own = hashes[rows]
        first = round(fold * share * len(own))
        end = min(round((fold + 1) * share * len(own)), len(own), first + len(own) - 1)
        if first < end:
            low, high = np.partition(own, (first, end - 1))[[first, end - 1]]
            held_out[rows] = (low <= own) & (own <= high)
    return held_out


def hold_out_rows(
    examples: Examples,
    strata: np.ndarray | None,
    units: np.ndarray | None,
    share: float,
    key: int,
    fold: int,
) -> np.ndarray:
    """Hold out rows, or whole `units` of copies, but none that dwarfs the others."""
    if units is None:
        held_out = hold_out(examples.rows.n_rows, share, strata, key, fold)
    else:
        firsts = np.unique(units, return_index=True)[1]
        own_strata = None if strata is None else strata[firsts]
        held_out = hold_out(len(firsts), share, own_strata, key, fold)[units]
    return held_out & (outsize(examples.targets, examples.weights, strata) == 1)


def outsize(
    targets: np.ndarray, weights: np.ndarray | None, strata: np.ndarray | None
) -> np.ndarray:
    """Return how many times each row's weight or target is beyond the usual range, or 1.

    A weight is compared with those of its stratum. Targets that are strata have no size.
    """
    factors = np.ones(targets.shape[1])
    if weights is not None:
        for rows in _members(strata):
            factors[rows] = _excess(weights[rows].astype(np.float64))
    for target in targets if strata is None else ():
        np.maximum(factors, _excess(abs(target - np.median(target))), out=factors)
    return factors


def _members(strata: np.ndarray | None) -> Sequence[np.ndarray | slice]:
    if strata is None:
        return [slice(None)]
    order = np.argsort(strata.astype(np.min_scalar_type(strata.max())), kind="stable")
    return np.split(order, np.cumsum(np.bincount(strata))[:-1])


def _excess(sizes: np.ndarray) -> np.ndarray:
    usual = float(np.quantile(sizes[sizes > 0], 0.9, method="lower")) if sizes.any() else 1.0
    return np.clip(sizes / _OUTLYING, usual, usual * 1e30) / usual
