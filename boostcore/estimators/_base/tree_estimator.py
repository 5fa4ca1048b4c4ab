"""What every estimator that holds an `Ensemble` has in common."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe
from sklearn.base import is_classifier
from sklearn.utils import Tags, estimator_html_repr
from sklearn.utils.metaestimators import available_if

from boostcore.data.schema import Schema
from boostcore.data.subsets import labels_of
from boostcore.data.table import Table
from boostcore.distributed.dispatch import by_partition
from boostcore.estimators._base.fitted import check_fitted, column_attributes, replace_fitted
from boostcore.estimators._base.pickling import VersionedEstimator
from boostcore.estimators._io.saving import is_storable, save
from boostcore.features.description import columns_as_html, describe_columns
from boostcore.model.ensemble import Ensemble
from boostcore.model.explanation import Explanation, build_explanation, output_names
from boostcore.model.interventional import explain_probabilities, explain_scores
from boostcore.model.io.checks import check_ensemble, check_schema, require
from boostcore.model.io.files import File
from boostcore.model.links import Link
from boostcore.model.onnx.export import OnnxClasses, OnnxExport, OnnxPrediction
from boostcore.model.onnx.trees import Trees
from boostcore.model.predictor import Explainer, Predictor
from boostcore.model.tree_table import tree_table

NOTHING_TO_ADD = "Warm-start fitting without increasing n_estimators does not fit new trees."


def one_answer(answers: np.ndarray) -> Any:
    """Return the prediction of a table's only row: a Python value, or an array of several."""
    return answers.item() if answers.ndim == 1 and answers.dtype.kind != "M" else answers[0]


def check_exportable(model: Any) -> None:
    """Refuse foreign models, and subclasses of ours, which may predict in their own way."""
    if not is_storable(model):
        name = type(model).__name__
        raise TypeError(f"A {name} cannot be exported, only boostcore's own tree models.")


