"""AdaBoost for classification and regression."""

from collections import deque
from collections.abc import Iterator
from dataclasses import field, replace
from itertools import accumulate
from numbers import Real
from typing import Any

import numpy as np

from boostcore._inference.probabilities import class_probabilities
from boostcore.batches.methods import reads_whole
from boostcore.data.table import Table
from boostcore.distributed.dispatch import by_partition
from boostcore.estimators._base.parameters import (
    AUTO,
    BOOLEAN,
    NONE,
    allowed_values,
    choices,
    floats,
    integers,
    with_constructor,
)
from boostcore.estimators._base.scores import Classifier, Regressor
from boostcore.estimators._base.state_checks import (
    check_outputs,
)
from boostcore.estimators._io.saving import stored_as
from boostcore.estimators._meta.adaboost import BaseAdaBoost
from boostcore.estimators._meta.parameters import MODEL
from boostcore.estimators.tree import DecisionTreeClassifier, DecisionTreeRegressor
from boostcore.model.ensemble import Ensemble
from boostcore.model.io.checks import require
from boostcore.model.links import LOGIT, Link, LogitLink
from boostcore.model.median import MemberPredictions, explain_median, for_median, predict_median
from boostcore.model.onnx.export import OnnxClasses, OnnxExport, OnnxPrediction
from boostcore.model.onnx.operators import weighted_median, winners
from boostcore.model.predictor import Explainer
from boostcore.training.adaboost.fit import (
    AdaBoostSettings,
)
from boostcore.training.adaboost.reweighting import CLASSIFICATION_RULES, R2, Samme, decide
from boostcore.training.members import last_step
from boostcore.training.meta.predictions import predicted_numbers
from boostcore.training.sampling import draw_seed
from boostcore.training.user_rows import UserRows

_PARAMETERS = {
    "estimator": MODEL | NONE,
    "n_estimators": integers(1),
    "learning_rate": floats(0, 1e6, "(]"),
    "algorithm": choices("SAMME", "SAMME.R", "discrete"),
    "stop_on_zero_error": BOOLEAN,
    "loss": choices("linear", "square", "exponential"),
    "resample": BOOLEAN | AUTO,
}


