from libc.stdint cimport int32_t, int64_t, uint32_t

from boostcore._columns cimport Columns
from boostcore._partition cimport Entry


cdef class RankedTable:
    cdef readonly Py_ssize_t n_rows, n_features
    cdef readonly bint spaced
    cdef const int32_t[::1] n_levels
    cdef Columns columns
    cdef object code_array
    cdef void* codes
    cdef int code_size
    cdef Py_ssize_t row_length  # in codes
    # Only for a sparse table, whose `columns` and `codes` hold the stored values.
    cdef bint sparse
    cdef const int64_t[::1] starts
    cdef object row_array
    cdef const uint32_t* stored_rows
    cdef uint32_t[::1] zero_codes

    cdef void gather(
        self, const Entry* entries, Py_ssize_t count, const int32_t* features, int n_lanes,
        uint32_t* block,
    ) noexcept nogil
    cdef double value(self, uint32_t row, int32_t feature) noexcept nogil
    cdef void prefetch_value(self, uint32_t row, int32_t feature) noexcept nogil
    cdef void _gather_stored(
        self, const Entry* entries, Py_ssize_t count, int32_t feature, uint32_t* lane
    ) noexcept nogil
    cdef object _allocate(self, dtype)
