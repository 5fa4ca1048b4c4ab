"""Gradient boosting for regression and classification."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from boostcore._team import Team, run_with_team
from boostcore.data.schema import Schema, read_training_table
from boostcore.data.table import Table
from boostcore.data.targets import encode_labels, read_labels, read_targets, read_weights
from boostcore.estimators.base import TreeEstimator
from boostcore.estimators.boosting_parameters import BOOSTING, resolve_settings
from boostcore.estimators.parameters import check_parameters, with_parameters
from boostcore.model.ensemble import Ensemble
from boostcore.threads import count_threads
from boostcore.training.boosting import boost
from boostcore.training.dataset import Dataset, Examples
from boostcore.training.losses import (
    LogLoss,
    Loss,
    SquaredError,
    class_log_probabilities,
    class_probabilities,
)
from boostcore.training.progress import Progress
from boostcore.training.weights import apply_class_weights, weigh_classes

_ATTRIBUTES = """
    Attributes
    ----------
    n_estimators_ : int
        The number of rounds in the model.
    learning_rate_ : float
        The learning rate that was used.
    train_score_ : ndarray of shape (n_estimators_,)
        The mean loss on the training rows after each round.
    validation_score_ : ndarray
        The mean loss on the held-out rows after each round that was tried. Empty if none were
        held out.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each feature's share of the total gain.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if the table's columns had names.
    """


@dataclass(frozen=True)
class Supervision:
    """A table with the targets and weights that the user gave for it."""

    table: Table
    y: Any
    weights: np.ndarray | None


class BaseGradientBoosting(TreeEstimator):
    """Subclasses differ in how they read targets and in what they make of the scores."""

    n_estimators: int | str
    max_bins: int
    categorical_features: Any
    n_jobs: int | None
    verbose: int

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The table, with its missing values and text columns as they are.
        y : array-like of shape (n_samples,)
            The targets or labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Only the weights' ratios matter. Rows of weight 0 are ignored.
        X_val, y_val, sample_weight_val : array-like, default=None
            Rows for `validation_score_` and for early stopping. No tree learns from them.

        Returns
        -------
        self
        """
        check_parameters(self)
        if (X_val is None) != (y_val is None) or (X_val is None and sample_weight_val is not None):
            raise ValueError("Validation data needs both X_val and y_val.")
        schema, table = read_training_table(X, self.categorical_features)
        given = [Supervision(table, y, read_weights(sample_weight, table.n_rows))]
        if X_val is not None:
            table = schema.read(X_val)
            weights = read_weights(sample_weight_val, table.n_rows, "sample_weight_val")
            given.append(Supervision(table, y_val, weights))
        parts, loss, attributes = self._read_targets(given)
        ensemble, results = run_with_team(
            count_threads(self.n_jobs), lambda team: self._boost(schema, parts, loss, team)
        )
        self._keep(schema, ensemble, **attributes, **results)
        return self

    def _read_targets(self, given: list[Supervision]) -> tuple[list[Examples], Loss, dict]:
        """Return the training and any validation examples, the loss, and fitted attributes."""
        raise NotImplementedError

    def _boost(
        self, schema: Schema, parts: list[Examples], loss: Loss, team: Team
    ) -> tuple[Ensemble, dict]:
        data = Dataset.prepare(parts, schema.n_levels, self.max_bins, team)
        settings = resolve_settings(self, parts[0].rows.n_rows, data.usable, len(parts) > 1)
        total = None if self.n_estimators == "auto" else settings.n_rounds
        with Progress(type(self).__name__, total, self.verbose) as progress:
            boosted = boost(data, loss, settings, team, progress)
        return Ensemble.from_trees(boosted.trees, boosted.base, schema.n_levels), {
            "n_estimators_": len(boosted.training_losses),
            "learning_rate_": settings.learning_rate,
            "train_score_": boosted.training_losses,
            "validation_score_": boosted.held_out_losses,
        }

    @property
    def feature_importances_(self) -> np.ndarray:
        gains = self._ensemble.sum_by_feature(self._ensemble.gains)
        return gains / (gains.sum() or 1)

    def _staged_scores(self, X: Any) -> Iterator[np.ndarray]:
        table = self._read(X)
        return self._predictor.staged_scores(table, len(self._ensemble.base), self.n_jobs)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


