from libc.stdint cimport int32_t, int64_t, uint32_t

from boostcore._nodes cimport CATEGORICAL, MISSING_LEFT, StoredSplit


cdef class StoredTrees:
    cdef readonly object ensemble
    cdef readonly Py_ssize_t n_trees, n_features, n_outputs, width, most_leaves
    cdef readonly double steps_per_row
    cdef const StoredSplit* splits
    cdef const int64_t* starts
    cdef const int32_t* outputs
    cdef const int32_t* levels
    cdef const double* base
    cdef const double* values
    cdef const uint32_t* leaf_values  # NULL if each leaf has the row of its own number.
    cdef const int32_t[::1] in_order, used_features
    cdef bint has_categories
    cdef list arrays

    cdef const void* hold(self, array, dtype) except? NULL


cdef inline bint is_listed(const int32_t* listing, double level) noexcept nogil:
    cdef int32_t half, count = listing[0]
    listing += 1
    while count > 1:
        half = count >> 1
        listing += half & -<int32_t>(listing[half] <= level)
        count -= half
    return count == 1 and listing[0] == level


cdef inline bint goes_right(
    const StoredSplit* split, const int32_t* levels, double value
) noexcept nogil:
    cdef bint missing_right = split.feature_and_flags & MISSING_LEFT == 0
    if split.feature_and_flags & CATEGORICAL:
        return missing_right ^ is_listed(levels + <int64_t>split.threshold, value)
    return (value > split.threshold) | ((value != value) & missing_right)
