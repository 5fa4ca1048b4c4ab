from libc.stdint cimport int32_t, int64_t

from boostcore._common.arena cimport Arena
from boostcore._hist.histogram cimport Histograms, Scratch
from boostcore._hist.layout cimport Layout
from boostcore._split cimport Candidate


cdef struct SumTask:
    # Sums one of `n_parts` runs of a node's rows, for the groups of `scratch`. The parts' tasks are
    # adjacent. When all are done, each merges and searches its own run of the groups' segments.
    int32_t step
    int32_t part, n_parts
    int32_t first_segment, end_segment
    Scratch scratch
    Candidate best[2]


cdef class SumTasks:
    cdef Layout layout
    cdef Arena arena
    cdef int n_threads
    cdef SumTask* tasks
    cdef Py_ssize_t count, capacity
    cdef int64_t n_table_rows, cost, n_part_cells

    cdef void start(self, int64_t cost) noexcept nogil
    cdef int add_node(self, int32_t step, int64_t n_rows, bint wide) except -1 nogil
    cdef int place_parts(self, Histograms histograms) except -1 nogil
    cdef int _add(
        self, int32_t step, int32_t first_group, int32_t end_group, int32_t n_parts, bint wide
    ) except -1 nogil


cdef inline int64_t cost_of(int64_t n_rows) noexcept nogil:
    """Completing and searching a node's histogram takes about as long as summing 1,000 rows."""
    return n_rows + 1000
