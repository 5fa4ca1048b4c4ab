"""The second copy of a binned table: by row, in the feature groups that histograms are summed from.

A bundle is one byte of each row. Features with few bins share a bundle, whose codes then number the
combinations that occur; their sums are unbundled afterwards. None of this changes any sum.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from scipy.sparse import csc_array

from boostcore._common.thread_pool import ThreadPool
from boostcore._table.binning import interleave, join_codes
from boostcore.data.binning.binned import BinnedTable

_BUNDLE_CELLS = 256
# The cells of this many bundles fill a 32 KiB L1 cache.
_MAX_BUNDLES_PER_GROUP = 16
# Sharing a bundle saves an addition per row of a node, and costs some per node for unbundling.
_ROWS_PER_UNBUNDLED_CELL = 40
# With fewer rows, two threads share most nodes by feature group, so the groups should pair up.
_ROWS_TO_SHARE_BY_ROW = 100_000
# Each sparse group costs a visit to every row, which takes about as long as adding this many cells.
_CELLS_PER_SPARSE_ROW = 4


@dataclass
class FeatureGroup:
    """Features that one pass over a node's rows sums. `layout.pxd` describes the fields.

    `sources` gives each feature's first cell, and `bundle_sizes` each bundle's number of features.
    """

    codes: np.ndarray
    sources: dict[int, int]
    n_summed: int
    n_cells: int
    unbundling: np.ndarray = field(default_factory=lambda: np.empty((0, 2), np.int32))
    row_starts: np.ndarray | None = None
    bundle_sizes: list[int] = field(default_factory=list)


@dataclass
class _Bundle:
    codes: np.ndarray
    features: list[int]
    bins: np.ndarray  # for each code, the bin of each feature
    n_unbundled: int = 0


def arrange_feature_groups(
    table: BinnedTable, usable: np.ndarray, pool: ThreadPool, lean: bool = False
) -> list[FeatureGroup]:
    """Lay out the usable features, in about as many feature groups as keep the pool busy.

    If `lean`, the table's columns become views of the feature groups. That halves the memory for
    bins, and makes partitioning the rows slower.
    """
    in_bytes, sparse, groups = [], [], []
    for feature in np.flatnonzero(usable).tolist():
        column, n_cells = table.columns[feature], table.bins.counts[feature] + 1
        if column.rows is not None:
            sparse.append(feature)
        elif n_cells <= _BUNDLE_CELLS:
            in_bytes.append(feature)
        else:
            groups.append(FeatureGroup(column.codes, {feature: 0}, n_cells, n_cells))
    highest = [table.columns[feature].codes.max(initial=0) for feature in sparse]
    n_stored = sum(len(table.columns[feature].codes) for feature in sparse)
    n_lists = min(pool.size, max(n_stored // (_CELLS_PER_SPARSE_ROW * table.n_rows), 2))
    highest = _deal(list(table.communicator.greatest(np.array(highest, np.uint32))), n_lists)
    listed = map(partial(_list_group, table), _deal(sparse, n_lists), highest)
    return [*_block_groups(table, _share_bundles(table, in_bytes), pool, lean), *groups, *listed]


def _deal(items: list, n_hands: int) -> list[list]:
    """Taking turns evens out the work, as neighbours tend to be alike."""
    return [items[hand::n_hands] for hand in range(min(n_hands, len(items)))]


def _share_bundles(table: BinnedTable, features: list[int]) -> list[_Bundle]:
    bundles: list[_Bundle] = []
    own_bins = np.arange(_BUNDLE_CELLS, dtype=np.uint8)[:, None]
    for feature in sorted(features, key=table.bins.counts.__getitem__):
        joined = _join(table, bundles[-1], feature) if bundles else None
        if joined is None:
            bundles.append(_Bundle(table.columns[feature].codes, [feature], own_bins))
        else:
            bundles[-1] = joined
    return bundles


def _join(table: BinnedTable, bundle: _Bundle, feature: int) -> _Bundle | None:
    budget = table.n_rows // _ROWS_PER_UNBUNDLED_CELL
    if table.bins.counts[feature] > min(budget, _BUNDLE_CELLS // 2):
        return None
    joined = join_codes(bundle.codes, table.columns[feature].codes, _BUNDLE_CELLS)
    if joined is None:
        return None
    codes, pairs = joined
    features = [*bundle.features, feature]
    bins = np.column_stack([bundle.bins[pairs[:, 0]], pairs[:, 1]])
    n_unbundled = np.count_nonzero(bins != [table.columns[member].common for member in features])
    if n_unbundled - bundle.n_unbundled > budget:
        return None
    return _Bundle(codes, features, bins, int(n_unbundled))


def _block_groups(
    table: BinnedTable, bundles: list[_Bundle], pool: ThreadPool, lean: bool
) -> Iterator[FeatureGroup]:
    """Yield feature groups in pairs, each pair side by side in one row-major block."""
    n_groups = -(-len(bundles) // _MAX_BUNDLES_PER_GROUP)
    if pool.size > 1 and table.n_rows < _ROWS_TO_SHARE_BY_ROW:
        n_groups = min(n_groups + n_groups % 2, -(-len(bundles) // 3))
    hands = _deal(bundles, n_groups)
    for pair in (hands[first : first + 2] for first in range(0, n_groups, 2)):
        members = [bundle for hand in pair for bundle in hand]
        block = _aligned_block(table.n_rows, len(members))
        interleave([bundle.codes for bundle in members], block, pool)
        for bundle, codes in zip(members if lean else (), block.T, strict=False):
            bundle.codes, feature = codes, bundle.features[0]
            if len(bundle.features) == 1:
                table.columns[feature] = table.columns[feature]._replace(codes=codes)
        for hand, start in zip(pair, (0, len(pair[0])), strict=False):
            yield _bundle_group(table, hand, block[:, start : start + len(hand)])


def _aligned_block(n_rows: int, n_bundles: int) -> np.ndarray:
    """Allocate rows that never straddle a cache line, with room to read past the last."""
    width = 1 << (n_bundles - 1).bit_length()
    memory = np.empty(n_rows * width + 64 + _MAX_BUNDLES_PER_GROUP, np.uint8)
    return memory[-memory.ctypes.data % 64 :][: n_rows * width].reshape(n_rows, width)


def _bundle_group(table: BinnedTable, bundles: list[_Bundle], codes: np.ndarray) -> FeatureGroup:
    group = FeatureGroup(codes, {}, len(bundles) * _BUNDLE_CELLS, len(bundles) * _BUNDLE_CELLS)
    group.bundle_sizes = [len(bundle.features) for bundle in bundles]
    unbundling = [group.unbundling]
    for position, bundle in enumerate(bundles):
        if len(bundle.features) == 1:
            group.sources[bundle.features[0]] = position * _BUNDLE_CELLS
            continue
        sizes = [table.bins.counts[feature] + 1 for feature in bundle.features]
        starts = group.n_cells + np.cumsum([0, *sizes])
        group.sources.update(zip(bundle.features, starts.tolist(), strict=False))
        group.n_cells = int(starts[-1])
        commons = [table.columns[feature].common for feature in bundle.features]
        code, member = np.nonzero(bundle.bins != commons)
        targets = starts[member] + bundle.bins[code, member]
        unbundling.append(np.column_stack([position * _BUNDLE_CELLS + code, targets]))
    group.unbundling = np.concatenate(unbundling, dtype=np.int32)
    return group


def _list_group(table: BinnedTable, features: list[int], highest: list[int]) -> FeatureGroup:
    """Turn sparse columns, with these `highest` stored bins, into a list of cells for each row.

    A cell stands for a threshold between two bins, and sums the side without the common bin. So
    each row is added to the threshold next to its bin, and unbundling passes it on towards the
    common bin.
    """
    columns = [table.columns[feature] for feature in features]
    lengths = [len(column.codes) for column in columns]
    column_starts = np.cumsum([0, *lengths])
    commons = np.array([column.common for column in columns], np.uint32)
    cells = np.concatenate([column.codes for column in columns], dtype=np.uint32)
    n_thresholds = np.maximum(highest, commons)
    starts = np.concatenate([[0], n_thresholds.cumsum(dtype=np.int64)])
    cells -= cells > np.repeat(commons, lengths)
    cells += np.repeat(starts[:-1].astype(np.uint32), lengths)
    rows = np.concatenate([column.rows for column in columns])  # type: ignore[misc]
    column_starts = column_starts.astype(np.int32 if len(rows) < 2**31 else np.int64)
    by_row = csc_array((cells, rows, column_starts), shape=(table.n_rows, len(features))).tocsr()

    n_cells = int(starts[-1])
    past_common = np.arange(n_cells) - np.repeat(starts[:-1] + commons, n_thresholds)
    below, above = np.flatnonzero(past_common < -1), np.flatnonzero(past_common > 0)[::-1]
    unbundling = np.column_stack([np.r_[below, above], np.r_[below + 1, above - 1]])
    return FeatureGroup(
        by_row.data,
        dict(zip(features, starts.tolist(), strict=False)),
        n_cells,
        n_cells,
        unbundling.astype(np.int32),
        by_row.indptr.astype(np.int64),
    )
