"""Scratch memory for code that runs without the GIL."""

cimport cython
from libc.stdint cimport uint8_t, uintptr_t
from libc.string cimport memcpy

import numpy as np

cdef enum:
    CACHE_LINE = 64


@cython.final
cdef class Arena:
    """Owns zeroed blocks, each starting on a cache line, until the arena itself is dropped.

    NumPy allocates them, which brings huge pages and MemoryError. That takes the GIL, so kernels
    ask rarely and reuse what they have.
    """

    def __cinit__(self):
        self.blocks = {}

    cdef void* take(self, Py_ssize_t count, Py_ssize_t item_size) except NULL nogil:
        cdef uint8_t[::1] block
        cdef uintptr_t skipped
        with gil:
            array = np.zeros(count * item_size + CACHE_LINE, dtype=np.uint8)
            block = array
            skipped = -<uintptr_t>&block[0] % CACHE_LINE
            self.blocks[<uintptr_t>&block[skipped]] = array[skipped:skipped + count * item_size]
            return &block[skipped]

    cdef void* enlarge(self, void* block, Py_ssize_t count, Py_ssize_t item_size) except NULL nogil:
        """Move a block, or NULL, into a larger one."""
        cdef void* larger = self.take(count, item_size)
        cdef Py_ssize_t size
        if block != NULL:
            with gil:
                size = len(self.blocks[<uintptr_t>block])
            # Copying into fresh pages is slow, and other threads may want the GIL.
            memcpy(larger, block, min(size, count * item_size))
            with gil:
                del self.blocks[<uintptr_t>block]
        return larger
