from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from boostcore._common.nodes cimport CATEGORICAL, MISSING_LEFT, StoredSplit

cdef enum:
    COMPARED = 512


cdef class StoredTrees:
    cdef readonly object ensemble
    cdef readonly Py_ssize_t n_trees, n_features, n_outputs, width, max_leaves
    cdef readonly double steps_per_row
    cdef const StoredSplit* splits
    cdef const int64_t* starts
    cdef const int32_t* outputs
    cdef const int32_t* categories
    cdef const double* base
    cdef const double* values
    cdef const uint32_t* leaf_values  # NULL if each leaf has the row of its own number.
    cdef readonly const int32_t[::1] used_features
    cdef const uint8_t* is_used
    cdef Py_ssize_t trees_per_walk
    cdef bint has_categories
    cdef list arrays

    cdef int _find_features(self) except -1
    cdef const void* hold(self, array, dtype) except? NULL


cdef inline bint number_goes_right(double value, double threshold, uint32_t flags) noexcept nogil:
    return (value > threshold) | ((value != value) & (flags & MISSING_LEFT == 0))


cdef inline void compare_categories(
    const int32_t* categories, const uint32_t* flags, const double* thresholds,
    double* values, Py_ssize_t count,
) noexcept nogil:
    """At up to `COMPARED` splits, replace each category by a number that goes the same way.

    The searches take their steps in turn, which spares a mispredicted branch for each.
    """
    cdef const int32_t* listings[COMPARED]
    cdef int32_t places[COMPARED]
    cdef int32_t lengths[COMPARED]
    cdef int32_t codes[COMPARED]
    cdef int32_t half, longest = 0
    cdef Py_ssize_t i, j, n_searches = 0
    cdef double outcomes[4]
    outcomes[:] = [NAN, NAN, -INFINITY, INFINITY]
    for i in range(count):
        places[n_searches] = i
        n_searches += flags[i] & CATEGORICAL != 0
    for j in range(n_searches):
        listings[j] = categories + <int64_t>thresholds[places[j]]
        lengths[j], codes[j] = listings[j][0], <int32_t>values[places[j]]
        longest = max(longest, lengths[j])
    while longest > 1:
        longest -= longest >> 1
        for j in range(n_searches):
            half = lengths[j] >> 1
            listings[j] += half & -<int32_t>(listings[j][half + (half > 0)] <= codes[j])
            lengths[j] -= half
    for j in range(n_searches):
        i = 2 * (lengths[j] & (listings[j][lengths[j]] == codes[j]))
        values[places[j]] = outcomes[i + (flags[places[j]] & MISSING_LEFT != 0)]
