"""Quantile regression forests (Meinshausen, 2006): the training targets in a forest's leaves."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array, vstack

from boostcore._common.thread_pool import run_with_pool
from boostcore._inference.forest_quantiles import ForestQuantiles
from boostcore.model.io.checks import check_array, check_range, require
from boostcore.threads import count_threads

# Shares are whole numbers of this many to a leaf, so that their sums are exact.
_WHOLE_LEAF = 2**31
_MIN_LEAVES_FOR_THREADS = 10_000


class LeafTargets(NamedTuple):
    """A CSR matrix of all trees' leaves by the distinct targets. A model stores `_asdict()`.

    Attributes
    ----------
    targets : float64 array
        The distinct targets, ascending.
    starts : integer array, one per leaf and one more
        Where each leaf's entries begin.
    positions : integer array, one per entry
        The entry's position in `targets`.
    shares : int64 array, one per entry
        The share of the leaf's weight that has this target, rounded up.
    """

    targets: np.ndarray
    starts: np.ndarray
    positions: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, y: np.ndarray, trees: Iterable[tuple[np.ndarray, np.ndarray]]) -> Self:
        """Gather the leaves of trees, given each row's leaf and its weight in each of them."""
        targets, positions = np.unique(y, return_inverse=True)
        positions, blocks = positions.astype(np.int32), []
        for leaves, weights in trees:
            drawn = np.flatnonzero(weights)
            shape = leaves.max() + 1, len(targets)
            block = csr_array((weights[drawn], (leaves[drawn], positions[drawn])), shape)
            totals = np.bincount(leaves, weights).repeat(np.diff(block.indptr))
            block.data = np.ceil(block.data / totals * _WHOLE_LEAF).astype(np.int64)
            blocks.append(block)
        matrix = vstack(blocks, format="csr")
        return cls(targets, matrix.indptr, matrix.indices, matrix.data)

    def quantiles(self, leaves: np.ndarray, levels: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """Return for each row and level the least target whose cumulative weight reaches it.

        `leaves` has each row's leaf in each tree, numbered through all trees.
        """
        starts, ends = (one.take(leaves).astype(np.int64) for one in (self.starts, self.starts[1:]))
        # Shares are rounded up, so a row's entries always reach its highest level.
        needed = np.maximum(levels * leaves.shape[1] * _WHOLE_LEAF, 1).astype(np.int64)
        positions = self.positions.astype(np.int32, copy=False)
        work = ForestQuantiles(starts, ends, positions, self.shares, len(self.targets), needed)
        n_threads = count_threads(n_jobs) if leaves.size >= _MIN_LEAVES_FOR_THREADS else 1
        return self.targets[run_with_pool(n_threads, work.run)]

    def check(self, n_leaves: int) -> None:
        """Raise an exception unless loaded arrays are whole, since the kernel trusts them."""
        check_array("leaf targets", self.targets, np.float64, None)
        check_array("the starts of leaf targets", self.starts, None, n_leaves + 1)
        check_array("the positions of leaf targets", self.positions, None, int(self.starts[-1]))
        check_array("the shares of leaf targets", self.shares, np.int64, len(self.positions))
        check_range("the positions of leaf targets", self.positions, len(self.targets))
        are_whole = self.starts.dtype.kind in "iu" and self.positions.dtype.kind in "iu"
        ascend = self.starts[0] == 0 and (self.starts[1:] > self.starts[:-1]).all()
        require(are_whole and ascend, "a leaf has no targets")
