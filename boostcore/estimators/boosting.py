"""Gradient boosting for regression and classification."""

import warnings
from collections.abc import Iterator
from dataclasses import field
from functools import partial
from typing import Any

import numpy as np
import sklearn
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from boostcore.batches.methods import reads_vectors, reads_whole
from boostcore.data.schema import Schema
from boostcore.data.targets import encode_labels
from boostcore.distributed.dispatch import by_partition
from boostcore.estimators._base.parameters import allowed_values, with_constructor
from boostcore.estimators._base.scores import accuracy
from boostcore.estimators._base.state_checks import (
    check_outputs,
    count_classes,
)
from boostcore.estimators._boosting.base import BaseGradientBoosting
from boostcore.estimators._boosting.name_errors import with_name_errors
from boostcore.estimators._boosting.parameters import CLASSIFIER, REGRESSOR
from boostcore.estimators._io.saving import stored_as
from boostcore.model.boosting_intervals import BoostingIntervals
from boostcore.model.ensemble import Ensemble
from boostcore.model.io.checks import check_array, check_range
from boostcore.model.links import LOGIT, MULTI_LABEL, link_named
from boostcore.model.onnx.export import OnnxClasses, OnnxExport, OnnxPrediction
from boostcore.model.onnx.operators import ascending, winners
from boostcore.model.response import Response, squeezed
from boostcore.training.boosting.job import BoostingJob
from boostcore.training.boosting.losses.registry import POSITIVE_LOSSES, REGRESSION_LOSSES
from boostcore.training.boosting.result import BoostingResult
from boostcore.training.boosting.tasks import Classification, Regression


