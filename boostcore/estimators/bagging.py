"""Bagging: the mean of copies of a model that each learn from a random part of the table."""

from typing import Any

import numpy as np
from sklearn.utils.metaestimators import available_if

from boostcore.batches.methods import by_batch
from boostcore.estimators._base.parameters import (
    BOOLEAN,
    FRACTION,
    NONE,
    allowed_values,
    integers,
)
from boostcore.estimators._base.scores import Classifier, Regressor
from boostcore.estimators._forests.cart import best_columns
from boostcore.estimators._forests.parameters import FOREST
from boostcore.estimators._io.saving import stored_as
from boostcore.estimators._meta.bagging import BaseBagging
from boostcore.estimators._meta.parameters import META, MODEL
from boostcore.estimators.tree import DecisionTreeClassifier, DecisionTreeRegressor
from boostcore.training.meta.predictions import class_columns

_PARAMETERS = META | {
    "estimator": MODEL | NONE,
    "n_estimators": integers(1),
    "max_samples": FOREST["max_samples"],
    "max_features": integers(1) | FRACTION,
    "bootstrap": BOOLEAN,
    "bootstrap_features": BOOLEAN,
    "oob_score": BOOLEAN,
    "warm_start": BOOLEAN,
}


@stored_as("BaggingRegressor")
@allowed_values(_PARAMETERS)
class BaggingRegressor(Regressor, BaseBagging):
    """The mean of regressors that each learn from random rows and features.

    Parameters
    ----------
    estimator : estimator or None, default=None
        The member: any model with `fit` and `predict`. None means a fully grown tree. boostcore's
        own trees are grown as a forest's are.
    n_estimators : int >= 1, default=10
        The number of members.
    max_features : int >= 1 or float in (0, 1], default=1.0
        The number or share of the features drawn for each member.
    max_samples : int >= 1 or float in (0, inf) or None, default=None
        The number of rows that are drawn for each member, or that as a share of the rows.
    bootstrap : bool, default=True
        Whether rows are drawn with replacement, by their sample weights.
    oob_score : bool, default=False
        Whether to score each row by the members that did not draw it.
    bootstrap_features : bool, default=False
        Whether features are drawn with replacement. A member gets each at most once.
    warm_start : bool, default=False
        Whether `fit` keeps the fitted members, and adds up to `n_estimators`.
    n_jobs : int or None, default=None
        How many models are fitted at once, by joblib, each on its share of the cores. -1 means one
        per core. With None they take turns, and each may use every core. For boostcore's trees it
        is the number of threads.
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
    estimators_samples_, estimators_features_ : list of ndarray
        The rows that each member drew, and the columns that it takes.
    oob_score_ : float
        With `oob_score`: the score on the rows that at least one member did not draw.
    oob_prediction_ : ndarray
        With `oob_score`: each row's prediction from the members that did not draw it, or NaN.
    column_readings_ : dict
        How each column was read, and what is derived from it. Only if the members are our trees.
    n_features_in_ : int
        The number of columns of the fitted table.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they had any.

    References
    ----------
    L. Breiman, "Bagging predictors", Machine Learning 24, 1996.

    Examples
    --------
    >>> from boostcore import BaggingRegressor
    >>> X = [[area, town] for area in range(30, 130) for town in ("Bath", "Ely")]
    >>> y = [500 if town == "Bath" else 300 for area, town in X]
    >>> model = BaggingRegressor(random_state=0).fit(X, y)
    >>> model.predict([[80, "Bath"], [80, "Ely"]]).round()
    array([500., 300.])
    """

    def _default_member(self) -> Any:
        return DecisionTreeRegressor()

    @by_batch
    def predict(self, X: Any, **metadata: Any) -> np.ndarray:
        """Predict the mean of the members' predictions.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.
        **metadata : dict
            Further arguments for the members that request them. They need
            `sklearn.set_config(enable_metadata_routing=True)`.

        Returns
        -------
        ndarray of shape (n_samples,)
            The predictions.
        """
        return self._mean_prediction(X, "predict", metadata)[:, 0]


