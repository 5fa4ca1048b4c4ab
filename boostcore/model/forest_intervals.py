"""A forest's prediction intervals, whose widths follow the spread of each row's leaves.

The errors are conformal scores of predictions by trees that did not see the row (Johansson and
others, 2014).
"""

from typing import NamedTuple, Self

import numpy as np

from boostcore.model.conformal import ConformalScores
from boostcore.model.forest import Forest
from boostcore.model.io.checks import require

# This share of the mean error is added to every spread, since a spread near 0 is unreliable.
_FLOOR_SHARE = 0.25


class ForestIntervals(NamedTuple):
    """The errors of unseen rows, each divided by `floor` plus its row's spread.

    If the target `is_nonnegative`, no end is below 0.
    """

    criterion: str
    floor: float
    scores: ConformalScores
    is_nonnegative: bool = False

    @classmethod
    def calibrated(
        cls,
        forest: Forest,
        criterion: str,
        leaves: np.ndarray,
        unseen: np.ndarray,
        y: np.ndarray,
        n_trees: int,
    ) -> Self:
        """Score some training rows by their `leaves` in the trees for which they are `unseen`.

        The intervals are for a forest of `n_trees` such trees.
        """

        def errors_and_spreads(used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            # This is several times as fast as indexing by a random mask.
            found = leaves.compress(used.ravel())
            means, spreads = _mean_and_spread(forest, criterion, found, used.sum(axis=1))
            return np.abs(y - means), spreads

        errors, spreads = errors_and_spreads(unseen)
        floor = _FLOOR_SHARE * float(errors.mean()) or 1.0
        scores = errors / (floor + spreads)
        # New rows get all trees, and so smaller scores than these, which rest on only some.
        # The excess goes as 1 / trees, so scoring again with half of the trees measures it.
        errors, spreads = errors_and_spreads(unseen & np.logical_xor.accumulate(unseen, axis=1))
        share_of_trees = unseen.mean() * (unseen.shape[1] / n_trees)
        scores /= 1 + _excess(errors / (floor + spreads), scores) * (1 - share_of_trees)
        return cls(criterion, floor, ConformalScores.of(scores))

    def predict(self, forest: Forest, leaves: np.ndarray, coverage: float) -> np.ndarray:
        """Return the lower and upper end for each row of `leaves`."""
        counts = np.full(len(leaves), leaves.shape[1])
        means, spreads = _mean_and_spread(forest, self.criterion, leaves.ravel(), counts)
        half_widths = self.scores.bound(coverage) * (self.floor + spreads)
        ends = np.column_stack([means - half_widths, means + half_widths])
        return np.maximum(ends, 0) if self.is_nonnegative else ends

    def state(self) -> dict:
        """Return what a fitted model keeps, as plain data."""
        return {
            "criterion": self.criterion,
            "floor": self.floor,
            **self.scores._asdict(),
            "is_nonnegative": self.is_nonnegative,
        }

    @classmethod
    def from_state(cls, state: dict) -> Self:
        scores = ConformalScores(state["kept"], state["n_scores"])
        return cls(state["criterion"], state["floor"], scores, state.get("is_nonnegative", False))

    def check(self) -> None:
        require(isinstance(self.floor, float), "the floor of the intervals is not a number")
        require(type(self.is_nonnegative) is bool, "is_nonnegative is not a boolean")
        self.scores.check()


def _excess(larger: np.ndarray, scores: np.ndarray) -> float:
    """Return by what share the scores have grown. A cap keeps a few huge ones from deciding."""
    cap = np.sort(scores)[len(scores) * 9 // 10]
    before, after = np.minimum(scores, cap).mean(), np.minimum(larger, cap).mean()
    return float(after / before - 1) if after > before > 0 else 0.0


def _mean_and_spread(
    forest: Forest, criterion: str, leaves: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the standard deviation of the targets in each row's leaves.

    `leaves` lists row after row its `counts` leaves, which are numbered through all trees.
    """
    starts = counts.cumsum() - counts

    def by_row(amounts: np.ndarray) -> np.ndarray:
        return np.add.reduceat(amounts, starts) / counts

    places = forest.ensemble.leaf_values.take(leaves).astype(np.intp)
    values = forest.ensemble.values[:, 0].take(places)
    variances = forest.impurities.take(places).astype(np.float64)
    if criterion == "absolute_error":
        variances **= 2
    elif criterion == "poisson":
        # The impurity is half the deviance, which is about the variance over twice the mean.
        variances *= 2 * values
    within_leaves = np.sqrt(np.maximum(by_row(variances), 0))
    means = by_row(values)
    deviations = np.abs(values - means.repeat(counts))
    # Dividing by the largest keeps the squares of huge targets finite.
    largest = np.maximum(np.maximum.reduceat(deviations, starts), np.finfo(np.float64).tiny)
    among_leaves = largest * np.sqrt(by_row((deviations / largest.repeat(counts)) ** 2))
    return means, np.hypot(within_leaves, among_leaves)
