"""One Parquet file as each kind of lazy table, and as that library's frame in memory."""

from collections.abc import Callable
from typing import NamedTuple

import duckdb
import polars as pl
import pyarrow.dataset as ds
import pytest

from boostcore.batches import lazy_table


class Library(NamedTuple):
    """`scan` takes a path, `select` a scan and a list of columns, and `collect` either's result."""

    scan: Callable
    select: Callable
    collect: Callable


def scan_with_duckdb(path):
    return duckdb.connect().read_parquet(str(path))


LIBRARIES = {
    "polars": Library(pl.scan_parquet, pl.LazyFrame.select, pl.LazyFrame.collect),
    "arrow": Library(ds.dataset, lambda one, names: one.scanner(names), lambda one: one.to_table()),
    "duckdb": Library(
        scan_with_duckdb,
        lambda one, names: one.project(", ".join(f'"{name}"' for name in names)),
        lambda one: one.to_arrow_table(),
    ),
}
each_library = pytest.mark.parametrize("library", LIBRARIES.values(), ids=LIBRARIES)


def use_batches_of(n_rows, monkeypatch):
    monkeypatch.setattr(lazy_table, "BATCH_CELLS", 1)
    monkeypatch.setattr(lazy_table, "MIN_BATCH_ROWS", n_rows)


def written(frame, folder, name="rows.parquet"):
    """Write a pandas frame in row groups that are no multiple of a batch, and return the path."""
    frame.to_parquet(folder / name, row_group_size=470)
    return folder / name
