"""Voting among classifiers, and averaging of regressors."""

from dataclasses import field
from functools import reduce
from operator import iadd
from typing import Any

import numpy as np
import sklearn
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from boostcore.batches.methods import by_batch, reads_vectors
from boostcore.data.row_hashes import hash_row_values
from boostcore.data.subsets import take_rows
from boostcore.estimators._base.parameters import (
    BOOLEAN,
    NONE,
    SEQUENCE,
    Values,
    allowed_values,
    choices,
    with_constructor,
)
from boostcore.estimators._base.scores import Classifier, Regressor
from boostcore.estimators._meta.parameters import META
from boostcore.estimators._meta.voting import BaseVoting
from boostcore.training.meta.predictions import class_columns, predicted_codes, predicted_numbers
from boostcore.training.sampling import draw_seed
from boostcore.training.user_rows import UserRows

# Shares of the vote that differ by less than this differ by rounding alone.
_ROUNDING = 1e-12

_PARAMETERS = META | {
    "voting": choices("hard", "majority", "soft"),
    "weights": SEQUENCE | NONE,
    "tie_break": choices("first", "random"),
    "reject_label": Values("scalar", np.isscalar) | NONE,
    "flatten_transform": BOOLEAN,
}


@allowed_values(_PARAMETERS)
@with_constructor
class VotingRegressor(Regressor, BaseVoting):
    """The plain or weighted mean of several regressors.

    Parameters
    ----------
    estimators : list of (str, estimator)
        The members and their names. "drop" in place of a member leaves it out.
    weights : array-like or None, default=None
        A weight for each entry of `estimators`.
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
    n_features_in_ : int
        The number of columns of the fitted table.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they had any.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from boostcore import DecisionTreeRegressor, VotingRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> members = [("linear", LinearRegression()), ("tree", DecisionTreeRegressor(max_depth=3))]
    >>> model = VotingRegressor(members, weights=[2, 1]).fit(X, y)
    >>> model.score(X, y) > 0.5
    True
    """

    estimators: Any = field(kw_only=False)
    weights: Any = None
    n_jobs: int | None = None
    verbose: int = 0

    @by_batch
    def predict(self, X: Any) -> np.ndarray:
        """Predict the weighted mean of the members' predictions.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.

        Returns
        -------
        ndarray of shape (n_samples,)
            The predictions.
        """
        X = self._conform(X)
        members = zip(self._shares(), self.estimators_, strict=True)
        return reduce(iadd, (share * predicted_numbers(member, X) for share, member in members))

    @by_batch
    def transform(self, X: Any) -> np.ndarray:
        """Return each member's predictions.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.

        Returns
        -------
        ndarray of shape (n_samples, n_members)
            A column for each member.
        """
        X = self._conform(X)
        return np.array([predicted_numbers(member, X) for member in self.estimators_]).T


