"""SHAP values with the rows and the names that they belong to."""

from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, Self

import narwhals as nw
import numpy as np
from scipy.sparse import issparse

from boostcore.data.schema import Schema
from boostcore.data.table import Table
from boostcore.model.plotted_columns import plotted_column

_TIME_TYPES = {"datetime": "M8[us]", "duration": "m8[us]", "time": "m8[us]"}


@dataclass(frozen=True, eq=False)
class Explanation:
    """SHAP values, laid out as in `shap.Explanation`. Indexing selects rows.

    A row's values and its base value add up to its raw score or probability. The parameters are
    also attributes.

    Parameters
    ----------
    values : ndarray of shape (n_samples, n_features) or (n_samples, n_features, n_outputs)
        Interactions have the axis of the features twice.
    base_values : ndarray of shape (n_samples,) or (n_samples, n_outputs)
        The mean over the training rows, or over the background rows.
    data : ndarray or sparse array of shape (n_samples, n_features)
        The rows as the model read them: categories by value, None for a missing or unseen one.
    feature_names : list of str
        The names of the columns.
    output_names : list or None
        The classes, or else the numbers of the outputs. None if there is one output.
    index : pandas Index or None
        The row labels of a pandas frame.
    """

    values: np.ndarray
    base_values: np.ndarray
    data: Any
    feature_names: list[str]
    output_names: list[Any] | None = None
    index: Any = field(default=None, repr=False)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> Self:
        rows = np.atleast_1d(np.arange(len(self))[rows])
        return replace(
            self,
            values=self.values[rows],
            base_values=self.base_values[rows],
            data=self.data[rows],
            index=None if self.index is None else self.index[rows],
        )

    @property
    def has_interactions(self) -> bool:
        """Whether the values are for pairs of features."""
        return self.values.ndim - self.base_values.ndim == 2

    def for_output(self, output: Any) -> Self:
        """Select one class or output.

        Parameters
        ----------
        output : object
            One of `output_names`.

        Returns
        -------
        Explanation
            The explanation of that output alone.
        """
        if output not in (self.output_names or []):
            choices = self.output_names or "none, as there is only one"
            raise ValueError(f"No output is called {output!r}. The names are: {choices}.")
        k = (self.output_names or []).index(output)
        values, base_values = self.values[..., k], self.base_values[:, k]
        return replace(self, values=values, base_values=base_values, output_names=None)

    def to_shap(self) -> Any:
        """Convert for the plots of the shap package.

        Returns
        -------
        shap.Explanation
            The same values and names. Its `data` holds only numbers, as its plots need: the
            positions of categories, dates in years and durations in seconds. `display_data`
            holds the rows as they are shown.
        """
        import shap

        data, display_data = self.data.toarray() if issparse(self.data) else self.data, None
        if data.dtype == object:
            columns = [plotted_column(column) for column in data.T]
            data = np.column_stack([column.numbers for column in columns])
            display_data = np.column_stack([column.shown() for column in columns])
        return shap.Explanation(
            self.values,
            self.base_values,
            data,
            display_data=display_data,
            feature_names=self.feature_names,
            output_names=self.output_names and [str(name) for name in self.output_names],
        )

    def to_frame(self, library: str = "pandas") -> Any:
        """Return the values as a data frame.

        Parameters
        ----------
        library : "pandas" or "polars" or "pyarrow", default="pandas"
            The library of the frame.

        Returns
        -------
        data frame
            A column per feature. Pairs and outputs have a column each, such as ``"age | hours"``.
        """
        names = self._flat_names(self.feature_names)
        backend: Any = library
        frame = nw.from_numpy(self.values.reshape(len(self), -1), names, backend=backend)
        if library == "pandas" and self.index is not None:
            return frame.to_native().set_axis(self.index)
        return frame.to_native()

    def with_base(self) -> np.ndarray:
        """Join the values and the base values.

        Returns
        -------
        ndarray
            `values`, with the base value as one more feature, the last.
        """
        n_axes = 1 + self.has_interactions
        widths = [(0, int(1 <= axis <= n_axes)) for axis in range(self.values.ndim)]
        values = np.pad(self.values, widths)
        corner = values[:, -1, -1] if self.has_interactions else values[:, -1]
        corner[:] = self.base_values
        return values

    def names_with_base(self) -> list[str]:
        """Name the entries of a flattened row of `with_base`.

        Returns
        -------
        list of str
            The names, in which the base value is "(base)".
        """
        return self._flat_names([*self.feature_names, "(base)"])

    def _flat_names(self, features: list[str]) -> list[str]:
        axes = [features] * (1 + self.has_interactions)
        axes += [list(map(str, self.output_names))] if self.output_names else []
        return [" | ".join(parts) for parts in product(*axes)]


def build_explanation(
    values: np.ndarray, base: np.ndarray, schema: Schema, table: Table, classes: Any, index: Any
) -> Explanation:
    """Name values whose last axis is the outputs, and drop that axis if there is only one."""
    n_outputs = values.shape[-1]
    base_values = np.empty((table.n_rows, n_outputs))
    base_values[:] = base
    data, names = _shown_rows(schema, table), list(map(schema.label, range(schema.n_columns)))
    if n_outputs == 1:
        return Explanation(values[..., 0], base_values[:, 0], data, names, None, index)
    return Explanation(values, base_values, data, names, output_names(classes, n_outputs), index)


def output_names(classes: Any, n_outputs: int) -> list[Any]:
    """Return the classes if there is a score for each, and else the scores' numbers."""
    are_classes = isinstance(classes, np.ndarray) and len(classes) == n_outputs
    return classes.tolist() if are_classes else list(range(n_outputs))


def _shown_rows(schema: Schema, table: Table) -> Any:
    values = table.values
    if schema.derived:
        n_columns = schema.n_columns
        values = values[:n_columns] if isinstance(values, tuple) else values[:, :n_columns]
    if not isinstance(values, np.ndarray | tuple):
        return _shown_sparse_rows(schema, values)
    if set(schema.kinds) <= {"number", "empty"}:
        return np.column_stack(values) if isinstance(values, tuple) else values.copy()
    # Such a column has a say even where its text is no category.
    described = {one.column for one in schema.derived}.intersection(schema.text_columns)
    data = np.empty((table.n_rows, schema.n_columns), object)
    for j, column in enumerate(values if isinstance(values, tuple) else values.T):
        if j in described:
            texts, codes = table.texts(j)
            data[:, j] = np.array([*texts, None], object)[codes]
        elif categories := schema.categories[j]:
            shown = (*categories[:-1], None) if j in schema.catch_all else categories
            data[:, j] = [None if code < 0 else shown[code] for code in column.astype(int).tolist()]
        elif dtype := _TIME_TYPES.get(schema.kinds[j]):
            data[:, j] = np.round(column * 1e6).astype(dtype)
        else:
            data[:, j] = column
    return data


def _shown_sparse_rows(schema: Schema, matrix: Any) -> Any:
    """A sparse matrix can only show the categories that are numbers."""
    if not any(schema.categories):
        return matrix.astype(np.float64).tocsr()
    shown = matrix.tocsc().astype(np.float64)
    for j in np.flatnonzero(schema.n_categories > 0):
        numbers = [np.nan if isinstance(one, str | None) else one for one in schema.categories[j]]
        codes = shown.data[shown.indptr[j] : shown.indptr[j + 1]]
        codes[:] = np.array([*numbers, np.nan], np.float64)[codes.astype(int)]
    return shown.tocsr()
