"""Gradient boosting for the time until an event."""

from dataclasses import field
from typing import Any, Self

import numpy as np

from boostcore.batches.methods import reads_vectors
from boostcore.data.outcomes import read_times
from boostcore.distributed.dispatch import by_partition
from boostcore.estimators._base.parameters import allowed_values, with_constructor
from boostcore.estimators._base.survival import SurvivalEstimator, score_risks
from boostcore.estimators._boosting.base import BaseGradientBoosting
from boostcore.estimators._boosting.name_errors import with_name_errors
from boostcore.estimators._boosting.parameters import SURVIVAL
from boostcore.estimators._io.saving import stored_as
from boostcore.model.curves import AftCurves, CoxCurves
from boostcore.training.boosting.job import BoostingJob
from boostcore.training.boosting.result import BoostingResult
from boostcore.training.boosting.sources import FitArguments
from boostcore.training.boosting.tasks import Survival


@with_name_errors
@stored_as("GradientBoostingSurvival")
@allowed_values(SURVIVAL)
@with_constructor
class GradientBoostingSurvival(SurvivalEstimator, BaseGradientBoosting):
    """Gradient-boosted trees for the time until an event, which some rows have not had yet.

    `predict` gives a risk, which is higher for earlier events, and `predict_survival` the curves.

    Parameters
    ----------
    loss : "cox" or "aft", default="cox"
        Under Cox's proportional hazards, the risk is the log of a factor on a baseline hazard.
        Under accelerated failure time, it is minus the log of a factor on time.
    ties : "efron" or "breslow", default="efron"
        How "cox" treats events at the same time. Breslow's rule understates effects if many tie.
    distribution : "normal" or "logistic" or "extreme", default="logistic"
        That of the log times under "aft", whose scale is learned. It makes the times log-normal,
        log-logistic or Weibull.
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
    scoring : "loss" or callable or None, default="loss"
        A function of a model, `X` and `y` by which to stop. It may call `predict` on that `X`, and
        higher is better. "loss" and None use the loss.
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
    scale_ : float
        Only with loss="aft": the scale of the distribution of the log times.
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
        Only with loss="aft", uniform sampling and `subsample` below 1.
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
    D. R. Cox, "Regression Models and Life-Tables", J. R. Stat. Soc. B 34, 1972.

    B. Efron, "The Efficiency of Cox's Likelihood Function for Censored Data", JASA 72, 1977.

    Examples
    --------
    >>> from boostcore import GradientBoostingSurvival
    >>> X = [[load] for load in (10, 90) for part in range(100)]
    >>> days = [1000 / load + part / 10 for load in (10, 90) for part in range(100)]
    >>> y = [(day < 105, min(day, 105)) for day in days]  # the test ended on day 105
    >>> model = GradientBoostingSurvival(random_state=0).fit(X, y)
    >>> model.predict_survival([[10], [90]], times=[5, 50]).round(1)
    array([[1., 1.],
           [1., 0.]])
    """

    loss: str = "cox"
    ties: str = "efron"
    distribution: str = "logistic"

    _curve_fields: dict[str, Any] = field(init=False)
    _stored_state = ("_curve_fields",)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        offset_val: Any = None,
        watch: Any = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The table, with its missing values and text columns as they are.
        y : structured array, data frame or array-like of shape (n_samples, 2)
            Each row's event and time, in either order. The event is False or 0 if the row is
            censored: it had no event up to that time.
        sample_weight : array-like of shape (n_samples,), default=None
            Only the weights' ratios matter. Rows of weight 0 are ignored.
        offset : array-like of shape (n_samples,), default=None
            Added to the risks. The model then needs an offset to predict.
        groups : array-like of shape (n_samples,), default=None
            Ids of rows that a hold-out must keep together. They are also passed to `cv`.
        X_val, y_val, sample_weight_val, offset_val : array-like, default=None
            Rows for `validation_score_` and for early stopping. No tree learns from them.
        watch : dict, default=None
            Further validation sets by name, which are scored in `history_` and change nothing.
            Each is a pair `(X, y)`, or a dict with these and any `sample_weight` and `offset`.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._refuse_dask("fit", X, y, X_val, y_val)
        return self._fit(
            FitArguments(X, y, sample_weight, offset, groups),
            FitArguments(X_val, y_val, sample_weight_val, offset_val, suffix="_val"),
            watch,
        )

    def _task(self) -> Survival:
        return Survival(self.loss, self.ties, self.distribution)

    def _keep_result(self, job: BoostingJob, result: BoostingResult) -> None:
        super()._keep_result(job, result)
        self._curve_fields = dict(vars(result.model.response.curves))

    @property
    def _curves(self) -> CoxCurves | AftCurves:
        kind: Any = AftCurves if "scale" in self._curve_fields else CoxCurves
        return kind(**self._curve_fields)

    @property
    def scale_(self) -> float:
        self._check_fitted()
        if not isinstance(curves := self._curves, AftCurves):
            raise AttributeError('scale_ needs a model that was fitted with loss="aft".')
        return curves.scale

    @by_partition
    def predict_survival(self, X: Any, times: Any, *, offset: Any = None) -> np.ndarray:
        """Predict each row's chance of having had no event by each of some times.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.
        times : float or array-like of shape (n_times,)
            In the unit of the fitted times.
        offset : array-like, default=None
            The rows' offsets, if the model was fitted with them.

        Returns
        -------
        ndarray of shape (n_samples, n_times)
            Under "cox", a curve stays level after the last event in the training rows.
        """
        scores = self._scores(X, offset)
        return self._curves.survival(scores, read_times(times))

    @reads_vectors
    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """Return Harrell's concordance index.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.
        y : structured array, data frame or array-like of shape (n_samples, 2)
            Each row's event and time.
        sample_weight : array-like of shape (n_samples,), default=None
            A pair of rows weighs the product of their weights.
        offset : array-like, default=None
            The rows' offsets, if the model was fitted with them.

        Returns
        -------
        float
            Among the pairs in which one row outlived the other's event, the share in which it has
            the lower risk. Equal risks count half.
        """
        self._refuse_dask("score", X, y)
        return score_risks(y, self.predict(X, offset=offset), sample_weight)

    def _check_state(self) -> None:
        super()._check_state()
        self._curves.check()
