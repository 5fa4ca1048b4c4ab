from libc.stdint cimport int32_t, int64_t, uint8_t

from boostcore._common.arena cimport Arena
from boostcore._common.cells cimport N_PLANES, Cell, Cumulative, Sums
from boostcore._common.partition cimport Entry
from boostcore._common.thread_pool cimport ThreadPool
from boostcore._hist.layout cimport Feature, GroupLayout, Layout, Segment
from boostcore._hist.quantise cimport Gradients
from boostcore._hist.row_partition cimport Shard


cdef struct Histogram:
    Cell* cells  # every feature's `Cumulative` sums
    Py_ssize_t plane  # 0 if they are packed
    uint8_t* spent  # per feature: too few rows vary to split here or below, so it has no sums
    Histogram* next_free


cdef struct Scratch:
    # One task's sums per bin, for a feature group or a pair. They are zero between tasks.
    int32_t first_group, end_group
    int64_t first_cell, n_cells
    bint wide  # whether the node is, so that its sums end up in `planes` and not in `cells`
    Cell* cells
    Cell* planes
    # By group: the rows in `cells`, and whether `planes` hold any.
    int64_t n_pending[2]
    bint has_planes[2]


cdef struct Capacity:
    int64_t n_histogram_cells, max_pair_cells, n_features, n_workers


cdef class Histograms:
    cdef Capacity capacity
    cdef Layout layout
    cdef Gradients gradients
    cdef Arena arena, part_arena
    cdef Cell** worker_cells
    cdef Cell* part_cells
    cdef int64_t n_part_cells
    cdef Histogram* free[2]
    cdef int64_t bytes_in_use

    cdef int give_back(self, ThreadPool pool) except -1
    cdef Histogram* acquire(self, bint wide) except NULL nogil
    cdef void release(self, Histogram* histogram) noexcept nogil
    cdef int64_t size_of(self, bint wide) noexcept nogil
    cdef int reserve_parts(self, int64_t n_cells) except -1 nogil
    cdef void add_rows(
        self, const Shard* shards, Py_ssize_t n_shards, int32_t node, int32_t part,
        int32_t n_parts, Scratch* scratch,
    ) noexcept nogil
    cdef void unbundle(self, const Segment* segment, const Scratch* scratch) noexcept nogil
    cdef void _add_ordinary(
        self, const Entry* entries, Py_ssize_t count, Py_ssize_t first_row, int32_t index,
        int32_t partner, Scratch* scratch,
    ) noexcept nogil
    cdef void _add_outliers(
        self, const Shard* shard, int32_t node, int32_t index, Scratch* scratch
    ) noexcept nogil


cdef Histograms borrow_histograms(Layout layout, Gradients gradients, ThreadPool pool)
cdef void collect(
    const Segment* segment, const Scratch* source, const Scratch* target
) noexcept nogil
cdef void cumulate(
    const Feature* feature, const Scratch* scratch, Sums total, Histogram* histogram,
    Histogram* parent,
) noexcept nogil
cdef void copy_sparse_group(
    const GroupLayout* group, const Scratch* scratch, Histogram* histogram, Histogram* parent
) noexcept nogil
cdef void clear(const Segment* segment, const Scratch* scratch) noexcept nogil
cdef Cumulative cumulative_sums(
    const Histogram* histogram, const Feature* feature, Sums total, Cell* scratch
) noexcept nogil


cdef inline Cumulative bins_of(const Histogram* histogram, const Feature* feature) noexcept nogil:
    return Cumulative(histogram.cells + feature.offset, histogram.plane)


cdef inline int64_t room_for(const Scratch* scratch) noexcept nogil:
    """The cells of memory that `place` needs."""
    return (1 + N_PLANES) * scratch.n_cells if scratch.wide else scratch.n_cells


cdef inline void place(Scratch* scratch, Cell* memory) noexcept nogil:
    scratch.cells, scratch.planes = memory, memory + scratch.n_cells


cdef inline Cell* sums_at(const Scratch* scratch, Py_ssize_t plane, int64_t cell) noexcept nogil:
    """Where one of the layout's cells has its final sum. Packed sums have plane 0 alone."""
    cdef Cell* sums = scratch.planes if scratch.wide else scratch.cells
    return sums + plane * scratch.n_cells + (cell - scratch.first_cell)
