"""Fitting forests, AdaBoost and single trees on Dask collections. Each tree needs every row."""

import copy
from collections.abc import Callable
from functools import partial
from itertools import cycle
from threading import Lock
from typing import Any, Protocol

from dask.base import tokenize
from distributed import Future

from boostcore._common.thread_pool import ThreadPool, run_with_pool
from boostcore.data.choices import ColumnChoices
from boostcore.data.schema import Schema
from boostcore.distributed.cluster import Cluster, Worker
from boostcore.distributed.reports import Reports, reporting
from boostcore.distributed.tables import RemoteTable
from boostcore.distributed.workers import WorkerCommunicator
from boostcore.model.forest import Forest
from boostcore.partitioned.partition import Partition
from boostcore.partitioned.schema_pass import PassOptions
from boostcore.training.boosting.checkpoint import Checkpoint
from boostcore.training.cart.forest import ForestPlan
from boostcore.training.cart.trees import GrownTree, TrainingSet
from boostcore.training.progress import Progress
from boostcore.training.sampling import draw_seed

# Small batches share the work evenly, and little is lost when a worker dies.
_BATCHES_PER_THREAD = 8
# Beside the table, a worker holds a rank for each value and scratch space for each row.
_BYTES_PER_RANK = 4
_SCRATCH_BYTES_PER_ROW = 64
_USABLE_MEMORY = 0.8


class _ForestEstimator(Protocol):
    """What a forest offers, so that its trees can be grown elsewhere."""

    n_jobs: int | None
    verbose: int
    _schema: Schema

    def _plan(self, X: Any, y: Any, sample_weight: Any, trees: range, seed: int) -> ForestPlan: ...

    def _keep_grown(self, plan: ForestPlan, grown: Forest | None) -> None: ...


def _workers_with_room(table: RemoteTable) -> list[Worker]:
    info, workers = table.info, table.cluster.workers()
    if info.is_sparse:
        ranks = info.n_bytes
    else:
        ranks = table.n_rows * info.schema.n_features * _BYTES_PER_RANK
    # Joining the partitions takes a second copy for a moment.
    needed = info.n_bytes + max(info.n_bytes, ranks + table.n_rows * _SCRATCH_BYTES_PER_ROW)
    large_enough = [worker for worker in workers if needed <= _USABLE_MEMORY * worker.memory_limit]
    if not large_enough:
        limit = max(worker.memory_limit for worker in workers)
        raise MemoryError(
            f"These trees need a copy of the whole table on a worker: about {needed / 1e9:.3g} GB, "
            f"where the largest memory limit is {limit / 1e9:.3g} GB. Use larger workers, a sample "
            "of the rows, or gradient boosting, which divides the rows among the workers."
        )
    return large_enough


def _adopt(estimator: Any, fitted: Any) -> None:
    """Take the fitted state of a copy, but not the parameters that were changed for it."""
    estimator.__dict__ = vars(fitted) | estimator.get_params(deep=False)


def fit_tree(tree: Any, X: Any, y: Any, sample_weight: Any) -> None:
    fit_on_one_worker(tree, tree, X, y, sample_weight)


def fit_on_one_worker(estimator: Any, tree: Any, X: Any, y: Any, sample_weight: Any) -> None:
    """Run the ordinary `fit`, whose trees are like `tree`, where the whole table has room."""
    remote = copy.copy(estimator)
    remote.random_state = draw_seed(estimator.random_state)
    steps, verbose = getattr(estimator, "n_estimators", 1), getattr(estimator, "verbose", -1)
    with Cluster() as cluster, Progress(type(estimator).__name__, steps, verbose) as progress:
        given = {"X": X, "y": y, "sample_weight": sample_weight}
        table = RemoteTable.of(cluster, given, PassOptions(None, ColumnChoices.of(tree)))
        reports = Reports(cluster, progress)

        def attempt() -> Any:
            worker = max(_workers_with_room(table), key=lambda one: one.n_threads)
            remote.n_jobs = worker.count_threads(estimator.n_jobs)
            rows = table.join_on(worker)
            with reports.channel() as channel:
                fit = cluster.submit(_fit_whole, remote, rows, channel, on=worker.address)
                (fitted,) = cluster.results([fit], [worker.address], reports.read)
                reports.read()
            return fitted

        _adopt(estimator, cluster.with_retries(attempt))


def _fit_whole(estimator: Any, rows: Partition, channel: str) -> Any:
    with reporting(channel, WorkerCommunicator(), Checkpoint([])):
        return estimator.fit(rows["X"], rows.get("y"), rows.get("sample_weight"))


