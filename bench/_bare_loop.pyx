# cython: language_level=3, boundscheck=False, wraparound=False
# distutils: extra_compile_args = -O3 -falign-loops=64 -fno-tree-vectorize -fno-tree-slp-vectorize
"""Additions to 64-bit cells in the nearest cache, with as little else as can be."""

from libc.stdint cimport uint64_t

cpdef enum:
    # The quickest of the widths that were tried: 12 and 16 take half as long again.
    LANES = 8


def add_in_order(uint64_t[::1] cells, Py_ssize_t n_rows):
    """Read no bins, so that only the load, the addition and the store remain."""
    cdef Py_ssize_t row, lane
    cdef uint64_t* first = &cells[0]
    cdef uint64_t* cell
    for row in range(n_rows):
        cell = first + LANES * (row & 255)
        for lane in range(LANES):
            cell[lane] += row
