"""Fetching a table's rows in its schema's coding: all to a worker, or a few to the client."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from dask import delayed
from dask.delayed import Delayed
from distributed import Future
from scipy.sparse import csr_array, issparse, vstack

from boostcore.data.schema import ReadTable, Schema
from boostcore.data.selection import Selection
from boostcore.data.subsets import count_rows
from boostcore.data.table import Table
from boostcore.distributed.cluster import Cluster, Worker
from boostcore.distributed.partitions import Partitions
from boostcore.distributed.schema_pass import schema_pass
from boostcore.partitioned.partition import Partition, copy_rows, join
from boostcore.partitioned.schema_pass import PassOptions, TableInfo


@dataclass(frozen=True)
class RemoteTable:
    cluster: Cluster
    partitions: Partitions
    info: TableInfo

    @classmethod
    def of(
        cls,
        cluster: Cluster,
        given: Mapping[str, Any],
        options: PassOptions,
    ) -> Self:
        partitions = Partitions.of(cluster, given)
        return cls(
            cluster,
            partitions,
            cluster.with_retries(lambda: schema_pass(cluster, partitions, options)),
        )

    @property
    def n_rows(self) -> int:
        return sum(self.info.lengths)

    def join_on(self, worker: Worker) -> Future:
        """Start making there one `Partition` of all rows, whose X is a `ReadTable`."""
        pieces = self.cluster.start(self._each(_encode, [None] * len(self.info.lengths)))
        return self.cluster.submit(_join, pieces, self.info.schema, on=worker.address)

    def fetch(self, rows: np.ndarray) -> Table:
        """Return some ascending rows."""
        starts = np.cumsum([0, *self.info.lengths])
        spans = np.split(rows, rows.searchsorted(starts[1:-1]))
        pieces = self._each(
            _encode, [span - start for span, start in zip(spans, starts, strict=False)]
        )
        return _stack([piece["X"] for piece in self._compute(pieces)])

    def column(self, function: Callable[[Partition, Schema], np.ndarray]) -> np.ndarray:
        """Return a value for each row, from a function of each partition that has rows."""
        held = delayed(function, traverse=False)
        return np.concatenate(self._compute(self._each(_call, [held] * len(self.info.lengths))))

    def _each(self, function: Callable[..., Any], arguments: Sequence[Any]) -> list[Delayed]:
        schema = delayed(self.info.schema, traverse=False)
        each = zip(self.partitions.tasks, self.info.lengths, arguments, strict=True)
        return [
            delayed(_unchanged)(function, task, length, schema, argument)
            for task, length, argument in each
            if length and not (isinstance(argument, np.ndarray) and argument.size == 0)
        ]

    def _compute(self, tasks: list[Delayed]) -> list[Any]:
        return self.cluster.with_retries(lambda: self.cluster.compute(tasks))


def _unchanged(function: Callable[..., Any], partition: Partition, length: int, *rest: Any) -> Any:
    if count_rows(partition["X"]) != length:
        raise ValueError("X has other rows each time that it is computed. Persist it first.")
    return function(partition, *rest)


def _call(partition: Partition, schema: Schema, function: Callable[..., np.ndarray]) -> np.ndarray:
    return function(partition, schema)


def _encode(partition: Partition, schema: Schema, rows: np.ndarray | None) -> Partition:
    table = schema.read(partition["X"])
    if rows is None:
        return {name: copy_rows(one) for name, one in partition.items() if name != "X"} | {
            "X": table
        }
    return {"X": table.take(rows)}


def _join(pieces: list[Partition], schema: Schema) -> Partition:
    vectors = {name: join([piece[name] for piece in pieces]) for name in pieces[0] if name != "X"}
    return vectors | {"X": ReadTable(schema, _stack([piece["X"] for piece in pieces]))}


def _stack(tables: list[Table]) -> Table:
    each: list[Any] = [table.values for table in tables]
    if any(map(issparse, each)):
        values: Any = csr_array(vstack([Selection(table).sparse() for table in tables]))
        values.sort_indices()
    elif all(isinstance(one, np.ndarray) for one in each):
        values = np.concatenate(each)
    else:
        columns = (one if isinstance(one, tuple) else one.T for one in each)
        values = tuple(map(np.concatenate, zip(*columns, strict=True)))
    return Table(sum(table.n_rows for table in tables), tables[0].n_columns, values)
