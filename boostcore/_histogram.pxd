from libc.stdint cimport int32_t, int64_t, uint8_t

from boostcore._cells cimport Cell, Cumulative, Sums
from boostcore._gradients cimport Gradients
from boostcore._layout cimport Band, Feature, Layout
from boostcore._memory cimport Arena
from boostcore._shards cimport Shard


cdef struct Histogram:
    Cell* cells  # every feature's `Cumulative` sums
    Py_ssize_t plane  # 0 if they are packed
    uint8_t* spent  # per feature: it cannot split this node or any below, and has no sums
    Histogram* next_free


cdef struct Scratch:
    # One worker's sums per bin. They are zero between nodes.
    Cell* cells
    Cell* planes
    int64_t* n_pending  # per band: rows in `cells`
    uint8_t* used  # per band
    uint8_t* listed  # a block of rows' bins


cdef class Histograms:
    cdef Layout layout
    cdef Gradients gradients
    cdef Arena arena
    cdef Scratch* scratch
    cdef int n_workers
    cdef Histogram* free[2]
    cdef int64_t bytes_in_use

    cdef Histogram* acquire(self, bint wide) except NULL nogil
    cdef void release(self, Histogram* histogram) noexcept nogil
    cdef int64_t size_of(self, bint wide) noexcept nogil
    cdef void add_rows(
        self, const Shard* shard, int32_t node, bint wide,
        int32_t first_band, int32_t end_band, int worker,
    ) noexcept nogil
    cdef Cell* sums_of(self, int worker, bint wide) noexcept nogil
    cdef void collect(self, int32_t band, bint wide, int worker, bint from_all) noexcept nogil
    cdef void cumulate(
        self, const Feature* feature, Cell* sums, Sums total,
        Histogram* histogram, Histogram* parent,
    ) noexcept nogil
    cdef void keep_cuts(
        self, const Band* band, const Cell* sums, Histogram* histogram, Histogram* parent
    ) noexcept nogil
    cdef void clear(self, int32_t band, bint wide, int worker) noexcept nogil
    cdef void _add_ordinary(
        self, const Shard* shard, int32_t node, int32_t index, int32_t partner, int worker
    ) noexcept nogil
    cdef void _add_outliers(
        self, const Shard* shard, int32_t node, bint wide, const Band* band, Scratch* scratch
    ) noexcept nogil
    cdef void _flush(self, int32_t band, int worker) noexcept nogil


cdef Cumulative expand_cuts(
    const Histogram* histogram, const Feature* feature, Sums total, Cell* room
) noexcept nogil


cdef inline Cumulative bins_of(const Histogram* histogram, const Feature* feature) noexcept nogil:
    return Cumulative(histogram.cells + feature.offset, histogram.plane)
