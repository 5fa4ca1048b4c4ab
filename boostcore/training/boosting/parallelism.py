"""How many threads a boosted fit takes, and how they share the trees of a round."""

import math
from collections.abc import Callable
from functools import cached_property

from boostcore._common.thread_pool import SubPools, ThreadPool
from boostcore.threads import count_threads
from boostcore.training.boosting.dataset import Dataset
from boostcore.training.boosting.tasks import TrainingData

# With fewer of a round's cells for each, more threads cost more in jobs than they save.
_MIN_CELLS_PER_THREAD = 40_000
# A taller table gives all threads enough to do in one tree.
_MAX_ROWS_FOR_TREES_APART = 1_000_000
# More than two trees grow at once only while their scratch memory stays within this.
_MAX_SCRATCH_BYTES = 24 << 20
_BYTES_PER_ROW, _BYTES_PER_BIN = 25, 8
# Without a limit on leaves, a tree grows depth first and keeps about this many histograms.
_HISTOGRAMS_WITHOUT_LIMIT = 32


def count_fit_threads(data: TrainingData, n_jobs: int | None) -> int:
    """Resolve `n_jobs`. Unless it is a count, a small table gets only the threads it can use."""
    n_threads = count_threads(n_jobs)
    if n_jobs is not None and n_jobs > 0:
        return n_threads
    n_cells = data.parts[0].rows.n_rows * data.source.schema.n_features * data.loss.n_outputs
    return min(n_threads, max(n_cells // _MIN_CELLS_PER_THREAD, 2))


class RoundThreads:
    """Grows a round's trees side by side on sub-pools, whose threads seldom wait for each other."""

    def __init__(self, data: Dataset, n_outputs: int, pool: ThreadPool) -> None:
        self._data, self._n_outputs, self._pool = data, n_outputs, pool
        self._subpools: dict[int, SubPools] = {}

    def each(self, grow: Callable[[int, ThreadPool], None], max_leaves: int | None) -> None:
        """Call `grow(output, pool)` for every output."""
        count, n_apart = self._count_trees_at_once(max_leaves), 0
        if count > 1:
            # A last tree by itself is left to the whole pool.
            n_apart = self._n_outputs - 1 if self._n_outputs % count == 1 else self._n_outputs
            if count not in self._subpools:
                self._subpools[count] = self._pool.divide(count)
            self._subpools[count].each(grow, n_apart)
        for output in range(n_apart, self._n_outputs):
            grow(output, self._pool)

    def _count_trees_at_once(self, max_leaves: int | None) -> int:
        most, n_rows = min(self._n_outputs, self._pool.size), self._data.n_rows
        # Processes must exchange their histograms in one order.
        if most == 1 or n_rows > _MAX_ROWS_FOR_TREES_APART or self._pool.communicator.size > 1:
            return 1
        n_histograms = min(max_leaves or _HISTOGRAMS_WITHOUT_LIMIT, n_rows)
        scratch = _BYTES_PER_ROW * n_rows + _BYTES_PER_BIN * self._n_bins * n_histograms
        most = min(most, max(_MAX_SCRATCH_BYTES // scratch, 2))
        if most == self._pool.size:
            return most
        # The fewest sub-pools that need no more turns have the most threads each.
        return math.ceil(self._n_outputs / math.ceil(self._n_outputs / most))

    @cached_property
    def _n_bins(self) -> int:
        counts = zip(self._data.table.bins.counts, self._data.usable, strict=True)
        return sum(count for count, is_usable in counts if is_usable)
