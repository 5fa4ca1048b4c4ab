"""Where to cut a numeric column into bins."""

cimport cython
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t, uint64_t

from boostcore._columns cimport Columns
from boostcore._simd cimport double_bits
from boostcore._team cimport Team

import numpy as np

cdef enum:
    BLOCK = 512
    # One bin in this many is kept back for cuts at wide gaps.
    BINS_PER_GAP = 32
    # Where most rows share one value, the others' bins hold at least 1/8 of an even share.
    FINEST_SHARE = 8


@cython.final
cdef class Survey:
    """What a sample could miss: a column's extremes, and all its values if they are few."""

    cdef double[::1] slots  # an open hash table, NaN where empty
    cdef Py_ssize_t room
    cdef int shift
    cdef double low, high
    cdef bint has_minus_infinity, has_infinity

    def __cinit__(self, most_values):
        bits = (4 * most_values).bit_length()
        self.slots = np.full(1 << bits, np.nan)
        self.room, self.shift = most_values, 64 - bits
        self.low, self.high = INFINITY, -INFINITY

    cdef void add(self, const double* values, Py_ssize_t count) noexcept nogil:
        cdef double value, low = self.low, high = self.high
        cdef double* slots = &self.slots[0]
        cdef Py_ssize_t i, slot, mask = self.slots.shape[0] - 1
        cdef uint64_t bits
        for i in range(count):
            value = values[i]
            if value < low or value > high:
                if value == INFINITY:
                    self.has_infinity = True
                elif value == -INFINITY:
                    self.has_minus_infinity = True
                else:
                    low, high = min(low, value), max(high, value)
        self.low, self.high = low, high
        for i in range(count):
            if self.room < 0:
                return
            value = values[i] + 0.0  # turns -0 into 0
            bits = double_bits(value)
            slot = ((bits ^ bits >> 32) * 0x9E3779B97F4A7C15ULL) >> self.shift
            while slots[slot] != value and value == value:
                if slots[slot] != slots[slot]:
                    slots[slot] = value
                    self.room -= 1
                else:
                    slot = (slot + 1) & mask

    cdef edges(self, sample, Py_ssize_t n_zeros, Py_ssize_t max_bins):
        """`sample` ends in four spare places, and stands for `n_zeros` more zeros."""
        if self.room >= 0:
            sample, n_zeros = np.asarray(self.slots), 0
        else:
            sample[len(sample) - 4:] = (
                -INFINITY if self.has_minus_infinity else np.nan,
                self.low,
                self.high,
                INFINITY if self.has_infinity else np.nan,
            )
        sample.sort()
        return choose_edges(sample, n_zeros, max_bins, self.room >= 0)


cdef inline double edge_between(double low, double high) noexcept nogil:
    """A threshold that sends `low` left and `high` right, and new finite values to finite ones."""
    cdef double middle = low / 2 + high / 2
    if low == -INFINITY:
        middle = 0 if high == INFINITY else -DBL_MAX
    elif high == INFINITY:
        middle = DBL_MAX
    return middle if low <= middle < high else low


cdef Py_ssize_t count_runs(
    const double* sample, Py_ssize_t size, Py_ssize_t n_zeros, double* values, int64_t* counts
) noexcept nogil:
    """Turn a sorted sample, NaN last, into its distinct values and their counts."""
    cdef Py_ssize_t i = 0, n_values = 0, repeats
    cdef double value
    while n_zeros or (i < size and sample[i] == sample[i]):
        if n_zeros and not (i < size and sample[i] < 0):
            value, repeats, n_zeros = 0, n_zeros, 0
        else:
            value, repeats = sample[i] + 0.0, 1
            i += 1
        if n_values and values[n_values - 1] == value:
            counts[n_values - 1] += repeats
        else:
            values[n_values], counts[n_values] = value, repeats
            n_values += 1
    return n_values


