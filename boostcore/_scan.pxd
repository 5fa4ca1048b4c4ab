from boostcore._node_bins cimport Bins
from boostcore._sample cimport Sums


# What the children of a split must satisfy, besides holding a row.
cdef struct Demands:
    bint any
    double least_count
    double least_weight
    double lowest_value, highest_value


cdef void scan(
    const Sums* sums, const Demands* demands, Bins* bins, double* scratch
) noexcept nogil
