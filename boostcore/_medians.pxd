from libc.stdint cimport uint32_t, uint64_t

from boostcore._memory cimport Arena
from boostcore._node_bins cimport Bins
from boostcore._sample cimport Sample
from boostcore._scan cimport Demands
from boostcore._team cimport Team


cdef class Medians:
    cdef Sample sample
    cdef Team team
    cdef Arena arena
    cdef uint64_t* by_bin
    cdef uint32_t* places
    cdef double* trees
    cdef double* left_medians

    cdef int fill_gains(
        self, const uint32_t* row_bins, const Demands* demands, Bins* bins
    ) except -1 nogil
    cdef int _subtract_losses(
        self, int output, int lane, bint from_right, const Demands* demands, const Bins* bins,
        bint missing_right,
    ) except -1 nogil
