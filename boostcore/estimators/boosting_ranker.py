"""Gradient boosting for ranking."""

from typing import Any, Self

import numpy as np

from boostcore._common.thread_pool import run_with_pool
from boostcore.batches.methods import reads_vectors
from boostcore.estimators._base.parameters import allowed_values, with_constructor
from boostcore.estimators._boosting.base import BaseGradientBoosting
from boostcore.estimators._boosting.name_errors import with_name_errors
from boostcore.estimators._boosting.parameters import RANKER
from boostcore.estimators._io.saving import stored_as
from boostcore.partitioned.unbinned import blank_table
from boostcore.threads import count_threads
from boostcore.training.boosting.sources import FitArguments, RowSource
from boostcore.training.boosting.tasks import Ranking


@with_name_errors
@stored_as("GradientBoostingRanker")
@allowed_values(RANKER)
@with_constructor
class GradientBoostingRanker(BaseGradientBoosting):
    """LambdaMART: gradient-boosted trees that order the rows of each query.

    Its loss is 1 - NDCG, and rows are held out by whole queries.

    Parameters
    ----------
    ndcg_at : int >= 1, default=10
        The number of ranks from the top that NDCG counts.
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
    C. Burges, "From RankNet to LambdaRank to LambdaMART: An Overview", 2010.

    Examples
    --------
    >>> from boostcore import GradientBoostingRanker
    >>> X = [[clicks] for query in range(50) for clicks in (0, 5, 20)]
    >>> qid = [query for query in range(50) for clicks in (0, 5, 20)]
    >>> model = GradientBoostingRanker(n_estimators=20).fit(X, [0, 1, 2] * 50, qid=qid)
    >>> (-model.predict([[5], [20], [0]])).argsort()  # the best first
    array([1, 0, 2])
    """

    ndcg_at: int = 10

    def fit(  # type: ignore[override]
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        qid: Any = None,
        offset: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        qid_val: Any = None,
        offset_val: Any = None,
        watch: Any = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The table, with its rows in any order.
        y : array-like of shape (n_samples,)
            Each row's relevance, 0 or more. Its gain is ``2**y - 1``.
        sample_weight : array-like of shape (n_samples,), default=None
            One weight per row. To weigh a query, give all its rows that weight.
        qid : array-like of shape (n_samples,)
            Each row's query, as a number or as text. Required.
        offset : array-like of shape (n_samples,), default=None
            Added to the scores. The model then needs an offset to predict.
        X_val, y_val, sample_weight_val, qid_val, offset_val : array-like, default=None
            Queries for `validation_score_` and for early stopping. No tree learns from them.
        watch : dict, default=None
            Further validation sets by name, which are scored in `history_` and change nothing.
            Each is a dict with `X`, `y`, `qid` and any `sample_weight` and `offset`.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._fit(
            FitArguments(X, y, sample_weight, offset, qid),
            FitArguments(X_val, y_val, sample_weight_val, offset_val, qid_val, "_val"),
            watch,
        )

    def _task(self) -> Ranking:
        return Ranking(self.ndcg_at)

    @reads_vectors
    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, qid: Any = None, offset: Any = None
    ) -> float:
        """Return the queries' mean NDCG over the first `ndcg_at` ranks.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.
        y : array-like of shape (n_samples,)
            Each row's relevance.
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' weights in the score.
        qid : array-like of shape (n_samples,)
            Each row's query. Required.
        offset : array-like, default=None
            The rows' offsets, if the model was fitted with them.

        Returns
        -------
        float
            The mean. Rows of equal score share their ranks, and a query with no relevant row counts
            as 1.
        """
        scores = self.predict(X, offset=offset)
        table = blank_table(len(scores))
        source = RowSource(self._schema, [FitArguments(X, y, sample_weight, groups=qid)], [table])
        (part,), ndcg = self._task().read_queries(source)
        scores = np.ascontiguousarray(part.select(scores))
        return run_with_pool(
            count_threads(self.n_jobs), lambda pool: ndcg.mean(ndcg.kernel(pool).evaluate(scores))
        )
