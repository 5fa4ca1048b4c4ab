"""The regression forests' base, with their intervals and quantiles."""

from collections.abc import Callable
from dataclasses import field
from typing import Any

import numpy as np

from boostcore.distributed.dispatch import by_partition
from boostcore.estimators._base.parameters import with_constructor
from boostcore.estimators._forests.cart import CartRegressor
from boostcore.estimators._forests.forest import SupervisedForest
from boostcore.estimators._forests.growing import shared_draws
from boostcore.estimators.tree import DecisionTreeRegressor
from boostcore.model.blocks import row_blocks
from boostcore.model.forest import Forest
from boostcore.model.forest_intervals import ForestIntervals
from boostcore.model.leaf_targets import LeafTargets
from boostcore.training.cart.forest import ForestPlan
from boostcore.training.cart.uncertainty import (
    calibrate_intervals,
    gather_leaf_targets,
    watching_rows,
)

# Rows are predicted in blocks that reach so many leaves in all, which bounds the memory.
_LEAVES_AT_ONCE = 1 << 19


@with_constructor
class ForestRegressor(CartRegressor, SupervisedForest):
    criterion: str = "squared_error"
    max_features: float | str | None = 1.0
    keep_targets: bool = False
    class_weight: Any = field(init=False)

    _member = DecisionTreeRegressor
    # Either is None if the fit did not prepare it. Models of format 1 have neither.
    _intervals: dict[str, Any] | None = field(init=False)
    _leaf_targets: dict[str, Any] | None = field(init=False)
    _stored_state = ("_intervals", "_leaf_targets")

    def _plan(self, X: Any, y: Any, sample_weight: Any, trees: range, seed: int) -> ForestPlan:
        plan = super()._plan(X, y, sample_weight, trees, seed)
        if self.keep_targets and plan.inputs.targets.n_values > 1:
            raise ValueError("keep_targets needs a y of one column.")
        if self.keep_targets and shared_draws(self, trees, plan.sampler) is None:
            raise ValueError(
                "keep_targets needs the same rows, weights, draws and seed in every warm start."
            )
        return watching_rows(plan)

    def _fitted_state(self, plan: ForestPlan, forest: Forest) -> dict[str, Any]:
        state = super()._fitted_state(plan, forest) | {"_intervals": None, "_leaf_targets": None}
        if state["_draws"] is not None:
            intervals = calibrate_intervals(plan, forest, self.n_jobs)
            state["_intervals"] = None if intervals is None else intervals.state()
        if self.keep_targets:
            state["_leaf_targets"] = gather_leaf_targets(plan, forest, self.n_jobs)._asdict()
        return state

    @by_partition
    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Predict an interval for each row's target, from errors on rows that trees did not see.

        Those are the out-of-bag rows. If the training rows are in time order or have copies, they
        are the latest ones or whole sets of copies, which a few further trees leave out.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.
        coverage : float in (0, 1), default=0.9
            The share of new rows, if they are like the training rows, that lie within theirs.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The lower and the upper end. They are infinite if the fit had too few rows.
        """
        forest, state = self._forest, vars(self).get("_intervals")
        if state is None:
            raise ValueError(
                "predict_interval needs out-of-bag errors, and this forest has none. Fit it with "
                "bootstrap=True and a y of one column, and keep the same rows in a warm start."
            )
        intervals = ForestIntervals.from_state(state)
        return self._from_leaves(X, lambda leaves: intervals.predict(forest, leaves, coverage))

    @by_partition
    def predict_quantiles(self, X: Any, quantiles: Any = (0.05, 0.5, 0.95)) -> np.ndarray:
        """Predict quantiles of each row's target, as a quantile regression forest does.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.
        quantiles : float or array-like of float in [0, 1], default=(0.05, 0.5, 0.95)
            The levels.

        Returns
        -------
        ndarray of shape (n_samples, n_quantiles), or (n_samples,) for one number
            Training targets, which never cross. This needs a fit with `keep_targets=True`.
        """
        self._check_fitted()
        state, levels = vars(self).get("_leaf_targets"), np.asarray(quantiles)
        if state is None:
            raise ValueError(
                "predict_quantiles needs a forest that was fitted with keep_targets=True."
            )
        is_list = levels.dtype.kind in "iuf" and levels.ndim <= 1 and levels.size > 0
        if not (is_list and levels.min() >= 0 and levels.max() <= 1):
            raise ValueError(f"quantiles must be numbers from 0 to 1. Got {quantiles!r}.")
        targets, wanted = LeafTargets(**state), levels.astype(np.float64).ravel()
        found = self._from_leaves(X, lambda leaves: targets.quantiles(leaves, wanted, self.n_jobs))
        return found if levels.ndim else found[:, 0]

    def _from_leaves(self, X: Any, predict: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Apply a function to the rows' leaves, numbered through all trees, block by block."""
        ensemble, results = self._ensemble, []
        for _, block in row_blocks(self._read(X), _LEAVES_AT_ONCE // ensemble.n_trees + 1):
            leaves = self._predictor.leaves(block, self.n_jobs)
            results.append(predict(leaves + ensemble.first_leaves))
        return np.concatenate(results)

    def _check_state(self) -> None:
        super()._check_state()
        if (state := vars(self).get("_intervals")) is not None:
            ForestIntervals.from_state(state).check()
        if (state := vars(self).get("_leaf_targets")) is not None:
            LeafTargets(**state).check(len(self._ensemble.leaf_values))
