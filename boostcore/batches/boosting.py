"""A booster's `fit` on a lazy table: the ordinary fit, on bins that were made batch by batch."""

import mmap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from boostcore._common.thread_pool import ThreadPool, run_with_pool
from boostcore.batches.arguments import in_memory, open_rows
from boostcore.batches.lazy_table import LazyTable
from boostcore.batches.predictions import check_length
from boostcore.communicator import ALONE
from boostcore.data.binning.assignment import write_codes
from boostcore.data.binning.binned import BinnedTable
from boostcore.data.schema import uniform_schema
from boostcore.data.selection import Selection
from boostcore.data.subsets import count_rows, indexable
from boostcore.partitioned.boosting import PartitionedJob, PartitionedRows, pass_options, require_y
from boostcore.partitioned.partition import Partition, copy_rows, join
from boostcore.partitioned.schema_pass import (
    PassOptions,
    TableInfo,
    merge_partitions,
    read_partition,
    repeat_passes,
)
from boostcore.partitioned.summaries import SummaryCounts
from boostcore.partitioned.unbinned import blank_table
from boostcore.threads import count_threads
from boostcore.training.boosting.dataset import Dataset, Examples
from boostcore.training.boosting.fit import fit_in_memory, fit_with_watched
from boostcore.training.boosting.job import BoostingJob
from boostcore.training.boosting.result import BoostingResult
from boostcore.training.boosting.sources import FitArguments, RowSource
from boostcore.training.boosting.trainer import Observer
from boostcore.training.progress import Progress

# Bins that take more than this are kept once instead of twice, which makes splitting rows slower.
_MAX_BYTES_TO_KEEP_TWICE = 1 << 28
_MIN_MAPPED_ROWS = 1 << 16


def open_arguments(given: FitArguments) -> FitArguments:
    """Read all that is lazy, except for an X, which becomes a `LazyTable`."""
    members = {name: one for name, one in vars(given).items() if name != "suffix"}
    return replace(given, **open_rows(members, given.suffix))


def fit_on_one_machine(
    job: BoostingJob,
    arguments: Sequence[FitArguments],
    watched: Mapping[str, FitArguments],
    observers: Sequence[Observer],
) -> BoostingResult:
    """Fit in batches if the training rows are a `LazyTable`, and else in memory."""
    watched = {name: replace(one, X=in_memory(one.X)) for name, one in watched.items()}
    if not isinstance(arguments[0].X, LazyTable) or _user_code_reads_X(job):
        arguments = [replace(one, X=in_memory(one.X)) for one in arguments]
        return fit_in_memory(job, arguments, watched, observers)
    n_threads = count_threads(job.parameters.n_jobs)
    source = run_with_pool(n_threads, partial(_read_in_batches, job, arguments))
    arguments[0].X.release_memory()
    return fit_with_watched(job.task.read(source), job, watched, observers)


def _user_code_reads_X(job: BoostingJob) -> bool:
    """An init estimator needs the columns. Of scorers and splitters, only the user's own can."""
    parameters = job.parameters
    if parameters.has_init_estimator or (job.kept is not None and job.kept.init is not None):
        return True
    code = [one for one in parameters.scorers.values() if callable(one)]
    if hasattr(parameters.cv, "split"):
        code.append(parameters.cv)
    return any(not type(one).__module__.startswith("sklearn.") for one in code)


class _Batches:
    """One set of rows. `rows` has their number, and tells which have a positive weight."""

    def __init__(self, given: FitArguments, rows: Selection) -> None:
        self._given, self.n_rows, self.n_weighted = given, rows.table.n_rows, rows.n_rows
        self._weighted_rows = rows.rows

    def read(self, progress: Progress, title: str) -> Iterator[Partition]:
        """Yield each batch, with the positions of its rows of positive weight."""
        X, suffix, first_row = self._given.X, self._given.suffix, 0
        progress.restart(f"{title} X{suffix}", 0, self.n_rows)
        for batch in X.batches() if isinstance(X, LazyTable) else [indexable(X)]:
            end = first_row + count_rows(batch)
            # Rows beyond those of y are only counted, for the error.
            if end <= self.n_rows:
                yield {"X": batch, "weighted_rows": self._weighted_between(first_row, end)}
                progress.advance(end - first_row)
            first_row = end
        check_length(first_row, self.n_rows, f"X{suffix}", f"y{suffix}")

    def _weighted_between(self, first_row: int, end: int) -> np.ndarray | None:
        rows = self._weighted_rows
        if rows is None:
            return None
        return rows[slice(*rows.searchsorted([first_row, end]))] - first_row