@with_name_errors
@stored_as("GradientBoostingRegressor")
@allowed_values(REGRESSOR)
@with_constructor
class GradientBoostingRegressor(RegressorMixin, BaseGradientBoosting):
    """Gradient-boosted trees for one numeric target or several.

    Parameters
    ----------
    loss : "squared_error" or "absolute_error" or "huber" or "quantile" or "poisson" or "gamma" \
    or "tweedie" or callable, default="squared_error"
        What to minimise. The last three names have a log link. A callable takes `(y, scores)` and
        returns `(gradients, hessians)`, each in the shape of the scores and without sample weights.
        It may add each row's loss as a third array.
    n_estimators : int >= 1 or "auto", default="auto"
        The number of rounds. "auto" finds it by early stopping, on `X_val` if that is given, and
        else on a hold-out followed by a refit on all rows.
    learning_rate : float in (0, inf) or "auto", default="auto"
        The share of each tree's step that is taken.
    max_leaf_nodes : int >= 2 or None or "auto", default="auto"
        The maximum number of leaves in a tree. The best split is made first. With
        `n_estimators="auto"`, "auto" starts with small trees and moves on to larger ones while that
        helps; else it is 31. With a `max_depth`, it is no limit.
    max_depth : int >= 1 or None, default=None
        The maximum number of splits from a tree's root to a leaf.
    min_samples_leaf : int >= 1 or float in (0, 1) or "auto", default="auto"
        The minimum number of rows, or share of all rows, in a leaf. "auto" is 5 with
        `n_estimators="auto"` and else 20, or fewer in a tiny table.
    l2_regularization : float in [0, inf) or "auto", default="auto"
        Added to each leaf's hessian, in which a row of median weight counts once.
    subsample : float in (0, 1], default=1.0
        Each round is fitted to a fresh sample of this share of the rows.
    max_features : int >= 1 or float in (0, 1] or "sqrt" or "log2" or None or "auto", \
    default="auto"
        The number or share of the features that are drawn at each node as candidates. "auto" draws
        some with `n_estimators="auto"`, and else takes all.
    alpha : float in (0, 1) or a list of such, default=0.9
        The quantile or quantiles that "quantile" predicts, or the share of the residuals that
        "huber" squares.
    tweedie_power : float in [1, 2], default=1.5
        Under "tweedie", the variance grows as the mean to this power.
    time_column : str or int >= 0 or None, default=None
        The name or position of a column of dates or numbers, by which folds are blocks of time.
    folds : "auto" or "random" or "blocks", default="auto"
        How rows are divided for early stopping and encodings. "random" says that they are
        independent, and "blocks" that they are in time order. "auto" looks at the table.
    monotonic_cst : dict or array-like or None, default=None
        1 for a column with which the prediction may only rise, -1 for one with which it may only
        fall, else 0. A dict takes names or positions; a list has an entry per column.
    interaction_cst : "pairwise" or "no_interactions" or array-like or None, default=None
        Groups of column names or positions. The columns on a path through a tree all come from one
        group. Those in no group form one more.
    categorical_features : array-like or "from_dtype" or None, default="from_dtype"
        Names, positions or a mask of numeric columns to treat as categories. Categorical dtypes
        always are.
    column_types : dict or None, default=None
        A type for each column, by name or position, that is to be read otherwise than its values
        suggest: "number", "decimal comma", "datetime", "category", "text", or a date's format such
        as "%d/%m/%Y".
    n_iter_no_change : int >= 1 or None, default=None
        Stop after this many rounds without a better held-out loss, and keep the best round. With
        None, a given `n_estimators` is trained in full on all rows.
    validation_fraction : float in (0, 1) or "auto", default="auto"
        The share of the rows held out for stopping, if there is no `X_val`.
    cv : splitter or int >= 2 or array-like or None, default=None
        Its last split chooses the rows held out for stopping, in place of `validation_fraction`.
    scoring : "loss" or a scorer's name or callable or a list of names or a dict of scorers or \
    None, default="loss"
        A scikit-learn scorer, or its name, by which to stop. "loss" and None use the loss. Of
        several, the first decides, and `history_` has them all.
    tol : float in [0, inf), default=0.0
        The held-out loss must fall by more than this to count as better.
    min_samples_split : int >= 2 or float in (0, 1], default=2
        The minimum number of rows, or share of all rows, in a node that may be split.
    min_weight_fraction_leaf : float in [0, 0.5], default=0.0
        The minimum share of the total sample weight in a leaf.
    min_hessian_leaf : float in [0, inf), default=0.0
        The minimum hessian in a leaf, in which a row of median weight counts once.
    min_impurity_decrease : float in [0, inf), default=0.0
        A split must lower the impurity, averaged over all rows, by at least this.
    ccp_alpha : float in [0, inf), default=0.0
        Subtrees that lower the impurity by no more than this per split are pruned.
    l1_regularization : float in [0, inf), default=0.0
        Taken off the size of each leaf's gradient, down to 0.
    max_bins : int in [2, 65535], default=255
        The maximum number of bins for a numeric column. Missing values get one more.
    sampling : "auto" or "uniform" or "gradient", default="auto"
        How `subsample` draws rows. "gradient" favours those that are fitted badly, and weighs them
        down to match, which loses less accuracy in a small sample. "auto" is "uniform", but may
        also choose a large table's splits from a sample of its rows or from its leading features.
        Leaves are still set from all rows. "uniform" turns that off.
    max_features_per_tree : int >= 1 or float in (0, 1] or "sqrt" or "log2" or None, default=None
        The number or share of the features that are drawn for each tree. `max_features` then draws
        from these.
    categorical_smoothing : float in [0, inf) or "auto", default="auto"
        How far a split shrinks each category's mean. At 1 it is by all that noise could explain.
        "auto" is 0.7 with `n_estimators="auto"`, and else 1.
    split_noise : float in [0, inf) or "auto", default="auto"
        The strength of the randomness in the choice of splits, which makes the model smoother.
        "auto" is 1 with `n_estimators="auto"`, and else 0, which turns it off.
    level_statistics : bool or "auto", default="auto"
        Whether trees may also split on the mean target and the size of a categorical column's
        categories, and of pairs of categories. "auto" is True with `n_estimators="auto"`.
    init : estimator or "zero" or None, default=None
        Where boosting starts: from a clone of an estimator, fitted to the same rows, from scores of
        0, or with None from the constant that minimises the loss.
    warm_start : bool, default=False
        Keep the fitted trees and add to them, on the same rows or on new ones, up to `n_estimators`
        rounds in all.
    n_jobs : int or None, default=None
        The number of threads. None and -1 mean up to all usable cores. It never changes the result.
    random_state : int in [0, 4294967295] or RandomState or None, default=None
        The seed of every random draw.
    verbose : int, default=0
        At 0, a long fit shows a progress bar in a terminal or notebook and prints nothing into a
        pipe. At 1 the bar is always shown, and at -1 never. From 2 up, a line with the scores goes
        to standard error every so many rounds instead.

    Attributes
    ----------
    n_estimators_ : int
        The number of rounds in the model.
    learning_rate_, l2_regularization_ : float
        The values that were used.
    min_samples_leaf_, max_features_ : int
        The values that were used.
    max_leaf_nodes_ : ndarray of shape (n_estimators_,)
        The limit on leaves in each round, or 0 where there was none.
    level_statistics_ : list of str
        The names of the features derived from categorical columns and from pairs of columns.
    folds_ : str or None
        What the folds kept together: "groups", "time", "blocks", "duplicates" or "counts". It is
        "random" if nothing, and None if the fit needed no folds.
    train_score_ : ndarray of shape (n_estimators_,)
        The mean loss on the training rows after each round.
    validation_score_ : ndarray
        The mean loss on the held-out rows, or their score by `scoring`, after each round that
        was tried. Empty if none were held out.
    history_ : dict of ndarray
        The phase, the number and the scores of every round that was run, as columns for a frame.
    oob_scores_, oob_improvement_ : ndarray of shape (n_estimators_,)
        The mean loss on the rows that each round left out, and how much that round lowered it.
        Only with uniform sampling and `subsample` below 1, and not for ranking.
    oob_score_ : float
        The last of `oob_scores_`.
    estimators_ : ndarray of DecisionTreeRegressor, of shape (n_estimators_, n_scores)
        Views of the trees. Their values include the learning rate.
    init_ : estimator
        Only if `init` is an estimator.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each feature's share of the total gain.
    column_readings_ : dict
        How each column was read, and what is derived from it.
    n_features_in_ : int
        The number of columns of the fitted table.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they had any.

    References
    ----------
    J. Friedman, "Greedy Function Approximation: A Gradient Boosting Machine", Annals of Statistics
    29, 2001.

    Examples
    --------
    >>> from boostcore import GradientBoostingRegressor
    >>> X = [[area, town] for area in range(30, 130) for town in ("Bath", "Ely")]
    >>> y = [500 if town == "Bath" else 300 for area, town in X]
    >>> model = GradientBoostingRegressor(random_state=0).fit(X, y)
    >>> model.predict([[80, "Bath"], [80, "Ely"]]).round(-1)
    array([500., 300.])
    """

    loss: Any = "squared_error"
    alpha: Any = 0.9
    tweedie_power: float = 1.5

    # With several quantiles, the rank of each of `alpha` among them.
    _quantile_ranks: np.ndarray | None = field(init=False)
    # Absent unless the fit had held-out errors.
    _intervals: dict[str, Any] = field(init=False)
    _stored_state = ("_intervals",)

    def _task(self) -> Regression:
        # These are no errors, because a search's grid may cross them with `loss`.
        used = None if callable(self.loss) else REGRESSION_LOSSES[self.loss].parameter
        for name, default in (("alpha", 0.9), ("tweedie_power", 1.5)):
            value = getattr(self, name)
            if name != used and np.ndim(value) == 0 and value != default:
                hint = " The L1 penalty is l1_regularization." if name == "alpha" else ""
                warnings.warn(f"{name} has no effect with loss={self.loss!r}.{hint}", stacklevel=6)
        return Regression(self.loss, self.alpha, self.tweedie_power)

    def _keep_result(self, job: BoostingJob, result: BoostingResult) -> None:
        super()._keep_result(job, result)
        if result.intervals is None:
            self.__dict__.pop("_intervals", None)
        else:
            self._intervals = result.intervals.state()

    @property
    def _response(self) -> Response:
        return Response(link_named(self._link), None, None, self._quantile_ranks)

    @by_partition
    def predict_interval(self, X: Any, coverage: float = 0.9, *, offset: Any = None) -> np.ndarray:
        """Predict an interval for each row's target, from the fit's held-out errors.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.
        coverage : float in (0, 1), default=0.9
            The share of new rows, if they are like the held-out rows, that lie within theirs.
        offset : array-like, default=None
            The rows' offsets, if the model was fitted with them.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The lower and the upper end. They are unbounded if too few rows were held out.
        """
        if len(self._ensemble.base) > 1:
            raise ValueError(
                "predict_interval needs a model of one target and at most one quantile. Fit a "
                "model for each target."
            )
        if "_intervals" not in vars(self):
            raise ValueError(
                "predict_interval needs the errors of held-out rows, and this model has none or "
                'too few. Fit it again with n_estimators="auto" and no warm start, or pass X_val '
                "and y_val to fit. There are none in imported models, in those of boostcore 0.1, "
                "or after a callback has ended the fit."
            )
        intervals = BoostingIntervals.from_state(self._intervals, self._schema.n_categories)
        table = self._read(X)
        scores = self._raw_scores(table) + self._outside_scores(X, offset, table.n_rows)
        predictions = self._link_function.inverse(scores)
        return intervals.predict(table, scores[:, 0], predictions[:, 0], coverage, self.n_jobs)

    @reads_vectors
    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """Return R², the share of the variance of `y` that the predictions explain.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The true targets.
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' weights in the score.
        offset : array-like, default=None
            The rows' offsets, if the model was fitted with them.

        Returns
        -------
        float
            R², or with several quantiles the mean of their D², which is that share of the pinball
            loss.
        """
        predictions, metrics = self.predict(X, offset=offset), sklearn.metrics
        if self._quantile_ranks is None:
            return metrics.r2_score(y, predictions, sample_weight=sample_weight)
        rate = partial(metrics.d2_pinball_score, y, sample_weight=sample_weight)
        pairs = zip(predictions.T, self.alpha, strict=True)
        return float(np.mean([rate(column, alpha=level) for column, level in pairs]))

    def _check_state(self) -> None:
        super()._check_state()
        if self._quantile_ranks is not None:
            n_outputs = len(self._ensemble.base)
            check_array("quantile_ranks", self._quantile_ranks, np.intp, n_outputs)
            check_range("quantile_ranks", self._quantile_ranks, n_outputs)
        if "_intervals" in vars(self):
            BoostingIntervals.from_state(self._intervals, self._schema.n_categories)

    def _onnx_prediction(self, export: OnnxExport) -> OnnxPrediction:
        if self._quantile_ranks is None:
            return super()._onnx_prediction(export)
        n_outputs = len(self._ensemble.base)
        ordered, _ = ascending(export.graph, self._onnx_scores(export), n_outputs)
        quantiles = export.graph.op("Gather", ordered, self._quantile_ranks, axis=1)
        return OnnxPrediction(quantiles, n_outputs, keeps_matrix=True)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.target_tags.positive_only = isinstance(self.loss, str) and self.loss in POSITIVE_LOSSES
        return tags


