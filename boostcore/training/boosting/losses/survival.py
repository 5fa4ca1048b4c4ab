"""Cox's partial likelihood, and the likelihood of accelerated failure times.

Both hold the outcomes of the training and the validation rows. A higher score is a higher risk.
"""

import math
from dataclasses import replace
from typing import Self

import numpy as np

from boostcore._common.portable_math import log
from boostcore._common.thread_pool import ThreadPool
from boostcore._losses.aft import (
    AftKernel,
    ExtremeAftKernel,
    LogisticAftKernel,
    NormalAftKernel,
    stretch_and_shift_derivatives,
)
from boostcore._losses.cox import RiskSets
from boostcore._losses.gradients import HELD_OUT, UNUSED
from boostcore.communicator import ALONE
from boostcore.data.outcomes import Outcomes
from boostcore.model.curves import AftCurves, CoxCurves
from boostcore.training.boosting.losses.base import Loss
from boostcore.training.boosting.rows import RowState, Totals
from boostcore.training.sums import mean
from boostcore.training.survival import EventTimes

AFT_KERNELS = {
    "normal": NormalAftKernel,
    "logistic": LogisticAftKernel,
    "extreme": ExtremeAftKernel,
}
# Where the trees explain the times exactly, the likelihood would drive the scale to 0.
_MIN_SCALE = 1e-3
_MAX_SCALE_STEPS = 50
_SCALE_TOLERANCE = 1e-5


class SurvivalLoss(Loss):
    communicator = ALONE
    is_log_likelihood = is_smooth = True
    _outcomes: Outcomes

    def observations(self, targets: np.ndarray) -> np.ndarray:
        """The targets would not do: rows censored between the same two events have equal ones."""
        events, times = self._outcomes
        return 2 * np.unique(times, return_inverse=True)[1] + events