cdef void cut_at_quantiles(
    const int64_t* counts, Py_ssize_t n_values, Py_ssize_t n_bins, uint8_t* cut_after
) noexcept nogil:
    """Give each frequent value a bin and share the other bins evenly."""
    cdef int64_t total = 0, light_rows = 0, in_bin = 0, heavy
    cdef Py_ssize_t i, n_cuts = 0, light_bins = n_bins
    for i in range(n_values):
        total += counts[i]
    heavy = total // n_bins + 1
    for i in range(n_values):
        if counts[i] >= heavy:
            # The light values before it may end in a bin that is not full.
            light_bins -= 1 + (i > 0 and counts[i - 1] < heavy)
        else:
            light_rows += counts[i]
    for i in range(n_values - 1):
        if n_cuts == n_bins - 1:
            break
        in_bin += counts[i] if counts[i] < heavy else 0
        if counts[i] >= heavy or counts[i + 1] >= heavy or (
            in_bin * light_bins >= light_rows and in_bin * FINEST_SHARE >= heavy
        ):
            light_bins -= counts[i] < heavy and counts[i + 1] < heavy
            light_rows -= in_bin
            cut_after[i], in_bin = True, 0
            n_cuts += 1


cdef Py_ssize_t widest_gap(
    const double* values, Py_ssize_t n_values, const uint8_t* cut_after
) noexcept nogil:
    """Find the widest gap that takes up most of its bin, or return -1."""
    cdef Py_ssize_t i, first = 0, candidate = -1, best = -1
    cdef double gap = 0, best_gap = 0
    for i in range(n_values):
        if i == n_values - 1 or cut_after[i]:
            if gap > best_gap and 2 * gap >= values[i] - values[first]:
                best, best_gap = candidate, gap
            first, gap = i + 1, 0
        elif values[i + 1] - values[i] > gap:
            candidate, gap = i, values[i + 1] - values[i]
    return best


cdef choose_edges(
    const double[::1] sample, Py_ssize_t n_zeros, Py_ssize_t max_bins, bint every_value
):
    cdef Py_ssize_t i, n_values, n_edges = 0, size = sample.shape[0]
    cdef Py_ssize_t n_gaps = min(8, max_bins // BINS_PER_GAP)
    cdef double[::1] values = np.empty(size + 1)
    cdef int64_t[::1] counts = np.empty(size + 1, dtype=np.int64)
    cdef uint8_t[::1] cut_after = np.zeros(size + 1, dtype=np.uint8)
    with nogil:
        n_values = count_runs(&sample[0], size, n_zeros, &values[0], &counts[0])
        if not every_value:
            cut_at_quantiles(&counts[0], n_values, max_bins - n_gaps, &cut_after[0])
            for _ in range(n_gaps):
                i = widest_gap(&values[0], n_values, &cut_after[0])
                if i < 0:
                    break
                cut_after[i] = True
        for i in range(n_values - 1):
            if cut_after[i] or every_value:
                values[n_edges] = edge_between(values[i], values[i + 1])
                n_edges += 1
    return np.array(values[:n_edges])


def find_edges(
    Columns table, Columns sample, features, Py_ssize_t max_bins, Team team,
    Py_ssize_t n_zeros=0, Py_ssize_t n_sampled_zeros=0,
):
    """Return the ascending edges of each of a few `features`; bin `b` holds `x <= edges[b]`.

    The features are read together, so that a row-major table passes through the cache once.
    `n_zeros` and `n_sampled_zeros` count the rows that a sparse column leaves out.
    """
    cdef double block[BLOCK]
    cdef double zero = 0
    cdef Py_ssize_t j, start, count
    cdef const int64_t[::1] columns = np.asarray(features, dtype=np.int64)
    surveys = [Survey(min(max_bins, table.n_rows + 1)) for _ in features]
    cdef const uint64_t[::1] addresses = np.array([id(one) for one in surveys], dtype=np.uint64)
    with nogil:
        for start from 0 <= start < table.n_rows by BLOCK:
            team.check_interrupt()
            count = min(<Py_ssize_t>BLOCK, table.n_rows - start)
            for j in range(columns.shape[0]):
                table.read(columns[j], start, count, block)
                (<Survey><void*>addresses[j]).add(block, count)
    if n_zeros:
        for survey in surveys:
            (<Survey>survey).add(&zero, 1)

    samples = np.empty((len(surveys), sample.n_rows + 4))
    cdef double[:, ::1] sampled = samples
    with nogil:
        for start from 0 <= start < sample.n_rows by BLOCK:
            count = min(<Py_ssize_t>BLOCK, sample.n_rows - start)
            for j in range(columns.shape[0]):
                if (<Survey><void*>addresses[j]).room < 0:
                    sample.read(columns[j], start, count, &sampled[j, start])
    return [
        (<Survey>survey).edges(values, n_sampled_zeros, max_bins)
        for survey, values in zip(surveys, samples)
    ]