@stored_as("AdaBoostRegressor")
@allowed_values(_PARAMETERS)
@with_constructor
class AdaBoostRegressor(Regressor, BaseAdaBoost):
    """AdaBoost.R2: the weighted median of members that each focus on the largest residuals.

    Parameters
    ----------
    estimator : estimator or None, default=None
        The member: any model with `fit` and `predict`. One that takes no `sample_weight` learns
        from a weighted resample. boostcore's own trees are by far the fastest. None means a stump
        for classification, and a tree of depth 3 for regression.
    n_estimators : int >= 1, default=50
        The maximum number of members. A perfect one ends the fit, and so does one no better than
        chance.
    learning_rate : float in (0, 1000000.0], default=1.0
        A factor on each member's effect.
    loss : "linear" or "square" or "exponential", default="linear"
        How a row's loss follows from its residual, as a share of the largest residual.
    resample : bool or "auto", default="auto"
        Whether every member learns from a weighted resample, as in scikit-learn. "auto" means yes
        for trees of unlimited size, which fit weighted rows perfectly and so end the fit.
    n_jobs : int or None, default=None
        The number of threads. None and -1 mean up to all usable cores. It never changes the result.
    random_state : int in [0, 4294967295] or RandomState or None, default=None
        The seed of every random draw.
    verbose : int, default=0
        At 0, a long fit shows a progress bar in a terminal or notebook and prints nothing into a
        pipe. At 1 the bar is always shown, and at -1 never.

    Attributes
    ----------
    estimators_ : list
        The fitted members.
    estimator_ : estimator
        The unfitted model that the members are copies of.
    estimator_weights_, estimator_errors_ : ndarray
        The weight and the weighted error of each member.
    feature_importances_ : ndarray of shape (n_features_in_,)
        The weighted mean of the members' importances.
    column_readings_ : dict
        How each column was read, and what is derived from it. Only if the members are our trees.
    n_features_in_ : int
        The number of columns of the fitted table.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they had any.

    References
    ----------
    H. Drucker, "Improving Regressors using Boosting Techniques", ICML, 1997.

    Examples
    --------
    >>> from boostcore import AdaBoostRegressor
    >>> X = [[area, town] for area in range(30, 130) for town in ("Bath", "Ely")]
    >>> y = [500 if town == "Bath" else 300 for area, town in X]
    >>> model = AdaBoostRegressor(n_estimators=10).fit(X, y)
    >>> model.predict([[80, "Bath"], [80, "Ely"]]).round()
    array([500., 300.])
    """

    loss: str = "linear"
    resample: bool | str = "auto"
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0

    def _default_member(self) -> Any:
        return DecisionTreeRegressor(max_depth=3)

    def _plan(self, rows: UserRows, template: Any) -> tuple[AdaBoostSettings, dict[str, Any]]:
        resample, model = self.resample, last_step(template)[1]
        if resample == "auto":
            resample = all(
                getattr(model, limit, 0) is None for limit in ("max_depth", "max_leaf_nodes")
            )
        rule, seed = R2(self.learning_rate, self.loss), draw_seed(self.random_state)
        return AdaBoostSettings(rule, self.n_estimators, seed, resample=bool(resample)), {}

    def _combine(self, trees: Ensemble, rule: Any, weights: np.ndarray) -> Ensemble:
        return for_median(trees)

    def _check_state(self) -> None:
        super()._check_state()
        check_outputs(self._ensemble, self._ensemble.n_trees, 1)

    def _onnx_prediction(self, export: OnnxExport) -> OnnxPrediction:
        return OnnxPrediction(weighted_median(self._onnx_trees(export), self.estimator_weights_), 1)

    def _member_predictions(self, X: Any) -> MemberPredictions:
        if self._holds_trees:
            return MemberPredictions.of_trees(self._predictor, self._read(X), self.n_jobs)
        X = self._conform(X)
        columns = [predicted_numbers(member, X) for member in self._members]
        return MemberPredictions.of_predictions(np.column_stack(columns))

    @by_partition
    def predict(self, X: Any) -> np.ndarray:
        """Predict the weighted median of the members' predictions.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.

        Returns
        -------
        ndarray of shape (n_samples,)
            The predictions.
        """
        if not self._holds_trees:
            return self._member_predictions(X).median(self.estimator_weights_)
        return predict_median(self._predictor, self._read(X), self.estimator_weights_, self.n_jobs)

    def _contributions(self, table: Table, explainer: Explainer) -> tuple[np.ndarray, np.ndarray]:
        weights = self.estimator_weights_
        return explain_median(self._predictor, table, weights, explainer, self.n_jobs)

    @reads_whole
    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Return what `predict` would give after each member.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.

        Returns
        -------
        iterator of ndarray
            One array for each member.
        """
        member_predictions, weights = self._member_predictions(X), self.estimator_weights_
        return (member_predictions.median(weights[: index + 1]) for index in range(len(weights)))


@stored_as("AdaBoostClassifier")
@allowed_values(_PARAMETERS)
@with_constructor
class AdaBoostClassifier(Classifier, BaseAdaBoost):
    """AdaBoost: a vote among members that each focus on the rows that earlier ones got wrong.

    Parameters
    ----------
    estimator : estimator or None, default=None
        The member: any model with `fit` and `predict`. One that takes no `sample_weight` learns
        from a weighted resample. boostcore's own trees are by far the fastest. None means a stump
        for classification, and a tree of depth 3 for regression.
    n_estimators : int >= 1, default=50
        The maximum number of members. A perfect one ends the fit, and so does one no better than
        chance.
    learning_rate : float in (0, 1000000.0], default=1.0
        A factor on each member's effect.
    algorithm : "SAMME" or "SAMME.R" or "discrete", default="SAMME"
        "SAMME" weighs the members' votes, and "SAMME.R" averages their log probabilities.
        "discrete" is the textbook rule for two classes, whose default stump minimises the weighted
        error.
    stop_on_zero_error : bool, default=False
        Whether the fit ends once the ensemble gets every training row right.
    n_jobs : int or None, default=None
        The number of threads. None and -1 mean up to all usable cores. It never changes the result.
    random_state : int in [0, 4294967295] or RandomState or None, default=None
        The seed of every random draw.
    verbose : int, default=0
        At 0, a long fit shows a progress bar in a terminal or notebook and prints nothing into a
        pipe. At 1 the bar is always shown, and at -1 never.

    Attributes
    ----------
    estimators_ : list
        The fitted members.
    estimator_ : estimator
        The unfitted model that the members are copies of.
    estimator_weights_, estimator_errors_ : ndarray
        The weight and the weighted error of each member.
    feature_importances_ : ndarray of shape (n_features_in_,)
        The weighted mean of the members' importances.
    classes_ : ndarray of shape (n_classes_,)
        The class labels, in the order of the columns of `predict_proba`.
    n_classes_ : int
        The number of classes.
    column_readings_ : dict
        How each column was read, and what is derived from it. Only if the members are our trees.
    n_features_in_ : int
        The number of columns of the fitted table.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they had any.

    References
    ----------
    J. Zhu, H. Zou, S. Rosset and T. Hastie, "Multi-class AdaBoost", Statistics and Its Interface 2,
    2009.

    Examples
    --------
    >>> from boostcore import AdaBoostClassifier
    >>> X = [[age, town] for age in range(20, 70) for town in ("Bath", "Ely")]
    >>> y = ["yes" if age >= 45 else "no" for age, town in X]
    >>> model = AdaBoostClassifier(n_estimators=10).fit(X, y)
    >>> model.predict([[25, "Ely"], [65, "Bath"]]).tolist()
    ['no', 'yes']
    """

    algorithm: str = "SAMME"
    stop_on_zero_error: bool = False
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0

    _algorithm: str = field(init=False)
    _probability_scale: float = field(init=False)
    _stored_state = ("_algorithm", "_probability_scale")

    def _default_member(self) -> Any:
        is_discrete = isinstance(self.algorithm, str) and self.algorithm == "discrete"
        return DecisionTreeClassifier(max_depth=1, criterion="error" if is_discrete else "gini")

    def _plan(self, rows: UserRows, template: Any) -> tuple[AdaBoostSettings, dict[str, Any]]:
        classes = np.asarray(rows.classes)
        if len(classes) == 1:
            raise ValueError(f"y holds only one class, {str(classes[0])!r}; two are needed.")
        if self.algorithm == "discrete" and len(classes) > 2:
            raise ValueError(f'algorithm="discrete" is for two classes, but y has {len(classes)}.')
        if self.algorithm == "SAMME.R" and not hasattr(template, "predict_proba"):
            name = type(template).__name__
            raise ValueError(f'algorithm="SAMME.R" needs predict_proba, which {name} lacks.')
        rule = CLASSIFICATION_RULES[self.algorithm](self.learning_rate, classes)
        seed = draw_seed(self.random_state)
        settings = AdaBoostSettings(rule, self.n_estimators, seed, self.stop_on_zero_error)
        return settings, {
            "_algorithm": self.algorithm,
            "_probability_scale": rule.probability_scale,
        }

    def _combine(self, trees: Ensemble, rule: Samme, weights: np.ndarray) -> Ensemble:
        shares = np.repeat(weights / rule.divisors(weights)[-1], np.diff(trees.tree_starts) + 1)
        values = rule.votes(rule.from_leaves(trees.values))[trees.leaf_values] * shares[:, None]
        leaves = np.arange(len(values), dtype=np.uint32)
        return replace(trees, base=np.zeros(values.shape[1]), values=values, leaf_values=leaves)

    def _check_state(self) -> None:
        super()._check_state()
        require(self._algorithm in CLASSIFICATION_RULES, "the algorithm is unknown")
        require(isinstance(self._probability_scale, Real), "probability_scale is not a number")
        n_outputs = 1 if len(self.classes_) == 2 else len(self.classes_)
        check_outputs(self._ensemble, n_outputs, n_outputs)

    def _onnx_classes(self, export: OnnxExport) -> list[OnnxClasses]:
        graph, n_outputs = export.graph, len(self._ensemble.base)
        scores = self._onnx_trees(export).scores()
        log_odds = graph.op("Mul", scores, float(self._probability_scale))
        probabilities = LOGIT.onnx_inverse(graph, log_odds, n_outputs)
        chosen = winners(graph, scores, n_outputs)
        return [OnnxClasses(self.classes_, chosen, probabilities, len(self.classes_))]

    def _probability_link(self) -> Link:
        return LogitLink("scaled_logit", self._probability_scale)

    def _staged_decisions(self, X: Any) -> Iterator[np.ndarray]:
        self._check_fitted()
        rule = CLASSIFICATION_RULES[self._algorithm](self.learning_rate, self.classes_)
        divisors = rule.divisors(self.estimator_weights_)
        if self._holds_trees:
            stages = self._predictor.staged_scores(self._read(X), 1, self.n_jobs)
        else:
            X, shares = self._conform(X), self.estimator_weights_ / divisors[-1]
            members = zip(shares, self._members, strict=True)
            stages = accumulate(share * rule.votes(rule.predict(one, X)) for share, one in members)
        return map(np.multiply, stages, divisors[-1] / divisors)

    def _decisions(self, X: Any) -> np.ndarray:
        return self._raw_scores(X) if self._holds_trees else deque(self._staged_decisions(X), 1)[0]

    @by_partition
    def decision_function(self, X: Any) -> np.ndarray:
        """Return the members' weighted vote.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            The score of the second of two classes, or else of each class.
        """
        return _flat(self._decisions(X))

    @by_partition
    def predict(self, X: Any) -> np.ndarray:
        """Predict the class that wins the vote on each row.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.

        Returns
        -------
        ndarray of shape (n_samples,)
            The predicted labels.
        """
        return self._winners(self._decisions(X))

    @by_partition
    def predict_proba(self, X: Any) -> np.ndarray:
        """Turn the vote into probabilities. They are not calibrated.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The probability of each of `classes_`.
        """
        return class_probabilities(self._decisions(X) * self._probability_scale)

    @by_partition
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithms of `predict_proba`, without its underflow.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The logarithm of the probability of each of `classes_`.
        """
        return LOGIT.log_probabilities(self._decisions(X) * self._probability_scale)

    @reads_whole
    def staged_decision_function(self, X: Any) -> Iterator[np.ndarray]:
        """Return what `decision_function` would give after each member.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.

        Returns
        -------
        iterator of ndarray
            One array for each member.
        """
        return map(_flat, self._staged_decisions(X))

    @reads_whole
    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Return what `predict` would give after each member.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.

        Returns
        -------
        iterator of ndarray
            One array for each member.
        """
        return map(self._winners, self._staged_decisions(X))

    @reads_whole
    def staged_predict_proba(self, X: Any) -> Iterator[np.ndarray]:
        """Return what `predict_proba` would give after each member.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.

        Returns
        -------
        iterator of ndarray
            One array for each member.
        """
        return map(class_probabilities, self._staged_log_odds(X))

    @reads_whole
    def staged_predict_log_proba(self, X: Any) -> Iterator[np.ndarray]:
        """Return what `predict_log_proba` would give after each member.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.

        Returns
        -------
        iterator of ndarray
            One array for each member.
        """
        return map(LOGIT.log_probabilities, self._staged_log_odds(X))

    def _staged_log_odds(self, X: Any) -> Iterator[np.ndarray]:
        return (stage * self._probability_scale for stage in self._staged_decisions(X))

    def _winners(self, decisions: np.ndarray) -> np.ndarray:
        return self.classes_.take(decide(decisions))


def _flat(decisions: np.ndarray) -> np.ndarray:
    return decisions[:, 0] if decisions.shape[1] == 1 else decisions
