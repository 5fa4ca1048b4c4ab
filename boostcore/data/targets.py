"""Targets, class labels and sample weights, checked and converted.

A result may share memory with the user's input: never write to it.
"""

import numbers
import warnings
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.exceptions import DataConversionWarning

from boostcore.data.limits import check_size
from boostcore.data.readers.arrays import as_array
from boostcore.data.readers.codes import example_rows, recode
from boostcore.data.readers.column import Category, Column, occurring
from boostcore.data.readers.containers import open_frame
from boostcore.data.readers.series import is_series, read_series
from boostcore.data.spellings.amounts import is_plain
from boostcore.data.table import code_dtype


def read_targets(y: Any, n_rows: int, *, several: bool = False, name: str = "y") -> np.ndarray:
    """Return finite regression targets as contiguous float64, 2-D if `several` and `y` is."""
    vectors, is_2d = _vectors(y, n_rows, name, several)
    columns = [_finite_numbers(vector, name) for vector in vectors]
    return np.column_stack(columns) if is_2d else columns[0]


def read_weights(
    sample_weight: Any, n_rows: int, name: str = "sample_weight", may_be_zero: bool = False
) -> np.ndarray | None:
    """Return finite weights of 0 or more as contiguous float64; all 0 only if `may_be_zero`."""
    if sample_weight is None:
        return None
    if isinstance(sample_weight, numbers.Real):
        sample_weight = np.full(n_rows, float(sample_weight))
    (vector,), _ = _vectors(sample_weight, n_rows, name, warn=False)
    weights = _finite_numbers(vector, name)
    if weights.min() < 0:
        row = weights.argmin()
        raise ValueError(f"Negative values in {name}: row {row} has the weight {weights[row]}.")
    if weights.max() == 0 and not may_be_zero:
        raise ValueError(f"Every weight in {name} is zero; at least one must be positive.")
    return weights


def read_labels(y: Any, n_rows: int, *, several: bool = False) -> tuple[Any, np.ndarray]:
    """Return the sorted classes, in the dtype of `y`, and each row's class as int32.

    If `several` and `y` is 2-D, return a list with each column's classes, and 2-D codes.
    """
    vectors, is_2d = _vectors(y, n_rows, "y", several)
    classes, codes = zip(*map(_learn_classes, vectors), strict=True)
    if isinstance(y, list | tuple):  # the dtype that NumPy would have given the list
        classes = tuple(
            np.array(labels.tolist()) if labels.dtype == object else labels for labels in classes
        )
    return (list(classes), np.column_stack(codes)) if is_2d else (classes[0], codes[0])


def encode_labels(y: Any, classes: Any, n_rows: int, name: str = "y_val") -> np.ndarray:
    """Return each row's position in `classes`, as `read_labels` gave them, as int32."""
    several = isinstance(classes, list) and isinstance(classes[0], np.ndarray)
    known = classes if several else [classes]
    vectors, _ = _vectors(y, n_rows, name, several)
    if len(vectors) != len(known):
        raise ValueError(f"{name} has {len(vectors)} columns, but y had {len(known)}.")
    codes = []
    for vector, column_classes in zip(vectors, known, strict=True):
        entries, rows = _read(as_array(column_classes, "classes"), "classes").dictionary()
        labels = [entries[row] for row in rows]
        codes.append(_encode(*_read(vector, name).dictionary(), labels, name))
    return np.column_stack(codes) if several else codes[0]


def plain_labels(y: Any) -> Any:
    """Return labels as scikit-learn can take them, which knows objects only if they are text."""
    is_vector = len(getattr(y, "shape", ())) == 1 and len(y)
    if not is_vector or getattr(y.dtype, "kind", None) != "O" or isinstance(next(iter(y)), str):
        return y
    entries, rows = _read(y, "y").dictionary()
    labels: list[Any] = list(occurring(entries, rows))
    return np.array(labels)[_encode(entries, rows, labels, "y")]


