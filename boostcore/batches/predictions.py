"""Predicting for a lazy table batch by batch."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from boostcore.batches.arguments import open_rows
from boostcore.batches.lazy_table import LazyTable, concatenate
from boostcore.data.subsets import count_rows, indexable
from boostcore.model.explanation import Explanation
from boostcore.training.metadata import take_metadata

# These arguments are the same for every batch, even if they happen to be as long as X.
_NOT_BY_ROW = ("background", "times", "quantiles", "coverage")


def predict_in_batches(estimator: Any, method: Callable[..., Any], given: dict[str, Any]) -> Any:
    """Return what a `method` that treats each row alone would give for the whole table."""
    shared = {name: given.pop(name) for name in _NOT_BY_ROW if name in given}
    by_row = open_rows(given)
    X = by_row.pop("X")
    if not isinstance(X, LazyTable):
        return method(estimator, X, **by_row, **shared)
    check_is_fitted(estimator)
    X = _with_fitted_columns(X, estimator)
    n_rows, first_row, parts = X.count_rows(), 0, []
    offset = by_row.get("offset")
    if offset is not None and not np.isscalar(offset):
        check_length(n_rows, count_rows(indexable(offset)), "X", "offset")
    for batch in X.batches():
        own = take_metadata(by_row, n_rows, np.arange(first_row, first_row + len(batch)))
        parts.append(method(estimator, batch, **own, **shared))
        first_row += len(batch)
    return _join(parts)


def check_length(n_rows: int, length: int, table: str, vector: str) -> None:
    if length != n_rows:
        raise ValueError(
            "Found input variables with inconsistent numbers of samples: "
            f"{table} has {n_rows} rows and {vector} has {length}."
        )


def _with_fitted_columns(X: LazyTable, estimator: Any) -> LazyTable:
    """Leave unread the columns that the model does not know."""
    fitted = set(getattr(estimator, "feature_names_in_", ()))
    known = [name for name in X.columns if name in fitted]
    return X.select(known) if fitted and len(known) == len(set(known)) == len(fitted) else X


def _join(parts: Sequence[Any]) -> Any:
    first = parts[0]
    if isinstance(first, np.ndarray):
        return np.concatenate(parts)
    if sparse.issparse(first):
        return sparse.vstack(parts, format=first.format)
    if isinstance(first, list):  # There is an array for each output.
        return [_join(output) for output in zip(*parts, strict=True)]
    if isinstance(first, Explanation):
        names = ("values", "base_values", "data")
        return replace(first, **{name: _join([getattr(p, name) for p in parts]) for name in names})
    return concatenate(parts)
