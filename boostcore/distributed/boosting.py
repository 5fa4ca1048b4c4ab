"""A booster's `fit` on Dask collections: the ordinary fit, run by each worker on its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import uuid4

import numpy as np
from dask import delayed
from distributed import Future, secede

from boostcore._common.thread_pool import ThreadPool, run_with_pool
from boostcore.communicator import Communicator
from boostcore.data.binning.binned import BinnedTable
from boostcore.data.subsets import count_rows
from boostcore.data.targets import read_labels, read_weights
from boostcore.distributed.cluster import Cluster, Worker
from boostcore.distributed.partitions import Partitions
from boostcore.distributed.pieces import Piece, describe, distribute, take_codes, take_vectors
from boostcore.distributed.reports import Reports, reporting
from boostcore.distributed.schema_pass import schema_pass
from boostcore.distributed.workers import WorkerCommunicator
from boostcore.model.ensemble import Tree
from boostcore.partitioned.boosting import PartitionedJob, PartitionedRows, pass_options, require_y
from boostcore.partitioned.partition import Partition, join
from boostcore.training.boosting.checkpoint import Checkpoint
from boostcore.training.boosting.dataset import Dataset, Examples
from boostcore.training.boosting.fit import fit_booster
from boostcore.training.boosting.job import BoostingJob, BoostingParameters
from boostcore.training.boosting.result import BoostingResult
from boostcore.training.boosting.round_progress import RoundProgress
from boostcore.training.boosting.sources import FitArguments
from boostcore.training.boosting.trainer import Observer
from boostcore.training.weights import weighted_rows

# On less, a worker would mostly wait for the others. A row itself costs as much as some cells.
MIN_CELLS_PER_WORKER = 2_000_000
_CELLS_PER_ROW = 12
# A worker keeps its bins only once if two copies would take more than this share of its memory.
_MAX_MEMORY_FOR_TWO_COPIES = 0.4
_VECTORS = ("sample_weight", "offset", "groups", "y")


def fit_on_cluster(
    X: Any,
    job: BoostingJob,
    arguments: Sequence[FitArguments],
    watched: Mapping[str, FitArguments],
    observers: Sequence[Observer],
) -> BoostingResult:
    parameters = job.parameters
    _refuse_what_needs_all_rows(parameters, watched, observers)
    options = pass_options(job, partial(_weighted_rows, job.task.class_weight, ""))
    progress = RoundProgress(job.title, parameters.verbose)
    with Cluster() as cluster, progress:
        parts = [Partitions.of(cluster, _members(one), one.suffix) for one in arguments]
        info = cluster.with_retries(lambda: schema_pass(cluster, parts[0], options))
        shared = PartitionedJob.of(job, info)
        reports = Reports(cluster, progress)
        return cluster.with_retries(
            lambda: _attempt(cluster, shared, parts, reports), lambda: len(reports.rounds)
        )


def _refuse_what_needs_all_rows(
    parameters: BoostingParameters,
    watched: Mapping[str, FitArguments],
    observers: Sequence[Observer],
) -> None:
    refused = {
        "cv": (parameters.cv is not None, "Pass X_val and y_val, or groups."),
        "An init estimator": (parameters.has_init_estimator, "Pass its scores as offset."),
        "watch": (bool(watched), "Pass one set as X_val and y_val."),
        "A callback": (bool(observers), "verbose shows the rounds, and history_ keeps them."),
    }
    for name, (is_given, advice) in refused.items():
        if is_given:
            raise ValueError(f"{name} needs all rows in one place, which Dask avoids. {advice}")


def _members(given: FitArguments) -> dict[str, Any]:
    require_y(given)
    return {name: getattr(given, name) for name in ("X", *_VECTORS)}


def _weighted_rows(class_weight: Any, suffix: str, partition: Partition) -> np.ndarray | None:
    """Number the rows whose own weight and whose class's are above 0, or return None for all."""
    n_rows, name = count_rows(partition["X"]), f"sample_weight{suffix}"
    weights = read_weights(partition.get("sample_weight"), n_rows, name, may_be_zero=True)
    if isinstance(class_weight, Mapping) and not all(class_weight.values()):
        classes, codes = read_labels(np.ravel(partition["y"]), n_rows)
        counts = np.array([class_weight.get(label, 1) != 0 for label in classes.tolist()])[codes]
        weights = counts if weights is None else counts * weights
    return weighted_rows(weights)


def _bin_partition(partition: Partition, job: PartitionedJob, suffix: str) -> Piece | None:
    if not count_rows(partition["X"]):
        return None
    table = job.schema.read(partition["X"])
    vectors = {name: one for name, one in partition.items() if name != "X"}
    vectors |= job.unbinned_vectors(table, 1)
    rows = _weighted_rows(job.boosting.task.class_weight, suffix, partition)
    return Piece.of(table, vectors, rows, job.bins, job.is_sparse)


