"""Binned partitions, and their way to the workers that boost them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from dask.base import tokenize
from dask.sizeof import sizeof
from distributed import Future
from scipy.sparse import csc_array

from boostcore._common.thread_pool import ThreadPool
from boostcore.data.binning.assignment import dense_codes, sparse_codes, stack
from boostcore.data.binning.binned import BinnedTable
from boostcore.data.binning.bins import Bins
from boostcore.data.selection import Selection
from boostcore.data.table import Table
from boostcore.distributed.cluster import Cluster, Worker
from boostcore.distributed.partitions import overlaps
from boostcore.partitioned.partition import copy_rows, join

_ROWS_IN_A_TOKEN = 4096


@dataclass
class Piece:
    """Some rows' bins, by column or as a sparse matrix, and their vectors by name.

    `weighted_rows` has the positions of the rows of positive weight, or is None for all.
    """

    codes: list[np.ndarray] | csc_array
    vectors: dict[str, Any]
    weighted_rows: np.ndarray | None
    n_rows: int

    @classmethod
    def of(
        cls,
        table: Table,
        vectors: dict[str, Any],
        weighted_rows: np.ndarray | None,
        bins: Bins,
        is_sparse: bool,
    ) -> "Piece":
        rows = Selection(table)
        codes = (
            sparse_codes(rows.sparse(), bins, ThreadPool()).copy()
            if is_sparse
            else dense_codes([rows], bins, ThreadPool())
        )
        return cls(
            codes,
            {name: copy_rows(one) for name, one in vectors.items()},
            weighted_rows,
            table.n_rows,
        )

    def __sizeof__(self) -> int:
        return sizeof([self.codes, self.vectors])


def _count_weighted(piece: Piece) -> int:
    return piece.n_rows if piece.weighted_rows is None else len(piece.weighted_rows)


def describe(piece: Piece | None) -> tuple[int, str]:
    """Count the weighted rows, and give a token that changes if the rows or their order do."""
    if piece is None:
        return 0, ""
    spaced = slice(None, None, piece.n_rows // _ROWS_IN_A_TOKEN + 1)
    codes = [one[spaced] for one in piece.codes] if isinstance(piece.codes, list) else piece.codes
    return _count_weighted(piece), tokenize(codes, [one[spaced] for one in piece.vectors.values()])


def _take(piece: Piece | None, first: int, end: int) -> Piece | None:
    """Return a span of the weighted rows, each with the rows of weight 0 after it."""
    if piece is None:
        return None
    if end - first == _count_weighted(piece):
        return Piece(piece.codes, piece.vectors, None, piece.n_rows)
    if piece.weighted_rows is not None:
        first, end = np.concatenate([[0], piece.weighted_rows[1:], [piece.n_rows]])[
            [first, end]
        ].tolist()
    codes = piece.codes
    codes = (
        [copy_rows(one, first, end) for one in codes]
        if isinstance(codes, list)
        else codes[first:end]
    )
    vectors = {name: copy_rows(one, first, end) for name, one in piece.vectors.items()}
    return Piece(codes, vectors, None, end - first)


def distribute(
    cluster: Cluster, pieces: Sequence[Future], counts: list[int], workers: Sequence[Worker]
) -> list[list[Future]]:
    """Send each worker one run of the weighted rows: at least one, and else by its threads."""
    threads = np.cumsum([0, *(worker.n_threads for worker in workers)])
    spare = sum(counts) - len(workers)
    bounds = (spare * threads // threads[-1] + np.arange(len(threads))).tolist()
    shares = []
    for worker, span in zip(workers, pairwise(bounds), strict=True):
        # A piece whose rows all have weight 0 may go to two workers, since it only adds classes.
        own = [
            (pieces[index], first, end)
            for index, first, end in overlaps(counts, *span)
            if first < end or not counts[index]
        ]
        shares.append(cluster.map(_take, *zip(*own, strict=True), on=worker.address))
    return shares


def take_vectors(pieces: Sequence[Piece]) -> dict[str, Any]:
    """Join the pieces' vectors. Dask holds on to a task's inputs, so the pieces are emptied."""
    vectors = {name: join([piece.vectors[name] for piece in pieces]) for name in pieces[0].vectors}
    for piece in pieces:
        piece.vectors = {}
    return vectors


def take_codes(table: BinnedTable, parts: Sequence[tuple[list[Piece], Selection]]) -> BinnedTable:
    """Move into an outline of a table the bins of each part's selected rows, piece by piece."""
    matrices, filled = [], 0
    first = parts[0][0][0].codes
    columns = (
        [np.empty(table.n_rows, one.dtype) for one in first] if isinstance(first, list) else []
    )
    del first
    for pieces, selection in parts:
        bounds = np.cumsum([0, *(piece.n_rows for piece in pieces)])
        for piece, span in zip(pieces, pairwise(bounds), strict=True):
            rows: Any = slice(None)
            if selection.rows is not None:
                rows = selection.rows[slice(*selection.rows.searchsorted(span))] - span[0]
            codes, piece.codes = piece.codes, []
            if not columns:
                matrices.append(codes[rows])
                continue
            n_rows = len(codes[0][rows])
            for column, own in zip(columns, codes, strict=True):
                column[filled : filled + n_rows] = own[rows]
            filled += n_rows
    return table.with_dense(columns) if columns else table.with_sparse(stack(matrices))
