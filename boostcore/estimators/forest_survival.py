"""A random forest for the time until an event."""

from dataclasses import field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from boostcore._common.thread_pool import run_with_pool
from boostcore.batches.methods import reads_vectors, reads_whole
from boostcore.data.outcomes import Outcomes, read_outcomes, read_times
from boostcore.distributed.dispatch import by_partition
from boostcore.estimators._base.parameters import (
    BOOLEAN,
    allowed_values,
    check_parameters,
    with_constructor,
)
from boostcore.estimators._base.survival import SurvivalEstimator, score_risks
from boostcore.estimators._forests.forest import BaseForest
from boostcore.estimators._forests.growing import grow_trees, plan_trees, shared_draws
from boostcore.estimators._forests.parameters import FOREST
from boostcore.estimators._io.saving import stored_as
from boostcore.estimators.tree import DecisionTreeRegressor
from boostcore.model.blocks import row_blocks
from boostcore.model.curves import LeafCurves
from boostcore.model.forest import Forest
from boostcore.threads import count_threads
from boostcore.training.cart.forest import ForestPlan, out_of_bag_scores
from boostcore.training.cart.inputs import CartInputs
from boostcore.training.cart.leaf_curves import estimate_curves
from boostcore.training.cart.trees import Targets
from boostcore.training.survival import EventTimes, concordance, outcome_ranks
from boostcore.training.weights import weighted_rows

# Curves are found for so many pairs of a row and a tree at a time.
_LEAVES_AT_ONCE = 1 << 20


