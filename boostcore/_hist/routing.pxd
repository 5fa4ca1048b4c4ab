from libc.stdint cimport int32_t, uint8_t

from boostcore._common.arena cimport Arena
from boostcore._common.partition cimport SplitRule
from boostcore._common.simd cimport prefetch_to_l1
from boostcore._hist.row_partition cimport StoredColumn

cdef enum:
    # The bytes of this many rows stay in the L1 cache while all splits are applied.
    BLOCK_ROWS = 8192


cdef struct RoutedSplit:
    const StoredColumn* column
    SplitRule rule
    uint8_t left, right  # the first leaf on each side


cdef class Routes:
    cdef Arena arena
    cdef RoutedSplit* splits  # parents before their children
    cdef int32_t n_splits
    # The columns of bytes that the splits read, each once.
    cdef const uint8_t** columns
    cdef int32_t n_columns

    cdef void find_leaves(self, Py_ssize_t first, Py_ssize_t count, uint8_t* leaves) noexcept nogil


cdef inline void prefetch_codes(Routes routes, Py_ssize_t row) noexcept nogil:
    """Fetch the cache lines with a row's codes. Routing itself would mostly wait for them."""
    cdef int32_t i
    for i in range(routes.n_columns):
        prefetch_to_l1(routes.columns[i] + row)
