"""Early stopping: which rows are held out, and which round is best."""

import numpy as np

from boostcore._sampling import hash_rows
from boostcore.training.settings import Stopping


def hold_out(n_rows: int, share: float, strata: np.ndarray | None, key: int) -> np.ndarray:
    """Return a mask of `share` of each stratum's rows, leaving at least one of each to train on."""
    hashes = hash_rows(key, n_rows)
    members: list[np.ndarray | slice] = [slice(None)]
    if strata is not None:
        order = np.argsort(strata.astype(np.min_scalar_type(strata.max())), kind="stable")
        members = [*np.split(order, np.cumsum(np.bincount(strata))[:-1])]
    held_out = np.zeros(n_rows, dtype=bool)
    for rows in members:
        own = hashes[rows]
        count = min(round(share * len(own)), len(own) - 1)
        if count > 0:
            held_out[rows] = own < np.partition(own, count)[count]
    return held_out


class BestRound:
    """Follows the held-out loss. `count` is the number of rounds in the best model so far."""

    def __init__(self, stopping: Stopping, loss_unit: float) -> None:
        self._patience = stopping.patience
        self._tolerance = stopping.tolerance / loss_unit if stopping.tolerance else 0.0
        self._best = self._to_beat = np.inf
        self._rounds = self._last_progress = self.count = 0

    def is_past(self, loss: float) -> bool:
        """Take one more round's loss, and tell whether to stop."""
        self._rounds += 1
        if loss < self._best:
            self._best, self.count = loss, self._rounds
        if loss < self._to_beat:
            self._to_beat, self._last_progress = loss - self._tolerance, self._rounds
        return self._rounds - self._last_progress >= self._patience
