"""What every loss provides."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from boostcore._common.sums import total
from boostcore._common.thread_pool import ThreadPool
from boostcore._hist.grower import HistogramGrower
from boostcore._losses.evaluation import evaluate
from boostcore._losses.gradients import LossKernel
from boostcore.communicator import Communicator
from boostcore.model.curves import AftCurves, CoxCurves
from boostcore.model.links import IDENTITY, MULTI_LABEL, Link
from boostcore.training.boosting.rows import RowState, Totals
from boostcore.training.sums import mean

_MAX_NEWTON_STEPS = 200
_NEWTON_TOLERANCE = 1e-6


class Loss(ABC):
    """A loss, set up for one table. Targets have a column for each row of the table.

    Attributes
    ----------
    communicator : Communicator
        Reaches the processes that hold the rest of the table.
    kernel : LossKernel
        Computes gradients and hessians.
    link : Link
        What the scores mean.
    n_outputs : int
        The number of scores per row, and so of trees per round.
    unit : float
        The kernel counts gradients in multiples of this.
    loss_unit : float
        And losses in multiples of this.
    natural_limit : float
        A bound on unweighted gradients and hessians, or 0 if there is none.
    min_hessian : float
        A leaf with less than this has nothing left to learn.
    largest_step : float
        No tree changes a score by more.
    rows : RowState
        Only in the result of `following`.
    """

    communicator: Communicator
    kernel: LossKernel
    rows: RowState
    link: Link = IDENTITY
    n_outputs = 1
    unit = 1.0
    loss_unit = 1.0
    natural_limit = 0.0
    min_hessian = 1e-3
    largest_step = math.inf
    # Whether a row has a loss of its own, so that any set of rows has one.
    is_by_row = True
    has_unit_hessians = False
    # Whether a fall of 1 in the summed loss is a gain of 1 in log-likelihood.
    is_log_likelihood = False
    # Whether the best prediction is the mean, which a single extreme target can move at will.
    estimates_mean = False
    # Whether the hessians are true ones, so that Newton's method can fit a linear model.
    is_smooth = False

    @abstractmethod
    def baseline(self, targets: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """Return the constant scores that minimise the loss."""

    def best_constant(self, rows: RowState, has_offsets: bool, pool: ThreadPool) -> np.ndarray:
        """Return the constants that, added to the scores, minimise the training loss."""
        training = rows.training()
        base = self.baseline(rows.targets[:, training], rows.weights_of(training))
        if not has_offsets:
            return base
        offsets = [mean(scores[training], None, self.communicator) for scores in rows.scores]
        return self.descend(rows, base - offsets, pool)

    def descend(self, rows: RowState, base: np.ndarray, pool: ThreadPool) -> np.ndarray:
        """Improve constants by Newton steps, within a radius that shrinks when they overshoot."""
        moved, training = replace(rows, scores=rows.scores.copy()), rows.training()
        loss = self.following(moved)
        radius, last_step = np.ones_like(base), np.zeros_like(base)
        for _ in range(_MAX_NEWTON_STEPS):
            np.add(rows.scores, base[:, None], out=moved.scores)
            loss.evaluate(pool)
            gradients = moved.gradients[:, training]
            slope, size, curvature = (
                np.array(
                    [total(np.ascontiguousarray(output), self.communicator) for output in values]
                )
                for values in (gradients, abs(gradients), moved.hessians[:, training])
            )
            if (abs(slope) <= _NEWTON_TOLERANCE * size).all():
                break
            radius = np.where(slope * last_step > 0, abs(last_step) / 2, radius)
            last_step = np.clip(-slope / np.maximum(curvature, 1e-100), -radius, radius)
            base = base + last_step
            radius = np.where(abs(last_step) == radius, 1.5 * radius, radius)
        return base

    def following(self, rows: RowState) -> Self:
        """Return a copy for one run of rounds, from the scores that `rows` has now."""
        follower = copy.copy(self)
        follower.rows = rows
        return follower

    def evaluate(self, pool: ThreadPool) -> Totals:
        """Find the weighted gradients and hessians at the rows' scores, and the losses."""
        return self._run_kernel(self.rows.targets, pool)

    def _run_kernel(self, targets: np.ndarray, pool: ThreadPool) -> Totals:
        rows = self.rows
        totals = evaluate(
            self.kernel,
            targets,
            rows.scores,
            rows.weights,
            rows.largest_weight,
            rows.roles,
            rows.next_roles,
            rows.gradients,
            rows.hessians,
            pool,
        )
        return Totals(*totals)

    def of_output(self, output: int) -> "Loss":
        """Return the loss whose units and leaf steps one output's trees have."""
        return self

    def leaf_steps(self, grower: HistogramGrower, weights: np.ndarray | None) -> np.ndarray | None:
        """Return the best step for each leaf of the last tree, or None for Newton's."""
        return None

    def held_out_shift(self) -> np.ndarray | float:
        """Return what the held-out rows say must be added to the scores of new rows."""
        return 0.0

    def balancing_shift(self) -> np.ndarray | float:
        """Return what makes the training rows' predictions add up to their targets."""
        return 0.0

    def survival_curves(self) -> CoxCurves | AftCurves | None:
        """Return what turns scores into survival curves, as of the last evaluation."""
        return None

    def classes_of(self, targets: np.ndarray) -> np.ndarray | None:
        """Return each row's class, or None if the targets are amounts."""
        return None

    def observations(self, targets: np.ndarray) -> np.ndarray:
        """Return a number for each row of one target, equal where the same was observed."""
        return targets[0]

    def check_targets(self, targets: np.ndarray, name: str) -> None:  # noqa: B027
        """Raise a ValueError unless the loss is defined for these targets."""


