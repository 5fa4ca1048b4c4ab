from libc.stdint cimport int64_t

from boostcore._common.arena cimport Arena
from boostcore._common.thread_pool cimport ThreadPool
from boostcore._hist.histogram cimport Scratch
from boostcore._hist.layout cimport Layout, Segment


cdef class Exchange:
    cdef Layout layout
    cdef ThreadPool pool
    cdef Arena arena
    cdef int64_t* words
    cdef int64_t* starts  # in a plane of `words`, by position in the layout
    cdef int64_t plane

    cdef void copy(
        self, const Segment* segment, const Scratch* scratch, bint outwards
    ) noexcept nogil
    cdef int add_up(self, bint wide, int64_t* sum_squares) except -1 nogil