def _vectors(
    y: Any, n_rows: int, name: str, several: bool = False, warn: bool = True
) -> tuple[list[Any], bool]:
    """Split `y` into series or 1-D arrays, and tell whether the result is to be 2-D."""
    if y is None:
        raise ValueError(f"This estimator requires {name} to be passed, but the target y is None.")
    if isinstance(y, str):
        raise ValueError(
            f"{name} is the text {y!r}, but only a lazy table's column can be given by its name. "
            "Pass the values, and leave their column out of X."
        )
    shape: tuple[int, ...]
    if is_series(y):
        vectors, shape = [y], (len(y),)
    elif (frame := open_frame(y)) is not None:
        vectors, shape, warn = [frame.series(j) for j in range(frame.shape[1])], frame.shape, False
    else:
        array = y.toarray() if issparse(y) else as_array(y, name)
        vectors, shape = [array], array.shape
        if array.ndim == 2 and len(array) == n_rows:
            vectors = list(array.T)
    if len(shape) != 1 and not (len(shape) == 2 and (shape[1] == 1 or (several and shape[1]))):
        wanted = "1d or 2d" if several else "1d"
        raise ValueError(f"{name} should be a {wanted} array, got one of shape {shape} instead.")
    if shape[0] != n_rows:
        raise ValueError(
            "Found input variables with inconsistent numbers of samples: "
            f"the table has {n_rows} rows and {name} has {shape[0]}."
        )
    if len(shape) == 2 and warn and not several:
        message = "A column-vector y was passed when a 1d array was expected; ravel() gives one."
        warnings.warn(message, DataConversionWarning, stacklevel=4)
    return vectors, several and len(shape) == 2


def _read(vector: Any, name: str) -> Column:
    try:
        return read_series(vector)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"Unknown label type or bad value in {name}: {error}") from error


def _stray(column: Column) -> str:
    """Return a text that kept a CSV reader from taking the column for numbers, or else any."""
    texts = column.used_texts()[0]
    return next((text for text in texts if not is_plain(text)), texts[0] if texts else "")


def _finite_numbers(vector: Any, name: str) -> np.ndarray:
    column = _read(vector, name)
    if column.content == "text":
        raise ValueError(
            f"{name} must hold numbers, but holds text such as {_stray(column)!r:.80}."
        )
    if column.content != "number":
        raise ValueError(f"{name} must hold numbers, but holds {column.content} values.")
    values = np.ascontiguousarray(column.numbers(), np.float64)
    if not (is_finite := np.isfinite(values)).all():
        row = is_finite.argmin()
        fault = "NaN or a missing value" if np.isnan(values[row]) else "infinity"
        raise ValueError(f"Input {name} contains {fault}, first in row {row}.")
    return values


def _learn_classes(vector: Any) -> tuple[np.ndarray, np.ndarray]:
    column = _read(vector, "y")
    if column.content == "number":
        _refuse_continuous(column)
    entries, rows = column.dictionary()
    found = occurring(entries, rows)
    check_size("y", len(found), "classes", " Is a regressor meant?")
    if len({isinstance(label, str) for label in found}) > 1:
        raise ValueError("Unknown label type: y mixes text and numbers.")
    labels: list[Any] = sorted(found)  # type: ignore[type-var]
    codes = _encode(entries, rows, labels, "y")
    if column.content == "number":
        dtype = column.values.dtype
        return np.array(labels, None if dtype.kind == "O" else dtype), codes
    classes = _originals(vector, codes, len(labels))
    if not all(hasattr(label, "closed") for label in classes):
        return classes, codes
    # Intervals are matched as text, but sort by value.
    order = classes.argsort()
    return classes[order], order.argsort().astype(np.int32)[codes]


def _refuse_continuous(column: Column) -> None:
    if column.values.dtype.kind in "biu":
        return
    values = column.numbers()
    if np.isinf(values).any():
        raise ValueError("Input y contains infinity, which is no class label.")
    if (is_fraction := np.floor(values) < values).any():
        raise ValueError(
            f"Unknown label type: continuous. y holds {values[is_fraction.argmax()]}, but a "
            "classifier needs whole numbers, booleans or text. Is a regressor meant?"
        )


def _originals(vector: Any, codes: np.ndarray, n_classes: int) -> np.ndarray:
    """Fetch one row of each class, so that the labels are the user's own objects."""
    rows = example_rows(codes, n_classes)
    return np.asarray(vector.gather(rows) if hasattr(vector, "gather") else vector.take(rows))


def _encode(
    entries: list[Category | None], rows: np.ndarray, labels: list[Any], name: str
) -> np.ndarray:
    positions = {label: position for position, label in enumerate(labels)}
    codes = recode(rows, [positions.get(entry, -1) for entry in entries], code_dtype(len(labels)))
    if codes.min() < 0:
        row = codes.argmin()
        label = [*entries, None][rows[row]]
        if label is None:
            raise ValueError(f"Input {name} contains NaN or a missing label, first in row {row}.")
        raise ValueError(f"{name} holds the label {label!r}, which is not among the classes of y.")
    return codes.astype(np.int32, copy=False)
