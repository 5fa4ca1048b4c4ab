"""What the boosted regressor, classifier and ranker have in common."""

import copy
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field, fields, replace
from functools import partial
from numbers import Real
from typing import Any, Self, cast

import narwhals as nw
import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import Tags

from boostcore.batches.boosting import fit_on_one_machine, open_arguments
from boostcore.batches.methods import reads_whole
from boostcore.data.readers.records import cells_of
from boostcore.data.subsets import conform, in_order
from boostcore.distributed.dispatch import by_partition, on_dask
from boostcore.estimators._base.parameters import check_parameters, with_constructor
from boostcore.estimators._base.state_checks import (
    check_outputs,
    check_seed,
    is_count,
)
from boostcore.estimators._base.tree_estimator import NOTHING_TO_ADD, check_exportable, one_answer
from boostcore.estimators._boosting.attributes import fit_attributes, model_attributes
from boostcore.estimators._boosting.callbacks import CallbackSupport, fit_with_callbacks
from boostcore.estimators._boosting.inspection import BoostedTrees
from boostcore.estimators._boosting.offset_scoring import check_offset_reaches_scorer
from boostcore.model.explanation import Explanation
from boostcore.model.io.checks import require
from boostcore.model.links import Link, ProbabilityLink, link_named
from boostcore.model.onnx.export import OnnxExport, OnnxPrediction
from boostcore.model.response import Response
from boostcore.training.boosting.job import (
    BoostedModel,
    BoostingJob,
    BoostingParameters,
    FittedInit,
)
from boostcore.training.boosting.result import BoostingResult
from boostcore.training.boosting.sources import FitArguments, training_and_validation
from boostcore.training.boosting.starts import check_offset, read_offset
from boostcore.training.boosting.tasks import Ranking, Task
from boostcore.training.boosting.trainer import Observer
from boostcore.training.boosting.watching import watched_arguments
from boostcore.training.sampling import draw_seed

_OUTLIER = (
    "The target in row {} lies far beyond all others. The trees do not follow it, but it moves the "
    "mean of all predictions. If it is an error, remove it."
)
_FRAME_LIBRARIES = (None, "cudf", "modin", "pandas", "polars", "pyarrow")


@on_dask("boosting:fit_on_cluster")
def _fit_anywhere(
    X: Any,
    job: BoostingJob,
    arguments: Sequence[FitArguments],
    watched: Mapping[str, FitArguments],
    observers: Sequence[Observer],
) -> BoostingResult:
    return fit_on_one_machine(job, arguments, watched, observers)


