"""What a booster minimises."""

import math
from abc import ABC, abstractmethod

import numpy as np
from scipy.special import log_expit, log_softmax

from boostcore._loss import (
    BinaryLogLossKernel,
    LossKernel,
    SoftmaxLogLossKernel,
    SquaredErrorKernel,
)
from boostcore._probabilities import class_probabilities as class_probabilities


class Loss(ABC):
    """A loss, set up for one fit. Targets have a column for each row of the table.

    Attributes
    ----------
    kernel : LossKernel
        Computes gradients and hessians.
    n_outputs : int
        The number of scores per row, and so of trees per round.
    unit : float
        The kernel counts scores in multiples of this.
    loss_unit : float
        And losses in multiples of this.
    natural_limit : float
        A bound on unweighted gradients and hessians, or 0 if there is none.
    largest_step : float
        No tree changes a score by more, in the kernel's units.
    """

    kernel: LossKernel
    n_outputs = 1
    unit = 1.0
    loss_unit = 1.0
    natural_limit = 0.0
    largest_step = math.inf

    @abstractmethod
    def baseline(self, targets: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """Return the constant scores that minimise the loss."""

    def strata(self, targets: np.ndarray) -> np.ndarray | None:
        """Return groups of rows that a hold-out should keep in proportion."""
        return None


class SquaredError(Loss):
    def __init__(self, targets: np.ndarray) -> None:
        self.unit = float(targets.max() / 2 - targets.min() / 2) or 1.0
        self.loss_unit = self.unit * self.unit
        self.kernel = SquaredErrorKernel(self.unit)

    def baseline(self, targets: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        # Measured from one of the targets, a constant target comes out exactly.
        return targets[:, 0] + np.average(targets - targets[:, :1], axis=1, weights=weights)


class LogLoss(Loss):
    """Targets are class numbers. Two classes have one score, the log odds of the second."""

    natural_limit = 1.0
    # Newton's step has no bound where a rare class has tiny hessians, and would overshoot.
    largest_step = 2.0

    def __init__(self, n_classes: int) -> None:
        self.n_classes = n_classes
        self.n_outputs = 1 if n_classes == 2 else n_classes
        self.kernel = BinaryLogLossKernel() if n_classes == 2 else SoftmaxLogLossKernel()

    def baseline(self, targets: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        totals = np.bincount(self.strata(targets), weights, self.n_classes)
        shares = np.maximum(totals / totals.sum(), np.finfo(np.float64).eps)
        logs = np.log(shares).astype(np.float64)
        return logs[1:] - logs[0] if self.n_classes == 2 else logs

    def strata(self, targets: np.ndarray) -> np.ndarray:
        return targets[0].astype(np.intp)


def class_log_probabilities(scores: np.ndarray) -> np.ndarray:
    if scores.shape[1] == 1:
        return log_expit(np.hstack([-scores, scores]))
    return log_softmax(scores, axis=1)