def _read_in_batches(
    job: BoostingJob, arguments: Sequence[FitArguments], pool: ThreadPool
) -> RowSource:
    """Learn the schema and the bins, and then bin every set of rows."""
    sets = list(map(_Batches, arguments, _weighted_rows(job, arguments)))
    # Above 1, verbose asks for lines instead of bars.
    verbose = job.parameters.verbose if job.parameters.verbose <= 1 else -1
    with Progress(job.title, None, verbose, "row") as progress:
        options = pass_options(job, itemgetter("weighted_rows"))
        one_pass = partial(_schema_pass, sets[0], progress, f"{job.title} reading")
        info = repeat_passes(one_pass, replace(options, n_weighted=[sets[0].n_weighted]))
        shared = PartitionedJob.of(job, info)
        codes, vectors = _bin_batches(shared, sets, progress, pool)
    return _BinnedRows(shared, arguments, vectors, [one.n_rows for one in sets], codes)


def _weighted_rows(job: BoostingJob, arguments: Sequence[FitArguments]) -> list[Selection]:
    """Read the targets and the weights before X, which also refuses bad ones without delay."""
    require_y(arguments[0])
    blanks = [blank_table(_count_targets(given)) for given in arguments]
    source = RowSource(uniform_schema(None, "empty", 1, None), arguments, blanks)
    return [part.rows for part in job.task.read(source).parts]


def _count_targets(given: FitArguments) -> int:
    name = f"y{given.suffix}"
    if not np.iterable(given.y):
        kind = type(given.y).__name__
        raise TypeError(f"{name} must be values, a lazy table or a column's name, not {kind}.")
    if not count_rows(given.y):
        raise ValueError(f"{name} has 0 sample(s) while a minimum of 1 is required.")
    return count_rows(given.y)


def _schema_pass(
    batches: _Batches, progress: Progress, title: str, options: PassOptions
) -> TableInfo | PassOptions:
    infos, first_row, counts = [], 0, SummaryCounts()
    for batch in batches.read(progress, title):
        info = read_partition(batch, options, first_row)
        if info.summary is not None:
            counts.absorb(info.summary)
        infos.append(info)
        first_row += info.n_weighted
    return merge_partitions(infos, options)


def _bin_batches(
    job: PartitionedJob, sets: Sequence[_Batches], progress: Progress, pool: ThreadPool
) -> tuple[list[np.ndarray], list[dict[str, Any]]]:
    """Return each feature's bins for the weighted rows of all sets, and each set's vectors."""
    pieces: list[list[dict[str, np.ndarray]]] = [[] for _ in sets]

    def read_tables() -> Iterator[Selection]:
        for batches, own in zip(sets, pieces, strict=True):
            for batch in batches.read(progress, f"{job.boosting.title} binning"):
                table = job.schema.read(batch["X"])
                vectors = job.unbinned_vectors(table, pool.size)
                own.append({name: copy_rows(one) for name, one in vectors.items()})
                yield Selection(table, batch["weighted_rows"])

    n_rows = sum(one.n_weighted for one in sets)
    codes = [_empty_column(n_rows, np.min_scalar_type(count)) for count in job.bins.counts]
    write_codes(read_tables(), job.bins, codes, pool)
    return codes, [{name: join([one[name] for one in own]) for name in own[0]} for own in pieces]


def _empty_column(n_rows: int, dtype: np.dtype[Any]) -> np.ndarray:
    """A lean dataset frees one column after another, and malloc might keep their memory."""
    if n_rows < _MIN_MAPPED_ROWS:
        return np.empty(n_rows, dtype)
    return np.frombuffer(mmap.mmap(-1, n_rows * dtype.itemsize, access=mmap.ACCESS_COPY), dtype)


class _BinnedRows(PartitionedRows):
    """The rows of a lazy table, of which little but the bins is in memory."""

    def __init__(
        self,
        job: PartitionedJob,
        arguments: Sequence[FitArguments],
        vectors: Sequence[dict[str, Any]],
        lengths: Sequence[int],
        codes: list[np.ndarray],
    ) -> None:
        super().__init__(job, arguments, vectors, lengths, ALONE)
        self._bins, self._codes = job.bins, codes

    def bin_rows(
        self, parts: list[Examples], max_bins: int, min_rows: int, pool: ThreadPool
    ) -> Dataset:
        is_lean = sum(one.nbytes for one in self._codes) > _MAX_BYTES_TO_KEEP_TWICE
        table = BinnedTable.outline(self._bins, len(self._codes[0]), parts[0].rows.n_rows, ALONE)
        table, self._codes = table.with_dense(self._codes), []
        return Dataset.of(table, parts, min_rows, pool, is_lean)