class Separate(Loss):
    """The mean of a loss for each output: of its own target column, or all of the only one."""

    _balance: np.ndarray | None = None

    def __init__(self, parts: Sequence[Loss]) -> None:
        self.parts, self.n_outputs, self.link = parts, len(parts), parts[0].link
        self.communicator = parts[0].communicator

    def baseline(self, targets: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        columns = np.broadcast_to(targets, (self.n_outputs, targets.shape[1]))
        pairs = zip(self.parts, columns, strict=True)
        return np.concatenate([part.baseline(column[None], weights) for part, column in pairs])

    def best_constant(self, rows: RowState, has_offsets: bool, pool: ThreadPool) -> np.ndarray:
        if not has_offsets:
            return super().best_constant(rows, False, pool)
        views = map(rows.of_output, range(self.n_outputs))
        pairs = zip(self.parts, views, strict=True)
        return np.concatenate([part.best_constant(view, True, pool) for part, view in pairs])

    def following(self, rows: RowState) -> Self:
        follower = super().following(rows)
        follower.parts = [part.following(rows.of_output(k)) for k, part in enumerate(self.parts)]
        follower.loss_unit = max(part.loss_unit for part in follower.parts)
        return follower

    def evaluate(self, pool: ThreadPool) -> Totals:
        each = [part.evaluate(pool) for part in self.parts]
        shares = [part.loss_unit / self.loss_unit / self.n_outputs for part in self.parts]
        losses = np.array([totals[:4] for totals in each])
        means = (losses * np.array(shares)[:, None]).sum(axis=0).tolist()
        totals = Totals(*means)._replace(weight_out_of_next_bag=each[0].weight_out_of_next_bag)
        if len(self.rows.targets) == 1 or self.link is MULTI_LABEL:
            return totals
        held_out = losses[:, 1]
        if self._balance is None:
            # The held-out rows may lack a target's rare events, and then have next to no loss.
            share = self.rows.held_out_weight / self.rows.training_weight
            sizes = np.maximum(held_out, share * losses[:, 0])
            factors = 1 / np.where(sizes, sizes, np.inf)
            self._balance = factors * (totals.held_out / ((held_out * factors).sum() or 1))
        return totals._replace(balanced_held_out=float((held_out * self._balance).sum()))

    def of_output(self, output: int) -> Loss:
        return self.parts[output]

    def check_targets(self, targets: np.ndarray, name: str) -> None:
        self.parts[0].check_targets(targets, name)

    def held_out_shift(self) -> np.ndarray:
        return np.array([part.held_out_shift() for part in self.parts])

    def balancing_shift(self) -> np.ndarray:
        return np.array([part.balancing_shift() for part in self.parts])


def square_of(unit: float) -> float:
    """Square a unit, staying clear of overflow and of 0."""
    return min(max(unit, 1e-140), 1e140) ** 2