@with_constructor
class BaseGradientBoosting(CallbackSupport, BoostedTrees):
    """Subclasses differ in how they read targets and in what they make of the scores."""

    n_estimators: int | str = "auto"
    learning_rate: float | str = "auto"
    max_leaf_nodes: int | str | None = "auto"
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float | str = "auto"
    min_weight_fraction_leaf: float = 0.0
    min_hessian_leaf: float = 0.0
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    l1_regularization: float = 0.0
    l2_regularization: float | str = "auto"
    max_bins: int = 255
    subsample: float = 1.0
    sampling: str = "auto"
    max_features: float | str | None = "auto"
    max_features_per_tree: float | str | None = None
    categorical_features: Any = "from_dtype"
    column_types: Any = None
    categorical_smoothing: float | str = "auto"
    split_noise: float | str = "auto"
    level_statistics: bool | str = "auto"
    monotonic_cst: Any = None
    interaction_cst: Any = None
    init: Any = None
    warm_start: bool = False
    n_iter_no_change: int | None = None
    validation_fraction: float | str = "auto"
    cv: Any = None
    folds: str = "auto"
    time_column: str | int | None = None
    scoring: Any = "loss"
    tol: float = 0.0
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0

    # The name of `_link_function`, so that the fitted state is plain data.
    _link: str = field(init=False)
    _has_offset: bool = field(init=False)
    _seed: int = field(init=False)
    n_estimators_: int = field(init=False)
    learning_rate_: float = field(init=False)
    _init_library: Any = field(init=False)
    init_: Any = field(init=False)
    # An annotation would make this a field of the dataclass.
    _stored_state = cast(
        "tuple[str, ...]", ("_link", "_has_offset", "_seed", "_init_library", "_quantile_ranks")
    )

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
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The targets or labels. Several labels are columns of 0 and 1.
        sample_weight : array-like of shape (n_samples,), default=None
            Only the weights' ratios matter. Rows of weight 0 are ignored.
        offset : array-like of shape (n_samples,) or (n_samples, n_scores), default=None
            Added to the raw scores, such as the logarithm of an exposure under a log link. The
            model then needs an offset to predict.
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
        return self._fit(
            FitArguments(X, y, sample_weight, offset, groups),
            FitArguments(X_val, y_val, sample_weight_val, offset_val, suffix="_val"),
            watch,
        )

    def _fit(self, training: FitArguments, validation: FitArguments, watch: Any = None) -> Self:
        check_parameters(self)
        continues = self._continues()
        if continues and self.n_estimators == self.n_estimators_:
            warnings.warn(NOTHING_TO_ADD, stacklevel=4)
            return self
        if training.offset is not None:
            check_offset_reaches_scorer()
        job = self._job()
        training, validation = open_arguments(training), open_arguments(validation)
        with self._naming_targets(training.y, continues) as names:
            arguments = training_and_validation(training, validation)
            arguments = [replace(one, y=in_order(one.y, names)) for one in arguments]
            has_offset, takes_qid = training.offset is not None, isinstance(job.task, Ranking)
            sets = watched_arguments(watch, has_offset, takes_qid)
            sets = {name: open_arguments(one) for name, one in sets.items()}
            watched = {name: replace(one, y=in_order(one.y, names)) for name, one in sets.items()}
            describe = partial(self._describe, job)
            fit = partial(_fit_anywhere, training.X, job, arguments, watched)
            result = fit_with_callbacks(self, arguments, job.parameters.fixed_rounds, fit, describe)
            if result.outlier_row is not None:
                warnings.warn(_OUTLIER.format(result.outlier_row), stacklevel=4)
            self._keep_result(job, result)
        return self

    def _job(self) -> BoostingJob:
        continues = self._continues()
        parameters = {one.name: getattr(self, one.name) for one in fields(BoostingParameters)}
        return BoostingJob(
            type(self).__name__,
            self._task(),
            BoostingParameters(**parameters),
            self._seed if continues else draw_seed(self.random_state),
            self._model if continues else None,
        )

    def _task(self) -> Task:
        """Return the parameters that say what to predict."""
        raise NotImplementedError

    def _keep_result(self, job: BoostingJob, result: BoostingResult) -> None:
        model, earlier = result.model, {} if job.kept is None else vars(self)
        attributes = model_attributes(model) | fit_attributes(result, earlier)
        self._keep(model.schema, model.ensemble, **attributes, _seed=job.seed)

    def _describe(self, job: BoostingJob, result: BoostingResult) -> dict[str, Any]:
        """Return the state that this estimator would have with a result."""
        fitted = copy.copy(self)
        fitted._keep_result(job, result)
        return dict(vars(fitted))

    @property
    def _response(self) -> Response:
        return Response(link_named(self._link))

    @property
    def _model(self) -> BoostedModel:
        init = FittedInit(self.init_, self._init_library) if "init_" in vars(self) else None
        return BoostedModel(
            self._schema,
            self._ensemble,
            self._response,
            self._has_offset,
            init,
            self.learning_rate_,
        )

    @property
    def _link_function(self) -> Link:
        return link_named(self._link)

    def _continues(self) -> bool:
        return bool(self.warm_start) and self.__sklearn_is_fitted__()

    def _scores(self, X: Any, offset: Any = None) -> np.ndarray:
        """Return the trees' scores plus those of `init` and the offset."""
        scores = self._raw_scores(X)
        if offset is not None or self._has_offset or "init_" in self.__dict__:
            scores += self._outside_scores(X, offset, len(scores))
        return scores

    def _staged_scores(self, X: Any, offset: Any) -> Iterator[np.ndarray]:
        table = self._read(X)
        outside = self._outside_scores(X, offset, table.n_rows)
        stages = self._predictor.staged_scores(table, len(self._ensemble.base), self.n_jobs)
        return (np.add(scores, outside, out=scores) for scores in stages)

    def _outside_scores(self, X: Any, offset: Any, n_rows: int) -> np.ndarray | float:
        self._check_offset(offset)
        n_outputs = len(self._ensemble.base)
        if offset is not None:
            return read_offset(offset, n_rows, n_outputs, self._response, "offset")
        if "init_" in self.__dict__:
            return self._response.scores_of(self.init_, conform(X, self._schema), n_outputs)
        return 0.0

    def _check_offset(self, offset: Any) -> None:
        check_offset(self._has_offset, offset)

    def _scores_of_row(self, row: Any, offset: Any) -> np.ndarray:
        table = self._read_row(row)
        scores = self._predictor.scores(table, 1)
        if offset is not None or self._has_offset or "init_" in self.__dict__:
            scores += self._outside_scores(*self._as_one_row(row, offset), 1)
        return scores

    def _as_one_row(self, row: Any, offset: Any) -> tuple[Any, Any]:
        """Return a table of the kind that `init_` knows, and the offset of its one row."""
        if "init_" not in self.__dict__:
            return None, offset if offset is None else np.atleast_2d(offset)
        names = self._schema.names or self._schema.numbering
        cells = cells_of(row, names, self._schema.n_columns)
        cells = [np.nan if cell is None else cell for cell in cells]
        if self._init_library is None or self._schema.names is None:
            return [cells], offset
        columns = {name: [cell] for name, cell in zip(self._schema.names, cells, strict=True)}
        return nw.from_dict(columns, backend=self._init_library).to_native(), offset

    @by_partition
    def predict(self, X: Any, *, offset: Any = None) -> np.ndarray:
        """Predict each row's target, likeliest class, or score to rank by, highest first.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, with the columns of the fitted table.
        offset : array-like, default=None
            The rows' offsets, if the model was fitted with them.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
            There is a column for each of several targets, quantiles or labels.
        """
        scores = self._scores(X, offset)
        return self._response.predict(scores)

    @reads_whole
    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[np.ndarray]:
        """Return what `predict` would give after each round.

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
        stages = self._staged_scores(X, offset)
        return map(self._response.predict, stages)

    def predict_one(self, row: Any, *, offset: Any = None) -> Any:
        """Return what `predict` gives for one row, in microseconds.

        Parameters
        ----------
        row : mapping or sequence
            The values by column name, or in the order of the columns. None is missing.
        offset : float or array-like, default=None
            The row's offset, if the model was fitted with one.

        Returns
        -------
        object
            A Python number or label, or an array if there are several outputs.
        """
        scores = self._scores_of_row(row, offset)
        return one_answer(self._response.predict(scores))

    @by_partition
    def explain(
        self,
        X: Any,
        *,
        background: Any = None,
        output: str = "raw",
        interactions: bool = False,
        offset: Any = None,
    ) -> Explanation:
        """Divide each row's raw score or probability among its columns, as SHAP values.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features), or mapping
            The rows to explain. A mapping is one row.
        background : array-like, sparse matrix, data frame or mapping, default=None
            Rows to compare with, which gives interventional values. About 100 are enough, and the
            time grows with their number. None gives path-dependent values.
        output : "raw" or "probability", default="raw"
            What the values add up to. Boosting needs a `background` for probabilities.
        interactions : bool, default=False
            Whether to divide the score among pairs of columns. Only without a `background`.
        offset : array-like, default=None
            The rows' offsets, if the model was fitted with them. They join the base values.

        Returns
        -------
        Explanation
            The SHAP values, the base values that they add to, and the names of the columns.
        """

        def outside_scores(n_rows: int) -> np.ndarray | float:
            if offset is None and not self._has_offset and "init_" not in self.__dict__:
                return 0.0
            given = self._as_one_row(X, offset) if isinstance(X, Mapping) else (X, offset)
            return self._outside_scores(*given, n_rows)

        return self._explain(X, background, output, interactions, outside_scores)

    def _probability_link(self) -> Link:
        return self._response.link

    def _check_state(self) -> None:
        super()._check_state()
        ensemble, n_rounds = self._ensemble, self.n_estimators_
        n_outputs = len(ensemble.base)
        is_whole = is_count(n_rounds, 1) and n_rounds * n_outputs == ensemble.n_trees
        require(is_whole, "a round is missing")
        check_outputs(ensemble, n_outputs, 1)
        require(isinstance(self.learning_rate_, Real), "learning_rate_ is not a number")
        require(isinstance(self._has_offset, bool), "has_offset is not a boolean")
        is_for_classes = isinstance(self._link_function, ProbabilityLink)
        require(is_for_classes == is_classifier(self), "the link is for another kind of model")
        check_seed(self._seed)
        if "init_" in vars(self):
            require(hasattr(self.init_, "fit"), "init_ is not an estimator")
            require(self._init_library in _FRAME_LIBRARIES, "the library of init_ is unknown")

    def _onnx_scores(self, export: OnnxExport) -> str:
        """Add `_scores` to the graph."""
        graph, n_outputs = export.graph, len(self._ensemble.base)
        scores = self._onnx_trees(export).scores()
        if self._has_offset:
            shape = [n_outputs] if n_outputs > 1 else []
            offset = graph.add_input(graph.free_name("offset"), float, *shape)
            return graph.op("Add", scores, offset if shape else graph.op("Unsqueeze", offset, [1]))
        if "init_" not in vars(self):
            return scores
        check_exportable(self.init_)
        predictions = self._onnx_init_predictions(export)
        first = self._link_function.onnx_scores_for(graph, predictions, n_outputs)
        return graph.op("Add", scores, first)

    def _onnx_init_predictions(self, export: OnnxExport) -> str:
        if not is_regressor(self.init_):
            raise TypeError(f"ONNX cannot start from an init of {type(self.init_).__name__}.")
        return self.init_._onnx_prediction(export).matrix

    def _onnx_prediction(self, export: OnnxExport) -> OnnxPrediction:
        scores, n_outputs = self._onnx_scores(export), len(self._ensemble.base)
        means = self._link_function.onnx_inverse(export.graph, scores, n_outputs)
        return OnnxPrediction(means, n_outputs)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.required = True
        return tags
