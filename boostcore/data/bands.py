"""The second copy of a binned table: by row, in the bands that histograms are summed from.

A lane is one byte of each row. Features with few bins share a lane, whose codes then number the
combinations that occur; their sums are unfolded afterwards. None of this changes any sum.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from scipy.sparse import csc_array

from boostcore._binning import interleave, join_codes
from boostcore._team import Team
from boostcore.data.binned import BinnedTable

_LANE_CELLS = 256
# The cells of this many lanes fill a 32 KiB L1 cache.
_MOST_LANES_PER_BAND = 16
# Sharing a lane saves an addition per row of a node, and costs some per node for unfolding.
_ROWS_PER_UNFOLDED_CELL = 40
# With fewer rows per thread, threads share a node by band, so each should have one.
_ROWS_TO_SHARE_BY_ROW = 50_000


@dataclass
class Band:
    """Features that one pass over a node's rows sums. `_layout.pxd` describes the fields.

    `sources` gives each feature's first cell.
    """

    codes: np.ndarray
    sources: dict[int, int]
    n_summed: int
    n_cells: int
    unfolding: np.ndarray = field(default_factory=lambda: np.empty((0, 2), np.int32))
    row_starts: np.ndarray | None = None


@dataclass
class _Lane:
    codes: np.ndarray
    features: list[int]
    bins: np.ndarray  # for each code, the bin of each feature
    n_unfolded: int = 0


def arrange_bands(
    table: BinnedTable, usable: np.ndarray, team: Team, lean: bool = False
) -> list[Band]:
    """Lay out the usable features, in about as many bands as keep the team busy.

    If `lean`, the table's columns become views of the bands. That halves the memory for bins, and
    makes dividing the rows slower.
    """
    in_bytes, sparse, bands = [], [], []
    for feature in np.flatnonzero(usable).tolist():
        column, n_cells = table.columns[feature], table.bins.counts[feature] + 1
        if column.rows is not None:
            sparse.append(feature)
        elif n_cells <= _LANE_CELLS:
            in_bytes.append(feature)
        else:
            bands.append(Band(column.codes, {feature: 0}, n_cells, n_cells))
    highest = [table.columns[feature].codes.max(initial=0) for feature in sparse]
    highest = _deal(list(table.peers.greatest(np.array(highest, np.uint32))), team.size)
    listed = map(partial(_list_band, table), _deal(sparse, team.size), highest)
    return [*_panel_bands(table, _share_lanes(table, in_bytes), team, lean), *bands, *listed]


def _deal(items: list, n_hands: int) -> list[list]:
    """Taking turns evens out the work, as neighbours tend to be alike."""
    return [items[hand::n_hands] for hand in range(min(n_hands, len(items)))]


def _share_lanes(table: BinnedTable, features: list[int]) -> list[_Lane]:
    lanes: list[_Lane] = []
    own_bins = np.arange(_LANE_CELLS, dtype=np.uint8)[:, None]
    for feature in sorted(features, key=table.bins.counts.__getitem__):
        joined = _join(table, lanes[-1], feature) if lanes else None
        if joined is None:
            lanes.append(_Lane(table.columns[feature].codes, [feature], own_bins))
        else:
            lanes[-1] = joined
    return lanes


def _join(table: BinnedTable, lane: _Lane, feature: int) -> _Lane | None:
    budget = table.n_rows // _ROWS_PER_UNFOLDED_CELL
    if table.bins.counts[feature] > min(budget, _LANE_CELLS // 2):
        return None
    joined = join_codes(lane.codes, table.columns[feature].codes, _LANE_CELLS)
    if joined is None:
        return None
    codes, pairs = joined
    features = [*lane.features, feature]
    bins = np.column_stack([lane.bins[pairs[:, 0]], pairs[:, 1]])
    n_unfolded = np.count_nonzero(bins != [table.columns[member].common for member in features])
    if n_unfolded - lane.n_unfolded > budget:
        return None
    return _Lane(codes, features, bins, int(n_unfolded))


def _panel_bands(table: BinnedTable, lanes: list[_Lane], team: Team, lean: bool) -> Iterator[Band]:
    """Yield bands in pairs, each pair side by side in one row-major panel."""
    n_bands = -(-len(lanes) // _MOST_LANES_PER_BAND)
    if table.n_rows < _ROWS_TO_SHARE_BY_ROW * team.size:
        n_bands = min(-(-n_bands // team.size) * team.size, -(-len(lanes) // 3))
    hands = _deal(lanes, n_bands)
    for pair in (hands[first : first + 2] for first in range(0, n_bands, 2)):
        members = [lane for hand in pair for lane in hand]
        panel = _aligned_panel(table.n_rows, len(members))
        interleave([lane.codes for lane in members], panel, team)
        for lane, codes in zip(members if lean else (), panel.T, strict=False):
            lane.codes, feature = codes, lane.features[0]
            if len(lane.features) == 1:
                table.columns[feature] = table.columns[feature]._replace(codes=codes)
        for hand, start in zip(pair, (0, len(pair[0])), strict=False):
            yield _lane_band(table, hand, panel[:, start : start + len(hand)])


def _aligned_panel(n_rows: int, n_lanes: int) -> np.ndarray:
    """Allocate rows that never straddle a cache line, with room to read a band past the last."""
    width = 1 << (n_lanes - 1).bit_length()
    memory = np.empty(n_rows * width + 64 + _MOST_LANES_PER_BAND, np.uint8)
    return memory[-memory.ctypes.data % 64 :][: n_rows * width].reshape(n_rows, width)


def _lane_band(table: BinnedTable, lanes: list[_Lane], codes: np.ndarray) -> Band:
    band = Band(codes, {}, len(lanes) * _LANE_CELLS, len(lanes) * _LANE_CELLS)
    unfolding = [band.unfolding]
    for position, lane in enumerate(lanes):
        if len(lane.features) == 1:
            band.sources[lane.features[0]] = position * _LANE_CELLS
            continue
        sizes = [table.bins.counts[feature] + 1 for feature in lane.features]
        starts = band.n_cells + np.cumsum([0, *sizes])
        band.sources.update(zip(lane.features, starts.tolist(), strict=False))
        band.n_cells = int(starts[-1])
        commons = [table.columns[feature].common for feature in lane.features]
        code, member = np.nonzero(lane.bins != commons)
        targets = starts[member] + lane.bins[code, member]
        unfolding.append(np.column_stack([position * _LANE_CELLS + code, targets]))
    band.unfolding = np.concatenate(unfolding, dtype=np.int32)
    return band


def _list_band(table: BinnedTable, features: list[int], highest: list[int]) -> Band:
    """Turn sparse columns, with these `highest` stored bins, into a list of cells for each row.

    A cell stands for a cut between two bins, and sums the side without the common bin. So each
    row is added to the cut next to its bin, and unfolding passes it on towards the common bin.
    """
    columns = [table.columns[feature] for feature in features]
    lengths = [len(column.codes) for column in columns]
    column_starts = np.cumsum([0, *lengths])
    commons = np.array([column.common for column in columns], np.uint32)
    cells = np.concatenate([column.codes for column in columns], dtype=np.uint32)
    n_cuts = np.maximum(highest, commons)
    starts = np.concatenate([[0], n_cuts.cumsum(dtype=np.int64)])
    cells -= cells > np.repeat(commons, lengths)
    cells += np.repeat(starts[:-1].astype(np.uint32), lengths)
    rows = np.concatenate([column.rows for column in columns])  # type: ignore[misc]
    column_starts = column_starts.astype(np.int32 if len(rows) < 2**31 else np.int64)
    by_row = csc_array((cells, rows, column_starts), shape=(table.n_rows, len(features))).tocsr()

    n_cells = int(starts[-1])
    past_common = np.arange(n_cells) - np.repeat(starts[:-1] + commons, n_cuts)
    below, above = np.flatnonzero(past_common < -1), np.flatnonzero(past_common > 0)[::-1]
    unfolding = np.column_stack([np.r_[below, above], np.r_[below + 1, above - 1]])
    return Band(
        by_row.data,
        dict(zip(features, starts.tolist(), strict=False)),
        n_cells,
        n_cells,
        unfolding.astype(np.int32),
        by_row.indptr.astype(np.int64),
    )
