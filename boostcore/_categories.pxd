from libc.stdint cimport int32_t, int64_t

from boostcore._cells cimport Cumulative
from boostcore._memory cimport Arena
from boostcore._split cimport Candidate, Search


cdef struct Levels:
    # One worker's scratch: the levels that occur in a node, and what is known of each.
    int32_t count
    int32_t* codes
    int32_t* rows
    double* gradients
    double* hessians
    float* effects
    int32_t* ranks


cdef int allocate_levels(Levels* levels, Py_ssize_t most, Arena arena) except -1
cdef int32_t rank_levels(
    const Search* search, Cumulative bins, int32_t n_bins, int64_t sum_squares, Levels* levels
) noexcept nogil
cdef void search_levels(
    const Search* search, Cumulative bins, int32_t n_bins, int32_t feature, int64_t sum_squares,
    Candidate* best, Levels* levels,
) noexcept nogil
