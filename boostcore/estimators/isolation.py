"""Finding anomalies by how few random splits isolate them."""

import math
from dataclasses import field
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin
from sklearn.utils import Tags

from boostcore._common.thread_pool import ThreadPool, run_with_pool
from boostcore.batches.methods import reads_whole
from boostcore.data.choices import ColumnChoices
from boostcore.data.table import Table
from boostcore.distributed.dispatch import by_partition, on_dask
from boostcore.estimators._base.averaging import AveragedTrees
from boostcore.estimators._base.parameters import (
    AUTO,
    FRACTION,
    allowed_values,
    check_parameters,
    floats,
    integers,
    with_constructor,
)
from boostcore.estimators._base.state_checks import (
    check_draws,
    check_outputs,
    check_seed,
    is_count,
)
from boostcore.estimators._base.views import MemberList
from boostcore.estimators._forests.growing import (
    count_draws,
    fitted_sampler,
    plan_trees,
    shared_draws,
)
from boostcore.estimators._forests.parameters import FOREST
from boostcore.estimators._forests.tree import BaseDecisionTree, tree_views
from boostcore.estimators._io.saving import stored_as
from boostcore.estimators.tree import DecisionTreeRegressor
from boostcore.model.ensemble import Ensemble
from boostcore.model.forest import Forest
from boostcore.model.io.checks import require
from boostcore.model.onnx.export import OnnxExport
from boostcore.model.predictor import Explainer
from boostcore.threads import count_threads
from boostcore.training.cart.isolation import (
    IsolationRows,
    average_path_length,
    grow_isolation_trees,
    open_rows,
    with_unseen_categories,
)
from boostcore.training.limits import count_features
from boostcore.training.progress import Progress
from boostcore.training.sampling import Sampler
from boostcore.training.weights import relative_weights, weighted_rows

_PARAMETERS = FOREST | {
    "max_samples": AUTO | integers(1) | FRACTION,
    "contamination": AUTO | floats(0, 0.5, "(]"),
    "max_features": integers(1) | FRACTION,
}

_open_rows = on_dask("isolation:open_rows")(open_rows)


