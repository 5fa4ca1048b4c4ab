"""Weighted quantiles of the targets in each row's leaves, selected digit by digit."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memset

from boostcore._common.simd cimport prefetch_to_l1
from boostcore._common.thread_pool cimport ThreadPool

import numpy as np

cdef enum:
    DIGIT_BITS = 7
    N_DIGITS = 1 << DIGIT_BITS
    LEAVES_AHEAD = 8


# An entry's position is in the upper half of a word, and its share in the lower half.
ctypedef uint64_t TargetShare


cdef inline Py_ssize_t digit_of(TargetShare entry, int shift) noexcept nogil:
    return (entry >> shift) & (N_DIGITS - 1)


cdef inline void weigh_digits(
    const TargetShare* entries, Py_ssize_t count, int shift, int64_t* weights
) noexcept nogil:
    cdef Py_ssize_t i
    memset(weights, 0, N_DIGITS * sizeof(int64_t))
    for i in range(count):
        weights[digit_of(entries[i], shift)] += <uint32_t>entries[i]


cdef inline Py_ssize_t keep_digit(
    const TargetShare* entries, Py_ssize_t count, int shift, Py_ssize_t digit, TargetShare* kept
) noexcept nogil:
    """Return how many entries have the digit. `kept` may be `entries` itself."""
    cdef Py_ssize_t i, n_kept = 0
    cdef TargetShare entry
    for i in range(count):
        entry = kept[n_kept] = entries[i]
        n_kept += digit_of(entry, shift) == digit
    return n_kept


cdef int32_t select_position(
    const TargetShare* entries, Py_ssize_t count, int shift, const int64_t* weights,
    int64_t needed, TargetShare* spare,
) noexcept nogil:
    """Return the least position up to which the shares reach `needed`.

    `weights` are those of the leading digits, which begin at bit `shift`.
    """
    cdef int64_t later_weights[N_DIGITS]
    cdef Py_ssize_t digit
    while True:
        digit = 0
        while digit < N_DIGITS - 1 and weights[digit] < needed:
            needed -= weights[digit]
            digit += 1
        count = keep_digit(entries, count, shift, digit, spare)
        if shift == 32 or count <= 1:
            return spare[0] >> 32
        entries, shift = spare, max(shift - DIGIT_BITS, 32)
        weigh_digits(entries, count, shift, later_weights)
        weights = later_weights


cdef int select_row(void* quantiles, Py_ssize_t row, int worker) except -1 nogil:
    (<ForestQuantiles>quantiles).select_row(row, worker)


@cython.final
cdef class ForestQuantiles:
    """One call's work. Row `i` has in tree `t` the entries from `starts[i, t]` to `ends[i, t]`.

    Entries are those of a `LeafTargets` with `n_targets`. A level is reached by `needed` shares.
    """

    cdef const int64_t[:, ::1] starts, ends
    cdef const int32_t[::1] positions
    cdef const int64_t[::1] shares, needed
    cdef int first_shift
    cdef int32_t[:, ::1] found
    # For each worker: a row's entries, and as many spare ones.
    cdef TargetShare[:, :, ::1] buffers

    def __init__(self, starts, ends, positions, shares, n_targets, needed):
        self.starts, self.ends, self.positions, self.shares = starts, ends, positions, shares
        self.needed = needed
        self.first_shift = 32 + max((n_targets - 1).bit_length() - DIGIT_BITS, 0)

    def run(self, ThreadPool pool):
        """Return the position of each row's quantile at each level."""
        max_entries = np.subtract(self.ends, self.starts).sum(axis=1).max()
        self.buffers = np.empty((pool.size, 2, max_entries), np.uint64)
        self.found = np.empty((self.starts.shape[0], self.needed.shape[0]), np.int32)
        with nogil:
            pool.run(select_row, <void*>self, self.starts.shape[0])
        return np.asarray(self.found)

    cdef void select_row(self, Py_ssize_t row, int worker) noexcept nogil:
        cdef TargetShare* entries = &self.buffers[worker, 0, 0]
        cdef TargetShare* spare = &self.buffers[worker, 1, 0]
        cdef int64_t weights[N_DIGITS]
        cdef Py_ssize_t level, count = self.gather(row, entries)
        weigh_digits(entries, count, self.first_shift, weights)
        for level in range(self.needed.shape[0]):
            self.found[row, level] = select_position(
                entries, count, self.first_shift, weights, self.needed[level], spare
            )

    cdef Py_ssize_t gather(self, Py_ssize_t row, TargetShare* entries) noexcept nogil:
        """Copy the entries of a row's leaves, and return how many there are."""
        cdef const int64_t* starts = &self.starts[row, 0]
        cdef const int64_t* ends = &self.ends[row, 0]
        cdef const int32_t* positions = &self.positions[0]
        cdef const int64_t* shares = &self.shares[0]
        cdef Py_ssize_t i, tree, ahead, count = 0, n_trees = self.starts.shape[1]
        for tree in range(n_trees):
            ahead = starts[min(tree + LEAVES_AHEAD, n_trees - 1)]
            prefetch_to_l1(positions + ahead)
            prefetch_to_l1(shares + ahead)
            for i in range(starts[tree], ends[tree]):
                entries[count] = <TargetShare>positions[i] << 32 | <uint32_t>shares[i]
                count += 1
        return count
