"""What an isolation forest fetches of a Dask collection."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from boostcore.data.choices import ColumnChoices
from boostcore.data.schema import Schema
from boostcore.data.subsets import count_rows
from boostcore.data.table import Table
from boostcore.data.targets import read_weights
from boostcore.distributed.cluster import Cluster
from boostcore.distributed.tables import RemoteTable
from boostcore.model.ensemble import Ensemble
from boostcore.model.predictor import Predictor
from boostcore.partitioned.partition import Partition
from boostcore.partitioned.schema_pass import PassOptions
from boostcore.training.weights import weighted_rows


class RowsOnCluster:
    """The `IsolationRows` of a Dask collection."""

    def __init__(self, table: RemoteTable, is_weighted: bool) -> None:
        self._table, self.schema, self.n_rows = table, table.info.schema, table.n_rows
        self.weights = read_weights(table.column(_weights) if is_weighted else None, self.n_rows)

    def fetch(self, samples: Iterable[np.ndarray]) -> tuple[Table, np.ndarray]:
        rows = np.unique(np.concatenate(list(samples)))
        return self._table.fetch(rows), rows

    def scores(self, ensemble: Ensemble) -> np.ndarray:
        return self._table.column(partial(_scores, Predictor(ensemble)))


def _weights(partition: Partition, schema: Schema | None = None) -> Any:
    return read_weights(
        partition.get("sample_weight"), count_rows(partition["X"]), may_be_zero=True
    )


def _weighted_rows(partition: Partition) -> np.ndarray | None:
    return weighted_rows(_weights(partition))


def _scores(predictor: Predictor, partition: Partition, schema: Schema) -> np.ndarray:
    return predictor.scores(schema.read(partition["X"]), 1)


@contextmanager
def open_rows(
    X: Any, sample_weight: Any, known: Schema | None, choices: ColumnChoices, n_jobs: int | None
) -> Iterator[RowsOnCluster]:
    with Cluster() as cluster:
        given = {"X": X, "sample_weight": sample_weight}
        table = RemoteTable.of(cluster, given, PassOptions(known, choices, _weighted_rows))
        yield RowsOnCluster(table, sample_weight is not None)
