from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from boostcore._common.arena cimport Arena
from boostcore._common.cells cimport Sums
from boostcore._common.thread_pool cimport ThreadPool
from boostcore._hist.row_partition cimport Shard, Shards
from boostcore._hist.row_sample cimport Chances


cdef struct Scale:
    double largest  # no value is larger in size
    double limit  # a power of two; rows with larger values are outlying
    double units  # integer steps in a value of 1


cdef struct Sizes:
    # The sizes of the gradients ([0]) and of the hessians ([1]), from which the scales follow.
    int64_t largest_bits[2]
    int64_t exponents[2][256]


cdef struct Packed:
    Sums sums
    int64_t n_outlying
    int64_t load


cdef struct Tally:
    # One worker's share of the totals.
    Sizes sizes
    Packed packed
    int64_t rest_of_cache_line[8]


cdef class Gradients:
    cdef Shards rows
    cdef ThreadPool pool
    cdef Arena arena
    cdef Tally* tallies
    cdef Py_ssize_t first_row, n_training_rows  # among the rows of all processes
    cdef int bits
    cdef double natural_limit
    cdef const float* gradients
    cdef const float* hessians
    cdef const uint8_t* excluded
    cdef uint32_t key
    # Set before `quantise`, to put only a sample into the root. The others reach no leaf.
    cdef bint is_sampled
    cdef Chances chances
    cdef Scale gradient_scale, hessian_scale
    cdef double ceiling
    cdef Sums total
    # A packed cell can hold any `capacity` ordinary rows, and any node of up to `packed_rows`.
    cdef int64_t capacity, packed_rows

    cdef bint has_outliers(self) noexcept nogil
    cdef bint has_mixed_kinds(self) noexcept nogil
    cdef int quantise(
        self, const float* gradients, const float* hessians, const uint8_t* excluded, uint32_t key
    ) except -1 nogil
    cdef Sums outlier(self, Py_ssize_t row) noexcept nogil
    cdef int64_t sum_squares(self, const Shard* shard, int32_t node) noexcept nogil
    cdef int _measure(self) except -1 nogil
    cdef int _add_up(
        self, int64_t* words, Py_ssize_t count, Py_ssize_t n_maxima
    ) except -1 nogil
    cdef int _choose_scale(self, int which, Scale* scale) except -1 nogil


cdef void find_kinds(
    Gradients self, Py_ssize_t first, Py_ssize_t n_rows, uint8_t* kinds
) noexcept nogil
