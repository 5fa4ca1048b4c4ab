"""Random draws of rows, each a function of a key and the row's number alone."""

from libc.stdint cimport uint8_t, uint32_t, uint64_t

from boostcore cimport _random

import numpy as np


def derive_key(uint64_t key, uint64_t position):
    """Return a new 64-bit key, independent of those for other positions."""
    return _random.derive_key(key, position)


def hash_rows(uint64_t key, Py_ssize_t n_rows):
    """Return 32 random bits for each row. No two rows get the same."""
    hashes = np.empty(n_rows, dtype=np.uint32)
    cdef uint32_t[::1] view = hashes
    cdef uint32_t row, mixed = _random.derive_key(key, 0)
    for row in range(<uint32_t>n_rows):
        view[row] = _random.hash_row(mixed, row)
    return hashes


def draw_rows(uint8_t[::1] roles, double share, uint64_t key):
    """Give each row role 0 with chance `share`, and else role 1. Higher roles stay as they are."""
    cdef uint32_t bound = <uint32_t>min(share * 4294967296.0, 4294967295.0)
    cdef uint32_t mixed = _random.derive_key(key, 0)
    cdef uint8_t* flags = &roles[0]
    cdef Py_ssize_t row, n_rows = roles.shape[0]
    cdef uint8_t left_out
    with nogil:
        for row in range(n_rows):
            left_out = _random.hash_row(mixed, <uint32_t>row) >= bound
            flags[row] = flags[row] if flags[row] > 1 else left_out
