"""A parameter search that moves one parameter at a time."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import field
from numbers import Real
from typing import Any, Self

import numpy as np
import sklearn
from sklearn.base import MetaEstimatorMixin, is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from boostcore.analysis.candidates import Candidates
from boostcore.analysis.coordinate_search import coordinate_search
from boostcore.batches.methods import by_batch, reads_whole
from boostcore.estimators._base.fitted import replace_fitted
from boostcore.estimators._base.parameters import (
    BOOLEAN,
    CALLABLE,
    NONE,
    Values,
    allowed_values,
    check_parameters,
    choices,
    floats,
    instances,
    with_constructor,
)
from boostcore.estimators._base.pickling import VersionedEstimator
from boostcore.estimators._meta.parameters import META, SPLITTER
from boostcore.training.members import fit_member
from boostcore.training.meta.cross_validation import split_rows
from boostcore.training.metadata import predicting_with
from boostcore.training.progress import Progress
from boostcore.training.user_rows import UserRows


def _is_grid(grid: Any) -> bool:
    return (
        isinstance(grid, Mapping)
        and bool(grid)
        and all(
            isinstance(values, Sequence | np.ndarray)
            and not isinstance(values, str)
            and len(values)
            for values in grid.values()
        )
    )


_PARAMETERS = META | {
    "estimator": Values("estimator", lambda value: hasattr(value, "fit")),
    "param_grid": Values("dict of non-empty lists", _is_grid),
    "scoring": instances("str", str) | CALLABLE | NONE,
    "cv": SPLITTER,
    "min_monotonicity": floats(0, 1, "[]"),
    "refit": BOOLEAN,
    "error_score": choices("raise") | instances("float", Real),
}


def _best_has(method: str) -> Any:
    def check(self: Any) -> bool:
        return self.refit and hasattr(getattr(self, "best_estimator_", self.estimator), method)

    return available_if(check)


@allowed_values(_PARAMETERS)
@with_constructor
class GreedySearchCV(MetaEstimatorMixin, VersionedEstimator):
    """Cross-validated coordinate search, for a fraction of a full grid's fits.

    Each round scans every parameter with the others fixed. A gain counts if the score rises to it
    steadily, and if it exceeds its standard error over the folds. The parameter with the largest
    gain moves, until none is left. No candidate is fitted twice, and all values of `n_estimators`
    share a fit wherever a smaller ensemble is the start of a larger one.

    Parameters
    ----------
    estimator : estimator
        The model to tune. The search starts from its own value of each parameter if that is in the
        grid, and else from the middle of the list.
    param_grid : dict of non-empty lists
        The values of each parameter. Give numbers in rising or falling order.
    scoring : str or callable or None, default=None
        One scikit-learn scorer; higher is better. None means the estimator's `score`.
    cv : splitter or int >= 2 or array-like or None, default=None
        A number of folds (None means 5, stratified for classes), any splitter, or pairs of training
        and test rows. Every candidate gets the same folds.
    min_monotonicity : float in [0, 1], default=0.5
        A move's gain must be at least this share of all the ups and downs of the score on the way
        there. Lists that have no order are exempt.
    refit : bool, default=True
        Whether `best_estimator_` is fitted on all rows.
    error_score : "raise" or float, default=nan
        The score of a fit that fails.
    n_jobs : int or None, default=None
        How many models are fitted at once, by joblib, each on its share of the cores. -1 means one
        per core. With None they take turns, and each may use every core.
    verbose : int, default=0
        At 0, a long fit shows a progress bar in a terminal or notebook and prints nothing into a
        pipe. At 1 the bar is always shown, and at -1 never.

    Attributes
    ----------
    best_params_ : dict
        Where the search stopped. Another candidate may have scored higher within the noise.
    best_score_ : float
        The mean score of those parameters over the folds.
    best_index_ : int
        Their position in `cv_results_`.
    best_estimator_ : estimator
        With `refit`: the model with those parameters, fitted on all rows.
    cv_results_ : dict
        As in `GridSearchCV`. "variation_test_score" is the coefficient of variation over the
        folds. Candidates that share a fit all report its time.
    path_ : list of dict
        The start and each move: the "parameter" that moved, its "gain", and the "params",
        "score" and "index" in `cv_results_` of the candidate that it led to.
    n_fits_ : int
        The number of fits in all folds together, without the refit.
    n_splits_ : int
        The number of folds.
    scorer_ : callable
        The scorer that was used.

    Examples
    --------
    >>> from boostcore import DecisionTreeRegressor, GreedySearchCV
    >>> X = [[row % 4] for row in range(100)]
    >>> y = [10 * x for (x,) in X]
    >>> search = GreedySearchCV(DecisionTreeRegressor(max_depth=1), {"max_depth": [1, 2]})
    >>> search.fit(X, y).best_params_
    {'max_depth': 2}
    """

    estimator: Any = field(kw_only=False)
    param_grid: Any = field(kw_only=False)
    scoring: Any = None
    cv: Any = None
    min_monotonicity: float = 0.5
    refit: bool = True
    error_score: Any = np.nan
    n_jobs: int | None = None
    verbose: int = 0

    best_estimator_: Any = field(init=False)
    scorer_: Any = field(init=False)

    @reads_whole
    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        **metadata: Any,
    ) -> Self:
        """Search, and then refit.

        Parameters
        ----------
        X : array-like
            Whatever the estimator can read.
        y : array-like, default=None
            The targets or labels.
        sample_weight : array-like of shape (n_samples,), default=None
            For the fits and for the scores.
        groups : array-like of shape (n_samples,), default=None
            Ids of rows that belong together, for the splitter and for every model whose `fit` takes
            `groups`. With a number or None for `cv`, each group stays within one fold.
        **metadata : dict
            Further arguments of the estimator's `fit`, such as `offset` or `qid`. Those with an
            entry for each row are divided among the folds. The estimator also gets them when it is
            scored, if its `predict` or `score` names them.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_parameters(self)
        rows = UserRows.unchecked(X, y, sample_weight, is_classifier(self.estimator))
        rows = rows.with_metadata(groups=groups, **metadata)
        grid = {name: _distinct(values) for name, values in self.param_grid.items()}
        folds = split_rows(self.cv, rows)
        scorer = sklearn.metrics.check_scoring(self.estimator, self.scoring)
        with Progress(type(self).__name__, None, self.verbose, "fit") as progress:
            candidates = Candidates(
                self.estimator, grid, rows, folds, scorer, self.error_score, self.n_jobs, progress
            )
            fitted = self._run_search(candidates)
        if self.refit:
            best = candidates.model(list(candidates.measured)[fitted["best_index_"]])
            fitted["best_estimator_"] = fit_member(best, rows.without_weightless())
            for name in ("classes_", "n_features_in_", "feature_names_in_"):
                if hasattr(best, name):
                    fitted[name] = getattr(best, name)
        replace_fitted(self, fitted | {"scorer_": scorer, "n_splits_": len(folds)})
        return self

    def _run_search(self, candidates: Candidates) -> dict[str, Any]:
        own, grid, names = self.estimator.get_params(), candidates.grid, list(candidates.grid)
        start = tuple(_position(own.get(n), grid[n], (len(grid[n]) - 1) // 2) for n in names)
        moves = coordinate_search(
            start, list(grid.values()), candidates.score, self.min_monotonicity
        )
        results, points = candidates.results(), list(candidates.measured)
        steps = [(None, start, 0.0)] + [(names[axis], point, gain) for axis, point, gain in moves]
        path: list[dict[str, Any]] = []
        for name, point, gain in steps:
            index = points.index(point)
            params, score = candidates.parameters(point), float(results["mean_test_score"][index])
            path.append(
                {"parameter": name, "gain": gain, "params": params, "score": score, "index": index}
            )
        failures = " ".join(candidates.failures)
        if np.isnan(path[-1]["score"]):
            raise ValueError(f"No candidate could be scored. {failures}")
        if failures:
            message = f"Some fits failed and score {self.error_score}. {failures}"
            warnings.warn(message, FitFailedWarning, stacklevel=4)
        best = {f"best_{key}_": path[-1][key] for key in ("params", "score", "index")}
        return best | {"cv_results_": results, "path_": path, "n_fits_": candidates.n_fits}

    @_best_has("predict")
    @by_batch
    def predict(self, X: Any, **options: Any) -> Any:
        """Call `predict` on `best_estimator_`.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.
        **options : dict
            Passed to that method, such as `offset`.

        Returns
        -------
        ndarray
            What that method returns.
        """
        check_is_fitted(self)
        return self.best_estimator_.predict(X, **options)

    @_best_has("predict_proba")
    @by_batch
    def predict_proba(self, X: Any, **options: Any) -> Any:
        """Call `predict_proba` on `best_estimator_`.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.
        **options : dict
            Passed to that method, such as `offset`.

        Returns
        -------
        ndarray
            What that method returns.
        """
        check_is_fitted(self)
        return self.best_estimator_.predict_proba(X, **options)

    @_best_has("predict_log_proba")
    @by_batch
    def predict_log_proba(self, X: Any, **options: Any) -> Any:
        """Call `predict_log_proba` on `best_estimator_`.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.
        **options : dict
            Passed to that method, such as `offset`.

        Returns
        -------
        ndarray
            What that method returns.
        """
        check_is_fitted(self)
        return self.best_estimator_.predict_log_proba(X, **options)

    @_best_has("predict_interval")
    @by_batch
    def predict_interval(self, X: Any, coverage: float = 0.9, **options: Any) -> Any:
        """Call `predict_interval` on `best_estimator_`.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.
        coverage : float in (0, 1), default=0.9
            The share of new rows that are to lie within their intervals.
        **options : dict
            Passed to that method, such as `offset`.

        Returns
        -------
        ndarray
            What that method returns.
        """
        check_is_fitted(self)
        return self.best_estimator_.predict_interval(X, coverage, **options)

    @_best_has("predict_quantiles")
    @by_batch
    def predict_quantiles(self, X: Any, quantiles: Any = (0.05, 0.5, 0.95)) -> Any:
        """Call `predict_quantiles` on `best_estimator_`.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.
        quantiles : float or array-like of float in [0, 1], default=(0.05, 0.5, 0.95)
            The levels.

        Returns
        -------
        ndarray
            What that method returns.
        """
        check_is_fitted(self)
        return self.best_estimator_.predict_quantiles(X, quantiles)

    @_best_has("predict_survival")
    @by_batch
    def predict_survival(self, X: Any, times: Any, **options: Any) -> Any:
        """Call `predict_survival` on `best_estimator_`.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.
        times : float or array-like of shape (n_times,)
            In the unit of the fitted times.
        **options : dict
            Passed to that method, such as `offset`.

        Returns
        -------
        ndarray
            What that method returns.
        """
        check_is_fitted(self)
        return self.best_estimator_.predict_survival(X, times, **options)

    @_best_has("decision_function")
    @by_batch
    def decision_function(self, X: Any, **options: Any) -> Any:
        """Call `decision_function` on `best_estimator_`.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.
        **options : dict
            Passed to that method, such as `offset`.

        Returns
        -------
        ndarray
            What that method returns.
        """
        check_is_fitted(self)
        return self.best_estimator_.decision_function(X, **options)

    @_best_has("score_samples")
    @by_batch
    def score_samples(self, X: Any, **options: Any) -> Any:
        """Call `score_samples` on `best_estimator_`.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.
        **options : dict
            Passed to that method, such as `offset`.

        Returns
        -------
        ndarray
            What that method returns.
        """
        check_is_fitted(self)
        return self.best_estimator_.score_samples(X, **options)

    @available_if(lambda self: self.refit)
    @reads_whole
    def score(self, X: Any, y: Any = None, sample_weight: Any = None, **metadata: Any) -> float:
        """Score `best_estimator_` with the search's scorer.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.
        y : array-like, default=None
            The targets or labels.
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' weights in the score.
        **metadata : dict
            What the estimator's `predict` or `score` needs, such as `offset` or `qid`.

        Returns
        -------
        float
            The score. Higher is better.
        """
        check_is_fitted(self)
        model = predicting_with(self.best_estimator_, metadata)
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return self.scorer_(model, X, y, **weights)

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.estimator_type, tags.input_tags = inner.estimator_type, inner.input_tags
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        tags.target_tags = inner.target_tags
        return tags


def _position(value: Any, values: Sequence[Any], default: int) -> int:
    """Find a value, telling 1 from 1.0: as `max_features` they are a count and a share."""

    def is_same(other: Any) -> bool:
        if not (np.isscalar(value) and np.isscalar(other)):
            return value is other or (isinstance(value, tuple | dict) and value == other)
        return isinstance(value, float) == isinstance(other, float) and value == other

    return next((i for i, other in enumerate(values) if is_same(other)), default)


def _distinct(values: Any) -> list[Any]:
    values = values.tolist() if isinstance(values, np.ndarray) else list(values)
    return [value for i, value in enumerate(values) if _position(value, values, i) == i]
