from libc.stdint cimport int32_t, int64_t

from boostcore._common.arena cimport Arena
from boostcore._common.cells cimport padded
from boostcore._hist.row_partition cimport StoredColumn


cdef struct Feature:
    int32_t index  # in the table
    int32_t n_bins  # missing values have one more, the last
    bint categorical
    bint implied  # whether the commonest bin is found by subtracting the others from the total
    int32_t n_thresholds  # 0 unless it is in a sparse group, which keeps a cell per threshold
    int64_t source  # its first bin among the groups' cells
    int64_t offset  # its first bin in a histogram
    const double* edges
    StoredColumn column


cdef struct GroupLayout:
    # A row-major group has `n_bundles` bytes every `stride`. A group without bundles is either one
    # column of `stride`-byte codes or a sparse group: for each row, from `row_starts`, a list of
    # the 32-bit numbers of the cells that it adds to.
    const void* codes
    Py_ssize_t stride
    int n_bundles
    const int64_t* row_starts
    # The group has `n_cells` for its sums per bin, and rows are added to the first `n_summed`.
    int64_t start
    int64_t n_summed
    int64_t n_cells
    int64_t offset  # its first cell in a histogram
    int32_t first_segment
    int32_t end_segment
    bint has_sides  # whether any feature of a sparse group `needs_sides`


cdef struct Segment:
    # The least part of a group whose sums can be completed by themselves: one bundle, or else the
    # whole group. Rows are added to `n_summed` cells from `start`, and unbundled into `n_targets`
    # cells from `first_target`.
    int32_t group
    int32_t first_feature
    int32_t end_feature
    int64_t start
    int64_t n_summed
    int64_t first_target
    int64_t n_targets
    # Pairs of the group's cells. The first is added to the second once the rows are summed.
    const int32_t* unbundling
    int64_t n_unbundled


cdef class Layout:
    cdef object table, group_arrays
    cdef Arena arena
    cdef Feature* features
    cdef GroupLayout* groups
    cdef Segment* segments
    cdef int32_t* positions  # in `features`, by index in the table
    cdef readonly int32_t n_features, n_groups, max_bins
    cdef int32_t n_segments
    cdef int64_t n_group_cells, max_pair_cells, n_histogram_cells, max_thresholds
    cdef int64_t n_feature_cells  # a histogram's cells without the groups' padding
    cdef bint has_categories


cdef inline bint needs_sides(const Feature* feature) noexcept nogil:
    """Whether a feature of a sparse group has categories or missing values.

    Its cells hold the sums of either side of a threshold, which is not enough to search those.
    """
    return feature.categorical or feature.n_thresholds == feature.n_bins


cdef inline int64_t count_group_cells(Layout layout, int32_t first, int32_t end) noexcept nogil:
    cdef const GroupLayout* last = &layout.groups[end - 1]
    return last.start + padded(last.n_cells) - layout.groups[first].start


cdef inline int32_t feature_at(Layout layout, const Segment* segment, int64_t cell) noexcept nogil:
    """The position of the feature that owns a cell of a sparse group; for padding, the last."""
    cdef const GroupLayout* group = &layout.groups[segment.group]
    cdef int32_t half, position = segment.first_feature, count = segment.end_feature - position
    while count > 1:
        half = count // 2
        position += half if layout.features[position + half].offset <= group.offset + cell else 0
        count -= half
    return position