@with_parameters(BOOSTING)
class GradientBoostingRegressor(RegressorMixin, BaseGradientBoosting):
    __doc__ = f"""Gradient-boosted trees that minimise squared error.

    {{parameters}}
    {_ATTRIBUTES}"""

    def __init__(
        self,
        *,
        n_estimators: int | str = "auto",
        learning_rate: float | str = "auto",
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: float = 20,
        l2_regularization: float = 0.0,
        max_bins: int = 255,
        subsample: float = 1.0,
        max_features: float | str | None = None,
        categorical_features: Any = "from_dtype",
        n_iter_no_change: int | None = None,
        validation_fraction: float = 0.1,
        tol: float = 0.0,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._hold_parameters(locals())

    def _read_targets(self, given: list[Supervision]) -> tuple[list[Examples], Loss, dict]:
        parts = [
            Examples.of(one.table, read_targets(one.y, one.table.n_rows, name=name), one.weights)
            for one, name in zip(given, ("y", "y_val"), strict=False)
        ]
        return parts, SquaredError(parts[0].targets), {}

    def predict(self, X: Any) -> np.ndarray:
        """Return the predicted target of each row."""
        return self._raw_scores(X)[:, 0]

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Yield what `predict` would return after each round."""
        return (scores[:, 0] for scores in self._staged_scores(X))


@with_parameters(BOOSTING)
class GradientBoostingClassifier(ClassifierMixin, BaseGradientBoosting):
    __doc__ = f"""Gradient-boosted trees that minimise log loss, for two classes or many.

    {{parameters}}
    {_ATTRIBUTES}classes_ : ndarray of shape (n_classes_,)
    n_classes_ : int
    """

    classes_: np.ndarray
    class_weight: Any

    def __init__(
        self,
        *,
        n_estimators: int | str = "auto",
        learning_rate: float | str = "auto",
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: float = 20,
        l2_regularization: float = 0.0,
        max_bins: int = 255,
        subsample: float = 1.0,
        max_features: float | str | None = None,
        categorical_features: Any = "from_dtype",
        class_weight: Any = None,
        n_iter_no_change: int | None = None,
        validation_fraction: float = 0.1,
        tol: float = 0.0,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._hold_parameters(locals())

    def _read_targets(self, given: list[Supervision]) -> tuple[list[Examples], Loss, dict]:
        classes, codes = read_labels(given[0].y, given[0].table.n_rows)
        if len(classes) == 1:
            raise ValueError(f"y holds only one class, {classes[0]!r}; at least two are needed.")
        labels = [codes, *(encode_labels(one.y, classes, one.table.n_rows) for one in given[1:])]
        weights = [one.weights for one in given]
        if self.class_weight is not None:
            factors = weigh_classes(self.class_weight, classes, codes, weights[0])
            weights = list(map(apply_class_weights, [factors] * len(given), labels, weights))
        parts = list(map(Examples.of, [one.table for one in given], labels, weights))
        return parts, LogLoss(len(classes)), {"classes_": classes, "n_classes_": len(classes)}

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the log odds of the second of two classes, or else one score per class."""
        return _decisions(self._raw_scores(X))

    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest class of each row."""
        return self._likeliest(self._raw_scores(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each row's probability of each of `classes_`."""
        return class_probabilities(self._raw_scores(X))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithms of `predict_proba`, without its underflow."""
        return class_log_probabilities(self._raw_scores(X))

    def staged_decision_function(self, X: Any) -> Iterator[np.ndarray]:
        """Yield what `decision_function` would return after each round."""
        return map(_decisions, self._staged_scores(X))

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Yield what `predict` would return after each round."""
        return map(self._likeliest, self._staged_scores(X))

    def staged_predict_proba(self, X: Any) -> Iterator[np.ndarray]:
        """Yield what `predict_proba` would return after each round."""
        return map(class_probabilities, self._staged_scores(X))

    def staged_predict_log_proba(self, X: Any) -> Iterator[np.ndarray]:
        """Yield what `predict_log_proba` would return after each round."""
        return map(class_log_probabilities, self._staged_scores(X))

    def _likeliest(self, scores: np.ndarray) -> np.ndarray:
        return self.classes_.take(scores[:, 0] > 0 if scores.shape[1] == 1 else scores.argmax(1))


def _decisions(scores: np.ndarray) -> np.ndarray:
    return scores[:, 0] if scores.shape[1] == 1 else scores
