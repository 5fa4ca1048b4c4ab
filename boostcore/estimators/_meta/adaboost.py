"""What AdaBoost's classifier and regressor share."""

from collections.abc import Iterator
from dataclasses import field, replace
from typing import Any, Self

import numpy as np
import sklearn
from sklearn.base import clone, is_classifier

from boostcore._common.thread_pool import ThreadPool, run_with_pool
from boostcore.batches.methods import reads_whole
from boostcore.distributed.dispatch import on_dask
from boostcore.estimators._base.parameters import (
    with_constructor,
)
from boostcore.estimators._base.scores import accuracy
from boostcore.estimators._forests.cart import gain_shares
from boostcore.estimators._meta.homogeneous import HomogeneousEnsemble, is_our_tree
from boostcore.model.ensemble import Ensemble
from boostcore.model.forest import Forest
from boostcore.model.io.checks import check_array, check_leaves, check_range, require
from boostcore.threads import count_threads
from boostcore.training.adaboost.fit import (
    AdaBoostSettings,
    WeakLearner,
    adaboost,
    model_learner,
    tree_learner,
)
from boostcore.training.cart.inputs import CartInputs
from boostcore.training.progress import Progress
from boostcore.training.user_rows import UserRows
from boostcore.training.weights import apply_class_weights, weigh_classes

# Larger nodes are binned. A shallow tree cannot correct a coarse threshold, so it is sharpened.
_EXACT_ROWS = 4096
_MAX_BINS = 256


@with_constructor
class BaseAdaBoost(HomogeneousEnsemble):
    estimator: Any = field(default=None, kw_only=False)
    n_estimators: int = 50
    learning_rate: float = 1.0

    estimator_weights_: np.ndarray = field(init=False)
    # The leaves as the members had them, before they became parts of the ensemble's prediction.
    _member_values: np.ndarray = field(init=False)
    _member_leaves: np.ndarray = field(init=False)
    _stored_state = ("_member_values", "_member_leaves")
    _tree_state = (*HomogeneousEnsemble._tree_state, *_stored_state)

    @reads_whole
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the members, one after another.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Whatever the members can read. They see your own frame.
        y : array-like of shape (n_samples,)
            The targets or labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Only the weights' ratios matter. Rows of weight 0 are ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        template = self._checked_template()
        if is_our_tree(template):
            self._fit_trees(template, X, y, sample_weight)
        else:
            self._fit_models(template, X, y, sample_weight)
        return self

    def _fit_models(self, template: Any, X: Any, y: Any, sample_weight: Any) -> None:
        rows = self._read_rows(X, y, sample_weight)
        settings, state = self._plan(rows, template)
        rows = rows.without_weightless()
        learner = model_learner(template, rows, settings)
        members, attributes = self._boost(learner, rows.targets, rows.weights, settings)
        self._keep_models(rows, members, **state, **attributes)

    @on_dask("trees:fit_on_one_worker")
    def _fit_trees(self, template: Any, X: Any, y: Any, sample_weight: Any) -> None:
        rows = self._read_rows(X, y, sample_weight)
        settings, state = self._plan(rows, template)
        inputs, class_weights = _read_tree_inputs(template, rows)

        def boost(pool: ThreadPool) -> tuple[Forest, dict[str, Any]]:
            data = inputs.prepare(pool, exact_rows=_EXACT_ROWS, max_bins=_MAX_BINS, sharpens=True)
            learner = tree_learner(data, class_weights, settings, pool)
            targets = inputs.targets.columns[:, 0]
            members, attributes = self._boost(learner, targets, inputs.weights, settings)
            return data.join(members), attributes

        forest, attributes = run_with_pool(count_threads(self.n_jobs), boost)
        trees = forest.ensemble
        state |= attributes | {"_member_values": trees.values, "_member_leaves": trees.leaf_values}
        combined = self._combine(trees, settings.rule, state["estimator_weights_"])
        self._keep_trees(rows, inputs.schema, forest._replace(ensemble=combined), **state)

    def _boost(
        self,
        learner: WeakLearner,
        targets: np.ndarray,
        weights: np.ndarray | None,
        settings: AdaBoostSettings,
    ) -> tuple[list[Any], dict[str, Any]]:
        """Return the members, and the fitted attributes that describe them."""
        with Progress(type(self).__name__, self.n_estimators, self.verbose) as progress:
            members, member_weights, errors = adaboost(
                learner, targets, weights, settings, progress
            )
        return members, {"estimator_weights_": member_weights, "estimator_errors_": errors}

    def _plan(self, rows: UserRows, template: Any) -> tuple[AdaBoostSettings, dict[str, Any]]:
        """Return the settings, and the fitted state that prediction needs to know of them."""
        raise NotImplementedError

    def _combine(self, trees: Ensemble, rule: Any, weights: np.ndarray) -> Ensemble:
        """Turn the members' leaves into the ensemble's."""
        raise NotImplementedError

    def _check_state(self) -> None:
        super()._check_state()
        ensemble, weights = self._ensemble, self.estimator_weights_
        check_array("estimator_weights_", weights, np.float64, ensemble.n_trees)
        check_range("estimator_weights_", weights, np.finfo(np.float64).max / len(weights))
        require(weights.any(), "no member has any weight")
        check_leaves(self._member_values, self._member_leaves, len(ensemble.leaf_values))
        is_right = self._member_values.shape[1] == self._checked_leaf_width()
        require(is_right, "the members have the wrong number of outputs")
        self._check_nodes(self._member_values)

    def _tree_views(self) -> list[Any]:
        ensemble = replace(
            self._ensemble,
            base=np.zeros(self._member_values.shape[1]),
            tree_outputs=np.zeros(self._ensemble.n_trees, np.int32),
            values=self._member_values,
            leaf_values=self._member_leaves,
        )
        forest = self._forest._replace(ensemble=ensemble)
        return [self._view(self._schema, forest.tree(index)) for index in range(ensemble.n_trees)]

    @property
    def feature_importances_(self) -> np.ndarray:
        if self._holds_trees:
            weights = self.estimator_weights_
            return gain_shares(self._ensemble, weights) / weights.sum()
        each = [member.feature_importances_ for member in self.estimators_]
        return np.average(each, axis=0, weights=self.estimator_weights_)

    @reads_whole
    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        raise NotImplementedError

    @reads_whole
    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """Return what `score` would give after each member.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.
        y : array-like of shape (n_samples,)
            The targets or labels.
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' weights in the score.

        Returns
        -------
        iterator of float
            One score for each member.
        """
        metric = accuracy if is_classifier(self) else sklearn.metrics.r2_score
        return (metric(y, stage, sample_weight=sample_weight) for stage in self.staged_predict(X))


def _read_tree_inputs(tree: Any, rows: UserRows) -> tuple[CartInputs, np.ndarray | None]:
    """Return the inputs without the tree's `class_weight`, and each row's factor from that.

    Class weights shape a member, but take no part in the error that sets its weight.
    """
    class_weight = getattr(tree, "class_weight", None)
    if class_weight is None:
        return tree._read_inputs(rows.X, rows.y, rows.weights), None
    inputs = clone(tree).set_params(class_weight=None)._read_inputs(rows.X, rows.y, rows.weights)
    labels = inputs.targets.columns[:, 0]
    rule = class_weight[0] if isinstance(class_weight, list) else class_weight
    by_class = weigh_classes(rule, rows.classes, labels, inputs.weights)
    return inputs, apply_class_weights(by_class / by_class.max(initial=1e-300), labels, None)
