"""What a booster keeps for each row."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from boostcore._loss import HELD_OUT

# A statistic that only steers the fit is taken from evenly spaced rows, at least this many.
_LEAST_SPACED_ROWS = 16_384


class Totals(NamedTuple):
    """Weighted sums of the rows' losses, and the weight of the rows out of the next bag."""

    training: float
    held_out: float = 0.0
    out_of_bag: float = 0.0
    out_of_next_bag: float = 0.0
    weight_out_of_next_bag: float = 0.0


@dataclass(frozen=True, slots=True)
class RowState:
    """Arrays with a column for each row of the table, which rounds update in place.

    `roles` is None if every row is always in the bag. `next_roles` is None unless the next
    round's bag is drawn ahead, to compare its left-out rows' loss before and after that round.
    The totals count the weights of the training rows and of the held-out rows.
    """

    targets: np.ndarray
    scores: np.ndarray
    gradients: np.ndarray
    hessians: np.ndarray
    weights: np.ndarray | None
    largest_weight: float
    roles: np.ndarray | None
    next_roles: np.ndarray | None
    training_weight: float
    held_out_weight: float

    @classmethod
    def allocate(
        cls,
        targets: np.ndarray,
        weights: np.ndarray | None,
        roles: np.ndarray | None,
        n_outputs: int,
    ) -> Self:
        """Return a state with scores of 0."""
        n_rows = targets.shape[1]
        if roles is None:
            totals = [n_rows if weights is None else weights.sum(dtype=np.float64), 0]
        else:
            masks = roles < HELD_OUT, roles == HELD_OUT
            totals = [
                np.count_nonzero(mask) if weights is None else weights[mask].sum(dtype=np.float64)
                for mask in masks
            ]
        return cls(
            targets,
            np.zeros((n_outputs, n_rows)),
            np.empty((n_outputs, n_rows), np.float32),
            np.empty((n_outputs, n_rows), np.float32),
            weights,
            1.0 if weights is None else float(weights.max()),
            roles,
            None,
            float(totals[0]),
            float(totals[1]),
        )

    def training(self) -> np.ndarray | slice:
        """Return an index of the training rows."""
        return slice(None) if self.roles is None else self.roles < HELD_OUT

    def weights_of(self, rows: np.ndarray | slice) -> np.ndarray | None:
        """Return some rows' weights, or None if all are 1."""
        if self.weights is None:
            return None
        weights = np.ascontiguousarray(self.weights[rows])
        return weights if (weights != 1).any() else None

    def of_output(self, output: int) -> Self:
        """Return a view of one output, with its own target column or else the only one."""
        own = slice(output, output + 1)
        return replace(
            self,
            targets=self.targets[own] if len(self.targets) > 1 else self.targets,
            scores=self.scores[own],
            gradients=self.gradients[own],
            hessians=self.hessians[own],
        )

    def spaced(self, held_out: bool = False) -> np.ndarray:
        """Return the numbers of all training or held-out rows or, of very many, every k-th."""
        if self.roles is None:
            rows = np.arange(self.targets.shape[1])
        else:
            rows = np.flatnonzero(self.roles == HELD_OUT if held_out else self.roles < HELD_OUT)
        return rows[:: max(len(rows) // _LEAST_SPACED_ROWS - 1, 0) | 1].copy()