def _attempt(
    cluster: Cluster, job: PartitionedJob, parts: list[Partitions], reports: Reports
) -> BoostingResult:
    workers, shares = _share_out(cluster, job, parts, reports)
    name, addresses = uuid4().hex, [worker.address for worker in workers]
    with reports.channel() as channel:
        common = _Common(job, name, addresses, channel, reports.rounds.copy())
        held = cluster.submit(_same, common)
        fits = [
            cluster.submit(_fit_share, held, worker, share, on=worker.address)
            for worker, share in zip(workers, shares, strict=True)
        ]
        outcome = cluster.results(fits, addresses, reports.read)[0]
        reports.read()
    return outcome


def _share_out(
    cluster: Cluster, job: PartitionedJob, parts: list[Partitions], reports: Reports
) -> tuple[list[Worker], list[list[list[Future]]]]:
    """Bin the partitions, and return the workers that get rows, with each one's pieces by part."""
    held = delayed(job, traverse=False)
    tasks = [
        [delayed(_bin_partition)(task, held, suffix) for task in part.tasks]
        for part, suffix in zip(parts, ("", "_val"), strict=False)
    ]
    started = iter(cluster.start([task for some in tasks for task in some]))
    pieces = [[next(started) for _ in some] for some in tasks]
    described = [cluster.results(cluster.map(describe, some)) for some in pieces]
    reports.keep_only_for(described)
    counts = [[count for count, _ in some] for some in described]
    if not sum(counts[-1]):
        raise ValueError("X_val has no rows, or every one of them has the weight zero.")
    worth = sum(counts[0]) * (job.schema.n_features + _CELLS_PER_ROW) // MIN_CELLS_PER_WORKER
    workers = cluster.workers()[: min(max(worth, 1), *map(sum, counts))]
    shares = [distribute(cluster, *part, workers) for part in zip(pieces, counts, strict=True)]
    addresses = [worker.address for worker in workers]
    cluster.wait([one for part in shares for share in part for one in share], addresses)
    return workers, list(map(list, zip(*shares, strict=True)))


@dataclass(frozen=True)
class _Common:
    """What the workers of one attempt have in common."""

    job: PartitionedJob
    name: str
    addresses: list[str]
    channel: str
    checkpoint: list[list[Tree]]


def _same(common: _Common) -> _Common:
    return common


def _fit_share(common: _Common, worker: Worker, share: list[list[Piece | None]]) -> Any:
    # Without its slot, a fit that waits for the other workers cannot keep them from starting.
    secede()
    job, checkpoint = common.job.boosting, Checkpoint(common.checkpoint)
    pieces = [[piece for piece in part if piece is not None] for part in share]
    with (
        WorkerCommunicator(common.name, common.addresses) as communicator,
        reporting(common.channel, communicator, checkpoint),
    ):
        try:
            source = _WorkerRows(common.job, pieces, communicator, checkpoint, worker.memory_limit)
            data = job.task.read(source)
        except ValueError as error:
            error.add_note(
                f"Rows are counted within share {communicator.rank + 1} of {communicator.size}."
            )
            raise
        n_threads = worker.count_threads(job.parameters.n_jobs)
        outcome = run_with_pool(n_threads, partial(fit_booster, data, job), communicator)
    return outcome if communicator.rank == 0 else None


class _WorkerRows(PartitionedRows):
    """One worker's pieces of the training and any validation rows."""

    def __init__(
        self,
        job: PartitionedJob,
        pieces: Sequence[list[Piece]],
        communicator: Communicator,
        checkpoint: Checkpoint,
        memory: float,
    ) -> None:
        self._bins, self._pieces, self._memory = job.bins, pieces, memory
        self.checkpoint = checkpoint
        vectors = [take_vectors(own) for own in pieces]
        arguments = [
            FitArguments(None, **{name: own.get(name) for name in _VECTORS}, suffix=suffix)
            for own, suffix in zip(vectors, ("", "_val"), strict=False)
        ]
        lengths = [sum(piece.n_rows for piece in own) for own in pieces]
        super().__init__(job, arguments, vectors, lengths, communicator)

    def bin_rows(
        self, parts: list[Examples], max_bins: int, min_rows: int, pool: ThreadPool
    ) -> Dataset:
        rows = [part.rows for part in parts]
        n_rows = sum(one.n_rows for one in rows)
        table = BinnedTable.outline(self._bins, n_rows, rows[0].n_rows, self.communicator)
        table = take_codes(table, list(zip(self._pieces, rows, strict=True)))
        is_lean = 2 * n_rows * len(table.columns) > _MAX_MEMORY_FOR_TWO_COPIES * self._memory
        return Dataset.of(table, parts, min_rows, pool, is_lean)

    def user_rows(self, index: int, rows: np.ndarray | None) -> tuple[Any, Any, dict[str, Any]]:
        """Gather the targets and weights that a scorer needs. Its X has no columns."""
        _, y, weights = super().user_rows(index, rows)
        y = join(self.communicator.gather(y))
        weights = {name: self.communicator.join(one) for name, one in weights.items()}
        return np.empty((len(y), 0)), y, weights
