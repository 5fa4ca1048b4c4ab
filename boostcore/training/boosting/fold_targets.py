"""The targets that derived columns learn from, and their sums outside each fold."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from boostcore._common.portable_math import exp
from boostcore._inference.probabilities import class_probabilities
from boostcore._losses.gradients import HELD_OUT
from boostcore.communicator import Communicator
from boostcore.data.binning.binned import BinnedTable
from boostcore.features.target_units import FIRST_CLASS
from boostcore.model.links import LOG, MULTI_LABEL
from boostcore.training.boosting.losses.base import Loss
from boostcore.training.sums import mean, on_grid

# In median weights. A few heavier rows would drown what all the others say.
_MAX_WEIGHT = 30
# A row whose offset lies further below the largest counts as if it lay only this far.
_MAX_LOG_RANGE = 50


class Units(NamedTuple):
    """The fields of `InTargetUnits`."""

    targets: np.ndarray
    centers: np.ndarray
    scales: np.ndarray

    def first(self, count: int) -> "Units":
        return Units(*(field[:count] for field in self))


@dataclass(frozen=True)
class TargetSource:
    """A fit's targets, with a row for each column of y, and the fold of each training row.

    `chosen` is as `InTargetUnits.targets`, with the most useful first. If `ties_rows`, rows that
    belong together share a fold.
    """

    y: np.ndarray
    weights: np.ndarray | None
    loss: Loss
    chosen: np.ndarray
    folds: np.ndarray
    ties_rows: bool
    communicator: Communicator

    def prepare(self, roles: np.ndarray | None, start: np.ndarray | None) -> "FoldTargets":
        """Take the rows that `roles` lets train, and what the `start` scores leave to learn."""
        communicator, n_rows = self.communicator, self.y.shape[1]
        trains = np.arange(n_rows) < len(self.folds) if roles is None else roles < HELD_OUT
        weights = trains.astype(float)
        if self.weights is not None:
            weights *= np.minimum(self.weights, _MAX_WEIGHT)
        targets = self._chosen_targets()
        factors = np.ones(len(targets))
        if start is not None and self.loss.link is LOG:
            targets, weights, factors = self._as_rates(targets, weights, trains, start)
        elif start is not None:
            targets = targets - self._chosen_predictions(start)
        centers = np.array([mean(target, weights, communicator) for target in targets])
        weights = on_grid(weights, communicator)
        excess = (targets - centers[:, None]) * trains
        scales = communicator.greatest(abs(excess).max(axis=1))
        scales[scales == 0] = 1
        for row, scale in zip(excess, scales, strict=True):
            row[:] = on_grid(row / scale * weights, communicator)
        n_folds = int(communicator.greatest(self.folds.max())) + 1
        folds = np.where(trains, np.pad(self.folds, (0, n_rows - len(self.folds))), n_folds)
        units = Units(self.chosen, centers * factors, scales * factors)
        return FoldTargets.of(excess, weights, folds, n_folds, units, communicator)

    def _chosen_targets(self) -> np.ndarray:
        classes = self.loss.classes_of(self.y)
        if classes is None:
            return self.y[self.chosen]
        return (classes == self._chosen_classes[:, None]).astype(float)

    @property
    def _chosen_classes(self) -> np.ndarray:
        return self.chosen + 1 if self.loss.n_outputs == 1 else self.chosen

    def _chosen_predictions(self, start: np.ndarray) -> np.ndarray:
        if self.loss.classes_of(self.y) is not None:
            return self.loss.link.inverse(start.T.copy()).T[self._chosen_classes]
        if self.loss.link is MULTI_LABEL:
            return np.array(
                [class_probabilities(start[j][:, None].copy())[:, 1] for j in self.chosen]
            )
        # Several quantiles share one target, and the middle one stands for them.
        return start[self.chosen] if len(start) == len(self.y) else start[len(start) // 2]

    def _as_rates(
        self, targets: np.ndarray, weights: np.ndarray, trains: np.ndarray, start: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Under a log link the start is an exposure, by which rates are weighted.

        Return the rates at the largest exposure, their weights, and factors to an exposure of 1.
        """
        communicator, start = self.communicator, start[self.chosen]
        largest = communicator.greatest(start[:, trains].max(axis=1, initial=-np.inf))
        exposures = exp((start - largest[:, None]).clip(-_MAX_LOG_RANGE, 0))
        weights = weights * (exposures[0] / mean(exposures[0], weights, communicator))
        small = exp(-abs(largest).clip(0, _MAX_LOG_RANGE))
        return targets / exposures, weights, np.where(largest > 0, small, 1 / small)


