from libc.stdint cimport int64_t

from boostcore._cells cimport Cell
from boostcore._layout cimport Band, Layout
from boostcore._memory cimport Arena
from boostcore._team cimport Team


cdef class Exchange:
    cdef Layout layout
    cdef Team team
    cdef Arena arena
    cdef int64_t* words
    cdef int64_t* starts  # in a plane of `words`, by position in the layout
    cdef int64_t plane

    cdef void copy(self, const Band* band, Cell* sums, bint wide, bint outwards) noexcept nogil
    cdef int add_up(self, bint wide, int64_t* sum_squares) except -1 nogil