@stored_as("BaggingClassifier")
@allowed_values(_PARAMETERS)
class BaggingClassifier(Classifier, BaseBagging):
    """A vote among classifiers that each learn from random rows and features.

    Parameters
    ----------
    estimator : estimator or None, default=None
        The member: any model with `fit` and `predict`. None means a fully grown tree. boostcore's
        own trees are grown as a forest's are.
    n_estimators : int >= 1, default=10
        The number of members.
    max_features : int >= 1 or float in (0, 1], default=1.0
        The number or share of the features drawn for each member.
    max_samples : int >= 1 or float in (0, inf) or None, default=None
        The number of rows that are drawn for each member, or that as a share of the rows.
    bootstrap : bool, default=True
        Whether rows are drawn with replacement, by their sample weights.
    oob_score : bool, default=False
        Whether to score each row by the members that did not draw it.
    bootstrap_features : bool, default=False
        Whether features are drawn with replacement. A member gets each at most once.
    warm_start : bool, default=False
        Whether `fit` keeps the fitted members, and adds up to `n_estimators`.
    n_jobs : int or None, default=None
        How many models are fitted at once, by joblib, each on its share of the cores. -1 means one
        per core. With None they take turns, and each may use every core. For boostcore's trees it
        is the number of threads.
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
    estimators_samples_, estimators_features_ : list of ndarray
        The rows that each member drew, and the columns that it takes.
    oob_score_ : float
        With `oob_score`: the score on the rows that at least one member did not draw.
    oob_decision_function_ : ndarray
        With `oob_score`: each row's probabilities from the members that did not draw it, or NaN.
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
    L. Breiman, "Bagging predictors", Machine Learning 24, 1996.

    Examples
    --------
    >>> from boostcore import BaggingClassifier
    >>> X = [[age, town] for age in range(20, 70) for town in ("Bath", "Ely")]
    >>> y = ["yes" if age >= 45 else "no" for age, town in X]
    >>> model = BaggingClassifier(random_state=0).fit(X, y)
    >>> model.predict([[25, "Ely"], [65, "Bath"]]).tolist()
    ['no', 'yes']
    """

    def _default_member(self) -> Any:
        return DecisionTreeClassifier()

    @by_batch
    def predict(self, X: Any, **metadata: Any) -> np.ndarray:
        """Predict each row's likeliest class.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.
        **metadata : dict
            Further arguments for the members that request them. They need
            `sklearn.set_config(enable_metadata_routing=True)`.

        Returns
        -------
        ndarray of shape (n_samples,)
            The predicted labels.
        """
        winners = best_columns(self._mean_prediction(X, "predict", metadata))
        return self.classes_.take(winners)

    @by_batch
    def predict_proba(self, X: Any, **metadata: Any) -> np.ndarray:
        """Return the mean of the members' probabilities, or else the shares of their votes.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.
        **metadata : dict
            Further arguments for the members that request them. They need
            `sklearn.set_config(enable_metadata_routing=True)`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The probability of each of `classes_`.
        """
        return self._mean_prediction(X, "predict_proba", metadata)

    @by_batch
    def predict_log_proba(self, X: Any, **metadata: Any) -> np.ndarray:
        """Return the logarithms of `predict_proba`.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.
        **metadata : dict
            Further arguments for the members that request them. They need
            `sklearn.set_config(enable_metadata_routing=True)`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The logarithm of the probability of each of `classes_`.
        """
        with np.errstate(divide="ignore"):
            return np.log(self._mean_prediction(X, "predict_log_proba", metadata))

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))
    @by_batch
    def decision_function(self, X: Any, **metadata: Any) -> np.ndarray:
        """Return the mean of the members' scores.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.
        **metadata : dict
            Further arguments for the members that request them. They need
            `sklearn.set_config(enable_metadata_routing=True)`.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            The score of the second of two classes, or else of each class.
        """
        options = self._member_options("decision_function", metadata)
        scores = self._mean_over_members(
            X,
            lambda member, own: class_columns(
                member, "decision_function", own, self.classes_, **options
            ),
        )
        return scores[:, 1] if scores.shape[1] == 2 else scores