class Cox(SurvivalLoss):
    """Training rows and held-out rows have separate risk sets, so neither informs the other."""

    is_by_row = False
    # A leaf of very early events has almost no hessian.
    largest_step = 1.0
    _risk_sets: RiskSets
    _event_times: np.ndarray

    def __init__(self, outcomes: Outcomes, ties: str) -> None:
        self._outcomes, self._ties = outcomes, ties

    def baseline(self, targets: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        return np.zeros(1)

    def best_constant(self, rows: RowState, has_offsets: bool, pool: ThreadPool) -> np.ndarray:
        return self.baseline(rows.targets, None)

    def following(self, rows: RowState) -> Self:
        follower, events = super().following(rows), self._outcomes.events
        roles = np.zeros(len(events), np.uint8) if rows.roles is None else rows.roles
        slots, set_starts = np.empty(len(events), np.int32), [0]
        for is_member in (roles < HELD_OUT, roles == HELD_OUT, roles == UNUSED):
            event_times = EventTimes.of(self._outcomes.take(is_member))
            if len(set_starts) == 1:
                follower._event_times = event_times.times
            slots[is_member] = set_starts[-1] + event_times.n_passed
            set_starts.append(set_starts[-1] + 1 + len(event_times.times))
        weights = np.ones(len(events), np.float32) if rows.weights is None else rows.weights
        n_events = np.bincount(slots[events], minlength=set_starts[-1])
        event_weights = np.bincount(slots, weights * events, set_starts[-1])
        follower._risk_sets = RiskSets(
            2 * slots + ~events,
            weights,
            np.array(set_starts),
            n_events.astype(np.int32),
            event_weights / np.maximum(n_events, 1),
            self._ties == "efron",
        )
        return follower

    def evaluate(self, pool: ThreadPool) -> Totals:
        rows = self.rows
        losses = self._risk_sets.evaluate(rows.scores[0], rows.gradients[0], rows.hessians[0], pool)
        return Totals(*losses[:2])

    def survival_curves(self) -> CoxCurves:
        hazards, scores = self._risk_sets.baseline()
        return CoxCurves(self._event_times, log(np.maximum(hazards, np.finfo(float).tiny)) - scores)


class AcceleratedFailureTime(SurvivalLoss):
    """The scale is that of the training rows. It takes one Newton step after each round."""

    largest_step = 2.0
    kernel: AftKernel
    # None until the first evaluation.
    _next_scale: float | None

    def __init__(self, outcomes: Outcomes, distribution: str, n_training_rows: int) -> None:
        events, times = outcomes
        # A time of 0 has no logarithm. It stands for a time too short to be recorded.
        recorded = times[:n_training_rows][times[:n_training_rows] > 0]
        shortest = max(recorded.min() / 2, np.finfo(float).tiny) if len(recorded) else 1.0
        self._targets = np.array([log(np.where(times > 0, times, shortest)), events])
        self._outcomes, self._distribution = outcomes, distribution

    def baseline(self, targets: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        raise NotImplementedError("The constant depends on the scale: see best_constant.")

    def best_constant(self, rows: RowState, has_offsets: bool, pool: ThreadPool) -> np.ndarray:
        """Take Newton steps in the constant and the scale together, since each moves the other."""
        loss = self.following(replace(rows, scores=rows.scores.copy()))
        constant = -mean((self._targets[0] + rows.scores[0])[rows.training()], None, ALONE)
        np.add(rows.scores, constant, out=loss.rows.scores)
        scale = loss._spread()
        for _ in range(_MAX_SCALE_STEPS):
            loss._evaluate_at(scale, pool)
            by_a, by_b, by_aa, by_ab, by_bb = loss._derivatives()
            by_bb = max(by_bb, self.min_hessian)
            stretch = _stretch(scale, by_a - by_b * by_ab / by_bb, by_aa - by_ab * by_ab / by_bb)
            shift = min(max(-(by_b + stretch * by_ab) / by_bb, -1), 1)
            scale /= 1 + stretch
            constant += shift * scale
            np.add(rows.scores, constant, out=loss.rows.scores)
            if max(abs(stretch), abs(shift)) < _SCALE_TOLERANCE:
                break
        return np.array([constant])

    def following(self, rows: RowState) -> Self:
        follower = super().following(rows)
        follower._next_scale = None
        return follower

    def evaluate(self, pool: ThreadPool) -> Totals:
        if self._next_scale is not None:
            return self._step_scale(self._next_scale, pool)
        self._next_scale = self._spread()
        for _ in range(_MAX_SCALE_STEPS):
            totals = self._step_scale(self._next_scale, pool)
            if abs(self._next_scale / self.kernel.scale - 1) < _SCALE_TOLERANCE:
                break
        return totals

    def survival_curves(self) -> AftCurves:
        assert self._next_scale is not None
        return AftCurves(self._distribution, self._next_scale)

    def _spread(self) -> float:
        """A first guess at the scale: the root mean square of the residuals, censored or not."""
        residuals = (self._targets[0] + self.rows.scores[0])[self._judging_rows()]
        return max(math.sqrt(mean(residuals * residuals, None, ALONE)), _MIN_SCALE)

    def _judging_rows(self) -> np.ndarray | slice:
        # A frequency table's held-out weights have a loss of their own, with no training rows.
        return self.rows.training() if self.rows.training_weight else slice(None)

    def _evaluate_at(self, scale: float, pool: ThreadPool) -> Totals:
        self.kernel = AFT_KERNELS[self._distribution](scale)
        return self._run_kernel(self._targets, pool)

    def _step_scale(self, scale: float, pool: ThreadPool) -> Totals:
        """Evaluate the loss at a scale, and find the next."""
        totals = self._evaluate_at(scale, pool)
        by_a, _, by_aa, _, _ = self._derivatives()
        self._next_scale = scale / (1 + _stretch(scale, by_a, by_aa))
        return totals

    def _derivatives(self) -> tuple[float, float, float, float, float]:
        rows = self.rows
        return stretch_and_shift_derivatives(
            self.kernel.scale,
            self._targets,
            rows.scores[0],
            rows.gradients[0],
            rows.hessians[0],
            rows.weights,
            rows.roles if rows.training_weight else None,
        )


def _stretch(scale: float, slope: float, curvature: float) -> float:
    """Return Newton's relative step in 1 / scale, which at most halves or doubles the scale."""
    step = -slope / max(curvature, 1e-100)
    return min(max(step, -0.5), 1.0, scale / _MIN_SCALE - 1)
