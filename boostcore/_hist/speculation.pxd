from libc.stdint cimport int32_t

from boostcore._common.arena cimport Arena
from boostcore._tree cimport Grower


cdef struct RankedNode:
    double priority
    int32_t node


cdef class SplitRanking:
    cdef Arena arena
    cdef RankedNode* ranked  # ascending, so that most changes are near the end
    cdef double* priorities  # by node
    cdef int32_t count
    # For the last tree and this one: the priority of the split that filled it, or else 0.
    cdef double last_cutoff, cutoff

    cdef int reserve(self, int32_t n_nodes) except -1 nogil
    cdef void start_tree(self) noexcept nogil
    cdef void add(self, Grower grower, int32_t node) noexcept nogil
    cdef void remove(self, Grower grower, int32_t node) noexcept nogil
    cdef int32_t suggest(self, Grower grower, int32_t* nodes, int32_t max_nodes) noexcept nogil
    cdef int32_t _end_of(self, double priority) noexcept nogil


cdef int undo_unused_splits(Grower grower) except -1 nogil