class TreeEstimator(VersionedEstimator):
    """An estimator whose fitted state is a schema, an ensemble and public attributes.

    A subclass joins the model file with `stored_as`, lists its private fitted attributes in
    `_stored_state`, and extends `_check_state`. For ONNX it defines `_onnx_prediction`,
    `_onnx_classes` or, if it is neither a regressor nor a classifier, `_add_onnx_outputs`.
    """

    # Each class lists only its own. The names are part of the model file, and never change.
    _stored_state: tuple[str, ...] = ("_target_names",)
    _schema: Schema
    _predictor: Predictor
    _target_names: tuple[str, ...] = ()
    predict: Any
    predict_proba: Any

    def _keep(self, schema: Schema, ensemble: Ensemble, **attributes: Any) -> None:
        attributes |= {"_schema": schema, "_predictor": Predictor(ensemble.for_schema(schema))}
        replace_fitted(self, attributes | column_attributes(schema))

    @contextmanager
    def _naming_targets(self, y: Any, continues: bool) -> Iterator[tuple[str, ...]]:
        """Yield the names of a fit's several targets, which a warm start takes from the first."""
        names = self._target_names if continues else tuple(map(str, labels_of(y)))
        yield names
        self.__dict__.pop("_target_names", None)
        if len(names) > 1:
            self._target_names = names

    def __sklearn_is_fitted__(self) -> bool:
        return "_predictor" in self.__dict__

    def _check_fitted(self) -> None:
        check_fitted(self)

    @property
    def _ensemble(self) -> Ensemble:
        if "_predictor" not in self.__dict__:
            self._check_fitted()
        return self._predictor.ensemble

    @property
    def is_categorical_(self) -> np.ndarray | None:
        """A mask of the columns that were fitted as categories, or None if there are none."""
        mask = self._ensemble.n_categories[: self._schema.n_columns] > 0
        return mask if mask.any() else None

    @property
    def column_readings_(self) -> dict[str, str]:
        """For each column by its name, how it was read and what is derived from it."""
        learned = self._ensemble.derived
        return describe_columns(self._schema, learned)

    def _html_repr(self) -> str:
        page = estimator_html_repr(self)
        return page + columns_as_html(self.column_readings_) if "_schema" in vars(self) else page

    def _read(self, X: Any) -> Table:
        try:
            schema = self._schema
        except AttributeError:
            self._check_fitted()
            raise
        return schema.read(X)

    def _raw_scores(self, X: Any, as_probabilities: bool = False) -> np.ndarray:
        table = self._read(X)
        return self._predictor.scores(table, getattr(self, "n_jobs", None), as_probabilities)

    def _leaf_nodes(self, X: Any) -> np.ndarray:
        table = self._read(X)
        return self._predictor.nodes(table, getattr(self, "n_jobs", None))

    def _read_row(self, row: Any) -> Table:
        raw_columns = self._ensemble.raw_columns
        return self._schema.read_row(row, raw_columns)

    @available_if(lambda self: hasattr(self, "predict"))
    def predict_one(self, row: Any) -> Any:
        """Return what `predict` gives for one row, in microseconds.

        Parameters
        ----------
        row : mapping or sequence
            The values by column name, or in the order of the columns. None is missing.

        Returns
        -------
        object
            A Python number or label, or an array if there are several outputs.
        """
        return one_answer(self.predict(self._read_row(row)))

    @available_if(lambda self: hasattr(self, "predict_proba"))
    def predict_proba_one(self, row: Any) -> Any:
        """Return what `predict_proba` gives for one row, in microseconds.

        Parameters
        ----------
        row : mapping or sequence
            The values by column name, or in the order of the columns. None is missing.

        Returns
        -------
        ndarray of shape (n_classes,), or a list of one per output
            The probability of each of `classes_`.
        """
        outputs = self.predict_proba(self._read_row(row))
        return [output[0] for output in outputs] if isinstance(outputs, list) else outputs[0]

    @available_if(lambda self: hasattr(self, "predict"))
    @by_partition
    def explain(
        self,
        X: Any,
        *,
        background: Any = None,
        output: str = "raw",
        interactions: bool = False,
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

        Returns
        -------
        Explanation
            The SHAP values, the base values that they add to, and the names of the columns.
        """
        return self._explain(X, background, output, interactions)

    def _explain(
        self,
        X: Any,
        background: Any,
        output: str,
        interactions: bool,
        outside_scores: Callable[[int], np.ndarray | float] = lambda n_rows: 0.0,
    ) -> Explanation:
        """`outside_scores` gives what is added to the trees' scores, such as the rows' offsets."""
        _ = self._ensemble  # Raises if there is none.
        link = self._link_to_explain(output)
        if background is None and link is not None:
            raise ValueError(
                'output="probability" needs rows to compare with. '
                "Pass about 100 training rows as background."
            )
        if background is not None and interactions:
            raise ValueError("interactions=True works only without a background.")
        table, n_jobs = self._read_table_or_row(X), getattr(self, "n_jobs", None)
        outside = outside_scores(table.n_rows)
        if link is not None:
            others = self._read_background(background)
            values, base = explain_probabilities(
                self._predictor, table, others, link, outside, n_jobs
            )
        else:
            values, base = self._contributions(table, self._explainer(background, interactions))
            base = base + outside
        classes = getattr(self, "classes_", None)
        index = X.index if is_pandas_dataframe(X) else None
        return build_explanation(values, base, self._schema, table, classes, index)

    def _read_table_or_row(self, X: Any) -> Table:
        return self._schema.read(self._read_row(X) if isinstance(X, Mapping) else X)

    def _read_background(self, background: Any) -> Table:
        try:
            return self._read_table_or_row(background)
        except (TypeError, ValueError) as error:
            error.add_note("This is about the background rows.")
            raise

    def _link_to_explain(self, output: str) -> Link | None:
        """Return the link from the raw scores to `output`, or None if they are that already."""
        if not isinstance(output, str) or output not in ("raw", "probability"):
            raise ValueError(f'output must be "raw" or "probability". Got {output!r}.')
        if output == "raw":
            return None
        if not is_classifier(self):
            raise ValueError(f"{type(self).__name__} has no probabilities to explain.")
        return self._probability_link()

    def _probability_link(self) -> Link | None:
        """A classifier's link, or None if its raw scores are probabilities."""
        return None

    def _explainer(self, background: Any, interactions: bool) -> Explainer:
        n_jobs = getattr(self, "n_jobs", None)
        if background is None:
            return partial(Predictor.contributions, interactions=interactions, n_jobs=n_jobs)
        return partial(explain_scores, background=self._read_background(background), n_jobs=n_jobs)

    def _contributions(self, table: Table, explainer: Explainer) -> tuple[np.ndarray, np.ndarray]:
        """Return the raw scores' SHAP values and base values, whose last axis is the outputs."""
        return explainer(self._predictor, table)

    def trees_to_frame(self, library: str = "pandas") -> Any:
        """Return a row for each node of each tree, in the names and units of the fitted table.

        Parameters
        ----------
        library : "pandas" or "polars" or "pyarrow", default="pandas"
            The library of the frame.

        Returns
        -------
        data frame
            `tree`, `node` and `depth` place a node. `left` and `right` are its children, or -1 at
            a leaf. A row goes left if the `condition` on its `feature` holds, and a missing value
            if `missing_left`. `threshold` is the condition's number, in seconds for a date.
            `rows` and `weight` count the training rows. The `value` of a row's leaves add up to
            its raw score: for one `output` per tree, or in a column for each class or target.
        """
        ensemble, classes = self._ensemble, getattr(self, "classes_", None)
        outputs = output_names(classes, len(ensemble.base))
        backend: Any = library
        return nw.from_dict(
            tree_table(self._schema, ensemble, outputs), backend=backend
        ).to_native()

    def save(self, path: File) -> None:
        """Write the model to one file without pickle, which `boostcore.load` reads.

        Parameters
        ----------
        path : str, path-like or binary file object
            A file that is already there is replaced only once the new one is complete. A file
            object is written front to back, and left open.

        Raises
        ------
        TypeError
            If the model holds code of the user's own, such as a loss or a member.
        """
        _ = self._ensemble  # Raises if there is none.
        save(self, path)

    def to_onnx(self, path: File) -> None:
        """Write the model as standard ONNX operators. This needs the `onnx` extra.

        Parameters
        ----------
        path : str, path-like or binary file object
            A file that is already there is replaced only once the new one is complete. A file
            object is written front to back, and left open.
        """
        _ = self._ensemble  # Raises if there is none.
        check_exportable(self)
        export = OnnxExport(type(self).__name__, self._schema)
        self._add_onnx_outputs(export)
        export.graph.save(path)

    def _add_onnx_outputs(self, export: OnnxExport) -> None:
        if is_classifier(self):
            export.add_classes(self._onnx_classes(export))
        else:
            export.add_prediction(self._onnx_prediction(export))

    def _onnx_trees(self, export: OnnxExport) -> Trees:
        return export.trees(self._schema, self._ensemble)

    def _onnx_prediction(self, export: OnnxExport) -> OnnxPrediction:
        """Add a regressor's `predict` to the graph. By default it is the mean of the trees."""
        trees = self._onnx_trees(export)
        mean = export.graph.op("Div", trees.scores(), float(trees.ensemble.n_trees))
        return OnnxPrediction(mean, len(trees.ensemble.base))

    def _onnx_classes(self, export: OnnxExport) -> list[OnnxClasses]:
        """Add a classifier's predictions to the graph: by default the trees' mean shares."""
        graph, scores = export.graph, self._onnx_trees(export).scores()
        classes = vars(self)["classes_"]
        outputs, start = [], 0
        for labels in classes if isinstance(classes, list) else [classes]:
            sums = graph.op("Gather", scores, start + np.arange(len(labels)), axis=1)
            probabilities = graph.op("Div", sums, float(self._ensemble.n_trees))
            winners = graph.op("ArgMax", sums, axis=1, keepdims=0)
            outputs.append(OnnxClasses(labels, winners, probabilities, len(labels)))
            start += len(labels)
        return outputs

    def _check_state(self) -> None:
        """Raise an exception unless the fitted state is whole, since the kernels trust it."""
        check_schema(self._schema)
        check_ensemble(self._ensemble, self._schema)
        names = self._target_names
        are_texts = type(names) is tuple and all(type(name) is str for name in names)
        require(are_texts, "a name is no text")

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_predictor" not in state:
            return
        try:
            self._check_state()
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise ValueError(f"The pickled {type(self).__name__} is damaged: {error}") from error

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
