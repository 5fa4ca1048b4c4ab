"""Stacking: a final model that learns from the members' out-of-fold predictions."""

from dataclasses import field
from typing import Any

import numpy as np

from boostcore.batches.methods import by_batch
from boostcore.estimators._base.parameters import (
    BOOLEAN,
    NONE,
    allowed_values,
    choices,
    with_constructor,
)
from boostcore.estimators._base.scores import Classifier, Regressor
from boostcore.estimators._meta.parameters import META, MODEL, SPLITTER
from boostcore.estimators._meta.stacking import STACK_METHODS, BaseStacking, final_has
from boostcore.training.meta.predictions import (
    class_columns,
    label_columns,
)
from boostcore.training.user_rows import UserRows

_PARAMETERS = META | {
    "final_estimator": MODEL | NONE,
    "cv": SPLITTER | choices("prefit"),
    "stack_method": choices("auto", *STACK_METHODS),
    "passthrough": BOOLEAN,
}


@allowed_values(_PARAMETERS)
@with_constructor
class StackingRegressor(Regressor, BaseStacking):
    """A regressor that learns how to combine the predictions of others.

    Parameters
    ----------
    estimators : list of (str, estimator)
        The members and their names. "drop" in place of a member leaves it out.
    final_estimator : estimator or None, default=None
        The model that learns from the members. None means `LogisticRegression`, or `RidgeCV` on
        columns of a standard scale.
    cv : splitter or int >= 2 or array-like or None or "prefit", default=None
        A number of folds (None means 5, stratified for classes), any splitter, or pairs of training
        and test rows. The final model learns from every test row of every fold. "prefit" takes the
        members as they are; give it rows that they have not seen.
    passthrough : bool, default=False
        Whether the final model also sees the table, after the members' columns.
    n_jobs : int or None, default=None
        How many models are fitted at once, by joblib, each on its share of the cores. -1 means one
        per core. With None they take turns, and each may use every core.
    verbose : int, default=0
        At 0, a long fit shows a progress bar in a terminal or notebook and prints nothing into a
        pipe. At 1 the bar is always shown, and at -1 never.

    Attributes
    ----------
    estimators_ : list
        The members, fitted on all rows.
    named_estimators_ : Bunch
        The same by name.
    final_estimator_ : estimator
        The fitted final model.
    stack_method_ : list of str
        The method that is called on each member.
    n_features_in_ : int
        The number of columns of the fitted table.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they had any.

    References
    ----------
    D. Wolpert, "Stacked generalization", Neural Networks 5, 1992.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from boostcore import DecisionTreeRegressor, StackingRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> members = [("linear", LinearRegression()), ("tree", DecisionTreeRegressor(max_depth=3))]
    >>> model = StackingRegressor(members, cv=3).fit(X, y)
    >>> model.score(X, y) > 0.5
    True
    """

    stack_method: str = field(init=False)


@allowed_values(_PARAMETERS)
class StackingClassifier(Classifier, BaseStacking):
    """A classifier that learns how to combine the predictions of other models.

    Parameters
    ----------
    estimators : list of (str, estimator)
        The members and their names. "drop" in place of a member leaves it out.
    final_estimator : estimator or None, default=None
        The model that learns from the members. None means `LogisticRegression`, or `RidgeCV` on
        columns of a standard scale.
    cv : splitter or int >= 2 or array-like or None or "prefit", default=None
        A number of folds (None means 5, stratified for classes), any splitter, or pairs of training
        and test rows. The final model learns from every test row of every fold. "prefit" takes the
        members as they are; give it rows that they have not seen.
    stack_method : "auto" or "predict_proba" or "decision_function" or "predict", default="auto"
        The method that is called on the members. "auto" takes the first of these that a member has.
    passthrough : bool, default=False
        Whether the final model also sees the table, after the members' columns.
    n_jobs : int or None, default=None
        How many models are fitted at once, by joblib, each on its share of the cores. -1 means one
        per core. With None they take turns, and each may use every core.
    verbose : int, default=0
        At 0, a long fit shows a progress bar in a terminal or notebook and prints nothing into a
        pipe. At 1 the bar is always shown, and at -1 never.

    Attributes
    ----------
    estimators_ : list
        The members, fitted on all rows.
    named_estimators_ : Bunch
        The same by name.
    final_estimator_ : estimator
        The fitted final model.
    stack_method_ : list of str
        The method that is called on each member.
    classes_ : ndarray or list of ndarray
        The class labels. A list if `y` has a column of 0 and 1 for each of several labels.
    n_features_in_ : int
        The number of columns of the fitted table.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they had any.

    References
    ----------
    D. Wolpert, "Stacked generalization", Neural Networks 5, 1992.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from boostcore import DecisionTreeClassifier, StackingClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> members = [("bayes", GaussianNB()), ("tree", DecisionTreeClassifier(max_depth=3))]
    >>> model = StackingClassifier(members, cv=3).fit(X, y)
    >>> model.score(X, y) > 0.95
    True
    """

    def _read_rows(self, X: Any, y: Any, sample_weight: Any) -> UserRows:
        shape = y.shape if hasattr(y, "shape") else np.asarray(y, dtype=object).shape
        if len(shape) == 2 and shape[1] > 1:
            return UserRows.with_labels(X, y, sample_weight)
        return super()._read_rows(X, y, sample_weight)

    def _final_columns(self, method: str, X: Any) -> np.ndarray:
        stacked = self._stack(X)
        if isinstance(self.classes_, list):
            return label_columns(self.final_estimator_, method, stacked)
        columns = class_columns(self.final_estimator_, method, stacked, self.classes_)
        return columns[:, 1] if method == "decision_function" and columns.shape[1] == 2 else columns

    @final_has("predict_proba")
    @by_batch
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the final model's probabilities.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The probability of each of `classes_`, or of each of several labels.
        """
        return self._final_columns("predict_proba", X)

    @final_has("decision_function")
    @by_batch
    def decision_function(self, X: Any) -> np.ndarray:
        """Return the final model's scores.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            The score of the second of two classes, or else of each class.
        """
        return self._final_columns("decision_function", X)