@stored_as("IsolationForest")
@allowed_values(_PARAMETERS)
@with_constructor
class IsolationForest(OutlierMixin, MemberList, AveragedTrees):
    """Random trees on small samples, in which anomalies reach a leaf early.

    A row's probability of being drawn is in proportion to its sample weight.

    Parameters
    ----------
    n_estimators : int >= 1, default=100
        The number of trees.
    contamination : "auto" or float in (0, 0.5], default="auto"
        The share of the training rows that count as outliers. "auto" puts `offset_` at -0.5.
    max_features : int >= 1 or float in (0, 1], default=1.0
        The number or share of the features that each tree draws.
    max_samples : "auto" or int >= 1 or float in (0, 1], default="auto"
        The number or share of the rows that each tree draws, at most all. "auto" is 256.
    bootstrap : bool, default=False
        Whether each tree's rows are drawn with replacement.
    categorical_features : array-like or "from_dtype" or None, default="from_dtype"
        Names, positions or a mask of numeric columns to treat as categories. Categorical dtypes
        always are.
    column_types : dict or None, default=None
        A type for each column, by name or position, that is to be read otherwise than its values
        suggest: "number", "decimal comma", "datetime", "category", "text", or a date's format such
        as "%d/%m/%Y".
    warm_start : bool, default=False
        Whether `fit` keeps the fitted trees, and adds up to `n_estimators`.
    n_jobs : int or None, default=None
        The number of threads. None and -1 mean up to all usable cores. It never changes the result.
    random_state : int in [0, 4294967295] or RandomState or None, default=None
        The seed of every random draw.
    verbose : int, default=0
        At 0, a long fit shows a progress bar in a terminal or notebook and prints nothing into a
        pipe. At 1 the bar is always shown, and at -1 never.

    Attributes
    ----------
    offset_ : float
        Rows whose `score_samples` is below this are outliers.
    max_samples_ : int
        The number of rows that each tree drew.
    estimators_ : list of DecisionTreeRegressor
        Views of the trees. Each predicts a row's path length less that of an ordinary row.
    estimators_samples_, estimators_features_ : list of ndarray
        The rows and the features that each tree drew.
    column_readings_ : dict
        How each column was read, and what is derived from it.
    n_features_in_ : int
        The number of columns of the fitted table.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they had any.

    References
    ----------
    F. T. Liu, K. M. Ting and Z.-H. Zhou, "Isolation Forest", ICDM, 2008.

    Examples
    --------
    >>> from boostcore import IsolationForest
    >>> X = [[9.8], [10.1], [10.0], [9.9], [10.2], [55.0]]
    >>> IsolationForest(random_state=0).fit(X).predict([[10.0], [60.0]])
    array([ 1, -1])
    """

    n_estimators: int = 100
    max_samples: float | str = "auto"
    contamination: float | str = "auto"
    max_features: float = 1.0
    bootstrap: bool = False
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0
    warm_start: bool = False
    categorical_features: Any = "from_dtype"
    column_types: Any = None

    offset_: float = field(init=False)
    max_samples_: int = field(init=False)
    _seed: int = field(init=False)
    _draws: dict[str, Any] | None = field(init=False)
    _stored_state = ("_seed", "_draws")

    @reads_whole
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Grow the trees.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The table, with its missing values and text columns as they are.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Only the weights' ratios matter. Rows of weight 0 are ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_parameters(self)
        trees, seed = plan_trees(self)
        known = self._schema if trees.start else None
        with _open_rows(X, sample_weight, known, ColumnChoices.of(self), self.n_jobs) as rows:
            self._fit_rows(rows, trees, seed)
        return self

    def _fit_rows(self, rows: IsolationRows, trees: range, seed: int) -> None:
        sampler, n_draws = self._plan_draws(seed, rows)
        schema = rows.schema if trees.start else with_unseen_categories(rows.schema, n_draws)
        if trees.start and n_draws != self.max_samples_:
            raise ValueError(
                f"max_samples gives {n_draws} rows, but the trees that warm_start keeps "
                f"drew {self.max_samples_}. Their path lengths could not be compared."
            )

        def grow(table: Table, fetched_rows: np.ndarray | None, pool: ThreadPool) -> Ensemble:
            with Progress(type(self).__name__, len(trees), self.verbose, "tree") as progress:
                return grow_isolation_trees(
                    table, fetched_rows, schema, sampler, trees, pool, progress
                )

        if trees:
            fetched = rows.fetch(map(sampler.sample, trees))
            grown = run_with_pool(count_threads(self.n_jobs), partial(grow, *fetched))
            ensemble = self._ensemble.followed_by(grown) if trees.start else grown
        else:
            ensemble = self._ensemble
        offset = -0.5
        if not isinstance(self.contamination, str):
            scores = _anomaly_scores(rows.scores(ensemble), ensemble.n_trees, n_draws)
            scores = scores if sampler.rows is None else scores[sampler.rows]
            offset = np.percentile(scores, 100 * self.contamination)
        draws = shared_draws(self, trees, sampler)
        self._keep(schema, ensemble, offset_=offset, max_samples_=n_draws, _seed=seed, _draws=draws)

    def _plan_draws(self, seed: int, rows: IsolationRows) -> tuple[Sampler, int]:
        """Return the sampler, and the number of rows that it draws for each tree."""
        weights, kept = rows.weights, weighted_rows(rows.weights)
        n_rows = rows.n_rows if kept is None else len(kept)
        wanted = 256 if isinstance(self.max_samples, str) else self.max_samples
        n_draws = min(count_draws(wanted, n_rows), n_rows)
        sampler = Sampler(
            seed,
            kept,
            n_rows,
            n_draws,
            replace_rows=bool(self.bootstrap),
            weights=relative_weights(weights if weights is None or kept is None else weights[kept]),
            n_features=rows.schema.n_columns,
            n_feature_draws=count_features(self.max_features, rows.schema.n_columns),
        )
        return sampler, n_draws

    @by_partition
    def score_samples(self, X: Any) -> np.ndarray:
        """Score how normal each row is.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.

        Returns
        -------
        ndarray of shape (n_samples,)
            From -1 for a clear anomaly to above -0.5 for a normal row.
        """
        return _anomaly_scores(self._raw_scores(X), self._ensemble.n_trees, self.max_samples_)

    def _contributions(self, table: Table, explainer: Explainer) -> tuple[np.ndarray, np.ndarray]:
        """Explain the mean path length. The trees hold its excess over the ordinary length."""
        values, base = super()._contributions(table, explainer)
        return values, base + average_path_length(self.max_samples_)

    @by_partition
    def decision_function(self, X: Any) -> np.ndarray:
        """Return `score_samples` less `offset_`.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.

        Returns
        -------
        ndarray of shape (n_samples,)
            Negative for outliers.
        """
        return self.score_samples(X) - self.offset_

    @by_partition
    def predict(self, X: Any) -> np.ndarray:
        """Tell which rows are outliers.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.

        Returns
        -------
        ndarray of shape (n_samples,)
            For an outlier -1, and for any other row 1.
        """
        return np.where(self.decision_function(X) < 0, -1, 1)

    @property
    def estimators_(self) -> list[BaseDecisionTree]:
        ensemble = self._ensemble
        forest = Forest(ensemble, np.broadcast_to(0.0, len(ensemble.values)), np.empty((0, 1)))
        template = DecisionTreeRegressor(splitter="random", max_features=1)
        return tree_views(template, self._schema, forest, n_outputs_=1)

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        return list(map(fitted_sampler(self).sample, range(self._ensemble.n_trees)))

    @property
    def estimators_features_(self) -> list[np.ndarray]:
        return list(map(fitted_sampler(self).features, range(self._ensemble.n_trees)))

    def _check_state(self) -> None:
        super()._check_state()
        check_outputs(self._ensemble, 1, 1)
        require(is_count(self.max_samples_, 1), "max_samples_ is not a count")
        require(isinstance(self.offset_, Real), "offset_ is not a number")
        check_draws(self._draws)
        check_seed(self._seed)

    def _add_onnx_outputs(self, export: OnnxExport) -> None:
        graph, trees = export.graph, self._onnx_trees(export)
        ordinary = self._ensemble.n_trees * (average_path_length(self.max_samples_) or 1)
        exponents = graph.op("Mul", trees.scores(), -math.log(2) / ordinary)
        scores = graph.op("Squeeze", graph.op("Mul", graph.op("Exp", exponents), -0.5), [1])
        # `offset_` is often the very score of many equal rows, which rounding must not undercut.
        labels = graph.op("Where", graph.op("Less", scores, self.offset_ - 1e-14), -1, 1)
        graph.add_output("label", labels, np.int64)
        graph.add_output("score", scores, float)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _anomaly_scores(raw_scores: np.ndarray, n_trees: int, n_draws: int) -> np.ndarray:
    """Turn summed excess path lengths into -2^(-mean length / ordinary length)."""
    exponents = raw_scores[:, 0] / (-n_trees * (average_path_length(n_draws) or 1))
    return -0.5 * np.exp2(exponents, out=exponents)