def choose_targets(y: np.ndarray, loss: Loss, table: BinnedTable, limit: int) -> np.ndarray:
    """Return the first columns of y or the commonest classes, whatever the classes are called."""
    classes = loss.classes_of(y)
    if classes is None:
        return np.arange(min(len(y), limit), dtype=np.int32)
    communicator, training = table.communicator, classes[: table.n_training_rows]
    counts = communicator.sum(np.bincount(training, minlength=max(loss.n_outputs, 2)))
    first_rows = np.full(len(counts), table.n_all_rows)
    np.minimum.at(first_rows, training, np.arange(len(training)) + table.first_row)
    order = np.lexsort((communicator.least(first_rows), -counts)).astype(np.int32)
    if loss.n_outputs == 1:
        # One class says all. The rarer is the one that people usually ask about.
        return np.array([0 if order[-1] == 1 else FIRST_CLASS], np.int32)
    return order[: min(np.count_nonzero(counts), limit)]


@dataclass(frozen=True)
class FoldTargets:
    """Targets ready to be summed exactly, so that neither order nor workers change a bit.

    `excess` has a row for each target: the weight times the distance from its center, in its scale.
    `means` has its mean outside each fold. A row that does not train has the weight 0, and
    `n_folds` for its fold. So what is learned outside that last fold is from all training rows.
    """

    excess: np.ndarray
    means: np.ndarray
    weights: np.ndarray
    folds: np.ndarray
    n_folds: int
    units: Units
    communicator: Communicator

    @classmethod
    def of(
        cls,
        excess: np.ndarray,
        weights: np.ndarray,
        folds: np.ndarray,
        n_folds: int,
        units: Units,
        communicator: Communicator,
    ) -> Self:
        sums = [np.bincount(folds, values, n_folds + 1) for values in (weights, *excess)]
        others = outside(communicator.sum(np.array(sums)))
        means = divide(others[1:], others[0])
        return cls(excess, means, weights, folds, n_folds, units, communicator)

    @property
    def trains(self) -> np.ndarray:
        return self.folds < self.n_folds

    def first(self, n_targets: int) -> Self:
        """Keep the first targets."""
        excess, means = self.excess[:n_targets], self.means[:n_targets]
        return replace(self, excess=excess, means=means, units=self.units.first(n_targets))

    def cells(self, keys: np.ndarray) -> np.ndarray:
        """Return each row's place in a flattened table of keys by folds."""
        return keys.astype(np.intp) * (self.n_folds + 1) + self.folds

    def sum_by_cell(self, cells: np.ndarray, n_keys: int, values: np.ndarray) -> np.ndarray:
        """Return a table of keys by folds, with the sums over all processes' rows."""
        sums = np.bincount(cells, values, n_keys * (self.n_folds + 1))
        return self.communicator.sum(sums).reshape(n_keys, -1)


def outside(sums: np.ndarray) -> np.ndarray:
    """Turn a table of the sums in each fold into one of the sums over all other folds."""
    return over_folds(sums)[:, None] - sums


def over_folds(sums: np.ndarray) -> np.ndarray:
    """Add up each key's sums in a table of keys by folds."""
    # On rows this short, `einsum` is faster than `sum`. The sums are exact in any order.
    return np.einsum("kf->k", sums)


def divide(sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return means, with 0 where there is no weight."""
    return sums / np.where(weights > 0, weights, np.inf)