@allowed_values(_PARAMETERS)
@with_constructor
class VotingClassifier(Classifier, BaseVoting):
    """A vote among several classifiers.

    Parameters
    ----------
    estimators : list of (str, estimator)
        The members and their names. "drop" in place of a member leaves it out.
    voting : "hard" or "majority" or "soft", default="hard"
        "hard" picks the class with the most votes, "majority" does so only if it has more than half
        of them, and "soft" picks the highest mean probability.
    weights : array-like or None, default=None
        A weight for each entry of `estimators`.
    tie_break : "first" or "random", default="first"
        A tie goes to the first of the classes, or to one drawn from `random_state` and the row's
        values, so that a row gets the same prediction in any batch.
    reject_label : scalar or None, default=None
        The prediction of `voting="majority"` where no class has a majority. It must be no class.
    flatten_transform : bool, default=True
        Whether `transform` puts soft votes side by side, or stacks them with a first axis for the
        members.
    n_jobs : int or None, default=None
        How many models are fitted at once, by joblib, each on its share of the cores. -1 means one
        per core. With None they take turns, and each may use every core.
    random_state : int in [0, 4294967295] or RandomState or None, default=None
        The seed of every random draw.
    verbose : int, default=0
        At 0, a long fit shows a progress bar in a terminal or notebook and prints nothing into a
        pipe. At 1 the bar is always shown, and at -1 never.

    Attributes
    ----------
    estimators_ : list
        The members, fitted on all rows.
    named_estimators_ : Bunch
        The same by name.
    classes_ : ndarray of shape (n_classes_,)
        The class labels, in the order of the columns of `predict_proba`.
    n_classes_ : int
        The number of classes.
    n_features_in_ : int
        The number of columns of the fitted table.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they had any.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from boostcore import DecisionTreeClassifier, VotingClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> members = [("bayes", GaussianNB()), ("tree", DecisionTreeClassifier(max_depth=3))]
    >>> model = VotingClassifier(members, voting="soft").fit(X, y)
    >>> model.score(X, y) > 0.95
    True
    """

    estimators: Any = field(kw_only=False)
    voting: str = "hard"
    weights: Any = None
    tie_break: str = "first"
    reject_label: Any = None
    flatten_transform: bool = True
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0

    _tie_seed: int = field(init=False)

    def _prepare(self, rows: UserRows) -> dict[str, Any]:
        if self.voting == "majority" and self.reject_label in np.asarray(rows.classes).tolist():
            raise ValueError(f"reject_label={self.reject_label!r} is one of the classes.")
        for name, model in self._named_templates().items():
            if self.voting == "soft" and not hasattr(model, "predict_proba"):
                raise ValueError(f'voting="soft" needs predict_proba, which {name!r} lacks.')
        return {"_tie_seed": draw_seed(self.random_state) if self.tie_break == "random" else 0}

    @property
    def le_(self) -> Any:
        """A `LabelEncoder` from the classes to the positions that `transform` gives."""
        return sklearn.preprocessing.LabelEncoder().fit(self.classes_)

    def _tally(self, X: Any) -> np.ndarray:
        """Return each class's share of the vote."""
        classes, tally = self.classes_, np.zeros(())
        for share, member in zip(self._shares(), self.estimators_, strict=True):
            if self.voting == "soft":
                votes = class_columns(member, "predict_proba", X, classes)
            else:
                votes = predicted_codes(member, X, classes)[:, None] == np.arange(len(classes))
            tally = tally + share * votes
        return tally

    @by_batch
    def predict(self, X: Any) -> np.ndarray:
        """Predict the class that wins the vote on each row.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels. Under `voting="majority"`, `reject_label` where no class has a majority.
        """
        X = self._conform(X)
        tally = self._tally(X)
        best = tally.max(axis=1)
        is_winner = tally >= best[:, None] - _ROUNDING
        winners, n_winners = is_winner.argmax(axis=1), is_winner.sum(axis=1, dtype=np.uint64)
        if self.voting == "majority":
            labels = _append_label(self.classes_, self.reject_label)
            return labels[np.where(best > 0.5 + _ROUNDING, winners, -1)]
        if self.tie_break == "random" and len(tied := np.flatnonzero(n_winners > 1)):
            draws = hash_row_values(take_rows(X, tied), self._tie_seed) % n_winners[tied]
            winners[tied] = (is_winner[tied].cumsum(axis=1) > draws[:, None]).argmax(axis=1)
        return self.classes_[winners]

    @available_if(lambda self: self.voting == "soft")
    @by_batch
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the weighted mean of the members' probabilities.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The probability of each of `classes_`.
        """
        return self._tally(self._conform(X))

    @reads_vectors
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy. A rejected row counts as wrong.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.
        y : array-like of shape (n_samples,)
            The true labels.
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' weights in the score.

        Returns
        -------
        float
            The share of the rows that are predicted right.
        """
        if self.voting != "majority":
            return super().score(X, y, sample_weight)
        truth = UserRows.read(X, y, sample_weight, labelled=True)
        return float(np.average(self.predict(X) == np.asarray(truth.y), weights=truth.weights))

    @by_batch
    def transform(self, X: Any) -> np.ndarray:
        """Return each member's vote.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.

        Returns
        -------
        ndarray
            Under `voting="soft"` the probabilities, laid out as `flatten_transform` says. Otherwise
            a column of positions in `classes_` for each member.
        """
        X, members = self._conform(X), self.estimators_
        if self.voting != "soft":
            return np.array([predicted_codes(one, X, self.classes_) for one in members]).T
        votes = [class_columns(one, "predict_proba", X, self.classes_) for one in members]
        return np.hstack(votes) if self.flatten_transform else np.stack(votes)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []  # Hard votes are whole numbers.
        return tags

    def _columns_per_member(self) -> int:
        if self.voting == "soft" and not self.flatten_transform:
            raise ValueError("With flatten_transform=False, transform has no columns to name.")
        return len(self.classes_) if self.voting == "soft" else 1


def _append_label(classes: np.ndarray, label: Any) -> np.ndarray:
    """Join the labels without letting NumPy turn numbers into text, or booleans into numbers."""
    kinds = {classes.dtype.kind, np.asarray(label).dtype.kind}
    if len(kinds) == 1 or kinds <= set("iuf"):
        return np.append(classes, label)
    return np.array([*classes.tolist(), label], dtype=object)
