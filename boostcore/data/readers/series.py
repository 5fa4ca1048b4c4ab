"""Columns from pandas, Polars and Arrow.

Narwhals recognises the libraries and hands over their modules. The series are read natively,
because Narwhals exposes no dictionary codes and its wrappers cost more than reading a short column.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from narwhals.dependencies import get_pandas, get_polars, get_pyarrow, is_polars_series

from boostcore.data.readers.arrays import read_array
from boostcore.data.readers.codes import example_rows
from boostcore.data.readers.column import (
    FEW_ROWS,
    Column,
    distinct,
    from_dictionary,
    from_texts,
    missing_numbers,
)
from boostcore.data.readers.objects import read_objects, zone_name
from boostcore.data.readers.seconds import DAY, array_seconds

_INTERVAL = np.dtype([("months", np.int32), ("days", np.int32), ("nanoseconds", np.int64)])


def is_series(data: Any) -> bool:
    """Tell whether `data` is one column of pandas, Polars or Arrow."""
    return _reader(data) is not None


def read_series(series: Any) -> Column:
    """Read a series of any of the libraries, or a 1-D NumPy array."""
    return (_reader(series) or read_array)(series)


def _reader(data: Any) -> Callable[[Any], Column] | None:
    if type(data) is np.ndarray:
        return None
    pandas, arrow = get_pandas(), get_pyarrow()
    if pandas and isinstance(data, pandas.Series | pandas.Index):
        return read_pandas
    if pandas and isinstance(data, pandas.api.extensions.ExtensionArray):
        return lambda array: read_pandas(pandas.Series(array))
    if arrow and isinstance(data, arrow.Array | arrow.ChunkedArray):
        return read_arrow
    return read_polars if is_polars_series(data) else None


def read_pandas(series: Any) -> Column:
    """Read a pandas series or index."""
    if isinstance(series.dtype, np.dtype):
        return read_array(series.values)
    array = series.array
    dtype = array.dtype
    if getattr(dtype, "storage", None) == "pyarrow":
        return read_arrow(array.__arrow_array__())
    if hasattr(dtype, "categories"):
        entries = dtype.categories
        return from_dictionary(
            array.codes,
            len(entries),
            lambda rows: read_pandas(entries if rows is None else entries.take(rows)),
        )
    if hasattr(dtype, "tz"):
        return _read_zoned(array)
    if hasattr(dtype, "freq"):
        return read_array(array.to_timestamp().to_numpy())
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):
        column = read_array(array.to_numpy(dtype.numpy_dtype, na_value=0))
        missing = array.isna()
        column.missing = missing if missing.any() else None
        return column
    return read_array(np.asarray(array))


def _read_zoned(array: Any) -> Column:
    """Read a pandas array of dates that have a time zone."""
    in_utc = array.tz_convert(None).to_numpy()
    column = replace(read_array(in_utc), zone=zone_name(array.tz))
    if column.zone is None:
        column.offsets = array_seconds(array.tz_localize(None).to_numpy() - in_utc)[1]
    return column


def read_polars(series: Any) -> Column:
    """Read a Polars series."""
    polars, dtype = get_polars(), series.dtype
    family = type(dtype)
    if family in (polars.String, polars.Categorical, polars.Enum):
        return replace(_read_polars_text(series), is_categorical=family is not polars.String)
    if family is polars.Time:
        return Column("time", array_seconds(series.cast(polars.Duration("ns")).to_numpy())[1])
    if dtype.is_float():
        return read_array(series.to_numpy())
    if dtype.is_temporal():
        return replace(read_array(series.to_numpy()), zone=getattr(dtype, "time_zone", None))
    if family is polars.Decimal and dtype.scale:
        # Only the route through text rounds as Python's float() does.
        return read_polars(series.cast(polars.String).cast(polars.Float64))
    if family is polars.Boolean or (dtype.is_integer() and "128" not in family.__name__):
        if not series.null_count():
            return read_array(series.to_numpy())
        filled = series.fill_null(strategy="zero")
        return Column("number", filled.to_numpy(), series.is_null().to_numpy())
    return read_objects(series.to_list())


def _read_polars_text(series: Any) -> Column:
    if len(series) <= FEW_ROWS:
        return from_texts(series.to_list())
    polars = get_polars()
    if series.dtype == polars.String:
        # Categories of our own leave the process-wide ones as the user made them.
        series = series.cast(polars.Categorical(polars.Categories.random()))
    if series.null_count() == len(series):
        return Column("number", missing_numbers(len(series)))
    # Categories may be shared with other columns, so a column's own are read from its rows.
    physical = series.to_physical()
    if series.null_count():
        physical = physical.cast(polars.UInt32).fill_null(physical.max() + 1)
    numbers, codes = distinct(physical.to_numpy())
    rows = example_rows(codes, len(numbers))
    used = np.flatnonzero(rows >= 0)
    texts = np.full(len(rows), None)
    texts[used] = series.gather(rows[used]).to_list()
    return from_texts(texts, codes)


def read_arrow(array: Any) -> Column:
    """Read an Arrow array, chunked or not."""
    arrow, dtype = get_pyarrow(), array.type
    types = arrow.types
    if types.is_string(dtype) or types.is_large_string(dtype) or types.is_string_view(dtype):
        return _read_arrow_text(array)
    if types.is_dictionary(dtype):
        return _read_arrow_dictionary(array)
    if types.is_integer(dtype) or types.is_boolean(dtype):
        if not array.null_count:
            return read_array(_to_numpy(array))
        filled = array.fill_null(False if types.is_boolean(dtype) else 0)
        return Column("number", _to_numpy(filled), _to_numpy(array.is_null()))
    if types.is_time(dtype):
        ticks = array.cast(arrow.time64("ns")).cast(arrow.int64()).cast(arrow.duration("ns"))
        return Column("time", array_seconds(_to_numpy(ticks))[1])
    if types.is_floating(dtype):
        return read_array(_to_numpy(array))
    if types.is_interval(dtype):
        return _read_arrow_interval(array)
    if types.is_temporal(dtype):
        return replace(read_array(_to_numpy(array)), zone=getattr(dtype, "tz", None))
    if types.is_decimal(dtype) and dtype.scale:
        # Only the route through text rounds as Python's float() does.
        return read_arrow(array.cast(arrow.large_string()).cast(arrow.float64()))
    if types.is_null(dtype):
        return Column("number", missing_numbers(len(array)))
    if getattr(dtype, "extension_name", None) in ("pandas.interval", "pandas.period"):
        return read_pandas(array.to_pandas())
    return read_objects(array.to_pylist())


def _read_arrow_interval(array: Any) -> Column:
    """DuckDB gives all durations in this form, and compares them as if a month had 30 days."""
    array = get_pyarrow().concat_arrays(_chunks(array))
    parts = np.frombuffer(
        array.buffers()[1], _INTERVAL, len(array), array.offset * _INTERVAL.itemsize
    )
    days = parts["days"] + np.int64(30) * parts["months"]
    whole, nanoseconds = np.divmod(parts["nanoseconds"], 10**9)
    seconds = (days * float(DAY) + whole) + nanoseconds / 10**9
    return Column("duration", np.where(_to_numpy(array.is_null()), np.nan, seconds))


def _read_arrow_text(array: Any) -> Column:
    if len(array) <= FEW_ROWS:
        return from_texts(array.to_pylist())
    # The chunks of a newly encoded array share one dictionary.
    chunks = _chunks(array.dictionary_encode())
    codes = np.concatenate([_arrow_codes(chunk) for chunk in chunks])
    return from_texts(_to_numpy(chunks[-1].dictionary), codes)


def _read_arrow_dictionary(array: Any) -> Column:
    arrow, chunks = get_pyarrow(), _chunks(array)
    if len(chunks) == 1:
        merged = chunks[0]
    elif any(chunk.dictionary.null_count for chunk in chunks):  # Arrow cannot unify these
        decoded = arrow.chunked_array([chunk.dictionary_decode() for chunk in chunks])
        merged = decoded.dictionary_encode().combine_chunks()
    else:  # the union may outgrow the chunks' own index type
        merged = array.cast(arrow.dictionary(arrow.int32(), array.type.value_type)).combine_chunks()
    entries = merged.dictionary
    if arrow.types.is_string_view(entries.type):  # views have no take()
        entries = entries.cast(arrow.large_string())
    return from_dictionary(
        _arrow_codes(merged),
        len(entries),
        lambda rows: read_arrow(entries if rows is None else entries.take(rows)),
    )


def _arrow_codes(chunk: Any) -> np.ndarray:
    indices = chunk.indices
    if get_pyarrow().types.is_unsigned_integer(indices.type):
        indices = indices.cast("int64")
    return _to_numpy(indices.fill_null(-1) if indices.null_count else indices)


def _chunks(array: Any) -> list[Any]:
    return getattr(array, "chunks", [array])


def _to_numpy(array: Any) -> np.ndarray:
    return array.to_numpy(zero_copy_only=False)
