from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t

from boostcore._common.arena cimport Arena
from boostcore._common.bitset cimport RowSet
from boostcore._inference.rows cimport Rows, Stored


# The slot of a split that sends missing values left, and the slot of its threshold.
cdef struct Narrowing:
    uint32_t target, source


# Slot `first_slot + k` holds the rows above k thresholds. Missing values are above them all, and
# alone in one more slot.
cdef struct Numeric:
    Py_ssize_t feature, first_slot, n_thresholds, n_narrowings
    Py_ssize_t n_copies  # The first narrowings, whose target is not their source.
    const double* thresholds
    const Narrowing* narrowings
    # A grid that narrows the binary search for a value's rank. Each cell holds the rank at its
    # start. The search begins with a step of `reach`, which is enough for the fullest cell.
    const uint32_t* ranks
    uint32_t reach, half_cells, rank_of_zero
    double centre, inverse_spread


# Slot `first_slot + k` holds the rows that the feature's k-th distinct split sends right.
cdef struct Categorical:
    Py_ssize_t feature, first_slot, n_categories, n_words, n_entries
    const uint32_t* entry_of_category  # Entry 0 is for categories that no split lists.
    const uint64_t* listed  # By word and entry: a bit for each of 64 splits.


cdef class Conditions:
    cdef readonly Py_ssize_t n_slots, n_numeric, n_categorical
    cdef Numeric* numeric
    cdef Categorical* categorical
    cdef int32_t* place_of_feature  # Its place in `numeric`, or -1 less that in `categorical`.
    cdef uint8_t* is_used
    cdef Arena arena

    cdef int _lay_grid(self, Numeric* feature, const double[::1] thresholds) except -1
    cdef Py_ssize_t scratch_sets(self) noexcept nogil
    cdef void evaluate(
        self, Rows rows, Py_ssize_t start, Py_ssize_t count, RowSet* slots
    ) noexcept nogil
    cdef void _evaluate_dense(
        self, Rows rows, Py_ssize_t start, Py_ssize_t count, RowSet* slots, uint32_t* entries
    ) noexcept nogil
    cdef void _evaluate_sparse(
        self, Rows rows, Py_ssize_t start, Py_ssize_t count, RowSet* slots, uint32_t* entries
    ) noexcept nogil
    cdef void _add_stored(
        self, const Stored* stored, Py_ssize_t count, RowSet* slots, uint32_t* entries
    ) noexcept nogil
