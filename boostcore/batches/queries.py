"""Each library's way to run a query batch by batch. None of them is imported before it is met."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cache
from typing import Any

from boostcore.batches.plans import RowOrder, duckdb_order, polars_can_seek, polars_order

# Every slice of a scan reads the metadata of the files before it, so there must not be many.
_MAX_SLICES, _MIN_BATCHES_PER_SLICE = 32, 8


class Query(ABC):
    """A table that is computed anew whenever it is read."""

    def __init__(self, native: Any) -> None:
        self.native = native

    @abstractmethod
    def columns(self) -> list[str]:
        """Return the columns' names, without reading any rows."""

    @abstractmethod
    def run(self, columns: list[str] | None, batch_rows: int) -> Iterator[Any]:
        """Yield some columns, or all for None, as frames, of `batch_rows` rows if it can choose."""

    def order(self) -> RowOrder:
        """Return what the query's plan says of the order of its rows."""
        return RowOrder()

    def release_memory(self) -> None:
        """Give back to the system the freed memory that the library's allocator keeps."""
        import pyarrow

        pyarrow.default_memory_pool().release_unused()
        pyarrow.system_memory_pool().release_unused()  # This is malloc, which DuckDB uses.


class _PolarsQuery(Query):
    def columns(self) -> list[str]:
        return self.native.collect_schema().names()

    def run(self, columns: list[str] | None, batch_rows: int) -> Iterator[Any]:
        import polars

        if not hasattr(self.native, "collect_batches"):
            raise ImportError("A LazyFrame needs Polars 1.34 or later. Upgrade, or collect it.")
        query = (
            self.native
            if columns is None
            else self.native.select(polars.selectors.by_name(columns))
        )
        slices = [query]
        if polars_can_seek(query):
            # Polars reads many row groups ahead of a slow consumer, so each scan is short.
            n_rows = query.select(polars.len()).collect().item()
            length = max(_MIN_BATCHES_PER_SLICE * batch_rows, n_rows // _MAX_SLICES)
            slices = [query.slice(start, length) for start in range(0, n_rows, length)]
        for one in slices:
            yield from one.collect_batches()

    def order(self) -> RowOrder:
        return polars_order(self.native)

    def release_memory(self) -> None:
        """Polars does so by itself, within two seconds."""


class _ArrowDataset(Query):
    def columns(self) -> list[str]:
        return self.native.schema.names

    def run(self, columns: list[str] | None, batch_rows: int) -> Iterator[Any]:
        from pyarrow.dataset import ParquetFileFragment

        dataset, condition = self.native, None
        try:
            fragments = dataset.get_fragments()
        except ValueError:  # It has a filter, and Arrow has no public way to take the two apart.
            condition = dataset._scan_options["filter"]
            fragments = dataset._get_fragments(condition)
        # A scan reads far ahead of a slow consumer whatever its options, so each scan is short.
        for fragment in fragments:
            is_parquet = isinstance(fragment, ParquetFileFragment)
            for piece in fragment.split_by_row_group() if is_parquet else [fragment]:
                batches = piece.to_batches(dataset.schema, columns, condition, batch_rows)
                yield from map(_as_table, batches)


class _ArrowScanner(Query):
    """A scanner's columns and batch size were fixed when it was made."""

    def columns(self) -> list[str]:
        return self.native.projected_schema.names

    def run(self, columns: list[str] | None, batch_rows: int) -> Iterator[Any]:
        for table in map(_as_table, self.native.to_batches()):
            yield table if columns is None else table.select(columns)


class _DuckDBQuery(Query):
    def columns(self) -> list[str]:
        return self.native.columns

    def run(self, columns: list[str] | None, batch_rows: int) -> Iterator[Any]:
        relation = self.native
        if columns is not None:
            quoted = ('"' + name.replace('"', '""') + '"' for name in columns)
            relation = relation.project(", ".join(quoted))
        # DuckDB holds several batches on each of its threads, so short ones save memory.
        with relation.to_arrow_reader(batch_rows // 4 + 1) as reader:
            yield from map(_as_table, reader)

    def order(self) -> RowOrder:
        import duckdb

        if int(duckdb.__version__.partition(".")[0]) < 2:  # It gives its plan only as a drawing.
            raise ImportError("A relation needs DuckDB 2.0 or later. Upgrade, or fetch its rows.")
        return duckdb_order(self.native)


def _as_table(batch: Any) -> Any:
    import pyarrow

    return pyarrow.Table.from_batches([batch])


# By the package and the name of the class, or of a base class.
_QUERIES: dict[tuple[str, str], type[Query]] = {
    ("polars", "LazyFrame"): _PolarsQuery,
    ("pyarrow", "Dataset"): _ArrowDataset,
    ("pyarrow", "Scanner"): _ArrowScanner,
    ("duckdb", "DuckDBPyRelation"): _DuckDBQuery,
}


@cache
def query_class(container: type) -> type[Query] | None:
    """Return the class that runs a container of this type, or None if it is no query."""
    for base in container.__mro__:
        package = base.__module__.partition(".")[0].lstrip("_")
        if found := _QUERIES.get((package, base.__name__)):
            return found
    return None


def is_stream(container: type) -> bool:
    """Tell whether a type gives Arrow batches only once. Frames and series have a length."""
    is_sized = hasattr(container, "__len__") or hasattr(container, "shape")
    return hasattr(container, "__arrow_c_stream__") and not (is_sized or query_class(container))


def read_stream(stream: Any) -> Any:
    """Return all of a stream's rows as an Arrow table."""
    import pyarrow

    return pyarrow.RecordBatchReader.from_stream(stream).read_all()
