"""A run of a table's rows, with the vectors that go with them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from narwhals.dependencies import get_pandas, is_pandas_dataframe, is_pandas_series

# The table under "X", and each vector under its parameter's name.
Partition = dict[str, Any]


def is_pandas(values: Any) -> bool:
    return is_pandas_dataframe(values) or is_pandas_series(values)


def copy_rows(vector: Any, first: int = 0, end: int | None = None) -> Any:
    """Copy some rows, so that they do not keep alive the table that they came with."""
    if is_pandas(vector):
        return vector.iloc[first:end].reset_index(drop=True).copy()
    return vector[first:end].copy()


def join(vectors: Sequence[Any]) -> Any:
    vectors = [vector for vector in vectors if len(vector)] or vectors[:1]
    if is_pandas(vectors[0]):
        return get_pandas().concat(vectors, ignore_index=True)
    return (np.ma if np.ma.isMaskedArray(vectors[0]) else np).concatenate(vectors)