@with_name_errors
@stored_as("GradientBoostingClassifier")
@allowed_values(CLASSIFIER)
@with_constructor
class GradientBoostingClassifier(ClassifierMixin, BaseGradientBoosting):
    """Gradient-boosted trees for two classes, many classes or several labels.

    Parameters
    ----------
    loss : "log_loss" or "exponential" or callable, default="log_loss"
        What to minimise. "exponential" is AdaBoost's, for two classes. A callable takes `(y,
        scores)` and returns `(gradients, hessians)`, each in the shape of the scores and without
        sample weights. It may add each row's loss as a third array. Its `y` holds positions in
        `classes_`, and its scores are log odds.
    n_estimators : int >= 1 or "auto", default="auto"
        The number of rounds. "auto" finds it by early stopping, on `X_val` if that is given, and
        else on a hold-out followed by a refit on all rows.
    learning_rate : float in (0, inf) or "auto", default="auto"
        The share of each tree's step that is taken.
    max_leaf_nodes : int >= 2 or None or "auto", default="auto"
        The maximum number of leaves in a tree. The best split is made first. With
        `n_estimators="auto"`, "auto" starts with small trees and moves on to larger ones while that
        helps; else it is 31. With a `max_depth`, it is no limit.
    max_depth : int >= 1 or None, default=None
        The maximum number of splits from a tree's root to a leaf.
    min_samples_leaf : int >= 1 or float in (0, 1) or "auto", default="auto"
        The minimum number of rows, or share of all rows, in a leaf. "auto" is 5 with
        `n_estimators="auto"` and else 20, or fewer in a tiny table.
    l2_regularization : float in [0, inf) or "auto", default="auto"
        Added to each leaf's hessian, in which a row of median weight counts once.
    subsample : float in (0, 1], default=1.0
        Each round is fitted to a fresh sample of this share of the rows.
    max_features : int >= 1 or float in (0, 1] or "sqrt" or "log2" or None or "auto", \
    default="auto"
        The number or share of the features that are drawn at each node as candidates. "auto" draws
        some with `n_estimators="auto"`, and else takes all.
    class_weight : dict or "balanced" or None, default=None
        A weight for each class, multiplied by `sample_weight`. "balanced" gives every class the
        same total weight.
    time_column : str or int >= 0 or None, default=None
        The name or position of a column of dates or numbers, by which folds are blocks of time.
    folds : "auto" or "random" or "blocks", default="auto"
        How rows are divided for early stopping and encodings. "random" says that they are
        independent, and "blocks" that they are in time order. "auto" looks at the table.
    monotonic_cst : dict or array-like or None, default=None
        1 for a column with which the prediction may only rise, -1 for one with which it may only
        fall, else 0. A dict takes names or positions; a list has an entry per column.
    interaction_cst : "pairwise" or "no_interactions" or array-like or None, default=None
        Groups of column names or positions. The columns on a path through a tree all come from one
        group. Those in no group form one more.
    categorical_features : array-like or "from_dtype" or None, default="from_dtype"
        Names, positions or a mask of numeric columns to treat as categories. Categorical dtypes
        always are.
    column_types : dict or None, default=None
        A type for each column, by name or position, that is to be read otherwise than its values
        suggest: "number", "decimal comma", "datetime", "category", "text", or a date's format such
        as "%d/%m/%Y".
    n_iter_no_change : int >= 1 or None, default=None
        Stop after this many rounds without a better held-out loss, and keep the best round. With
        None, a given `n_estimators` is trained in full on all rows.
    validation_fraction : float in (0, 1) or "auto", default="auto"
        The share of the rows held out for stopping, if there is no `X_val`.
    cv : splitter or int >= 2 or array-like or None, default=None
        Its last split chooses the rows held out for stopping, in place of `validation_fraction`.
    scoring : "loss" or a scorer's name or callable or a list of names or a dict of scorers or \
    None, default="loss"
        A scikit-learn scorer, or its name, by which to stop. "loss" and None use the loss. Of
        several, the first decides, and `history_` has them all.
    tol : float in [0, inf), default=0.0
        The held-out loss must fall by more than this to count as better.
    min_samples_split : int >= 2 or float in (0, 1], default=2
        The minimum number of rows, or share of all rows, in a node that may be split.
    min_weight_fraction_leaf : float in [0, 0.5], default=0.0
        The minimum share of the total sample weight in a leaf.
    min_hessian_leaf : float in [0, inf), default=0.0
        The minimum hessian in a leaf, in which a row of median weight counts once.
    min_impurity_decrease : float in [0, inf), default=0.0
        A split must lower the impurity, averaged over all rows, by at least this.
    ccp_alpha : float in [0, inf), default=0.0
        Subtrees that lower the impurity by no more than this per split are pruned.
    l1_regularization : float in [0, inf), default=0.0
        Taken off the size of each leaf's gradient, down to 0.
    max_bins : int in [2, 65535], default=255
        The maximum number of bins for a numeric column. Missing values get one more.
    sampling : "auto" or "uniform" or "gradient", default="auto"
        How `subsample` draws rows. "gradient" favours those that are fitted badly, and weighs them
        down to match, which loses less accuracy in a small sample. "auto" is "uniform", but may
        also choose a large table's splits from a sample of its rows or from its leading features.
        Leaves are still set from all rows. "uniform" turns that off.
    max_features_per_tree : int >= 1 or float in (0, 1] or "sqrt" or "log2" or None, default=None
        The number or share of the features that are drawn for each tree. `max_features` then draws
        from these.
    categorical_smoothing : float in [0, inf) or "auto", default="auto"
        How far a split shrinks each category's mean. At 1 it is by all that noise could explain.
        "auto" is 0.7 with `n_estimators="auto"`, and else 1.
    split_noise : float in [0, inf) or "auto", default="auto"
        The strength of the randomness in the choice of splits, which makes the model smoother.
        "auto" is 1 with `n_estimators="auto"`, and else 0, which turns it off.
    level_statistics : bool or "auto", default="auto"
        Whether trees may also split on the mean target and the size of a categorical column's
        categories, and of pairs of categories. "auto" is True with `n_estimators="auto"`.
    init : estimator or "zero" or None, default=None
        Where boosting starts: from a clone of an estimator, fitted to the same rows, from scores of
        0, or with None from the constant that minimises the loss.
    warm_start : bool, default=False
        Keep the fitted trees and add to them, on the same rows or on new ones, up to `n_estimators`
        rounds in all.
    n_jobs : int or None, default=None
        The number of threads. None and -1 mean up to all usable cores. It never changes the result.
    random_state : int in [0, 4294967295] or RandomState or None, default=None
        The seed of every random draw.
    verbose : int, default=0
        At 0, a long fit shows a progress bar in a terminal or notebook and prints nothing into a
        pipe. At 1 the bar is always shown, and at -1 never. From 2 up, a line with the scores goes
        to standard error every so many rounds instead.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes_,)
        The class labels. With several labels, their column numbers.
    n_classes_ : int
        The number of classes.
    n_estimators_ : int
        The number of rounds in the model.
    learning_rate_, l2_regularization_ : float
        The values that were used.
    min_samples_leaf_, max_features_ : int
        The values that were used.
    max_leaf_nodes_ : ndarray of shape (n_estimators_,)
        The limit on leaves in each round, or 0 where there was none.
    level_statistics_ : list of str
        The names of the features derived from categorical columns and from pairs of columns.
    folds_ : str or None
        What the folds kept together: "groups", "time", "blocks", "duplicates" or "counts". It is
        "random" if nothing, and None if the fit needed no folds.
    train_score_ : ndarray of shape (n_estimators_,)
        The mean loss on the training rows after each round.
    validation_score_ : ndarray
        The mean loss on the held-out rows, or their score by `scoring`, after each round that
        was tried. Empty if none were held out.
    history_ : dict of ndarray
        The phase, the number and the scores of every round that was run, as columns for a frame.
    oob_scores_, oob_improvement_ : ndarray of shape (n_estimators_,)
        The mean loss on the rows that each round left out, and how much that round lowered it.
        Only with uniform sampling and `subsample` below 1, and not for ranking.
    oob_score_ : float
        The last of `oob_scores_`.
    estimators_ : ndarray of DecisionTreeRegressor, of shape (n_estimators_, n_scores)
        Views of the trees. Their values include the learning rate.
    init_ : estimator
        Only if `init` is an estimator.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each feature's share of the total gain.
    column_readings_ : dict
        How each column was read, and what is derived from it.
    n_features_in_ : int
        The number of columns of the fitted table.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they had any.

    References
    ----------
    J. Friedman, "Greedy Function Approximation: A Gradient Boosting Machine", Annals of Statistics
    29, 2001.

    Examples
    --------
    >>> from boostcore import GradientBoostingClassifier
    >>> X = [[age, town] for age in range(20, 70) for town in ("Bath", "Ely")]
    >>> y = ["yes" if age >= 45 else "no" for age, town in X]
    >>> model = GradientBoostingClassifier(random_state=0).fit(X, y)
    >>> model.predict([[25, "Ely"], [65, "Bath"]]).tolist()
    ['no', 'yes']
    """

    loss: Any = "log_loss"
    class_weight: Any = None

    classes_: np.ndarray = field(init=False)
    n_classes_: int = field(init=False)
    # With several labels, 0 and 1 in the type that y had.
    _indicators: np.ndarray = field(init=False)
    _stored_state = ("_indicators",)
    # Whether the trees alone give the log odds, which the predictor then converts as it goes.
    _has_plain_odds = False

    def _task(self) -> Classification:
        known = self.classes_ if self._continues() else None
        return Classification(self.loss, self.class_weight, known)

    @property
    def _response(self) -> Response:
        link = link_named(self._link)
        return Response(link, self.classes_, self._indicators if link is MULTI_LABEL else None)

    @by_partition
    def decision_function(self, X: Any, *, offset: Any = None) -> np.ndarray:
        """Return the raw scores.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.
        offset : array-like, default=None
            The rows' offsets, if the model was fitted with them.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            The score of the second of two classes, or else one for each class or label.
        """
        return squeezed(self._scores(X, offset))

    @by_partition
    def predict_proba(self, X: Any, *, offset: Any = None) -> np.ndarray:
        """Predict the probabilities of the classes.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.
        offset : array-like, default=None
            The rows' offsets, if the model was fitted with them.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The probability of each of `classes_`.
        """
        if offset is None and self._has_plain_odds:
            return self._raw_scores(X, True)
        return self._probabilities(self._scores(X, offset))

    def predict_proba_one(self, row: Any, *, offset: Any = None) -> np.ndarray:
        """Return what `predict_proba` gives for one row, in microseconds.

        Parameters
        ----------
        row : mapping or sequence
            The values by column name, or in the order of the columns. None is missing.
        offset : float or array-like, default=None
            The row's offset, if the model was fitted with one.

        Returns
        -------
        ndarray of shape (n_classes,)
            The probability of each of `classes_`.
        """
        if offset is None and self._has_plain_odds:
            return self._predictor.scores(self._schema.read_row(row), 1, True)[0]
        return self._probabilities(self._scores_of_row(row, offset))[0]

    @by_partition
    def predict_log_proba(self, X: Any, *, offset: Any = None) -> np.ndarray:
        """Return the logarithms of `predict_proba`, without its underflow.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.
        offset : array-like, default=None
            The rows' offsets, if the model was fitted with them.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The logarithm of the probability of each of `classes_`.
        """
        return self._log_probabilities(self._scores(X, offset))

    @reads_whole
    def staged_decision_function(self, X: Any, *, offset: Any = None) -> Iterator[np.ndarray]:
        """Return what `decision_function` would give after each round.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.
        offset : array-like, default=None
            The rows' offsets, if the model was fitted with them.

        Returns
        -------
        iterator of ndarray
            One array for each round.
        """
        return map(squeezed, self._staged_scores(X, offset))

    @reads_whole
    def staged_predict_proba(self, X: Any, *, offset: Any = None) -> Iterator[np.ndarray]:
        """Return what `predict_proba` would give after each round.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.
        offset : array-like, default=None
            The rows' offsets, if the model was fitted with them.

        Returns
        -------
        iterator of ndarray
            One array for each round.
        """
        return map(self._probabilities, self._staged_scores(X, offset))

    @reads_whole
    def staged_predict_log_proba(self, X: Any, *, offset: Any = None) -> Iterator[np.ndarray]:
        """Return what `predict_log_proba` would give after each round.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.
        offset : array-like, default=None
            The rows' offsets, if the model was fitted with them.

        Returns
        -------
        iterator of ndarray
            One array for each round.
        """
        return map(self._log_probabilities, self._staged_scores(X, offset))

    @reads_vectors
    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """Return the accuracy.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The true labels.
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' weights in the score.
        offset : array-like, default=None
            The rows' offsets, if the model was fitted with them.

        Returns
        -------
        float
            The share of the rows that are predicted right.
        """
        return accuracy(y, self.predict(X, offset=offset), sample_weight)

    def _keep(self, schema: Schema, ensemble: Ensemble, **attributes: Any) -> None:
        is_shifted = attributes["_has_offset"] or "init_" in attributes
        is_plain = link_named(attributes["_link"]) is LOGIT and not is_shifted
        super()._keep(schema, ensemble, **attributes, _has_plain_odds=is_plain)

    def _probabilities(self, scores: np.ndarray) -> np.ndarray:
        return self._link_function.inverse(scores)

    def _log_probabilities(self, scores: np.ndarray) -> np.ndarray:
        return self._response.log_probabilities(scores)

    def _check_state(self) -> None:
        super()._check_state()
        n_outputs = count_classes(self.classes_, self.n_classes_)
        if self._link_function is MULTI_LABEL:
            count_classes(self._indicators, 2)
        elif n_outputs == 2:
            n_outputs = 1
        check_outputs(self._ensemble, n_outputs, 1)

    def _onnx_classes(self, export: OnnxExport) -> list[OnnxClasses]:
        graph, scores, n_outputs = export.graph, self._onnx_scores(export), len(self._ensemble.base)
        probabilities = self._link_function.onnx_inverse(graph, scores, n_outputs)
        if self._link_function is MULTI_LABEL:
            chosen = graph.cast(graph.op("Greater", scores, 0.0), np.int64)
            return [OnnxClasses(self._indicators, chosen, probabilities, n_outputs, True)]
        chosen = winners(graph, scores, n_outputs)
        return [OnnxClasses(self.classes_, chosen, probabilities, self.n_classes_)]

    def _onnx_init_predictions(self, export: OnnxExport) -> str:
        graph, outputs = export.graph, self.init_._onnx_classes(export)
        if len(outputs) > 1:
            lasts = [graph.op("Gather", one.probabilities, [-1], axis=1) for one in outputs]
            return graph.op("Concat", *lasts, axis=1)
        (output,) = outputs
        if output.is_multi_label:
            return output.probabilities
        # It may have seen fewer classes.
        known = encode_labels(output.labels, self.classes_, len(output.labels), "init.classes_")
        return graph.op("MatMul", output.probabilities, np.eye(self.n_classes_)[known])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = tags.classifier_tags.multi_label = True
        tags.classifier_tags.multi_class = self.loss != "exponential"
        return tags
