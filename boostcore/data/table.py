"""A table in the forms that the compiled core reads."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csc_array, csr_array, hstack

from boostcore.data.readers.column import Column

CORE_DTYPES = frozenset(np.dtype(code) for code in "?bhilqBHILQfd")


# Not frozen, which would add a tenth to the time of predicting one row.
@dataclass(slots=True, eq=False)
class Table:
    """Rows whose columns are in the order and the coding of a `Schema`.

    NaN is a missing number. A categorical column holds positions in its categories, and -1 where
    the value is none of them. The memory may be the user's own: never write to it.

    Attributes
    ----------
    n_rows, n_columns : int
        The shape. Neither is zero. The columns are the schema's features, derived ones included.
    values : ndarray, tuple of ndarray, csr_array or csc_array
        A 2-D array, one 1-D array per column, or a sparse matrix with sorted indices and no
        duplicates. Dense arrays have any strides. All are aligned and have one of `CORE_DTYPES`.
    raw : mapping or None
        By position, the columns that derived features need as the user gave them.
    """

    n_rows: int
    n_columns: int
    values: np.ndarray | tuple[np.ndarray, ...] | csr_array | csc_array
    raw: Mapping[int, Column] | None = None

    def take(self, rows: slice | np.ndarray) -> "Table":
        values = self.values
        raw = self.raw and {j: column.take(rows) for j, column in self.raw.items()}
        if isinstance(values, tuple):
            columns = tuple(column[rows] for column in values)
            return Table(len(columns[0]), self.n_columns, columns, raw)
        part = values[rows]
        return Table(part.shape[0], self.n_columns, part, raw)

    def dense_columns(self, columns: Sequence[int]) -> list[np.ndarray]:
        """Return one array for each of these columns."""
        values = self.values
        if isinstance(values, tuple):
            return [values[j] for j in columns]
        if isinstance(values, np.ndarray):
            return [values[:, j] for j in columns]
        return list(values[:, columns].toarray().T)

    def texts(self, column: int) -> tuple[list[str], np.ndarray]:
        """Return the strings of one of the `raw` columns, and each row's position there or -1."""
        return self.raw_column(column).texts()

    def raw_column(self, column: int) -> Column:
        assert self.raw is not None
        return self.raw[column]

    def with_derived(self, derived: Iterable[Any]) -> "Table":
        """Append the features that each of some `DerivedColumns` computes from this table."""
        return self.with_features([feature for one in derived for feature in one.apply(self)])

    def with_features(self, features: Sequence[np.ndarray]) -> "Table":
        """Append these columns."""
        values = self.values
        if isinstance(values, np.ndarray | tuple):
            values = (*(values if isinstance(values, tuple) else values.T), *features)
        else:
            values = hstack([values, csr_array(np.column_stack(features))], format="csr")
        return Table(self.n_rows, self.n_columns + len(features), values, self.raw)


def for_core(numbers: np.ndarray) -> np.ndarray:
    """Return real numbers in a form that the core reads, copying only if they are not."""
    dtype = numbers.dtype
    if dtype in CORE_DTYPES and numbers.flags.aligned:
        return numbers
    if dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    if dtype.kind == "f":
        return numbers.astype(np.float32 if dtype.itemsize <= 4 else np.float64)
    return numbers.astype(dtype.newbyteorder("="))


def code_dtype(n_categories: int) -> np.dtype[Any]:
    """Return the narrowest signed dtype that holds every position among `n_categories`."""
    return np.min_scalar_type(-max(n_categories, 1))