@stored_as("RandomSurvivalForest")
@allowed_values(FOREST | {"oob_score": BOOLEAN})
@with_constructor
class RandomSurvivalForest(SurvivalEstimator, BaseForest):
    """A random forest for the time until an event, which some rows have not had yet.

    Each node is split by a log-rank test, and each leaf has the Kaplan-Meier curve of its rows.
    So the curves of two rows may cross, which those of `GradientBoostingSurvival` cannot.

    Parameters
    ----------
    n_estimators : int >= 1, default=100
        The number of trees.
    min_samples_leaf : int >= 1 or float in (0, 1), default=5
        The minimum number of rows, or share of all rows, in a leaf.
    max_features : int >= 1 or float in (0, 1] or "sqrt" or "log2" or None, default="sqrt"
        The number or share of the features that are drawn at each node as candidates.
    max_depth : int >= 1 or None, default=None
        The maximum number of splits from a tree's root to a leaf.
    max_samples : int >= 1 or float in (0, inf) or None, default=None
        The number of draws for each tree, or that as a share of the rows. It needs `bootstrap`.
    max_leaf_nodes : int >= 2 or None, default=None
        The maximum number of leaves in a tree. The best split is made first.
    bootstrap : bool, default=True
        Whether each tree draws its rows with replacement, by their sample and class weights.
    oob_score : bool, default=False
        Whether to find the concordance of each row's risk from the trees that did not draw it. It
        needs `bootstrap`.
    categorical_features : array-like or "from_dtype" or None, default="from_dtype"
        Names, positions or a mask of numeric columns to treat as categories. Categorical dtypes
        always are.
    column_types : dict or None, default=None
        A type for each column, by name or position, that is to be read otherwise than its values
        suggest: "number", "decimal comma", "datetime", "category", "text", or a date's format such
        as "%d/%m/%Y".
    min_samples_split : int >= 2 or float in (0, 1], default=2
        The minimum number of rows, or share of all rows, in a node that may be split.
    min_weight_fraction_leaf : float in [0, 0.5], default=0.0
        The minimum share of the total sample weight in a leaf.
    warm_start : bool, default=False
        Whether `fit` keeps the fitted trees, and adds up to `n_estimators`.
    n_jobs : int or None, default=None
        The number of threads. None and -1 mean up to all usable cores. It never changes the result.
    random_state : int in [0, 4294967295] or RandomState or None, default=None
        The seed of every random draw.
    verbose : int, default=0
        At 0, a long fit shows a progress bar in a terminal or notebook and prints nothing into a
        pipe. At 1 the bar is always shown, and at -1 never.

    Attributes
    ----------
    estimators_ : list of DecisionTreeRegressor
        Views of the forest's trees, which predict the risk.
    estimators_samples_ : list of ndarray
        The rows that each tree drew.
    oob_score_ : float
        With `oob_score`: the concordance of the rows that at least one tree did not draw.
    oob_prediction_ : ndarray of shape (n_samples,)
        With `oob_score`: each row's risk from the trees that did not draw it, or NaN.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each feature's share of the splits' gains.
    column_readings_ : dict
        How each column was read, and what is derived from it.
    n_features_in_ : int
        The number of columns of the fitted table.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they had any.

    References
    ----------
    H. Ishwaran, U. Kogalur, E. Blackstone and M. Lauer, "Random Survival Forests", Annals of
    Applied Statistics 2, 2008.

    Examples
    --------
    >>> from boostcore import RandomSurvivalForest
    >>> X = [[load] for load in (10, 90) for part in range(100)]
    >>> days = [1000 / load + part / 10 for load in (10, 90) for part in range(100)]
    >>> y = [(day < 105, min(day, 105)) for day in days]  # the test ended on day 105
    >>> model = RandomSurvivalForest(random_state=0).fit(X, y)
    >>> model.predict_survival([[10], [90]], times=[5, 50]).round(1)
    array([[1., 1.],
           [1., 0.]])
    """

    _member = DecisionTreeRegressor
    criterion, splitter = "squared_error", "best"
    min_impurity_decrease, ccp_alpha, monotonic_cst = 0.0, 0.0, None

    n_estimators: int = field(default=100, kw_only=False)
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 5
    min_weight_fraction_leaf: float = 0.0
    max_features: float | str | None = "sqrt"
    max_leaf_nodes: int | None = None
    bootstrap: bool = True
    oob_score: bool = False
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0
    warm_start: bool = False
    max_samples: float | None = None
    categorical_features: Any = "from_dtype"
    column_types: Any = None

    _curve_fields: dict[str, Any] = field(init=False)
    _stored_state = ("_curve_fields",)

    @reads_whole
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The table, with its missing values and text columns as they are.
        y : structured array, data frame or array-like of shape (n_samples, 2)
            Each row's event and time, in either order. The event is False or 0 if the row is
            censored: it had no event up to that time.
        sample_weight : array-like of shape (n_samples,), default=None
            Only the weights' ratios matter. Rows of weight 0 are ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_parameters(self)
        self._check_bootstrap()
        self._refuse_dask("fit", X, y)
        plan = self._plan(X, y, sample_weight, *plan_trees(self))
        inputs = plan.inputs
        outcomes = read_outcomes(y, inputs.table.n_rows, None).take(inputs.rows)
        forest, curves = self._grow(plan, outcomes)
        draws = shared_draws(self, plan.trees, plan.sampler)
        state = inputs.attributes | {"_seed": plan.sampler.seed, "_draws": draws}
        if self.oob_score:
            state |= self._out_of_bag_attributes(plan, forest, outcomes)
        self._keep_forest(inputs.schema, forest, **state, _curve_fields=dict(vars(curves)))
        return self

    def _grow(self, plan: ForestPlan, outcomes: Outcomes) -> tuple[Forest, LeafCurves]:
        """Return the trees that a warm start keeps and the planned ones, with their curves."""
        continues = plan.trees.start > 0
        if continues and not np.array_equal(
            self._curves.event_times, EventTimes.of(outcomes).times
        ):
            raise ValueError(
                "warm_start needs the event times of the first fit, since risks are sums over them."
            )
        grown = grow_trees(self, plan)
        if grown is None:
            return self._forest, self._curves
        estimate = partial(estimate_curves, plan, grown, outcomes)
        forest, curves = run_with_pool(count_threads(self.n_jobs), estimate)
        if continues:
            return self._forest.followed_by(forest), self._curves.followed_by(curves)
        return forest, curves

    @property
    def _curves(self) -> LeafCurves:
        return LeafCurves(**self._curve_fields)

    def _read_inputs(self, X: Any, y: Any, sample_weight: Any, warm: bool = False) -> CartInputs:
        # `criterion` itself is for `estimators_`, which are regression trees.
        inputs = super()._read_inputs(X, y, sample_weight, warm)
        return replace(inputs, settings=replace(inputs.settings, criterion="log_rank"))

    def _read_targets(
        self, y: Any, n_rows: int, weights: np.ndarray | None, warm: bool
    ) -> tuple[Targets, np.ndarray | None, dict[str, Any]]:
        outcomes, rows = read_outcomes(y, n_rows, weights), weighted_rows(weights)
        ranks = np.zeros(n_rows)
        ranks[slice(None) if rows is None else rows] = outcome_ranks(outcomes.take(rows))
        return Targets.of_numbers(ranks), weights, {}

    def _out_of_bag_attributes(
        self, plan: ForestPlan, forest: Forest, outcomes: Outcomes
    ) -> dict[str, Any]:
        inputs = plan.inputs
        risks = out_of_bag_scores(forest.ensemble, inputs.table, plan.sampler, self.n_jobs)[:, 0]
        own = risks if inputs.rows is None else risks[inputs.rows]
        scored = np.flatnonzero(~np.isnan(own))
        weights = None if inputs.weights is None else inputs.weights[scored]
        score = concordance(outcomes.take(scored), own[scored], weights) if len(scored) else np.nan
        return {"oob_prediction_": risks, "oob_score_": score}

    @by_partition
    def predict(self, X: Any) -> np.ndarray:
        """Predict each row's risk, which is higher for earlier events.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.

        Returns
        -------
        ndarray of shape (n_samples,)
            The trees' mean Nelson-Aalen cumulative hazard, summed over the fitted event times.
        """
        return self._mean_scores(X)[:, 0]

    @by_partition
    def predict_survival(self, X: Any, times: Any) -> np.ndarray:
        """Predict each row's chance of having had no event by each of some times.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.
        times : float or array-like of shape (n_times,)
            In the unit of the fitted times.

        Returns
        -------
        ndarray of shape (n_samples, n_times)
            The mean of the leaves' Kaplan-Meier curves, which stay level after their last events.
        """
        table, times, ensemble = self._read(X), read_times(times), self._ensemble
        curves, survival = self._curves, np.empty((table.n_rows, len(times)))
        for rows, block in row_blocks(table, _LEAVES_AT_ONCE // ensemble.n_trees + 1):
            leaves = self._predictor.leaves(block, self.n_jobs) + ensemble.first_leaves
            survival[rows] = curves.survival(leaves, times)
        return survival

    @reads_vectors
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return Harrell's concordance index.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.
        y : structured array, data frame or array-like of shape (n_samples, 2)
            Each row's event and time.
        sample_weight : array-like of shape (n_samples,), default=None
            A pair of rows weighs the product of their weights.

        Returns
        -------
        float
            Among the pairs in which one row outlived the other's event, the share in which it has
            the lower risk. Equal risks count half.
        """
        self._refuse_dask("score", X, y)
        return score_risks(y, self.predict(X), sample_weight)

    def _check_state(self) -> None:
        super()._check_state()
        self._curves.check(len(self._ensemble.leaf_values))
