from libc.stdint cimport int32_t

from boostcore._columns cimport Columns
from boostcore._stored cimport StoredTrees

cdef enum:
    STORED_AT_ONCE = 256


# A run of a sparse table's stored values, from one block of rows.
cdef struct Stored:
    Py_ssize_t start, n_rows, row, position, row_end
    int32_t rows[STORED_AT_ONCE]
    double columns[STORED_AT_ONCE]
    double values[STORED_AT_ONCE]


cdef class Rows:
    cdef readonly Py_ssize_t n_rows, n_columns
    cdef readonly bint is_sparse
    cdef Columns dense, row_starts, entries

    cdef void open_stored(self, Stored* stored, Py_ssize_t start, Py_ssize_t count) noexcept nogil
    cdef Py_ssize_t next_stored(self, Stored* stored) noexcept nogil
    cdef void fill(
        self, StoredTrees trees,
        Py_ssize_t start, Py_ssize_t count, double* block, Py_ssize_t stride,
    ) noexcept nogil
    cdef void release(
        self, Py_ssize_t start, Py_ssize_t count, double* block, Py_ssize_t stride
    ) noexcept nogil
    cdef void _scatter(
        self, Py_ssize_t start, Py_ssize_t count, double* block, Py_ssize_t stride, bint erase
    ) noexcept nogil
