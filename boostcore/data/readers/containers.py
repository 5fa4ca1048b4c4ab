"""Any container of a table, opened into its shape, its column labels and a way to read them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import get_polars, get_pyarrow, is_pandas_dataframe, is_polars_dataframe
from scipy import sparse

from boostcore.data.limits import check_size
from boostcore.data.readers.arrays import as_array, read_array
from boostcore.data.readers.column import Column
from boostcore.data.readers.series import read_arrow, read_pandas, read_polars

# A frame of numbers this short is copied whole sooner than it is split into series.
_SHORT_FRAME = 256
# pandas takes so long over each series that this holds for longer frames, if the copy is small.
_SHORT_PANDAS_FRAME, _MAX_COPIED_CELLS = 8192, 1 << 19
# pandas keeps its row labels under these names in Arrow and Parquet. They are no features.
_SAVED_INDEX = frozenset(f"__index_level_{level}__" for level in range(32))
_ONE_ROW = " A tree model's predict_one takes a single row as it is."


@dataclass(slots=True, eq=False)
class OpenedTable:
    """A table whose columns are read on demand, so that unused ones can hold anything.

    Attributes
    ----------
    shape : tuple of int
        Rows and columns.
    labels : sequence or None
        The container's column labels, of any type.
    series : callable
        Gives the container's own column at a position.
    read : callable
        Reads such a column.
    matrix : ndarray, sparse matrix or None
        The whole table, if it is all numbers and can be had in one piece.
    spells_numbers : bool
        Whether this is a NumPy string array, which turns the numbers put into it into text.
    """

    shape: tuple[int, int]
    labels: Sequence[Any] | None
    series: Callable[[int], Any]
    read: Callable[[Any], Column] = read_array
    matrix: Any = None
    spells_numbers: bool = False


def is_dask(X: Any) -> bool:
    """Tell whether `X` is a Dask array, frame or series, without importing Dask."""
    return is_dask_type(type(X))


def is_dask_type(container: type) -> bool:
    return container.__module__.startswith(("dask.array", "dask.dataframe"))


def open_table(X: Any, for_reading: bool = True, wanted: Collection[str] = ()) -> OpenedTable:
    """Open a table, and refuse what is not two-dimensional, is empty or is too large.

    Unless it is `for_reading`, only its shape and labels will be looked at. The columns in
    which Arrow holds a pandas index are left out, unless they are `wanted`.
    """
    opened = open_frame(X, for_reading, wanted) or _open_matrix(X)
    for size, unit in zip(opened.shape, ["sample", "feature"], strict=True):
        if size == 0:
            raise ValueError(
                f"X has 0 {unit}(s) (shape={opened.shape}) while a minimum of 1 is required."
            )
    check_size("X", opened.shape[0], "rows")
    check_size("X", opened.shape[1], "columns")
    return opened


def open_frame(
    X: Any, for_reading: bool = True, wanted: Collection[str] = ()
) -> OpenedTable | None:
    """Open a data frame of any library. Return None if `X` is something else."""
    if isinstance(X, np.ndarray | list | tuple) or sparse.issparse(X):
        return None
    if is_pandas_dataframe(X):
        return _open_pandas(X, for_reading)
    if is_polars_dataframe(X):
        saved = _SAVED_INDEX.intersection(X.columns)
        return _open_polars(X.drop(*saved) if saved else X, for_reading)
    arrow = get_pyarrow()
    if arrow and isinstance(X, arrow.Table | arrow.RecordBatch):
        saved = _saved_index(X.schema).difference(wanted)
        X = X.drop_columns(list(saved)) if saved else X
        return OpenedTable(X.shape, X.schema.names, X.column, read_arrow)
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(f"A lazy {type(X).__name__} holds no rows yet; collect it first.")
    return open_frame(frame.to_arrow()) if isinstance(frame, nw.DataFrame) else None


def _saved_index(schema: Any) -> frozenset[str]:
    """Return the columns of an Arrow schema that hold a pandas index."""
    levels = (schema.pandas_metadata or {}).get("index_columns", [])
    names = _SAVED_INDEX.union(level for level in levels if isinstance(level, str))
    return names.intersection(schema.names)


def _open_polars(frame: Any, for_reading: bool) -> OpenedTable:
    opened, polars = (
        OpenedTable(frame.shape, frame.columns, frame.to_series, read_polars),
        get_polars(),
    )
    # The common type of any of these holds each of them as exactly as float64 does.
    plain = {polars.Float64, polars.Float32, polars.Int64, polars.Int32}
    if for_reading and 0 < len(frame) <= _SHORT_FRAME and set(map(type, frame.dtypes)) <= plain:
        opened.matrix = frame.to_numpy()
    return opened


def _open_pandas(frame: Any, for_reading: bool) -> OpenedTable:
    @cache
    def split() -> list[Any]:
        return [series for _, series in frame.items()]

    opened = OpenedTable(frame.shape, frame.columns.tolist(), lambda j: split()[j], read_pandas)
    if not for_reading:
        return opened
    dtypes = frame.dtypes.tolist()
    max_rows = min(_SHORT_PANDAS_FRAME, _MAX_COPIED_CELLS // max(len(dtypes), 1))
    if len(frame) <= max(max_rows, _SHORT_FRAME) and all(map(_is_plain_number, dtypes)):
        opened.matrix = frame.to_numpy(np.float64 if len(set(dtypes)) > 1 else None)
    elif dtypes and all(map(_is_sparse_around_zero, dtypes)):
        opened.matrix = _join_sparse([series.array for series in split()], frame.shape)
    return opened


def _is_plain_number(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def _is_sparse_around_zero(dtype: Any) -> bool:
    fill = getattr(dtype, "fill_value", None)
    return isinstance(fill, int | float | np.generic) and dtype.kind in "biuf" and fill == 0


def _join_sparse(arrays: list[Any], shape: tuple[int, int]) -> sparse.csc_array:
    # The frame's own to_coo() builds a series for every column once more.
    values = np.concatenate([array.sp_values for array in arrays])
    rows = np.concatenate([array.sp_index.to_int_index().indices for array in arrays])
    starts = np.cumsum([0] + [array.npoints for array in arrays])
    return sparse.csc_array((values, rows, starts), shape=shape)


def _open_matrix(X: Any) -> OpenedTable:
    matrix = X if sparse.issparse(X) else as_array(X, "X")
    if (fields := matrix.dtype.names) and matrix.ndim == 1:
        return OpenedTable((len(matrix), len(fields)), fields, lambda j: matrix[fields[j]])
    if matrix.ndim == 0:
        raise ValueError(
            f"X must be a table, such as a 2-D array or a data frame, not {type(X).__name__}."
            + (_ONE_ROW if isinstance(X, Mapping) else "")
        )
    if matrix.ndim != 2:
        raise ValueError(
            f"Expected a 2D array for X, got a {matrix.ndim}D array of shape {matrix.shape}. "
            "Reshape your data: reshape(-1, 1) makes one column and reshape(1, -1) one row."
            + (_ONE_ROW if matrix.ndim == 1 else "")
        )
    opened = OpenedTable(matrix.shape, None, lambda j: matrix[:, j])
    if matrix.dtype.kind in "biufc" and not np.ma.isMaskedArray(matrix):
        opened.matrix = matrix
    opened.spells_numbers = matrix.dtype.kind in "SU"
    return opened