class _ForestOnWorker:
    """A forest's plan, of which each worker gets a copy. It ranks the table there once."""

    def __init__(self, forest: _ForestEstimator, trees: range, seed: int, rows: Partition) -> None:
        self.forest = forest
        self.plan = forest._plan(rows["X"], rows.get("y"), rows.get("sample_weight"), trees, seed)
        self.__setstate__({})

    def __getstate__(self) -> dict[str, Any]:
        return {"forest": self.forest, "plan": self.plan}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._lock = Lock()
        self._data: TrainingSet | None = None

    def token(self) -> str:
        return tokenize(self.plan.inputs.targets.columns, self.plan.inputs.rows)

    def _ranked(self, n_threads: int) -> TrainingSet:
        with self._lock:
            if self._data is None:
                self._data = run_with_pool(n_threads, self.plan.prepare, WorkerCommunicator())
        return self._data

    def grow(self, trees: range, n_threads: int) -> list[GrownTree]:
        pool, silent = ThreadPool(1, WorkerCommunicator()), Progress("", None, -1)
        return self.plan.grow(self._ranked(n_threads), trees, pool, silent)

    def finish(self, batches: list[list[GrownTree]], n_threads: int) -> _ForestEstimator:
        forest = copy.copy(self.forest)
        forest.n_jobs, grown = n_threads, [tree for batch in batches for tree in batch]
        forest._keep_grown(self.plan, self._ranked(n_threads).join(grown) if grown else None)
        return forest


def add_trees(
    forest: _ForestEstimator, X: Any, y: Any, sample_weight: Any, trees: range, seed: int
) -> None:
    """Grow the trees with these numbers on all workers, and leave them in `forest`."""
    given = {"X": X, "y": y, "sample_weight": sample_weight}
    title, schema = type(forest).__name__, forest._schema if trees.start else None
    with Cluster() as cluster, Progress(title, len(trees), forest.verbose, "tree") as progress:
        table = RemoteTable.of(cluster, given, PassOptions(schema, ColumnChoices.of(forest)))
        spread = _SpreadTrees(table, trees, progress)
        plan_forest = partial(_ForestOnWorker, forest, trees, seed)
        _adopt(
            forest, cluster.with_retries(partial(spread.attempt, plan_forest), spread.done.__len__)
        )


class _SpreadTrees:
    """Grows batches of trees on all workers. The client keeps finished ones, in case one dies."""

    def __init__(self, table: RemoteTable, trees: range, progress: Progress) -> None:
        self._table, self._cluster, self._progress = table, table.cluster, progress
        n_threads = sum(worker.n_threads for worker in _workers_with_room(table))
        size = len(trees) // (_BATCHES_PER_THREAD * n_threads) + 1
        self._batches = [trees[first : first + size] for first in range(0, len(trees), size)]
        self.done: dict[range, list[GrownTree]] = {}
        self._token = ""

    def attempt(self, plan_forest: Callable[[Partition], _ForestOnWorker]) -> _ForestEstimator:
        cluster, workers = self._cluster, _workers_with_room(self._table)
        first, addresses = workers[0], [worker.address for worker in workers]
        planned = cluster.submit(plan_forest, self._table.join_on(first), on=first.address)
        (token,) = cluster.results(
            [cluster.submit(_ForestOnWorker.token, planned, on=first.address)], addresses
        )
        if token != self._token:
            # Leaves refer to the rows by number, so trees of other rows are of no use.
            self.done.clear()
            self._token = token
        left = [batch for batch in self._batches if batch not in self.done]
        slots = cycle([worker for worker in workers for _ in range(worker.n_threads)])
        growing = {
            batch: cluster.submit(
                _ForestOnWorker.grow, planned, batch, worker.n_threads, on=worker.address
            )
            for batch, worker in zip(left, slots, strict=False)
        }
        cluster.wait(list(growing.values()), addresses, partial(self._collect, growing, addresses))
        self._collect(growing, addresses)
        # Batches from before a loss go back one by one, since Dask warns of a large task.
        grown = [
            growing.get(batch) or cluster.submit(list, self.done[batch], on=first.address)
            for batch in self._batches
        ]
        last = cluster.submit(
            _ForestOnWorker.finish, planned, grown, first.n_threads, on=first.address
        )
        return cluster.results([last], addresses)[0]

    def _collect(self, growing: dict[range, Future], addresses: list[str]) -> None:
        for batch, future in growing.items():
            if batch not in self.done and future.status == "finished":
                (self.done[batch],) = self._cluster.results([future], addresses)
                self._progress.advance(len(batch))
