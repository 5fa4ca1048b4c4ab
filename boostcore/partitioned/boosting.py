"""What a booster keeps of each partition beside its bins, and its rows once those are joined."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from boostcore._common.thread_pool import ThreadPool
from boostcore.communicator import Communicator
from boostcore.data.binning.bins import Bins
from boostcore.data.choices import ColumnChoices
from boostcore.data.schema import Schema
from boostcore.data.table import Table
from boostcore.model.ensemble import Ensemble
from boostcore.model.predictor import Predictor
from boostcore.partitioned.schema_pass import PassOptions, TableInfo, WeightedRows
from boostcore.partitioned.unbinned import UnbinnedColumns
from boostcore.training.boosting.identifiers import possible_identifiers
from boostcore.training.boosting.job import BoostingJob
from boostcore.training.boosting.sources import FitArguments, RowSource
from boostcore.training.boosting.text_scoring import columns_with_words

_KEPT_SCORES = "scores"


def pass_options(job: BoostingJob, weighted_rows: WeightedRows) -> PassOptions:
    """Return the options of a booster's schema pass."""
    known = None if job.kept is None else job.kept.schema
    choices = ColumnChoices.of(job.parameters)
    return PassOptions(known, choices, weighted_rows, job.parameters.max_bins)


def require_y(given: FitArguments) -> None:
    if given.y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")


@dataclass(frozen=True)
class PartitionedJob:
    """A fit, and what the schema pass has found out about its table."""

    boosting: BoostingJob
    schema: Schema
    bins: Bins
    is_sparse: bool
    n_training_rows: int

    @classmethod
    def of(cls, job: BoostingJob, info: TableInfo) -> Self:
        assert info.bins is not None
        return cls(job, info.schema, info.bins, info.is_sparse, sum(info.n_weighted))

    @cached_property
    def unbinned(self) -> UnbinnedColumns:
        """Any identifiers and texts, or all that a warm start with derived columns reads."""
        kept, schema = self.boosting.kept, self.schema
        if kept is None:
            identifiers = possible_identifiers(schema, self.bins, self.n_training_rows)
            texts = columns_with_words(schema, ColumnChoices.of(self.boosting.parameters))
            return UnbinnedColumns(identifiers, texts)
        if not kept.ensemble.derived:
            return UnbinnedColumns([], [])
        sources = [one.sources.ravel() for one in kept.ensemble.derived]
        used = np.unique(np.concatenate([kept.ensemble.features, *sources]))
        return UnbinnedColumns(used[used < schema.n_features].tolist(), kept.ensemble.raw_columns)

    def unbinned_vectors(self, table: Table, n_threads: int) -> dict[str, np.ndarray]:
        """Return by name all that the fit needs of a partition's table and its bins lack."""
        kept, vectors = self.boosting.kept, self.unbinned.take(table)
        if kept is not None and not kept.ensemble.derived:
            vectors[_KEPT_SCORES] = Predictor(kept.ensemble).scores(table, n_threads)
        return vectors


class PartitionedRows(RowSource):
    """Rows that were binned partition by partition. A subclass holds the bins.

    For each of `arguments`, `vectors` has the joined `unbinned_vectors`, and `lengths` the number
    of rows. Scorers and splitters get an X without columns.
    """

    def __init__(
        self,
        job: PartitionedJob,
        arguments: Sequence[FitArguments],
        vectors: Sequence[dict[str, Any]],
        lengths: Sequence[int],
        communicator: Communicator,
    ) -> None:
        self._kept_scores = [own.get(_KEPT_SCORES) for own in vectors]
        tables = [
            job.unbinned.as_table(own, n_rows, job.schema.n_features)
            for own, n_rows in zip(vectors, lengths, strict=True)
        ]
        arguments = [
            replace(given, X=np.empty((n_rows, 0)))
            for given, n_rows in zip(arguments, lengths, strict=True)
        ]
        super().__init__(job.schema, arguments, tables, communicator)

    def kept_scores(self, index: int, ensemble: Ensemble, pool: ThreadPool) -> np.ndarray:
        scores = self._kept_scores[index]
        return super().kept_scores(index, ensemble, pool) if scores is None else scores.copy()
