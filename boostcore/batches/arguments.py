"""The arguments of a call, of which some may be lazy: X stays so, and the others are read."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import narwhals as nw

from boostcore.batches.lazy_table import LazyTable
from boostcore.batches.queries import is_stream, query_class, read_stream

# With a lazy X, a string for one of these names a column of it.
_VECTORS = ("y", "sample_weight", "offset", "groups", "qid")


@cache
def is_lazy_type(container: type) -> bool:
    """Tell whether objects of a type have to be read before their rows are known."""
    return container is LazyTable or query_class(container) is not None or is_stream(container)


def open_rows(given: Mapping[str, Any], suffix: str = "") -> dict[str, Any]:
    """Return the arguments for one set of rows, with a lazy "X" as a `LazyTable`.

    All others are then in memory. In the user's call, their names end in `suffix`.
    """
    opened = {name: _open(one, name + suffix) for name, one in given.items()}
    X = opened["X"]
    for name, one in opened.items():
        if name != "X" and isinstance(one, LazyTable):
            _check_same_order(X, one)
            opened[name] = _as_vector(one.collect())
    named = {name: opened[name] for name in _VECTORS if isinstance(opened.get(name), str)}
    if named and is_lazy_type(given["X"].__class__):
        opened |= _take_named_columns(X, named, suffix)
    return opened


def read_rows(given: Mapping[str, Any], suffix: str = "") -> dict[str, Any]:
    """Return what `open_rows` does, with "X" in memory too."""
    opened = open_rows(given, suffix)
    return opened | {"X": in_memory(opened["X"])}


def in_memory(X: Any) -> Any:
    return X.collect() if isinstance(X, LazyTable) else X


def _open(value: Any, name: str) -> Any:
    if query := query_class(value.__class__):
        return LazyTable(query(value), name)
    if is_stream(value.__class__):
        table = read_stream(value)
        return table if name.startswith("X") else _as_vector(table)
    return value


def _as_vector(frame: Any) -> Any:
    """Lazy libraries have no series, so a frame of one column stands for one."""
    opened = nw.from_native(frame, eager_only=True)
    return opened[opened.columns[0]].to_native() if len(opened.columns) == 1 else frame


def _check_same_order(X: Any, vector: LazyTable) -> None:
    if isinstance(X, LazyTable) and X.order != vector.order:
        first, second = (", ".join(one.order.sorted_by) or "nothing" for one in (X, vector))
        raise ValueError(
            f"{X.name} and {vector.name} hold their rows in different orders: the first is ordered "
            f"by {first}, and the second by {second}. Take both from one query."
        )


def _take_named_columns(X: Any, named: dict[str, str], suffix: str) -> dict[str, Any]:
    """Return each named column by its argument, and the other columns as "X"."""
    is_lazy = isinstance(X, LazyTable)  # Otherwise it is the Arrow table that a stream gave.
    for name, column in named.items():
        if column not in (X.columns if is_lazy else X.column_names):
            raise ValueError(f"{name}{suffix} names the column {column!r}, which X{suffix} lacks.")
    columns = list(dict.fromkeys(named.values()))
    rest, frame = X.split_off(columns) if is_lazy else (X.drop_columns(columns), X)
    return {"X": rest} | {name: frame[column] for name, column in named.items()}
