"""Losses for class labels. Targets are class numbers."""

import math

import numpy as np

from boostcore._loss import BinaryLogLossKernel, ExponentialKernel, SoftmaxLogLossKernel
from boostcore.training.losses.base import Loss


def _class_shares(targets: np.ndarray, weights: np.ndarray | None, n_classes: int) -> np.ndarray:
    totals = np.bincount(targets[0].astype(np.intp), weights, n_classes)
    return totals / totals.sum()


class LogLoss(Loss):
    """Two classes have one score, the log odds of the second."""

    link = "logit"
    natural_limit = 1.0
    # Newton's step has no bound where a rare class has tiny hessians, and would overshoot.
    largest_step = 2.0

    def __init__(self, targets: np.ndarray, weights: np.ndarray | None, n_classes: int) -> None:
        self.n_classes = n_classes
        self.n_outputs = 1 if n_classes == 2 else n_classes
        self.kernel = BinaryLogLossKernel() if n_classes == 2 else SoftmaxLogLossKernel()
        # Every row's hessian starts out as small as the class is rare.
        shares = _class_shares(targets, weights, n_classes)
        self.least_hessian *= 2 * float(shares[shares > 0].min())

    def baseline(self, targets: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        shares = _class_shares(targets, weights, self.n_classes)
        # NumPy's logarithm differs in its last bit between instruction sets.
        logs = np.array([math.log(max(share, math.ulp(1))) for share in shares])
        return logs[1:] - logs[0] if self.n_classes == 2 else logs

    def strata(self, targets: np.ndarray) -> np.ndarray:
        return targets[0].astype(np.intp)


class Exponential(LogLoss):
    """AdaBoost's loss, for two classes. Its score is half the log odds."""

    link = "half_logit"

    def __init__(self, targets: np.ndarray, weights: np.ndarray | None) -> None:
        super().__init__(targets, weights, 2)
        self.kernel = ExponentialKernel()

    def baseline(self, targets: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        return super().baseline(targets, weights) / 2
