"""A binned table and its feature groups, as the structs that kernels read."""

cimport cython

from boostcore._common.arena cimport address_of
from boostcore._common.cells cimport padded

from itertools import pairwise


@cython.final
cdef class Layout:
    def __cinit__(self, table, groups):
        self.table, self.group_arrays, self.arena = table, groups, Arena()
        self.n_groups, self.max_bins = len(groups), max(table.bins.counts)
        self.groups = <GroupLayout*>self.arena.take(self.n_groups, sizeof(GroupLayout))
        self.features = <Feature*>self.arena.take(len(table.columns), sizeof(Feature))
        self.positions = <int32_t*>self.arena.take(len(table.columns), sizeof(int32_t))
        self.segments = <Segment*>self.arena.take(len(table.columns), sizeof(Segment))
        for index, group in enumerate(groups):
            add_group(self, group, &self.groups[index])
            add_segments(self, group, index)
            self.max_pair_cells = max(
                self.max_pair_cells, count_group_cells(self, index - index % 2, index + 1)
            )


cdef int add_group(Layout self, group, GroupLayout* described) except -1:
    described.codes, described.stride = address_of(group.codes), group.codes.strides[0]
    described.n_bundles = group.codes.shape[1] if group.codes.ndim == 2 else 0
    described.row_starts = <const int64_t*>address_of(group.row_starts)
    described.start, described.offset = self.n_group_cells, self.n_histogram_cells
    described.n_summed, described.n_cells = group.n_summed, group.n_cells
    bounds = pairwise([*group.sources.values(), group.n_cells])
    for index, (source, end) in zip(group.sources, bounds):
        add_feature(self, index, source, 0 if group.row_starts is None else end - source, described)
    self.n_histogram_cells = padded(self.n_histogram_cells)
    self.max_thresholds = max(self.max_thresholds, self.n_histogram_cells - described.offset)
    self.n_group_cells += padded(group.n_cells)
    return 0


cdef int add_segments(Layout self, group, int32_t index) except -1:
    """Divide the group that was added last."""
    cdef GroupLayout* described = &self.groups[index]
    cdef const int32_t* pairs = <const int32_t*>address_of(group.unbundling)
    cdef Py_ssize_t pair = 0, n_pairs = len(group.unbundling)
    cdef int32_t position = self.n_features - len(group.sources)
    cdef int64_t end = 0, n_summed = described.n_summed // max(described.n_bundles, 1)
    cdef Segment* segment
    cdef const Feature* last
    described.first_segment = self.n_segments
    for n_features in group.bundle_sizes or [len(group.sources)]:
        segment = &self.segments[self.n_segments]
        segment.group, segment.first_feature = index, position
        position += n_features
        segment.end_feature, segment.start = position, described.start + end
        segment.n_summed, segment.unbundling = n_summed, pairs + 2 * pair
        end += n_summed
        while pair < n_pairs and pairs[2 * pair] < end:
            pair += 1
            segment.n_unbundled += 1
        if described.n_bundles and n_features > 1:
            last = &self.features[position - 1]
            segment.first_target = self.features[segment.first_feature].source
            segment.n_targets = last.source + last.n_bins + 1 - segment.first_target
        self.n_segments += 1
    described.end_segment = self.n_segments
    return 0


cdef int add_feature(
    Layout self, int32_t index, int64_t source, int32_t n_thresholds, GroupLayout* group
) except -1:
    cdef Feature* feature = &self.features[self.n_features]
    column, edges = self.table.columns[index], self.table.bins.edges[index]
    feature.index, feature.n_bins = index, self.table.bins.counts[index]
    feature.categorical, feature.edges = edges is None, <const double*>address_of(edges)
    feature.implied = source >= group.n_summed or self.table.communicator.size > 1
    feature.n_thresholds = n_thresholds
    feature.source, feature.offset = group.start + source, self.n_histogram_cells
    feature.column.codes, feature.column.code_size = address_of(column.codes), column.codes.itemsize
    feature.column.stride = max(column.codes.strides[0], column.codes.itemsize)
    feature.column.rows = <const int32_t*>address_of(column.rows)
    feature.column.n_stored, feature.column.common = len(column.codes), column.common
    self.n_histogram_cells += n_thresholds or padded(feature.n_bins + 1)
    self.n_feature_cells += n_thresholds or padded(feature.n_bins + 1)
    self.has_categories |= feature.categorical
    group.has_sides |= needs_sides(feature)
    self.positions[index] = self.n_features
    self.n_features += 1
    return 0
