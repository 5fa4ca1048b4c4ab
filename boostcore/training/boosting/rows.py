"""What a booster keeps for each row."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from boostcore._common.sums import total
from boostcore._losses.gradients import HELD_OUT
from boostcore.communicator import Communicator

# A statistic that only steers the fit is taken from evenly spaced rows, at least this many.
_MIN_SPACED_ROWS = 16_384


class Totals(NamedTuple):
    """Weighted sums of the rows' losses, and the weight of the rows out of the next bag.

    In `balanced_held_out`, each of several targets counts relative to its loss at the start.
    """

    training: float
    held_out: float = 0.0
    out_of_bag: float = 0.0
    out_of_next_bag: float = 0.0
    weight_out_of_next_bag: float = 0.0
    balanced_held_out: float | None = None


@dataclass(frozen=True, slots=True)
class RowState:
    """Arrays with a column for each of this process's rows, which rounds update in place.

    `roles` is None if every row is always in the bag. `next_roles` is None unless the next
    round's bag is drawn ahead, to compare its left-out rows' loss before and after that round.
    The totals count the weights of all processes' training rows and held-out rows.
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
    communicator: Communicator

    @classmethod
    def allocate(
        cls,
        targets: np.ndarray,
        weights: np.ndarray | None,
        roles: np.ndarray | None,
        n_outputs: int,
        communicator: Communicator,
    ) -> Self:
        """Return a state with scores of 0."""
        n_rows = targets.shape[1]
        if roles is None:
            totals = [
                communicator.sum(n_rows) if weights is None else total(weights, communicator),
                0,
            ]
        else:
            masks = roles < HELD_OUT, roles == HELD_OUT
            totals = [
                communicator.sum(np.count_nonzero(mask))
                if weights is None
                else total(weights[mask], communicator)
                for mask in masks
            ]
        return cls(
            targets,
            np.zeros((n_outputs, n_rows)),
            np.empty((n_outputs, n_rows), np.float32),
            np.empty((n_outputs, n_rows), np.float32),
            weights,
            1.0 if weights is None else float(communicator.greatest(weights.max())),
            roles,
            None,
            float(totals[0]),
            float(totals[1]),
            communicator,
        )

    def all_held_out(self, weights: np.ndarray) -> Self:
        """Return a state that shares the scores, in which every row is held out with a weight."""
        roles = np.full(len(weights), HELD_OUT, np.uint8)
        other = self.allocate(self.targets, weights, roles, len(self.scores), self.communicator)
        return replace(other, scores=self.scores)

    def training(self) -> np.ndarray | slice:
        """Return an index of the training rows."""
        return slice(None) if self.roles is None else self.roles < HELD_OUT

    def weights_of(self, rows: np.ndarray | slice) -> np.ndarray | None:
        """Return some rows' weights, or None if they are 1 for every process."""
        if self.weights is None:
            return None
        weights = np.ascontiguousarray(self.weights[rows])
        return weights if self.communicator.greatest((weights != 1).any()) else None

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

    def spaced(self, held_out: bool = False, min_rows: int = _MIN_SPACED_ROWS) -> np.ndarray:
        """Return the numbers of all training or held-out rows or, of very many, every k-th."""
        if self.roles is None:
            rows = np.arange(self.targets.shape[1])
        else:
            rows = np.flatnonzero(self.roles == HELD_OUT if held_out else self.roles < HELD_OUT)
        n_before, n_all = self.communicator.place(len(rows))
        step = max(n_all // min_rows - 1, 0) | 1
        return rows[-n_before % step :: step].copy()
